"""Taking a donor's old water to the colour of the new, while black and white stay as they are.

So a hull keeps its contrast with the sea, and whatever water clings to it cannot be seen.
"""

from __future__ import annotations

from typing import Self

import cv2
import numpy as np

from ..layer import Layer
from ..spot import Spot
from .base import Canvas, Effect

REACH = 50.0
"""Levels from the water's colour within which a pixel takes its new hue."""
CAST = 0.12
"""The share of that hue which all of the object takes."""
_LEVELS = np.arange(256, dtype=np.float32)
_MEAN = np.full((3, 3), 1 / 3, np.float32)
_TINTED = (CAST + (1 - CAST) * (1.2 - 1.2 * _LEVELS / REACH).clip(0, 1))[:, None]


class Tone(Effect, frozen=True):
    name = "tone"
    red: float
    green: float
    blue: float
    """How far the backdrop's colour moves."""

    @classmethod
    def plan(cls, spot: Spot) -> Self | None:
        return cls(*(round(value, 1) for value in spot.backdrop_change)) if spot.toned else None

    def draw(self, layer: Layer, canvas: Canvas) -> None:
        if layer.backdrop is None:
            return
        old, moves = layer.backdrop[0, 0].tolist(), (self.red, self.green, self.blue)
        new = [min(max(round(level + move), 0), 255) for level, move in zip(old, moves, strict=True)]
        knee = min(max(sum(old) / 3, 1), 254)
        curve = np.interp(_LEVELS, (0, knee, 255), (0.5, sum(new) / 3 + 0.5, 255.5)).astype(np.uint8)
        tints = np.rint(_TINTED * (np.array(new, float) - curve.take(old))).astype(np.int16)[None]
        gaps = cv2.transform(cv2.absdiff(layer.pixels, cv2.repeat(layer.backdrop, *layer.alpha.shape)), _MEAN)
        layer.pixels = cv2.add(cv2.LUT(layer.pixels, curve), cv2.LUT(gaps, tints), dtype=cv2.CV_8U)
        layer.backdrop = np.array([[new]], np.uint8)
