"""Which examples make up each step. A step's draws depend on the seed and its number alone."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from ..dataset import Box
from ..dataset.seeds import generator
from .data import Draw, TrainingSet, real_objects
from .settings import Settings

SIZE_PERIOD = 10
"""Steps between changes of the input's size."""
SIZE_UNIT = 32
OVER_PASTES, OVER_DRAWN = 0.6, 0.15
"""Shares of the draws that would lie anywhere, which go to a paste and to a drawn negative instead.

Those that lie over real objects and real distractors are never given up for them: a real one teaches more.
"""

Place = tuple[int, Box]
"""A sample's index in a training set, and a box in it."""


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return generator(seed, "order", epoch).permutation(count)


class Order:
    """Shuffled epochs, end to end.

    The share `settings.oversample` of the draws gives way to crops over objects of the classes in `labels`,
    each class as often as another. The share `settings.negatives` gives way to crops over the
    `distractors`. The other draws keep their frames, and most lie over a paste or a drawn negative.
    """

    def __init__(
        self,
        data: TrainingSet,
        settings: Settings,
        labels: Collection[str] | None = None,
        distractors: Sequence[Place] = (),
        first_epoch: int = 0,
    ) -> None:
        self.count, self.settings, self.first_epoch = len(data), settings, first_epoch
        self.distractors = distractors
        found: dict[str, list[Place]] = {}
        for index in range(len(data) if settings.oversample else 0):
            for item in real_objects(data.stored(index), data.dataset.classes):
                if labels is None or item.label in labels:
                    found.setdefault(item.label, []).append((index, item.box))
        self.objects = list(found.values())

    def batch(self, step: int, mixed: bool = True, rank: int = 0, ranks: int = 1) -> list[Draw]:
        """One process's draws. Successive steps cut their `crops` from the same frames."""
        turn, crop = divmod(step, self.settings.crops)
        first, size = (turn * ranks + rank) * self.settings.batch, self._size(step)
        draws = (self._draw(visit, crop) for visit in range(first, first + self.settings.batch))
        return [draw._replace(size=size, mixed=mixed) for draw in draws]

    def _draw(self, visit: int, crop: int) -> Draw:
        settings = self.settings
        epoch, place = divmod(self.first_epoch * self.count + visit, self.count)
        plain = Draw(int(_shuffled(settings.seed, epoch, self.count)[place]), epoch, crop)
        if not (settings.oversample or settings.negatives):
            return plain
        kind, made, which, where = generator(settings.seed, "aim", visit, crop).random(4)

        def over(places: Sequence[Place]) -> Draw:
            if not places:
                return plain
            index, box = places[int(where * len(places))]
            return Draw(index, epoch, (visit + 1) * settings.crops + crop, over=box)

        if kind < settings.oversample:
            return over(self.objects[int(which * len(self.objects))] if self.objects else ())
        if kind < settings.oversample + settings.negatives:
            return over(self.distractors)
        if settings.oversample and made < OVER_PASTES:
            return plain._replace(aim="paste")
        return plain._replace(aim="negative") if settings.negatives and made > 1 - OVER_DRAWN else plain

    def _size(self, step: int) -> tuple[int, int] | None:
        if not (spread := self.settings.multi_scale):
            return None
        factor = 1 + generator(self.settings.seed, "size", step // SIZE_PERIOD).uniform(-spread, spread)
        width, height = (SIZE_UNIT * max(1, round(side * factor / SIZE_UNIT)) for side in self.settings.size)
        return width, height
