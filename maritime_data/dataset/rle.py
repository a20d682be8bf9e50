"""COCO run-length strings, turned to and from box-sized masks without allocating a frame.

Runs are column-major and start with background. pycocotools writes the strings. They are read
here, because its decoder always fills the whole frame.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from .boxes import tighten
from .types import BoolMask, Box

Runs = NDArray[np.int64]

_ZERO, _MORE, _SIGN, _BITS = 48, 0x20, 0x10, 5
_MAX_GROUPS = 7  # 35 bits: more than any run in an image within the pixel limit


def encode(mask: BoolMask) -> str:
    return str(coco_mask.encode(cv2.transpose(mask.view(np.uint8)).T)["counts"], "ascii")


def parse(text: str | bytes) -> Runs:
    """The run lengths in a compressed string. Raises ValueError if it is malformed."""
    codes = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8) - np.uint8(_ZERO)
    if not codes.size or codes.max() >= 2 * _MORE or codes[-1] >= _MORE:
        raise ValueError("the RLE string is malformed")
    ends = (codes < _MORE).nonzero()[0]
    last = codes[ends].astype(np.int64)
    values = last - ((last & _SIGN) << 1)
    # A value's lower groups come before its last one, so fold them in walking backwards.
    pending = np.arange(len(ends))
    for back in range(1, _MAX_GROUPS + 1):
        pending = pending[codes[ends[pending] - back] >= _MORE]
        if not pending.size:
            break
        values[pending] = (values[pending] << _BITS) | (codes[ends[pending] - back] & (_MORE - 1))
    else:
        raise ValueError("the RLE string holds a run that is too long")
    values[1::2].cumsum(out=values[1::2])
    values[2::2].cumsum(out=values[2::2])
    return values


def _check(runs: Runs, pixels: int) -> None:
    if not runs.size or runs.min() < 0 or runs.max() > pixels or runs.sum() != pixels:
        raise ValueError(f"the RLE's runs do not add up to its {pixels} pixels")


def area(runs: Runs, pixels: int) -> int:
    """The pixels that are set. Raises ValueError unless the runs cover exactly `pixels`."""
    _check(runs, pixels)
    return int(runs[1::2].sum())


def _expand(runs: Runs, height: int) -> BoolMask:
    values = np.zeros(len(runs), np.bool_)
    values[1::2] = True
    return values.repeat(runs).reshape(-1, height).T


def decode(text: str, height: int, width: int) -> BoolMask:
    runs = parse(text)
    _check(runs, height * width)
    return cv2.transpose(_expand(runs, height).T.view(np.uint8)).view(np.bool_)


def from_frame(runs: Runs, height: int, width: int) -> tuple[Box, BoolMask] | None:
    """The tight box and box-sized mask of runs that cover a frame. None if no pixel is set."""
    _check(runs, height * width)
    runs = runs[: len(runs) // 2 * 2].copy()
    if not runs.size:
        return None
    x0, runs[0] = divmod(int(runs[0]), height)
    columns = _expand(np.append(runs, -runs.sum() % height), height)
    rows = np.flatnonzero(columns.any(axis=1))
    if not rows.size:
        return None
    return tighten(np.ascontiguousarray(columns[rows[0] : rows[-1] + 1]), x0, int(rows[0]))


def to_frame(box: Box, mask: BoolMask, height: int, width: int) -> str:
    """The compressed string of a frame that holds `mask` at `box`."""
    x0, y0, x1, y1 = box
    columns = np.zeros((x1 - x0, y1 - y0 + 2), np.bool_)
    columns[:, 1:-1] = mask.T
    x, y = np.divmod((columns[:, 1:] != columns[:, :-1]).ravel().nonzero()[0], y1 - y0 + 1)
    edges = (x + x0) * height + y + y0
    if y1 - y0 == height:  # a run may go on from the foot of one column to the top of the next
        edges, times = np.unique(edges, return_counts=True)
        edges = edges[times == 1]
    runs = np.diff(edges[edges < height * width], prepend=0, append=height * width)
    plain = {"size": [height, width], "counts": runs.tolist()}
    return str(coco_mask.frPyObjects(plain, height, width)["counts"], "ascii")
