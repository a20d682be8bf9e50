"""The rows of a YOLO label file."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np

from ...dataset import DataError
from ...dataset.limits import MAX_CLASSES, MAX_VERTICES
from ..canvas import check_count
from ..text import number, read_lines

BOX = 4
_REACH = 1.0
"""How far outside 0 to 1 a value may lie. Rotated boxes overhang, but pixels are further out."""
_NUMBERS = msgspec.json.Decoder(list[float])


class Row(NamedTuple):
    place: str
    label: int
    fractions: np.ndarray
    """float32: a box's centre and size, or x y pairs."""
    score: float | None


def row_numbers(line: str, path: str, place: str) -> np.ndarray:
    if "," not in line:
        with suppress(msgspec.DecodeError):  # the usual row is a JSON list but for its commas
            return np.array(_NUMBERS.decode(f"[{line.replace(' ', ',')}]"))
    return np.array([number(word, path, place) for word in line.split()])


def read_rows(path: str, encoding: str | None, pose: bool) -> list[Row]:
    lines = read_lines(path, encoding)
    check_count(len(lines), path)
    parsed = [(place, row_numbers(line, path, place)[: 1 + BOX if pose else None]) for place, line in lines]
    # Predictions end in a confidence. Among whole polygons, one with a number too many is a damaged one.
    scored, rows = all(len(values) % 2 == 0 for _, values in parsed), []
    for place, values in parsed:
        if len(values) > 2 * MAX_VERTICES + 2:
            raise DataError.of(path, f"the polygon has over {MAX_VERTICES:,} vertices", "Simplify it.", place)
        label, fractions, score = float(values[0]), values[1:], None
        if len(fractions) == BOX + 1 or (scored and len(fractions) > BOX):
            fractions, score = fractions[:-1], float(fractions[-1])
        if len(fractions) < BOX or len(fractions) % 2:
            remedy = "Write a class and then 4 numbers for a box, or x y pairs for a polygon."
            raise DataError.of(path, f"the row has {len(values) - 1} numbers after its class", remedy, place)
        if not label.is_integer() or not 0 <= label < MAX_CLASSES - 1:
            raise DataError.of(path, f"{label:g} is no class number", "Count classes from 0.", place)
        if not -_REACH < fractions.min() <= fractions.max() < 1 + _REACH:
            remedy = (
                "Write fractions of the image's width and height, not pixels; for keypoints, add kpt_shape."
            )
            raise DataError.of(path, "a coordinate lies far outside 0 to 1", remedy, place)
        if score is not None and not 0 <= score <= 1:
            remedy = "Write a rotated box as its four corners, and leave out track numbers."
            raise DataError.of(path, f"its last number, {score:g}, is no confidence", remedy, place)
        rows.append(Row(place, int(label), fractions.astype(np.float32), score))
    return rows
