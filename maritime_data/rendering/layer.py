"""A cut-out in the target's pixel grid, on its way into the image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..dataset import BoolMask, Box, Cutout, Paste
from ..dataset.boxes import intersect, mapped_bounds
from ..dataset.pastes import Surround
from ..dataset.resampling import halved

MARGIN = 2
"""Pixels around a paste that its soft edge may reach."""
EDGE_SIGMA = {"hard": 0.0, "feather": 0.6, "soft": 1.0, "matched": 0.0}
"""Blur of a paste's edge in pixels. Labels stay hard whatever the blend."""
SOFT_SIGMA = 0.45
"""The `soft` blend also blurs the donor itself, as a lens would."""
MILD = 0.6
"""Down to this scale, averaging areas would blur more than it must."""

_EPSILON, _ROUNDING = 1e-3, 1e-9
_NOTHING = np.empty((0, 0))


class Footprint(NamedTuple):
    """The pixels that a paste is labelled on."""

    box: Box
    coverage: np.ndarray
    """uint8: how much of each pixel the object fills."""
    parts: list[BoolMask]


@dataclass
class Layer:
    """What a paste looks like, which effects may change."""

    paste: Paste
    box: Box
    pixels: np.ndarray
    alpha: np.ndarray
    """float32 opacity."""
    backdrop: np.ndarray | None
    """For a donor with its surround, the plain colour that `pixels` show it on, as (1, 1, 3) uint8.

    Where it is not opaque, all that differs from this colour is added to the target.
    """

    @classmethod
    def blank(cls, paste: Paste, box: Box) -> Layer:
        return cls(paste, box, _NOTHING, _NOTHING, None)


class _Grid(NamedTuple):
    """A size to resize an array to, and the shift, flip or turn that then puts it in the target."""

    size: tuple[int, int]
    matrix: tuple[float, ...]

    @classmethod
    def of(cls, cutout: Cutout, paste: Paste) -> _Grid:
        (a, b, tx, c, d, ty), (rows, columns) = paste.matrix, cutout.parts.shape
        width, height = max(1, round(columns * math.hypot(a, c))), max(1, round(rows * math.hypot(b, d)))
        matrix = a * columns / width, b * rows / height, tx, c * columns / width, d * rows / height, ty
        return cls((width, height), matrix)

    def padded(self, left: int, top: int, right: int, bottom: int) -> _Grid:
        a, b, tx, c, d, ty = self.matrix
        size = self.size[0] + left + right, self.size[1] + top + bottom
        return _Grid(size, (a, b, tx - a * left - b * top, c, d, ty - c * left - d * top))

    def box(self, margin: int, width: int, height: int) -> Box | None:
        x0, y0, x1, y1 = mapped_bounds(self.matrix, *self.size)
        corner = math.floor(x0 + _EPSILON) - margin, math.floor(y0 + _EPSILON) - margin
        far = math.ceil(x1 - _EPSILON) + margin, math.ceil(y1 - _EPSILON) + margin
        return intersect((*corner, *far), (0, 0, width, height))

    def place(self, array: np.ndarray, box: Box, border: int, sharp: bool = False) -> np.ndarray:
        (a, b, tx, c, d, ty), (width, height), (rows, columns) = self.matrix, self.size, array.shape[:2]
        method = cv2.INTER_AREA if width <= columns and height <= rows else cv2.INTER_LINEAR
        if sharp and width > MILD * columns and height > MILD * rows:
            method = cv2.INTER_CUBIC
        sized = cv2.resize(halved(array, (2 * width, 2 * height)), self.size, interpolation=method)
        x, y = round(tx), round(ty)
        if not (b or c) and math.dist((abs(a), d, tx, ty), (1, 1, x, y)) < _ROUNDING:
            x -= width * (a < 0)
            top, bottom, left, right = y - box[1], box[3] - y - height, x - box[0], box[2] - x - width
            if top >= 0 and bottom >= 0 and left >= 0 and right >= 0:
                sized = sized if a > 0 else cv2.flip(sized, 1)
                filled = not (top or bottom or left or right)
                return sized if filled else cv2.copyMakeBorder(sized, top, bottom, left, right, border)
        extent = box[2] - box[0], box[3] - box[1]
        # OpenCV puts whole coordinates at pixel centres, and we put them at corners.
        matrix = np.array([[a, b, tx - box[0] + (a + b - 1) / 2], [c, d, ty - box[1] + (c + d - 1) / 2]])
        between = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
        sampling = between if b or c or tx % 1 or ty % 1 else cv2.INTER_NEAREST
        return cv2.warpAffine(sized, matrix, extent, flags=sampling, borderMode=border)


def extent_of(cutout: Cutout, paste: Paste, width: int, height: int) -> Box | None:
    """The box of a paste's crop in a frame of that size. None if it lies outside."""
    return _Grid.of(cutout, paste).box(0, width, height)


def silhouette(cutout: Cutout, paste: Paste, width: int, height: int) -> tuple[Box, BoolMask] | None:
    """The pixels that a paste would be labelled on if nothing hid it. None if it lies outside the frame."""
    found = Projection(cutout, paste, width, height).footprint()
    return found and (found.box, found.coverage > 127)


