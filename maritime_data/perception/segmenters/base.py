"""What a box segmenter is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from ...dataset import BoolMask, Box, Pixels, RotatedBox

MIN_SIDE = 4
"""Pixels below which a box holds no shape."""


class Prompt(NamedTuple):
    """Where an object is. Its mask stays within the box, and within the rotated one if there is one."""

    box: Box
    rotated: RotatedBox | None = None
    points: tuple[tuple[float, float, bool], ...] = ()
    """Each (x, y) in the image, and whether it lies on the object."""

    @property
    def allowed(self) -> BoolMask:
        x0, y0, x1, y1 = self.box
        return self.rotated.covers(self.box) if self.rotated else np.ones((y1 - y0, x1 - x0), bool)

    @property
    def too_small(self) -> bool:
        return min(self.box[2] - self.box[0], self.box[3] - self.box[1]) < MIN_SIDE


class Cut(NamedTuple):
    mask: BoolMask
    """The size of the prompt's box."""
    score: float
    """An estimate of its IoU with the true mask."""


class BoxSegmenter(Protocol):
    """Makes masks for objects that have only a box. It must pickle small."""

    @property
    def name(self) -> str:
        """Goes into a dataset's history."""

    @property
    def settings(self) -> object:
        """All else that its results depend on, as they are cached."""

    @property
    def pretrained(self) -> bool:
        """Whether it runs a network, which has threads of its own and cannot be forked."""

    def cut(self, image: Pixels, prompts: Sequence[Prompt]) -> list[Cut | None]:
        """The best mask for each prompt, however poor, or None where there is nothing to cut."""


def dabbed(mask: BoolMask, prompt: Prompt) -> BoolMask:
    """With a dab of paint or of eraser at each of the prompt's points."""
    pixels, radius = mask.astype(np.uint8), max(1, min(mask.shape) // 8)
    for x, y, inside in prompt.points:
        cv2.circle(pixels, (int(x) - prompt.box[0], int(y) - prompt.box[1]), radius, int(inside), cv2.FILLED)
    return pixels > 0


def estimate_iou(evidence: Sequence[float], weights: Sequence[float], bias: float) -> float:
    return float(1 / (1 + np.exp(-bias - np.dot(weights, evidence))))
