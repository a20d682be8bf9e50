"""Frames of a video file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from .errors import DataError
from .types import Pixels

VIDEO_SUFFIXES = frozenset({".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts"})


class Frame(NamedTuple):
    number: int
    fps: float
    image: Pixels


def read_frames(path: Path, every: float = 0.0) -> Iterator[Frame]:
    """Yield upright RGB frames that are at least `every` seconds apart."""
    if not path.is_file():
        raise DataError.of(path, "the file does not exist", "Check the path.")
    capture = cv2.VideoCapture(str(path.absolute()))
    try:
        fps = capture.get(cv2.CAP_PROP_FPS)
        step, number = max(1, round(every * fps)), 0
        while capture.grab():
            if number % step == 0:
                yield Frame(number, fps, np.ascontiguousarray(capture.retrieve()[1][..., ::-1], np.uint8))
            number += 1
    finally:
        capture.release()
    if not number:
        raise DataError.of(path, "no frame can be decoded", "Save the video as MP4 (H.264).")
