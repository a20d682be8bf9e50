"""The target's JPEG compression, on its own grid of blocks."""

from __future__ import annotations

from typing import Self

import cv2
import numpy as np

from ...dataset import Box, Pixels
from ...dataset.boxes import window
from ..layer import Layer
from ..spot import Spot
from .base import Canvas, Effect

BLOCK = 16
"""Colour is kept at half the resolution, as nearly all cameras keep it. Finer colour gives a paste away."""


class Compression(Effect, frozen=True):
    name = "jpeg"
    finishing = True
    quality: float

    @classmethod
    def plan(cls, spot: Spot) -> Self | None:
        return cls(spot.frame.quality) if spot.matched and spot.frame.quality else None

    def extent(self, layer: Layer) -> Box:
        return whole_blocks(layer.box)

    def draw(self, layer: Layer, canvas: Canvas) -> None:
        pixels = canvas.image[window(self.extent(layer))]
        pixels[...] = compressed(pixels, int(self.quality))


def whole_blocks(box: Box, down: int = BLOCK, across: int = BLOCK) -> Box:
    x0, y0, x1, y1 = box
    return x0 - x0 % across, y0 - y0 % down, x1 + -x1 % across, y1 + -y1 % down


def compressed(pixels: Pixels, quality: int) -> Pixels:
    """Blocks that were compressed at that quality already hardly change."""
    data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ]
    return np.asarray(
        cv2.cvtColor(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB), np.uint8
    )
