"""What a camera and its encoder did to an image, from a sample of its pixels."""

from __future__ import annotations

import math
from functools import cached_property

import cv2
import numpy as np

from ..dataset import Pixels

BLOCKS = 12
"""Of 8×8 pixels, that are sampled along each side."""
ROWS = 32
USUAL_BLUR = 0.1
"""Of an image with no edge to measure."""
MIN_EDGE = 24
MIN_EVIDENCE = 5.0
"""Standard deviations by which coefficients must gather at a quality's steps."""

_DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
_BASIS = np.kron(_DCT, _DCT).T
_LOWEST = {1: 11, 2: 10, 8: 12, 9: 12, 16: 14, 3: 16, 10: 14, 17: 13, 24: 14}
"""Coefficients of a block, with their steps in the JPEG standard's table K.1."""
_HIGHEST = np.add.outer(range(8), range(8)).ravel() >= 9
_QUALITIES = np.arange(20, 93)
_FACTORS = np.where(_QUALITIES < 50, 5000 // _QUALITIES, 200 - 2 * _QUALITIES)
_STEPS = ((_FACTORS[:, None] * list(_LOWEST.values()) + 50) // 100)[..., None]
_HALVES = np.arange(128) / 2
_COUNTED = (_HALVES >= _STEPS / 2).reshape(len(_STEPS), -1).astype(np.float32)  # all gather about zero
_GATHERING = np.cos(2 * np.pi * _HALVES / _STEPS).reshape(_COUNTED.shape).astype(np.float32) * _COUNTED
_BLURS = (-0.56, -0.503, -0.467, -0.434, -0.406, -0.381), (-0.12, 0, 0.1, 0.25, 0.5, 1)
"""Minus the step over one pixel against that over three, at edges with each blur. Sharpening is below 0."""


class Frame:
    def __init__(self, image: Pixels) -> None:
        self.image = image

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """The magnitudes of the cosine transform of some blocks of JPEG's grid, as (N, 64)."""
        rows, columns = self.image.shape[0] // 8, self.image.shape[1] // 8
        if not rows * columns:
            return np.zeros((1, 64), np.float32)
        grid = self.image[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 24)
        down, across = max(1, rows // BLOCKS), max(1, columns // BLOCKS)
        blocks = grid[down // 2 :: down, :, across // 2 :: across].transpose(0, 2, 1, 3)
        grey = cv2.cvtColor(blocks.reshape(-1, 64, 3), cv2.COLOR_RGB2GRAY).astype(np.float32)
        # A row of blocks at a time: one larger product would wake BLAS's threads in every loader.
        return np.abs(grey.reshape(len(blocks), -1, 64) @ _BASIS).reshape(-1, 64)

    @cached_property
    def quality(self) -> int:
        """The JPEG quality that it was last saved at. 0 if there is no trace of one, or it lost little."""
        halves = np.minimum(self._coefficients[:, list(_LOWEST)] * 2 + 0.5, len(_HALVES)).astype(np.intp)
        cells = (halves + len(_HALVES) * np.arange(len(_LOWEST)))[(halves > 3) & (halves < len(_HALVES))]
        counts = np.bincount(cells, minlength=_GATHERING.shape[1]).astype(np.float32)
        fits = _GATHERING @ counts / np.sqrt(_COUNTED @ counts / 2 + 1)
        return int(_QUALITIES[fits.argmax()]) if fits.max() > MIN_EVIDENCE else 0

    @cached_property
    def noise(self) -> float:
        """Its standard deviation in grey levels: the finest detail of the plainer blocks."""
        power = np.square(self._coefficients[:, _HIGHEST]).mean(axis=1)
        return math.sqrt(np.partition(power, len(power) // 3)[len(power) // 3])

    @cached_property
    def blur(self) -> float:
        """The variance, in pixels², of the Gaussian blur that would give its strongest edges their width."""
        step = max(1, len(self.image) // ROWS)
        rows = cv2.cvtColor(self.image[step // 2 :: step], cv2.COLOR_RGB2GRAY)
        if rows.shape[1] < 4:
            return USUAL_BLUR
        near, far = cv2.absdiff(rows[:, 2:-1], rows[:, 1:-2]), cv2.absdiff(rows[:, 3:], rows[:, :-3])
        edges = (far >= max(MIN_EDGE, int(far.max()) // 3)).view(np.uint8)
        if cv2.countNonZero(edges) < ROWS:
            return USUAL_BLUR
        ratio = cv2.norm(near, cv2.NORM_L2, edges) / cv2.norm(far, cv2.NORM_L2, edges)
        return float(np.interp(-ratio, *_BLURS))
