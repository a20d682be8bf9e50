"""Which examples make up each step. A step's draws depend on the seed and its number alone."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from ..dataset import Box
from ..dataset.seeds import generator
from .data import Draw, TrainingSet, real_objects
from .settings import Settings

SIZE_PERIOD = 10
"""Steps between changes of the input's size."""
SIZE_UNIT = 32


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return generator(seed, "order", epoch).permutation(count)


class Order:
    """Shuffled epochs, end to end.

    With `oversample`, that share of the draws gives way to crops over real objects of the classes in
    `labels`, each class as often as another. The other draws stay as they were.
    """

    def __init__(
        self,
        data: TrainingSet,
        settings: Settings,
        oversample: float = 0.0,
        labels: Collection[str] = (),
        first_epoch: int = 0,
    ) -> None:
        self.count, self.settings, self.oversample = len(data), settings, oversample
        self.first_epoch = first_epoch
        found: dict[str, list[tuple[int, Box]]] = {}
        for index in range(len(data) if oversample else 0):
            for item in real_objects(data.original(index), data.dataset.classes):
                if item.label in labels:
                    found.setdefault(item.label, []).append((index, item.box))
        self.objects = list(found.values())

    def batch(self, step: int, mixed: bool = True, rank: int = 0, ranks: int = 1) -> list[Draw]:
        """One process's draws. Successive steps cut their `crops` from the same frames."""
        turn, crop = divmod(step, self.settings.crops)
        first, size = (turn * ranks + rank) * self.settings.batch, self._size(step)
        draws = (self._draw(visit, crop) for visit in range(first, first + self.settings.batch))
        return [draw._replace(size=size, mixed=mixed) for draw in draws]

    def _draw(self, visit: int, crop: int) -> Draw:
        seed, crops = self.settings.seed, self.settings.crops
        epoch, place = divmod(self.first_epoch * self.count + visit, self.count)
        if self.objects and (rng := generator(seed, "oversample", visit, crop)).random() < self.oversample:
            of_class = self.objects[rng.integers(len(self.objects))]
            index, box = of_class[rng.integers(len(of_class))]
            return Draw(index, epoch, (visit + 1) * crops + crop, over=box)
        return Draw(int(_shuffled(seed, epoch, self.count)[place]), epoch, crop)

    def _size(self, step: int) -> tuple[int, int] | None:
        if not (spread := self.settings.multi_scale):
            return None
        factor = 1 + generator(self.settings.seed, "size", step // SIZE_PERIOD).uniform(-spread, spread)
        width, height = (SIZE_UNIT * max(1, round(side * factor / SIZE_UNIT)) for side in self.settings.size)
        return width, height
