"""Intervals for a paired difference that cover both the seeds and the scenes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import msgspec
import numpy as np

from ..dataset import Record
from ..dataset.seeds import generator

CONFIDENCE = 0.95
RESAMPLES = 500
QUANTILE_DRAWS = 100_000
MIN_GROUPS = 8
MAX_BLOCKS = 30


class Difference(msgspec.Struct, frozen=True):
    """One arm less another. There is no interval with one seed or one scene."""

    mean: float
    low: float | None
    high: float | None
    seeds: list[float]

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero, else 0."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)


def scenes_of(records: Sequence[Record]) -> np.ndarray:
    """Each image's scene, numbered from 0.

    Scenes are the samples' groups. With too few of those, they are runs of neighbouring ids, since
    neighbours are often frames of one video.
    """
    groups = [record.group or "" for record in records]
    if all(groups) and len(set(groups)) >= MIN_GROUPS:
        return np.unique(groups, return_inverse=True)[1]
    places = np.lexsort(([record.id for record in records], groups)).argsort()
    return places * min(MAX_BLOCKS, len(records)) // len(records)


def resampled_weights(scenes: np.ndarray) -> np.ndarray:
    """(1 + RESAMPLES, images): how often each image counts. Once in the first row; then by drawn scenes."""
    count = int(scenes.max()) + 1
    drawn = generator("scenes").multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn])[:, scenes]


@cache
def _student(name: str, freedom: int) -> np.ndarray:
    return generator(name).standard_t(freedom, QUANTILE_DRAWS)


def paired_difference(gaps: np.ndarray, scenes: int) -> Difference:
    """The interval of `gaps` (seeds, 1 + RESAMPLES), each a difference under a row of `resampled_weights`.

    The error from seeds and the error from scenes each follow Student's t with their own degrees of
    freedom, and the interval is that of their sum (Behrens and Fisher). Resampling three seeds would give
    one that is far too narrow.
    """
    by_seed, by_scenes = gaps[:, 0], gaps[:, 1:].mean(axis=0)
    by_scenes, mean = by_scenes[np.isfinite(by_scenes)], float(by_seed.mean())
    if min(len(by_seed), scenes, len(by_scenes)) < 2:
        return Difference(mean, None, None, by_seed.tolist())
    errors = by_seed.std(ddof=1) / np.sqrt(len(by_seed)) * _student("seeds", len(by_seed) - 1)
    errors += by_scenes.std() * np.sqrt(scenes / (scenes - 1)) * _student("scenes", scenes - 1)
    reach = float(np.quantile(np.abs(errors), CONFIDENCE))
    return Difference(mean, mean - reach, mean + reach, by_seed.tolist())
