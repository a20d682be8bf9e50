"""Arithmetic on half-open boxes and the box-sized masks that they carry."""

from __future__ import annotations

import cv2
import numpy as np

from .types import BoolMask, Box


def window(box: Box, within: Box = (0, 0, 0, 0)) -> tuple[slice, slice]:
    """Index `box` in a frame, or in an array that covers the larger box `within`."""
    x, y = within[:2]
    return slice(box[1] - y, box[3] - y), slice(box[0] - x, box[2] - x)


def intersect(a: Box, b: Box) -> Box | None:
    if a[0] >= b[2] or b[0] >= a[2]:  # settles most pairs
        return None
    x0, y0, x1, y1 = max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None


def enclose(*boxes: Box) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def grow(box: Box, margin: int, width: int, height: int) -> Box:
    """Widen a box on every side, as far as the frame allows."""
    x0, y0, x1, y1 = box
    return max(x0 - margin, 0), max(y0 - margin, 0), min(x1 + margin, width), min(y1 + margin, height)


def tighten(mask: BoolMask, x: int = 0, y: int = 0) -> tuple[Box, BoolMask] | None:
    """Trim a mask whose top-left corner is at (x, y) to its set pixels. None if there are none."""
    if not mask.size:
        return None
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    box = (x + left, y + top, x + left + width, y + top + height)
    return box, mask[top : top + height, left : left + width]