class Projection:
    """How a paste's cut-out falls on a frame of some size."""

    def __init__(self, cutout: Cutout, paste: Paste, width: int, height: int) -> None:
        self._cutout, self._paste, self._grid = cutout, paste, _Grid.of(cutout, paste)
        self.box = self._grid.box(MARGIN, width, height)
        """Of its footprint. None if it lies outside the frame."""
        self._surround, box = None, self.box
        if paste.blend == "matched" and cutout.surround:
            self._surround = _padded(self._grid, cutout.surround, *cutout.parts.shape)
            box = self._surround[0].box(0, width, height) or box
        self.layer_box = box or (0, 0, 0, 0)

    def footprint(self) -> Footprint | None:
        if (box := self.box) is None:
            return None
        shares = [
            self._grid.place((self._cutout.parts == k + 1).view(np.uint8) * 255, box, cv2.BORDER_CONSTANT)
            for k in range(len(self._paste.parts))
        ]
        if len(shares) == 1:
            return Footprint(box, shares[0], [shares[0] > 127])
        coverage, largest = shares[0], shares[0]
        for share in shares[1:]:
            coverage, largest = cv2.add(coverage, share), cv2.max(largest, share)
        free, parts = coverage > 127, []
        for share in shares[:-1]:
            parts.append(free & (share == largest))
            free ^= parts[-1]
        return Footprint(box, coverage, [*parts, free])

    def layer(self, found: Footprint) -> Layer:
        """The donor in the target's light."""
        cutout, paste, box = self._cutout, self._paste, self.layer_box
        (r, g, b), (dr, dg, db) = paste.gain, paste.offset
        light = np.array([[r, 0, 0, dr], [0, g, 0, dg], [0, 0, b, db]], np.float32)
        if self._surround and cutout.surround:
            grid, crop = self._surround
            placed = grid.place(crop, box, cv2.BORDER_REPLICATE, sharp=True)
            pixels = cv2.transform(cv2.cvtColor(placed, cv2.COLOR_RGBA2RGB), light)
            backdrop = cv2.transform(cutout.surround.picture[:1, :1, :3], light)
            return Layer(paste, box, pixels, cv2.extractChannel(placed, 3) * np.float32(1 / 255), backdrop)
        pixels = self._grid.place(cutout.pixels, box, cv2.BORDER_REPLICATE, sharp=paste.blend == "matched")
        if paste.blend == "soft":
            pixels = cv2.GaussianBlur(pixels, (3, 3), SOFT_SIGMA)
        return Layer(paste, box, cv2.transform(pixels, light), _opacity(found.coverage, paste), None)


def _padded(grid: _Grid, surround: Surround, rows: int, columns: int) -> tuple[_Grid, np.ndarray]:
    """A grid and a picture with margins of whole pixels at both sizes, so that it is resampled once."""
    picture, (left, top) = surround
    across, down = grid.size[0] / columns, grid.size[1] / rows
    (pad_left, x0), (pad_top, y0) = _margin(left, across), _margin(top, down)
    pad_right, x1 = _margin(picture.shape[1] - left - columns, across)
    pad_bottom, y1 = _margin(len(picture) - top - rows, down)
    crop = picture[top - y0 : top + rows + y1, left - x0 : left + columns + x1]
    return grid.padded(pad_left, pad_top, pad_right, pad_bottom), crop


def _margin(spare: int, zoom: float) -> tuple[int, int]:
    """Its pixels in the target, and as many of the spare ones as make those."""
    pad = int(spare * zoom + 0.5)
    return pad, min(round(pad / zoom), spare)


def _opacity(coverage: np.ndarray, paste: Paste) -> np.ndarray:
    if sigma := EDGE_SIGMA[paste.blend]:
        # Halfway back to the true coverage, so that thin limbs and masts do not fade away.
        blurred = cv2.GaussianBlur(coverage, (2 * MARGIN + 1,) * 2, sigma)
        coverage = cv2.max(blurred, cv2.addWeighted(blurred, 0.5, coverage, 0.5, 0))
    if paste.flat and paste.blend != "hard":  # a film thins out towards its edge
        reach = (2 * (min(coverage.shape) // 16) + 1,) * 2
        coverage = cv2.min(coverage, cv2.blur(coverage, reach, borderType=cv2.BORDER_CONSTANT))
    return coverage * np.float32(1 / 255)


def blended(layer: Layer, target: np.ndarray) -> np.ndarray:
    """A layer over the target's pixels in its box."""
    alpha = layer.alpha
    if layer.backdrop is None:
        return cv2.blendLinear(layer.pixels, target, alpha, 1 - alpha)
    # pixels + (1 - alpha)·(target - backdrop), in bytes, which are far faster than one signed sum
    plain = cv2.repeat(layer.backdrop, *alpha.shape)
    clear = cv2.cvtColor(cv2.convertScaleAbs(alpha, None, -255, 255), cv2.COLOR_GRAY2RGB)
    lighter = cv2.multiply(cv2.subtract(target, plain), clear, None, 1 / 255)
    darker = cv2.multiply(cv2.subtract(plain, target), clear, None, 1 / 255)
    return cv2.subtract(cv2.add(layer.pixels, lighter), darker)
