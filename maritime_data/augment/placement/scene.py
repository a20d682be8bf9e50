"""What planning knows about the image that it pastes on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from ...dataset import BoolMask, ClassTable, Object, Perspective, Sample
from ...dataset.boxes import box_areas
from ...dataset.regions import with_open_stuff
from ...geometry.stance import is_scenery
from ...rendering import Appearance, Sea

USUAL_FILL = 0.6
"""The share of its box that an object is taken to fill where that was not measured."""
UPRIGHT_ROLES = (None, "land", "ego")
"""Of the stuff that can stand in front of a paste."""


class Obstacles(NamedTuple):
    """The objects that a paste can meet, as arrays."""

    items: list[Object]
    boxes: np.ndarray
    areas: np.ndarray
    """Of the boxes."""
    fills: np.ndarray
    depths: np.ndarray
    """A paste whose foot is above this row lies behind it."""
    solid: np.ndarray
    """Whether nothing may overlap it: it has no mask to cut, or it is an earlier paste."""


class Stuff(NamedTuple):
    """Class ids, by the part that they play in hiding a paste."""

    upright: set[int]
    level: set[int]
    ego: set[int]


@dataclass(frozen=True, eq=False)
class Scene:
    sample: Sample
    """Until it is decoded, the caller's own, so that what is decoded here serves its later epochs."""
    classes: ClassTable
    objects: tuple[Object, ...]
    """The sample's, and its regions."""
    perspective: Perspective
    water: BoolMask | None
    """Found from the pixels, at any resolution."""
    source_hash: str
    fills: Mapping[int, float] = field(default_factory=dict)
    stretch: float = 1.0
    """How much more a loader has scaled the image's width than its height."""

    @property
    def frame(self) -> float:
        """The longer side, in pixels as tall as the image's."""
        return max(self.sample.width / self.stretch, self.sample.height)

    @cached_property
    def _opened(self) -> Sample:
        return with_open_stuff(self.sample, self.classes)

    @cached_property
    def appearance(self) -> Appearance:
        return Appearance(self._opened, self.classes, self.water)

    @cached_property
    def sea(self) -> Sea:
        return Sea(self._opened, self.classes, self.water, self.perspective)

    @cached_property
    def class_ids(self) -> np.ndarray:
        """The class mask, row after row."""
        return self._opened.mask.ravel()

    @cached_property
    def stuff(self) -> Stuff:
        classes = self.classes
        upright = {c.id for c in classes if c.kind == "stuff" and c.role in UPRIGHT_ROLES}
        level = set(classes.ids_with_role("ground", "water"))
        # Beside labelled surfaces, background is whatever else stands there. Otherwise it is the water too.
        (upright if self.water is None else level).update(classes.ids_with_role("background"))
        return Stuff(upright, level, set(classes.ids_with_role("ego")))

    @cached_property
    def things(self) -> list[tuple[int, int, int, int, Object]]:
        """All objects that are not stuff, each after its box."""
        stuff = {entry.name for entry in self.classes if entry.kind == "stuff"}
        return [(*item.box, item) for item in self.objects if item.label not in stuff]

    @cached_property
    def depths(self) -> dict[int, float]:
        """Those of the obstacles, by id."""
        return dict(
            zip([item.id for item in self.obstacles.items], self.obstacles.depths.tolist(), strict=True)
        )

    @cached_property
    def obstacles(self) -> Obstacles:
        """A sign's distance is unknown, so it is never painted over. A flat thing hides nothing."""
        items, rows = [], list[float]()
        flat = {entry.name for entry in self.classes if entry.kind == "flat"}
        mounted = {entry.name for entry in self.classes if entry.role == "mounted"}
        for x0, y0, x1, y1, item in self.things:
            if not is_scenery(item, self.sample):
                depth = -1 if item.label in flat else np.inf if item.label in mounted else y1
                fill = 0 if item.label in flat else self.fills.get(item.id, USUAL_FILL)
                items.append(item)
                rows += (x0, y0, x1, y1, fill, depth, item.rle is None or item.pasted)
        table = np.fromiter(rows, np.float32, len(rows)).reshape(-1, 7)
        boxes, (fills, depths, solid) = np.asfortranarray(table[:, :4]), table[:, 4:].T.copy()
        return Obstacles(items, boxes, box_areas(boxes), fills, depths, solid > 0)


def scaled(perspective: Perspective, across: float, down: float) -> Perspective:
    """The perspective of an image that was resized by these factors."""
    if (across, down) == (1, 1):
        return perspective
    horizon = perspective.horizon and msgspec.structs.replace(
        perspective.horizon,
        y0=perspective.horizon.y0 * down,
        slope=perspective.horizon.slope * down / across,
        sigma=perspective.horizon.sigma * down,
    )
    points = tuple((x * across, y * down) for x, y in perspective.vanishing_points)
    return msgspec.structs.replace(perspective, horizon=horizon, vanishing_points=points)
