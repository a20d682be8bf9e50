"""A mark of the user's own, from a picture of it. Its coordinates are those of a `Design`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from ..dataset import DataError
from ..dataset.images import decode_rgba, read_bytes

SIDE = 512
LEAST_PIXELS = 24
"""Across a mark. Fewer hold no pattern."""


@dataclass(frozen=True, eq=False)
class PicturedMark:
    label: str
    artwork: np.ndarray
    """(side, side, 4) uint8 RGBA, from -1 to 1. Colour is premultiplied by alpha."""
    outline: np.ndarray
    """(N, 2): a convex polygon round it."""

    @classmethod
    def of(cls, label: str, rgba: np.ndarray) -> PicturedMark:
        """The opaque part of (H, W, 4) uint8 pixels, centred in the smallest circle that holds it."""
        hull = cv2.convexHull(cv2.findNonZero((rgba[..., 3] > 127).astype(np.uint8)))[:, 0]
        corners = (hull[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]).reshape(-1, 2).astype(np.float32)
        (x, y), radius = cv2.minEnclosingCircle(corners)
        border = int(radius) + 1
        padded = ImageOps.expand(Image.fromarray(rgba).convert("RGBa"), border)
        left, top = x + border - radius, y + border - radius
        square = padded.resize(
            (SIDE, SIDE), Image.Resampling.BILINEAR, (left, top, left + 2 * radius, top + 2 * radius)
        )
        return cls(label, np.asarray(square), (cv2.convexHull(corners)[:, 0] - (x, y)) / radius)

    @classmethod
    def open(cls, path: Path | str) -> PicturedMark:
        """A face-on picture, named after its file. What is not transparent is the mark."""
        rgba = decode_rgba(read_bytes(Path(path)), path)
        if min(cv2.boundingRect((rgba[..., 3] > 127).astype(np.uint8))[2:]) < LEAST_PIXELS:
            cause = f"what is not transparent in it is under {LEAST_PIXELS} pixels across"
            raise DataError.of(Path(path), cause, "Give a larger picture of the mark.")
        return cls.of(Path(path).stem, rgba)

    def draw(self, side: int) -> np.ndarray:
        return cv2.resize(self.artwork, (side, side), interpolation=cv2.INTER_AREA)
