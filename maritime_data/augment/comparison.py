"""Pasted objects beside real ones of their class, in size, range and contrast, for the report."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ..dataset import Object, Record, Sample
from ..rendering.light import contrast
from .pictures import close_up, embedded

LOOKED_AT = 12
"""Images that are decoded for real objects' contrast and close-ups."""
CLOSE_UPS, CLOSE_UP_SIDE = 8, 96
BINS = 14
MEASURES = {
    "size": ("Size", "px", "the square root of the box's area"),
    "range": ("Range", "%", "the drop below the horizon, against the frame's longer side: left is far"),
    "contrast": ("Contrast", "levels", "measured against what lies beside the box, in a few images"),
}
_Item = TypeVar("_Item")


def spread_over(items: Sequence[_Item], count: int) -> list[_Item]:
    """Up to `count` of them, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * step + 1) * len(items) // (2 * count)] for step in range(count)]


class Comparison:
    def __init__(self, labels: Sequence[str]) -> None:
        self._holders: dict[str, list[int]] = {label: [] for label in labels}
        self._values: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
        self._close_ups: dict[tuple[str, bool], list[tuple[int, np.ndarray]]] = defaultdict(list)

    def _objects(self, record: Record) -> Iterator[Object]:
        return (item for item in record.objects if item.label in self._holders and not item.crowd)

    def measure(self, index: int, record: Record) -> None:
        horizon = record.perspective.horizon if record.perspective else None
        for item in self._objects(record):
            self._values[item.label, "size", item.pasted].append(math.sqrt(item.width * item.height))
            if horizon and (drop := horizon.below((item.box[0] + item.box[2]) / 2, item.box[3])) > 0:
                share = 100 * drop / max(record.width, record.height)
                self._values[item.label, "range", item.pasted].append(share)
        for label in {item.label for item in self._objects(record) if not item.pasted}:
            self._holders[label].append(index)

    def images_to_look_at(self, shown: Iterable[int]) -> set[int]:
        """Those that are shown anyway, and enough more to have some with real objects of each class."""
        each, chosen = max(1, LOOKED_AT // max(len(self._holders), 1)), set(shown)
        for indices in self._holders.values():
            others = [index for index in indices if index not in chosen]
            chosen.update(spread_over(others, each - (len(indices) - len(others))))
        return chosen

    def look_at(self, sample: Sample) -> None:
        for item in spread_over(list(self._objects(sample)), 4 * CLOSE_UPS):
            # By the box for both, as real objects may have no mask.
            boxed = item.with_mask(np.ones((item.height, item.width), np.bool_), *item.box[:2]) or item
            self._values[item.label, "contrast", item.pasted].append(max(contrast(sample.image, boxed), 1))
            picture = close_up(sample.image, item.box, CLOSE_UP_SIDE)
            self._close_ups[item.label, item.pasted].append((item.width * item.height, picture))

    def by_class(self) -> Iterator[dict[str, Any]]:
        for label in self._holders:
            charts = [
                _chart(name, *(self._values[label, name, p] for p in (False, True))) for name in MEASURES
            ]
            by_size = [sorted(self._close_ups[label, p], key=lambda pair: pair[0]) for p in (False, True)]
            real, pasted = (
                [embedded(picture) for _, picture in spread_over(each, CLOSE_UPS)] for each in by_size
            )
            if any(charts):
                yield {"label": label, "charts": list(filter(None, charts)), "real": real, "pasted": pasted}


def _chart(measure: str, real: list[float], pasted: list[float]) -> dict[str, Any] | None:
    """Two histograms on one logarithmic axis, each in shares of its own objects."""
    if not pasted:
        return None
    low, high = np.quantile([*real, *pasted], [0.005, 0.995]) * (0.99, 1.01)
    shares = [
        np.histogram(np.clip(values, low, high), np.geomspace(low, high, BINS + 1))[0] / max(len(values), 1)
        for values in (real, pasted)
    ]
    title, unit, meaning = MEASURES[measure]
    return {
        "title": title,
        "meaning": meaning,
        "bars": (100 * np.transpose(shares) / np.max(shares)).round().astype(int).tolist(),
        "ticks": [f"{_short(value)} {unit}" for value in np.geomspace(low, high, 3)],
        "medians": [
            (f"{_short(np.median(each))} {unit}" if each else "none", len(each)) for each in (real, pasted)
        ],
    }


def _short(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
