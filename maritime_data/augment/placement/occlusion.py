"""What hides what. No object, real or pasted, loses more than `max_hidden` of its pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from ...dataset import BoolMask, Box, Cutout, Object, Paste
from ...dataset.boxes import area_of, grow, intersect, mapped_bounds, window
from ...geometry.stance import lowest_rows, pixels_in
from ...rendering import silhouette
from .scene import Scene

REACH = 3
"""Pixels around a paste's box that its soft edge may touch."""
SURE_AREA = 0.7
"""The share of its expected pixels that a paste is taken to keep when it is resampled."""
BENEATH = 2
"""Rows beneath a foot at which stuff counts as nearer."""


@dataclass
class _Shape:
    """Something that can be hidden. Its pixels are found only if the boxes leave doubt."""

    box: Box
    """Holds all of its pixels."""
    area: float
    """No more than it had before anything hid it."""
    find: Callable[[], tuple[Box, BoolMask] | None]
    lost: int = 0
    """Pixels that earlier pasting took."""
    real: bool = False
    """Whether its mask is at hand, and fills `box`."""
    covers: list[_Shape] = field(default_factory=list)

    @classmethod
    def of(cls, item: Object, area: float, lost: int = 0) -> _Shape:
        return cls(
            item.box,
            area,
            lambda: (item.box, pixels_in(item.box, item) if item.mask is None else item.mask),
            lost,
            real=True,
        )

    @cached_property
    def pixels(self) -> tuple[Box, BoolMask]:
        return self.find() or ((0, 0, 0, 0), np.zeros((0, 0), np.bool_))

    def _within(self, box: Box) -> int:
        """At most how many of its pixels lie in a box."""
        if not (shared := intersect(self.box, box)) or not self.real:
            return area_of(shared)
        return int(np.count_nonzero(self.pixels[1][window(shared, self.box)]))

    def bears(self, more: Sequence[_Shape], limit: float) -> bool:
        """Whether it keeps enough of its pixels behind its covers and these."""
        covers = [*self.covers, *more]
        spare = limit * self.area - self.lost
        if sum([area_of(intersect(self.box, cover.box)) for cover in covers]) <= spare:
            return True
        if sum([min(self._within(cover.box), cover._within(self.box)) for cover in covers]) <= spare:
            return True
        box, mask = self.pixels
        rest = mask.copy()
        for other, cover in (cover.pixels for cover in covers):
            if shared := intersect(box, other):
                rest[window(shared, box)] &= ~cover[window(shared, other)]
        return bool(np.count_nonzero(rest) >= (1 - limit) * (np.count_nonzero(mask) + self.lost))


class Admission(NamedTuple):
    """A paste that keeps to the limit, with what hides it filled in."""

    paste: Paste
    shape: _Shape
    behind: list[_Shape]


