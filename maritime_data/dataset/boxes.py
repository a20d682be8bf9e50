"""Arithmetic on half-open boxes and the box-sized masks that they carry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike

from .types import BoolMask, Box

Number = TypeVar("Number", int, float)
Edges = tuple[Number, Number, Number, Number]


def window(box: Box, within: Box = (0, 0, 0, 0)) -> tuple[slice, slice]:
    """Index `box` in a frame, or in an array that covers the larger box `within`."""
    (x0, y0, x1, y1), (x, y, _, _) = box, within
    return slice(y0 - y, y1 - y), slice(x0 - x, x1 - x)


def intersect(a: Edges[Number], b: Edges[Number]) -> Edges[Number] | None:
    (x0, y0, x1, y1), (left, top, right, bottom) = a, b
    # Calls of `min` and `max` would take four times as long.
    x0, x1 = left if left > x0 else x0, right if right < x1 else x1
    y0, y1 = top if top > y0 else y0, bottom if bottom < y1 else y1
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None


def area_of(box: Edges[Number] | None) -> Number:
    return (box[2] - box[0]) * (box[3] - box[1]) if box else 0


def box_areas(boxes: ArrayLike) -> np.ndarray:
    """(...,) for (..., 4) boxes."""
    corners = np.asarray(boxes)
    return np.asarray((corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1]))


def shared_areas(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """(N, M): the area that each of N boxes shares with each of M. A lone box counts as a list of one."""
    a, b = np.asarray(first).reshape(-1, 4).T[..., None], np.asarray(second).reshape(-1, 4).T[:, None]
    across, down = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    return np.asarray(across * down)


def box_ious(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """(N, M): intersection over union. It is 0 for two empty boxes."""
    shared = shared_areas(first, second)
    a, b = (box_areas(np.reshape(boxes, (-1, 4))) for boxes in (first, second))
    return np.asarray(shared / np.maximum(a[:, None] + b - shared, 1e-12))


def enclose(*boxes: Box) -> Box:
    x0, y0, x1, y1 = boxes[0]
    for left, top, right, bottom in boxes[1:]:
        x0, x1 = left if left < x0 else x0, right if right > x1 else x1
        y0, y1 = top if top < y0 else y0, bottom if bottom > y1 else y1
    return x0, y0, x1, y1


def mapped_bounds(matrix: Sequence[float], width: int, height: int) -> Edges[float]:
    """Of the box (0, 0, width, height), mapped by (a, b, tx, c, d, ty)."""
    a, b, tx, c, d, ty = matrix
    x0, x1 = (tx + a * width, tx) if a < 0 else (tx, tx + a * width)
    y0, y1 = (ty + c * width, ty) if c < 0 else (ty, ty + c * width)
    x0, x1 = (x0 + b * height, x1) if b < 0 else (x0, x1 + b * height)
    y0, y1 = (y0 + d * height, y1) if d < 0 else (y0, y1 + d * height)
    return x0, y0, x1, y1


def shift(box: Box, x: int, y: int) -> Box:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def grow(box: Box, margin: int, width: int, height: int) -> Box:
    """Widen a box on every side, as far as the frame allows."""
    x0, y0, x1, y1 = box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
    return (
        x0 if x0 > 0 else 0,
        y0 if y0 > 0 else 0,
        x1 if x1 < width else width,
        y1 if y1 < height else height,
    )


def tighten(mask: BoolMask, x: int = 0, y: int = 0) -> tuple[Box, BoolMask] | None:
    """Trim a mask whose top-left corner is at (x, y) to its set pixels. None if there are none."""
    if not mask.size:
        return None
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    box = (x + left, y + top, x + left + width, y + top + height)
    return box, mask[top : top + height, left : left + width]
