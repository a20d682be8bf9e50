"""Which parts of an image are water, which are sky, and which are anything else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from ..dataset import Pixels
from .dinov2 import MODEL, cached_results
from .probe import Probe, load_probe
from .runtime import vision_enabled
from .texture import texture_features

WATER, SKY, OTHER = range(3)
PATCHES = 920
"""A 16:9 frame is examined at 560×322."""
BATCH = 8


class SurfaceFinder(Protocol):
    @property
    def name(self) -> str:
        """For a dataset's history."""

    @property
    def pretrained(self) -> bool:
        """Such a finder runs in the main process or on a cluster, and is believed alone. Any other runs in
        workers, and is believed only where vessels or a horizon bear it out."""

    def __call__(self, images: Iterable[Pixels]) -> Iterator[np.ndarray]:
        """For each RGB image, (rows, columns, 3) probabilities of WATER, SKY and OTHER, on any grid."""


@dataclass(frozen=True)
class DinoSurfaces:
    probe: Probe = field(default_factory=partial(load_probe, "dinov2_surfaces"))
    name: str = MODEL
    pretrained: bool = True

    def __call__(self, images: Iterable[Pixels]) -> Iterator[np.ndarray]:
        found = cached_results(images, PATCHES, (PATCHES, self.probe.digest), self.levels, BATCH)
        return (levels / np.float32(255) for levels in found)

    def levels(self, features: np.ndarray) -> np.ndarray:
        """Probabilities in 255ths, as they are cached."""
        return np.asarray(np.rint(255 * self.probe(features)), np.uint8)


@dataclass(frozen=True)
class TextureSurfaces:
    probe: Probe = field(default_factory=partial(load_probe, "texture_surfaces"))
    name: str = "colour and texture"
    pretrained: bool = False

    def __call__(self, images: Iterable[Pixels]) -> Iterator[np.ndarray]:
        return (self.probe(texture_features(image)) for image in images)


def surface_finder() -> SurfaceFinder:
    """The best one that is installed and not turned off."""
    return DinoSurfaces() if vision_enabled() else TextureSurfaces()
