"""How each object stands: where its foot is, what is beneath it, and whether all of it shows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..dataset import BoolMask, Box, ClassTable, Object, Sample
from ..dataset.boxes import grow, intersect, window
from ..dataset.regions import region_objects

MIN_AREA = 12
"""Pixels below which a region is a scrap, with no stance."""
FOOT_BAND = 0.15
"""The lowest share of an object's height, whose columns touch what it stands on."""
LOOK_DOWN = 8
"""Rows searched beneath a foot: enough to cross the void border of VOC masks."""
EDGE = 0.003
"""Share of the frame within which an object counts as cut. Drawn outlines stop short of the edge."""
SCENERY_WIDTH = 0.4
MAX_HIDDEN = 0.15
MIN_LARGEST_PIECE = 0.9


@dataclass(frozen=True)
class Stance:
    item: Object
    """One of the sample's objects, or a connected region of a class that has none."""
    support: int | None
    """The class just beneath its foot. None where that is ignore or outside the frame."""
    cut: bool
    """Whether it touches the frame."""
    hidden: float
    """From 0 to 1: how much of it is painted over, in stray pieces, or bordered by nearer things."""

    @property
    def foot(self) -> tuple[float, float]:
        return foot_of(self.item.box)

    @property
    def whole(self) -> bool:
        """One object, all of it in view. Something that hides its feet shows in `support`, not here."""
        flagged = self.item.attributes.get("truncated") or self.item.attributes.get("occluded")
        return not (self.item.crowd or self.cut or flagged) and self.hidden <= MAX_HIDDEN


def foot_of(box: Box) -> tuple[float, float]:
    """The middle of a box's lower edge."""
    return (box[0] + box[2]) / 2, float(box[3])


def find_stances(sample: Sample, classes: ClassTable) -> list[Stance]:
    """The stance of every real object that is not stuff, with regions standing in for missing instances."""
    labels = {entry.name for entry in classes if entry.kind != "stuff"}
    regions = region_objects(sample, classes, labels) if sample.labels == "masks" else []
    items = [
        o for o in (*sample.objects, *regions) if o.label in labels and not o.pasted and o.area >= MIN_AREA
    ]
    if not items:
        return []
    boxes = np.array([item.box for item in items])
    upright = np.array([classes[item.label].kind == "thing" for item in items])
    stances = []
    for item in items:
        x0, y0, x1, y1 = item.box
        near = upright & (boxes[:, 1] <= y1) & (boxes[:, 3] >= y0) & (boxes[:, 0] <= x1) & (boxes[:, 2] >= x0)
        neighbours = [items[index] for index in near.nonzero()[0]]
        stances.append(stance_of(item, neighbours, sample, classes, _damage(item, sample, classes)))
    return stances


def stance_of(
    item: Object, things: Iterable[Object], sample: Sample, classes: ClassTable, damage: float = 0.0
) -> Stance:
    """The stance of one object among other things. `damage` is the share already known to be hidden."""
    x0, y0, x1, y1 = item.box
    cut = min(x0, y0, sample.width - x1, sample.height - y1) < max(1, round(EDGE * max(sample.mask.shape)))
    box = grow(item.box, 1, sample.width, sample.height)
    nearer = [other for other in things if other.box[3] > y1 and not is_scenery(other, sample)]
    if nearer and damage < 1:
        inside = pixels_in(box, item)
        ring = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_) & ~inside
        in_front = np.logical_or.reduce([pixels_in(box, other) for other in nearer])
        damage = max(damage, int((ring & in_front).sum()) / max(1, int(ring.sum())))
    return Stance(item, support_of(item, sample, classes), cut, damage)


def is_scenery(item: Object, sample: Sample) -> bool:
    """Whether a region is too wide to have one depth, like a shore that shares its class with boats."""
    return item.origin == "component" and item.width > SCENERY_WIDTH * sample.width


def lowest_rows(mask: BoolMask) -> np.ndarray:
    """For each column of a mask, the row just beneath its lowest pixel; 0 for an empty column."""
    return np.where(mask.any(axis=0), len(mask) - mask[::-1].argmax(axis=0), 0)


def support_of(item: Object, sample: Sample, classes: ClassTable) -> int | None:
    """The commonest class beneath an object's lowest columns."""
    top = max(0, math.ceil(item.height * (1 - FOOT_BAND) - 1) - 1)
    lowest = np.full(item.width, item.height - top) if item.mask is None else lowest_rows(item.mask[top:])
    columns = np.flatnonzero(lowest)
    rows = item.box[1] + top + lowest[columns] + np.arange(LOOK_DOWN)[:, None]
    beneath = sample.mask[np.minimum(rows, sample.height - 1), item.box[0] + columns]
    known = (rows < sample.height) & (beneath != classes.ignore_index)
    first = beneath[known.argmax(axis=0), np.arange(len(columns))][known.any(axis=0)]
    return int(np.bincount(first).argmax()) if 2 * first.size > columns.size else None


def pixels_in(box: Box, item: Object) -> BoolMask:
    """An object's pixels within a box. A box-only object fills its own."""
    result = np.zeros((box[3] - box[1], box[2] - box[0]), np.bool_)
    if shared := intersect(box, item.box):
        result[window(shared, box)] = True if item.mask is None else item.mask[window(shared, item.box)]
    return result


def _damage(item: Object, sample: Sample, classes: ClassTable) -> float:
    """The share of an object that other classes paint over, or 1 if it lies in pieces."""
    if item.mask is None or item.origin == "component":
        return 0.0
    count, numbers = cv2.connectedComponents(item.mask.view(np.uint8))
    if count > 2 and np.bincount(numbers[item.mask]).max() < MIN_LARGEST_PIECE * item.area:
        return 1.0
    own = sample.mask[window(item.box)] == classes[item.label].id
    return 1 - np.count_nonzero(own & item.mask) / item.area
