"""The open water of one image, and how size changes across it."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ...dataset import BoolMask, Box, ClassTable, Object, Perspective, Sample
from ...dataset.boxes import intersect, window

GRID = 64
"""Cells along each side, among which places are drawn."""
CLEARANCE = 2
"""Pixels around an object's box that are left alone."""
LAND = 0.01
"""The share of the image from which a region of a thing class is no single object."""
USUAL_DROP = 0.1
"""Below the horizon, as a share of the longer side, of water whose distance is unknown."""
_EVENLY = np.linspace(0.01, 0.99, 31)


class Sea:
    """`found` is water that was found from pixels, at any resolution. It counts where nothing is labelled."""

    def __init__(
        self, sample: Sample, classes: ClassTable, found: BoolMask | None, perspective: Perspective | None
    ) -> None:
        self.sample, self._horizon = sample, perspective.horizon if perspective else None
        self._found = found if classes.has_background else None
        self._labels = classes.ids_with_role("water")
        self._classes, self._objects, self._taken = classes, sample.objects, tuple[Box, ...]()
        self.side = max(sample.width, sample.height)

    def clear_of(self, objects: Iterable[Object], taken: Iterable[Box]) -> Sea:
        """The same sea with these objects for the sample's, and with the boxes of pastes kept clear too."""
        sea = copy.copy(self)
        sea._objects, sea._taken = tuple(objects), tuple(taken)
        return sea

    def drop(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        """Pixels below the horizon, to which sizes are proportional."""
        if self._horizon is None:
            return np.full(np.shape(y), USUAL_DROP * self.side)
        return np.asarray(self._horizon.below(x, y))

    def box_about(self, x: int, y: int, width: int, height: int) -> Box:
        """A box of that size about a point, moved or shrunk to lie in the frame."""
        width, height = min(width, self.sample.width), min(height, self.sample.height)
        left = min(max(x - width // 2, 0), self.sample.width - width)
        top = min(max(y - height // 2, 0), self.sample.height - height)
        return left, top, left + width, top + height

    def wet(self, box: Box) -> BoolMask:
        """The pixels of a box that are water."""
        x0, y0, x1, y1 = box
        return self._wet(self.sample.mask[window(box)], np.arange(x0, x1), np.arange(y0, y1))

    def water(self, box: Box) -> BoolMask:
        """Those of them that may be drawn on."""
        wet = self.wet(box)
        things = (item.box for item in self._objects if self._is_kept_clear(item))
        for left, top, right, bottom in (*things, *self._taken):
            near = left - CLEARANCE, top - CLEARANCE, right + CLEARANCE, bottom + CLEARANCE
            if shared := intersect(near, box):
                wet[window(shared, box)] = False
        return wet

    def _is_kept_clear(self, item: Object) -> bool:
        """A large region is land, whose box holds water too."""
        land = item.origin == "component" and item.area >= LAND * self.sample.mask.size
        return self._classes[item.label].kind == "thing" and not land

    @property
    def has_shore(self) -> bool:
        """Whether the water's edge is known to the pixel, and is seen from the side."""
        return bool(self._horizon and self._labels and self._found is None)

    def standing(self, box: Box) -> BoolMask:
        """The pixels of a box that are known, and neither water nor sky."""
        level = [*self._classes.ids_with_role("water", "sky"), self._classes.ignore_index]
        return ~np.isin(self.sample.mask[window(box)], level)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The x and y of points on the water, and the running total of their chances."""
        sample = self.sample
        xs, ys = (
            ((np.arange(GRID) + 0.5) * side / GRID).astype(int) for side in (sample.width, sample.height)
        )
        rows, columns = self._wet(sample.mask[ys][:, xs], xs, ys).nonzero()
        drops = self.drop(xs[columns], ys[rows])
        # Far water counts most, as small objects are there.
        return xs[columns], ys[rows], ((drops > 0) / (np.abs(drops) + 0.05 * self.side)).cumsum()

    def __bool__(self) -> bool:
        return bool(self._cells[2].any())

    @cached_property
    def colour(self) -> np.ndarray:
        """Of its typical water, which it must have."""
        xs, ys, odds = self._cells
        some = odds.searchsorted(_EVENLY * odds[-1])
        return np.sort(self.sample.image[ys[some], xs[some]], axis=0)[len(some) // 2]

    def places(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        xs, ys, odds = self._cells
        chosen = odds.searchsorted(rng.random(count) * odds[-1], side="right")
        return xs[chosen], ys[chosen]

    def _wet(self, labels: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> BoolMask:
        wet = np.zeros(labels.shape, bool)
        for label in self._labels:
            wet |= labels == label
        if (found := self._found) is not None:
            rows, columns = ys * len(found) // self.sample.height, xs * found.shape[1] // self.sample.width
            wet |= (labels == 0) & found.take(rows, axis=0).take(columns, axis=1)
        return wet
