"""One image's masks and boxes, gathered in their file's order and drawn in the right one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dataset import ClassTable
from ..dataset.objects import Origin
from .canvas import Bounds, Canvas, Region, check_count
from .fills import unite


@dataclass
class _Mask:
    class_id: int
    origin: Origin
    layer: float
    fields: dict[str, Any]
    parts: list[Region]


class Layers:
    """Shapes of one class that share a `group` are one object, and a box among them only bounds it."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self._masks: dict[object, _Mask] = {}
        self._boxes: list[tuple[object, int, Bounds, dict[str, Any]]] = []
        self._count = 0

    def _next(self, class_id: int, group: str | None) -> object:
        self._count += 1
        check_count(self._count, self.canvas.file)
        return (class_id, group) if group else self._count

    def mask(
        self,
        class_id: int,
        region: Region | None,
        origin: Origin,
        *,
        layer: float = 0,
        group: str | None = None,
        **fields: Any,
    ) -> None:
        """Add a shape with an area. Higher layers go on top and, within one, small shapes on large ones."""
        key = self._next(class_id, group)
        if region is None:
            self.canvas.tally["shapes dropped, covering no pixel"] += 1
            return
        self.canvas.charge(region[0])
        mask = self._masks.setdefault(key, _Mask(class_id, origin, layer, {"id": self._count, **fields}, []))
        mask.parts.append(region)

    def box(self, class_id: int, bounds: Bounds, *, group: str | None = None, **fields: Any) -> None:
        self._boxes.append((self._next(class_id, group), class_id, bounds, {"id": self._count, **fields}))

    def draw(self, source_has_masks: bool) -> Canvas:
        canvas = self.canvas
        whole = [(mask, unite(mask.parts)) for mask in self._masks.values()]
        for mask, region in sorted(whole, key=lambda pair: (pair[0].layer, -np.count_nonzero(pair[1][1]))):
            canvas.draw(mask.class_id, region, mask.origin, **mask.fields)
        for key, class_id, bounds, fields in self._boxes:
            if key in self._masks:
                canvas.tally["boxes left out, only bounding their group's mask"] += 1
            else:
                canvas.add_bounds(class_id, bounds, **fields)
        canvas.choose_labels(source_has_masks)
        return canvas


@dataclass(frozen=True)
class ShapeReader:
    """What the scan of a format with named shapes tells its workers."""

    classes: ClassTable
    class_ids: dict[str, int]
    has_masks: bool
    """Whether the source has any shape but boxes."""
