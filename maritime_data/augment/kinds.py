"""Settling whether each class is a thing, stuff or flat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import msgspec
import numpy as np

from ..dataset import ClassInfo, ClassTable, DataError, Dataset
from ..dataset.regions import region_objects
from ..dataset.vocabulary import Kind

SAMPLES = 64
"""Images that inference looks at."""
THING_AREA = 0.05
"""A region that is smaller than this share of the frame, and clear of its edges, looks like a thing."""
THING_PIXELS = 0.25
"""A class is a thing if at least this share of its pixels lies in such regions."""


def find_class(classes: ClassTable, name: str) -> ClassInfo:
    if (entry := classes.find(name)) is None:
        raise DataError.of("", f"there is no class {name!r}", f"Choose among: {', '.join(classes.names)}.")
    return entry


def settle_kinds(train: Dataset, stated: Mapping[str, Kind]) -> ClassTable:
    """The class table with the `stated` kinds, and one inferred from the masks wherever none is known."""
    kinds = {entry.name: stated.get(entry.name, entry.kind) for entry in train.classes}
    if unknown := {name for name, kind in kinds.items() if kind is None}:
        pixels: Counter[str] = Counter()
        compact: Counter[str] = Counter()
        for index in np.unique(np.linspace(0, len(train) - 1, SAMPLES).astype(int)).tolist():
            sample = train[index]
            for item in (*sample.objects, *region_objects(sample, train.classes, unknown)):
                if item.label in unknown:
                    x0, y0, x1, y1 = item.box
                    inside = min(x0, y0, sample.width - x1, sample.height - y1) > 0
                    pixels[item.label] += item.area
                    compact[item.label] += item.area * (inside and item.area < THING_AREA * sample.mask.size)
        # A class that was never seen is rare, and rare classes are things.
        kinds |= {
            name: "thing" if compact[name] >= THING_PIXELS * pixels[name] else "stuff" for name in unknown
        }
    return ClassTable(
        tuple(msgspec.structs.replace(entry, kind=kinds[entry.name]) for entry in train.classes)
    )
