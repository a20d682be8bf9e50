"""From a picture to its marks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from ..dataset import Box, Pixels, UsageError
from ..dataset.boxes import intersect
from .contours import Circle, Line, Point, point, trace
from .search import Match, Method, paleness, search, search_box


class Proposal(NamedTuple):
    """A detector's opinion."""

    label: str
    box: tuple[float, float, float, float]
    score: float = 1.0


Detect = Callable[[Pixels], Iterable[Proposal]]


class Mark(msgspec.Struct, frozen=True, rename={"label": "class"}):
    """A landing mark. Coordinates are continuous: the first pixel's centre is (0.5, 0.5)."""

    label: str
    score: float
    """The detector's score or, without a detector, the correlation with the mark's pattern."""
    box: Box
    centre: Point
    centre_from: Method
    """`pattern` and `letter` are right under perspective; `blob` and `box` are the middle of those."""
    lines: list[Line]
    circles: list[Circle]


def find_marks(image: Pixels, detect: Detect | None = None) -> list[Mark]:
    """The marks in an (H, W, 3) uint8 RGB image, best first.

    `detect` proposes boxes, as `load_detector` does. Without it, marks are found by their shape and pattern.
    """
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise UsageError(f"The image must be (H, W, 3) uint8 RGB, not {image.shape} {image.dtype}.")
    image = np.ascontiguousarray(image)
    pale = paleness(image)
    found: list[tuple[Match, float, Box]] = []
    if detect is None:
        for match in search(pale):
            if box := _in_frame([*match.outline.min(0), *match.outline.max(0)], pale):
                found.append((match, match.score, box))
    else:
        found = _in_boxes(pale, detect(image))
    return [
        Mark(
            match.label,
            round(score, 3),
            box,
            point(match.centre),
            match.method,
            *trace(image, match.frame, match.outline),
        )
        for match, score, box in found
    ]


def _in_boxes(pale: np.ndarray, proposals: Iterable[Proposal]) -> list[tuple[Match, float, Box]]:
    """One match for each mark. Among boxes on the same mark, one in which a pattern fits comes first."""
    matches = [
        (search_box(pale, box, proposal.label), proposal.score, box)
        for proposal in proposals
        if (box := _in_frame(proposal.box, pale))
    ]
    kept: list[tuple[Match, float, Box]] = []
    for match, score, box in sorted(matches, key=lambda row: (not row[0].score, -row[1])):
        if not any(other.covers(match.centre) for other, _, _ in kept):
            kept.append((match, score, box))
    return sorted(kept, key=lambda row: -row[1])


def _in_frame(corners: Iterable[float], image: np.ndarray) -> Box | None:
    x0, y0, x1, y1 = map(round, corners)
    return intersect((x0, y0, x1, y1), (0, 0, image.shape[1], image.shape[0]))
