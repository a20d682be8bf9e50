"""Connected regions of a class mask, as objects."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from .boxes import tighten, window
from .classes import ClassTable
from .objects import Object
from .sample import Sample
from .types import ClassMask


def class_areas(mask: ClassMask, classes: ClassTable) -> np.ndarray:
    """Pixels for each mask value from 0 to the ignore index."""
    flat = mask.ravel()
    starts = np.append(0, (flat[1:] != flat[:-1]).nonzero()[0] + 1)  # masks are long runs: count those
    lengths = np.diff(starts, append=flat.size)
    return np.bincount(flat[starts], lengths, classes.ignore_index + 1).astype(np.int64)


def region_objects(sample: Sample, classes: ClassTable, labels: Iterable[str]) -> list[Object]:
    """An object for each connected region of those `labels` that have no objects in the sample.

    Ids follow on from the sample's own, class by class in the table's order.
    """
    wanted = set(labels) - {item.label for item in sample.objects}
    if not wanted:
        return []
    areas = class_areas(sample.mask, classes)
    first_id = max((item.id for item in sample.objects), default=0) + 1
    found: list[Object] = []
    for entry in classes:
        if entry.name not in wanted or not areas[entry.id] or not (tight := tighten(sample.mask == entry.id)):
            continue
        (left, top, _, _), pixels = tight
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8), connectivity=8)
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1):
            region = numbers[window((x, y, x + width, y + height))] == number
            item = Object.from_mask(
                first_id + len(found), entry.name, region, left + x, top + y, origin="component"
            )
            found += [item] if item else []
    return found
