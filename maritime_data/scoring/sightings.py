"""Each true object with the confidence at which a model finds it, and each false alarm with its own.

Boxes and masks both come down to these two lists, from which the figures that need no threshold follow.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..dataset import BoolMask, Box, ClassTable, Object
from ..dataset.boxes import box_areas, box_ious, grow, shared_areas, window
from ..geometry.stance import pixels_in
from .boxes import Boxes
from .masks import SMALL, TOUCH, grown, is_seascape, margin
from .truth import is_excused

SIGHTING = np.dtype([("image", "i4"), ("label", "i4"), ("score", "f4"), ("box", "f4", 4)])
"""A score of 0 means that an object is never found."""
LEAST_SCORE = 0.001
"""Figures without a threshold need the unlikely answers too."""
MATCH_IOU = 0.3
"""On a boat 5 px tall, one row more or less moves the IoU by a fifth, so 0.5 would score the labeller."""
MOST_ALARMS = 100
"""Kept for each image and class."""
CELLS = 16
"""Along an image's longer side. A mask's false alarms lie at least one cell apart, so a flood is many."""
SMOOTHING = 5
"""A median over this square keeps a false alarm only where 13 pixels agree."""

Row = tuple[int, float, Sequence[float]]
"""A class, a score and a box."""


class Sightings(NamedTuple):
    truths: list[Row]
    alarms: list[Row]


def as_table(images: Sequence[Sequence[Row]]) -> np.ndarray:
    return np.array([(image, *row) for image, rows in enumerate(images) for row in rows], SIGHTING)


def sight_boxes(objects: Sequence[Object], found: Boxes, classes: ClassTable) -> Sightings:
    """Match boxes to objects of their class, the most confident first."""
    result = Sightings([], [])
    for label in sorted({*found.labels.tolist(), *(classes[item.label].id for item in objects)}):
        own = [item for item in objects if item.label == classes[label].name]
        wanted = [item.box for item in own if not is_excused(item)]
        chosen = np.flatnonzero(found.labels == label)
        chosen = chosen[np.argsort(-found.scores[chosen], kind="stable")]
        boxes, scores = found.boxes[chosen], found.scores[chosen]
        overlaps, reached = box_ious(boxes, wanted), np.zeros(len(wanted))
        inside = shared_areas(boxes, [item.box for item in own if is_excused(item)])
        false = ~(inside > box_areas(boxes)[:, None] / 2).any(axis=1)
        for claim in np.flatnonzero((overlaps >= MATCH_IOU).any(axis=1)):
            if overlaps[claim, best := overlaps[claim].argmax()] >= MATCH_IOU:
                reached[best], overlaps[:, best], false[claim] = scores[claim], 0, False
        result.truths.extend((label, score, box) for score, box in zip(reached, wanted, strict=True))
        result.alarms.extend((label, scores[k], boxes[k]) for k in np.flatnonzero(false)[:MOST_ALARMS])
    return result


def sight_chances(
    objects: Sequence[Object], truth: np.ndarray, chances: Mapping[int, np.ndarray], classes: ClassTable
) -> Sightings:
    """Read objects and false alarms off each class's (H, W) chances. Ignored `truth` is negative.

    An object is found at the chance that half of its pixels reach; a box, at its best patch's. On land, both
    objects and false alarms need a summit: things stand so close there that a smear along the horizon would
    find them all, and the slopes of a right answer would be its worst false alarms.
    """
    result, reach = Sightings([], []), margin(truth)
    water = np.isin(truth, classes.ids_with_role("water")) if is_seascape(classes) else None
    for label, given in chances.items():
        own = [item for item in objects if item.label == classes[label].name]
        smooth = cv2.medianBlur(chance := np.ascontiguousarray(given, np.float32), SMOOTHING)
        taken = (truth < 0) | (truth == label) if water is None else ~water
        for item in own:
            taken[window(item.box)] |= True if item.mask is None else item.mask
        summits = _summits(chance, reach) if water is None else np.ones_like(taken)
        near_summits = grown(summits, reach)
        for item in single_objects(own, truth, classes):
            if not is_excused(item):
                box = window(item.box)
                score = smooth[box].max() if item.mask is None else np.median(chance[box][item.mask])
                found = score >= LEAST_SCORE and (near_summits[box] & pixels_in(item.box, item)).any()
                result.truths.append((label, float(score) if found else 0.0, item.box))
        smooth[grown(taken, reach)] = 0
        result.alarms.extend((label, score, box) for score, box in _peaks(smooth, summits))
    return result


def _summits(chance: np.ndarray, reach: int) -> BoolMask:
    """Where no chance within reach is higher."""
    return np.asarray(chance >= cv2.dilate(chance, np.ones((2 * reach + 1,) * 2, np.uint8)).clip(LEAST_SCORE))


def single_objects(objects: Iterable[Object], mask: np.ndarray, classes: ClassTable) -> list[Object]:
    """A large region of a thing class is land or a crowd. At sea, masts' scraps and the own bow go too."""
    height, width = mask.shape
    water = classes.ids_with_role("water") if is_seascape(classes) else None

    def is_single(item: Object) -> bool:
        if item.origin != "component" or classes[item.label].kind == "flat":
            return True
        if item.area >= SMALL * mask.size:
            return False
        if water is None:
            return True
        around = grow(item.box, TOUCH, width, height)
        shore = grown(np.isin(mask[window(around)], water), TOUCH)[window(item.box, around)]
        return item.box[3] < height - TOUCH and bool(shore[item.mask].any())

    return list(filter(is_single, objects))


def _peaks(chance: np.ndarray, summits: BoolMask) -> Iterator[tuple[float, Box]]:
    """The best summit of each cell that no better cell's lies beside, with the box of its blob."""
    height, width = chance.shape
    side = -(-max(height, width) // CELLS)
    padded = np.pad(chance * summits, ((0, -height % side), (0, -width % side)))
    best = padded.reshape(-1, side, padded.shape[1]).max(axis=1).reshape(-1, padded.shape[1] // side, side)
    best = best.max(axis=2)
    for _ in range(MOST_ALARMS):
        row, column = divmod(int(best.argmax()), best.shape[1])
        if (score := float(best[row, column])) < LEAST_SCORE:
            return
        best[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] = 0
        cell = column * side, row * side, (column + 1) * side, (row + 1) * side
        down, across = divmod(int(padded[window(cell)].argmax()), side)
        left, top, _, _ = around = grow(cell, side, width, height)
        blob = (chance[window(around)] >= score / 2).view(np.uint8)
        x, y, w, h = cv2.floodFill(blob, None, (cell[0] + across - left, cell[1] + down - top), (2,))[3]
        yield score, (left + x, top + y, left + x + w, top + y + h)
