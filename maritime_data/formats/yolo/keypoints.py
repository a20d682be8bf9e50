"""Telling pose rows, a box and then its keypoints, from polygons, where no `kpt_shape` says which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...dataset import DataError
from ..naming import File
from ..text import read_lines
from .rows import BOX, row_numbers

_OVERHANG = 0.1
"""How far keypoints may lie outside their box, and a box outside the image, as a share of the box."""
_APART = 3
"""A vertex lies nearer to the others than this many times their extent."""
_FEWEST = 3
"""Rows of one length that it takes to go by the spread of keypoints, as a polygon may mimic it."""


def _is_pose(values: np.ndarray, each: int, by_spread: bool) -> bool:
    """Whether a row's values make sense as a box and keypoints of `each` numbers, and none as a polygon."""
    centre, size = values[:2], values[2:BOX]
    count, scores = divmod(len(values) - BOX, each)
    if not count or scores > 1:
        return False
    points = values[BOX : BOX + count * each].reshape(count, each)
    placed, reach = points[points[:, :2].any(axis=1), :2], size * (0.5 + _OVERHANG)
    if (abs(centre - 0.5) + size * (0.5 - _OVERHANG) > 0.5).any() or (abs(placed - centre) > reach).any():
        return False
    if not len(placed) or (each == 3 and np.isin(points[:, 2], (0, 1, 2)).all() and count > 1):
        return True
    # A small polygon passes so far. But its second vertex is near the rest, and is no measure of them.
    others = np.vstack([centre, placed])
    stray = abs(others - size).max(axis=1).min() > _APART * np.ptp(others, axis=0).max()
    return bool(stray or (by_spread and (np.ptp(placed, axis=0) > size / min(count, 3)).all()))


def _rows(files: Sequence[File], encoding: str | None) -> Iterator[np.ndarray]:
    for file in files:
        with suppress(DataError):  # converting reports a bad file
            for place, line in read_lines(file.path, encoding)[:3]:
                yield row_numbers(line, file.path, place)[1:]


def hold_poses(files: Sequence[File], encoding: str | None) -> bool:
    """Whether the first rows of these files are equally long, and most of them are poses."""
    rows = list[np.ndarray]()
    for values in _rows(files, encoding):
        if len(values) <= BOX + 1 or (rows and len(values) != len(rows[0])):
            return False
        rows.append(values)
    poses = (sum(_is_pose(values, each, len(rows) >= _FEWEST) for values in rows) for each in (2, 3))
    return 2 * max(poses) > len(rows)
