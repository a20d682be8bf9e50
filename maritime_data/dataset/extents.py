"""Telling from a class's labelled objects that it is a thing, whatever it is called."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from .classes import ClassInfo
from .sample import Record

FEWEST_OUTLINES = 5
SMALL_AREA, SMALL_WIDTH = 0.05, 0.25
"""Shares of the frame. Water, sky and shores are larger or wider than this."""
SPANNING = 0.8
"""The share of the frame's width that a box of water or sky takes, and a typical ship's does not."""


class Extents:
    """How much of the frame each class's objects take up."""

    def __init__(self) -> None:
        self._shapes: dict[str, list[tuple[bool, float, float]]] = defaultdict(list)

    def add(self, record: Record) -> None:
        for item in record.objects:
            width = item.width / record.width
            self._shapes[item.label].append((item.rle is None, width * item.height / record.height, width))

    def are_things(self, entry: ClassInfo) -> bool:
        """Whether its objects are mostly bare boxes; or, against a name that says stuff, nearly all small.

        Boxes that bear such a name out, by spanning the frame, leave it standing.
        """
        if not (shapes := self._shapes.get(entry.name)):
            return False
        box_only, area, width = np.array(shapes).T
        small = np.percentile(area, 90) < SMALL_AREA and np.median(width) < SMALL_WIDTH
        boxed = box_only.mean() > 0.5 and not (entry.kind and np.median(width) > SPANNING)
        return bool(boxed or (entry.kind and small and len(shapes) >= FEWEST_OUTLINES))
