"""COCO run-length strings, turned to and from box-sized masks without allocating a frame.

Runs are column-major and start with background. pycocotools writes the strings. They are read
here, because its decoder always fills the whole frame.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from .types import BoolMask, Box

Runs = NDArray[np.int64]

_ZERO, _MORE, _SIGN, _BITS = 48, 0x20, 0x10, 5
_MAX_GROUPS = 7  # 35 bits: more than any run in an image within the pixel limit


def encode(mask: BoolMask) -> str:
    pixels = mask.view(np.uint8)
    columns = pixels if pixels.flags.f_contiguous else cv2.transpose(pixels).T
    return str(coco_mask.encode(columns)["counts"], "ascii")


def _differences(text: bytes) -> tuple[Runs, NDArray[np.intp]]:
    """The numbers written in one or more strings, and the position of each one's last character."""
    codes = np.frombuffer(text, np.uint8) - np.uint8(_ZERO)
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
            return values, ends
        values[pending] = (values[pending] << _BITS) | (codes[ends[pending] - back] & (_MORE - 1))
    raise ValueError("the RLE string holds a run that is too long")


def _accumulate(values: Runs) -> Runs:
    """From the fourth on, a run is written as its difference from the run two before."""
    for chain in (values[1::2], values[2::2]):
        np.add.accumulate(chain, out=chain)
    return values


def parse(text: str | bytes) -> Runs:
    """The run lengths in a compressed string. Raises ValueError if it is malformed."""
    return _accumulate(_differences(text.encode() if isinstance(text, str) else text)[0])


def parse_all(texts: Sequence[bytes]) -> list[Runs]:
    """`parse` for many well-formed strings, at little more than the cost of one."""
    if not texts:
        return []
    values, ends = _differences(b"".join(texts))
    cuts = ends.searchsorted([0, *accumulate(map(len, texts))]).tolist()
    return [_accumulate(values[start:stop]) for start, stop in pairwise(cuts)]


def check(runs: Runs, pixels: int) -> None:
    """Raise ValueError unless the runs cover exactly so many pixels."""
    if not runs.size or runs.min() < 0 or runs.max() > pixels or runs.sum() != pixels:
        raise ValueError(f"the RLE's runs do not add up to its {pixels} pixels")


def _expand(runs: Runs, height: int) -> BoolMask:
    values = np.zeros(len(runs), np.bool_)
    values[1::2] = True
    return values.repeat(runs).reshape(-1, height).T


def decode(text: str, height: int, width: int) -> BoolMask:
    runs = parse(text)
    check(runs, height * width)
    return cv2.transpose(_expand(runs, height).T.view(np.uint8)).view(np.bool_)


def crop(runs: Runs, height: int, box: Box) -> BoolMask:
    """The column-major mask at `box` of valid runs over a frame. The box must hold every set pixel."""
    x0, y0, x1, y1 = box
    rows, count = y1 - y0, len(runs) // 2 * 2
    # Each gap shrinks by the rows outside the box, once for every column that it crosses into.
    columns = np.add.accumulate(runs[:count])[::2] // height
    inside = np.empty(count + 1, np.int64)
    inside[:count] = runs[:count]
    inside[0] -= x0 * height + y0 + (columns[0] - x0) * (height - rows)
    inside[2:count:2] -= (columns[1:] - columns[:-1]) * (height - rows)
    inside[count] = (x1 - x0) * rows - np.add.reduce(inside[:count])
    return _expand(inside, rows)
