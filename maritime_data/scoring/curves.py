"""Figures that need no threshold: average precision, and objects found at equal false alarms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

OBJECT_AP, FOUND = "object AP", "found at 0.1 to 1 false alarms"
PIXEL_AP = "pixel AP"
"""It takes the place of both for a flat class, whose objects are as many as the labeller drew outlines."""
PIXEL_LEVELS = 1 / (1 + np.exp(np.linspace(8, -8, 127)))
"""The chances between which pixels are counted, rising."""
BUDGETS = np.geomspace(0.1, 1, 9)
"""False alarms a frame, over which `FOUND` is the mean."""
MOST_LEVELS = 1000
SIZES = {"under 8 px": 8, "8 to 16 px": 16, "16 to 32 px": 32, "32 to 96 px": 96, "96 px and over": np.inf}
"""Upper bounds on the root of a box's area."""
RANGES = {"far": 0.02, "middle": 0.1, "near": np.inf}
"""Upper bounds on a foot's distance below the horizon, as a share of the image's height."""


class Curve(NamedTuple):
    """One class's counts for each row of weights, at confidences that fall along the last axis."""

    levels: np.ndarray
    hits: np.ndarray
    """(draws, levels): objects that are found at just this level."""
    above: np.ndarray
    """(draws, levels): false alarms that are more confident."""
    tied: np.ndarray
    """(draws, levels): false alarms that are as confident."""
    objects: np.ndarray
    frames: np.ndarray

    @classmethod
    def of(cls, truths: np.ndarray, alarms: np.ndarray, weights: np.ndarray, judged: np.ndarray) -> Curve:
        """From tables of sightings, where images count as `weights` (draws, images) say.

        `judged` (images,) marks those in which a false alarm can be told from an unlabelled object.
        """
        found = truths[truths["score"] > 0]
        rising = np.unique(found["score"])
        rising = rising[:: 1 + len(rising) // MOST_LEVELS]
        count, scores = len(rising), alarms["score"]
        hits = _tally(weights, found, count - rising.searchsorted(found["score"], "right"), count)
        places = 2 * count - rising.searchsorted(scores, "right") - rising.searchsorted(scores, "left")
        false = _tally(weights, alarms, places, 2 * count + 1)  # between and at the levels in turn
        objects = weights @ np.bincount(truths["image"], minlength=weights.shape[1])
        above = false.cumsum(axis=1)[:, :-1:2]
        return cls(rising[::-1], hits, above, false[:, 1::2], objects, weights @ judged)

    def precisions(self) -> np.ndarray:
        """(draws, levels): the best precision at each level's recall or beyond."""
        right = self.hits.cumsum(axis=1)
        precision = right / np.maximum(right + self.above + self.tied, 1e-9)
        return np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]

    def average_precision(self) -> np.ndarray:
        return self._percent((self.hits * self.precisions()).sum(axis=1))

    def found(self, budget: float) -> np.ndarray:
        """The percentage found at `budget` false alarms a frame. Ties are broken at random."""
        spare = budget * self.frames[:, None] - self.above
        reached = np.where(self.tied > 0, np.clip(spare / np.maximum(self.tied, 1e-9), 0, 1), spare >= 0)
        return self._percent((self.hits * reached).sum(axis=1))

    def _percent(self, hits: np.ndarray) -> np.ndarray:
        measurable = (self.objects > 0) & (self.frames > 0)
        return np.divide(100 * hits, self.objects, out=np.full(len(hits), np.nan), where=measurable)


def _tally(weights: np.ndarray, sightings: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """(draws, count): the summed weights of the sightings at each place."""
    from scipy.sparse import csr_array

    table = csr_array((np.ones(len(places)), (places, sightings["image"])), (count, weights.shape[1]))
    return (table @ weights.T).T


def count_pixels(true: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(2, levels): how many false and true pixels have each chance, from the highest down."""
    count = len(PIXEL_LEVELS) + 1
    places = np.digitize(chances, PIXEL_LEVELS) + count * true
    return np.bincount(places, minlength=2 * count).reshape(2, count)[:, ::-1]


def pixel_precision(counts: np.ndarray) -> np.ndarray:
    """The average precision of each (2, levels) sum of `count_pixels`."""
    false, hits = counts[:, 0], counts[:, 1]
    total = hits.sum(axis=1)
    return Curve(PIXEL_LEVELS, hits, false.cumsum(axis=1) - false, false, total, total).average_precision()


def size_of(sightings: np.ndarray) -> np.ndarray:
    """Each sighting's place in `SIZES`."""
    sides = sightings["box"][:, 2:] - sightings["box"][:, :2]
    return np.digitize(np.sqrt(sides.prod(axis=1)), list(SIZES.values()))


def range_of(sightings: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """Each sighting's place in `RANGES`, or one beyond them. `horizons` are rows of `horizon_row`."""
    row, slope, height = horizons[sightings["image"]].T
    x0, _, x1, foot = sightings["box"].T
    return np.digitize((foot - row - slope * (x0 + x1) / 2) / height, list(RANGES.values()))


def parts_of(sightings: np.ndarray, horizons: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    """All sightings, then those of each size and range, with what each adds to a figure's name."""
    yield "", sightings
    splits = [
        (SIZES, size_of(sightings)),
        *([] if horizons is None else [(RANGES, range_of(sightings, horizons))]),
    ]
    for names, places in splits:
        yield from ((f", {name}", sightings[places == k]) for k, name in enumerate(names))


def object_figures(
    truths: np.ndarray,
    alarms: np.ndarray,
    weights: np.ndarray,
    judged: np.ndarray,
    horizons: np.ndarray | None,
) -> Iterator[tuple[str, np.ndarray]]:
    """One class's figures: over all of its objects, then by size and by range.

    A part's AP counts the false alarms of that part. Its objects found count all of them, so that every
    part is read at the same thresholds.
    """
    for (suffix, own_truths), (_, own_alarms) in zip(
        parts_of(truths, horizons), parts_of(alarms, horizons), strict=True
    ):
        yield OBJECT_AP + suffix, Curve.of(own_truths, own_alarms, weights, judged).average_precision()
        curve = Curve.of(own_truths, alarms, weights, judged)
        yield FOUND + suffix, np.mean([curve.found(budget) for budget in BUDGETS], axis=0)
