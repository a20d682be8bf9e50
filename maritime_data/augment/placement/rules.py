"""The class priors and the user's settings as arrays, a row for each pasted class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dataset import ClassTable
from ..fitting.priors import QUANTILES, ClassPrior
from ..settings import PasteSettings
from .scene import Scene

MAX_DOUBT = 0.3
"""The horizon's uncertainty may change a size by this much, or by the class's own spread if that is more."""
GUESS_SPREADS = 1.5
MAX_SCALE, MAX_WATER_SCALE = 1.25, 2.0
"""Boats are seldom near the camera, and a detector that sees none so large boxes their parts."""
MAX_FLAT_SHARE, MAX_FLAT_SCALE = 0.25, 2.5
"""A film may be as large as real ones, up to this share of the image. It has little detail to lose."""
MIN_FLAT_SHARE = 0.005
"""A smaller film is a smudge, unless real ones are as small."""


@dataclass(frozen=True)
class Rules:
    settings: PasteSettings
    labels: tuple[str, ...]
    affinity: np.ndarray
    """(classes, mask values): the weight of standing on each, 0 where it may not."""
    afloat: np.ndarray
    flat: np.ndarray
    nearness: np.ndarray
    """(classes, QUANTILES)"""
    log_shares: np.ndarray
    """(classes, QUANTILES): of the frame that real ones cover."""
    has_shares: np.ndarray
    doubt: np.ndarray
    slack: np.ndarray
    """How far below its typical log size it may be drawn, as that size is only a guess from its name."""
    ranged: np.ndarray
    """Whether the user set its range."""
    drops: np.ndarray
    """(classes, 2): that range."""
    has_pixels: np.ndarray
    pixels: np.ndarray
    """(classes, 2): the least and greatest size in the image."""
    min_area: np.ndarray
    max_area: np.ndarray
    max_scale: np.ndarray

    @classmethod
    def of(cls, priors: Sequence[ClassPrior], classes: ClassTable, settings: PasteSettings) -> Rules:
        labels = tuple(prior.label for prior in priors)
        affinity = np.zeros((len(priors), classes.ignore_index + 1), np.float32)
        for row, prior in zip(affinity, priors, strict=True):
            for name, value in prior.surfaces.items():
                row[classes[name].id] = value**settings.context

        def stated(bounds: Mapping[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
            values = [bounds.get(label, (1e-6, 1e6)) for label in labels]
            return np.array([label in bounds for label in labels]), np.array(values)

        flat, has_pixels = np.array([prior.flat for prior in priors]), stated(settings.pixels)[0]
        shares = np.array([prior.shares or (settings.max_area / 4,) * QUANTILES for prior in priors])
        scales = np.where([prior.on_water(classes) for prior in priors], MAX_WATER_SCALE, MAX_SCALE)
        largest = np.where(
            flat & (settings.max_area == PasteSettings().max_area),
            shares[:, -2].clip(settings.max_area, max(MAX_FLAT_SHARE, settings.max_area)),
            settings.max_area,
        )
        return cls(
            settings,
            labels,
            affinity,
            np.array([prior.afloat for prior in priors]),
            flat,
            np.array([prior.nearness for prior in priors]),
            np.log(shares),
            np.array([bool(prior.shares) for prior in priors]),
            np.array([max(MAX_DOUBT, prior.spread) for prior in priors]),
            np.array([0 if p.measured or p.stated else GUESS_SPREADS * p.spread for p in priors]),
            *stated(settings.ranges),
            *stated(settings.pixels),
            np.minimum(shares[:, QUANTILES * 2 // 5], MIN_FLAT_SHARE) * (flat & ~has_pixels),
            np.where(has_pixels, 1.0, largest),
            np.full(len(priors), settings.max_scale or np.where(flat, MAX_FLAT_SCALE, scales)),
        )

    @cached_property
    def films(self) -> bool:
        """Whether any class is flat."""
        return bool(self.flat.any())

    def scale_limits(self, scene: Scene, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest scale of each donor, as the mean of that in width and that in height."""
        prior, area = donors["prior"], donors["area"] * scene.stretch
        side = np.sqrt(donors["width"] * donors["height"] * scene.stretch)
        pixels, (smallest, largest) = scene.sample.mask.size, self.pixels.take(prior, axis=0).T / side
        floor = np.maximum(self.settings.min_pixels, self.min_area * pixels).take(prior)
        least = np.maximum(np.sqrt(floor / area), donors["least_scale"])
        most = np.minimum(np.sqrt((self.max_area * pixels).take(prior) / area), self.max_scale.take(prior))
        return np.maximum(least, smallest), np.minimum(most, largest)

    def affinity_at(self, scene: Scene, prior: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The weight of the surface at each point, 0 where that class may not stand."""
        width, height = scene.sample.width, scene.sample.height
        rows = np.minimum(np.maximum(y, 0), height - 1).astype(np.intp)
        columns = np.minimum(np.maximum(x, 0), width - 1).astype(np.intp)
        beneath = scene.class_ids.take(rows * width + columns)
        affinity = self.affinity.take(prior * self.affinity.shape[1] + beneath.astype(np.intp))
        if (water := scene.water) is not None:
            down, across = water.shape
            wet = water.take(rows * down // height * across + columns * across // width)
            affinity = np.maximum(affinity, wet & (beneath == 0) & self.afloat[prior])
        return np.asarray(affinity)