class Occlusion:
    """The objects of one scene, and the pastes that have joined them."""

    def __init__(self, scene: Scene, limit: float) -> None:
        self._scene, self._limit = scene, limit
        self._real: dict[int, _Shape] = {}
        self._pasted: list[tuple[Paste, _Shape]] = []

    def admit(
        self, paste: Paste, cutout: Cutout, area: float, surfaces: np.ndarray | None
    ) -> Admission | None:
        """None if the paste would hide too much, or be hidden too much.

        `surfaces` marks the classes that it may stand on. With None, no stuff hides it.
        """
        sample, foot = self._scene.sample, 0.0 if paste.flat else paste.foot[1]
        box = _box_of(paste, cutout, sample.width, sample.height)
        shape = _Shape(box, SURE_AREA * area, lambda: silhouette(cutout, paste, sample.width, sample.height))
        x0, y0, x1, y1 = grow(box, REACH, sample.width, sample.height)
        in_front, behind = [], []
        for left, top, right, bottom, item in self._scene.things:
            if left >= x1 or x0 >= right or top >= y1 or y0 >= bottom:
                continue
            if item.rle is None or item.pasted:
                if not self._shape(item).bears([shape], 0):
                    return None
            elif self._scene.depths.get(item.id, -1) >= foot:
                in_front.append(item.id)
                shape.covers.append(self._shape(item))
            else:
                behind.append(self._shape(item))
        for earlier, other in self._pasted:
            if intersect(box, other.box):
                (shape.covers if drawing_order(earlier) > drawing_order(paste) else behind).append(other)
        stuff = () if paste.flat or surfaces is None else self._nearer_stuff(box, int(foot), surfaces)
        for item in stuff:
            shape.covers.append(_Shape.of(item, item.area))
        if shape.covers and not shape.bears((), self._limit):
            return None
        if behind and not all(other.bears([shape], self._limit) for other in behind):
            return None
        if in_front or stuff:
            paste = msgspec.structs.replace(paste, hidden_by=tuple(in_front), occluders=stuff)
        return Admission(paste, shape, behind)

    def add(self, admission: Admission) -> None:
        self._pasted.append((admission.paste, admission.shape))
        for other in admission.behind:
            other.covers.append(admission.shape)

    def _shape(self, item: Object) -> _Shape:
        if item.id not in self._real:
            whole = next((old for old in self._scene.sample.covered if old.id == item.id), None)
            fill = None if whole else self._scene.fills.get(item.id)
            area = fill * item.width * item.height if fill else item.area
            self._real[item.id] = _Shape.of(item, area, whole.area - item.area if whole else 0)
        return self._real[item.id]

    def _nearer_stuff(self, box: Box, foot: int, surfaces: np.ndarray) -> tuple[Object, ...]:
        """The stuff over a box that goes on down past its foot: a post, a tree or the camera's own bow.

        A region that stands free is nearer as a whole. Of a wider one, such as a wall that runs into the
        distance, only the columns that reach down so far are.
        """
        sample, (upright, level, ego) = self._scene.sample, self._scene.stuff
        x0, y0, x1, y1 = box
        left, top, right, _ = grow(box, max(x1 - x0, y1 - y0), sample.width, sample.height)
        around = left, top, right, min(max(foot + BENEATH, y1) + 1, sample.height)
        mask = sample.mask[window(around)]
        # A region can be nearer only if it crosses the lowest row: within the box, or amid the surface.
        row = mask[-1].tolist()
        if not ego and upright.isdisjoint(row):
            return ()
        runs, (rows, columns), found = [id for id, _ in groupby(row)], window(box, around), []
        lowest = {id for a, id, b in zip(runs, runs[1:], runs[2:], strict=False) if a in level and b in level}
        for id in sorted(ego | (upright & lowest.union(row[columns]))):
            if surfaces[id] or not np.count_nonzero(near := mask[rows, columns] == id):
                continue
            if id not in ego:
                near = np.arange(len(mask))[rows, None] >= lowest_rows(mask[:, columns] != id)
                if id in runs[1:-1]:
                    near |= _free_regions(mask == id, (rows, columns))
            found.append(Object.from_mask(0, self._scene.classes[id].name, near, x0, y0))
        return tuple(filter(None, found))


def _free_regions(pixels: BoolMask, within: tuple[slice, slice]) -> BoolMask:
    """What lies in a window of the regions that reach the lowest row, and neither side."""
    marks, (height, width) = pixels.astype(np.uint8), pixels.shape
    for x in (pixels[-1, 1:] > pixels[-1, :-1]).nonzero()[0].tolist():
        if marks[-1, x + 1] == 1:
            left, _, across, _ = cv2.floodFill(marks, None, (x + 1, height - 1), (2,), flags=8)[3]
            if left == 0 or left + across == width:
                cv2.floodFill(marks, None, (x + 1, height - 1), (0,), flags=8)
    return np.asarray(marks[within] == 2)


def drawing_order(paste: Paste) -> tuple[bool, float]:
    """Flat things come first, and then the others from far to near."""
    return not paste.flat, paste.foot[1]


def _box_of(paste: Paste, cutout: Cutout, width: int, height: int) -> Box:
    rows, columns = cutout.parts.shape
    x0, y0, x1, y1 = mapped_bounds(paste.matrix, columns, rows)
    return grow((round(x0), round(y0), round(x1), round(y1)), 1, width, height)
