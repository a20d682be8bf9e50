"""The chance of each donor, in the bank as a whole and in one scene."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dataset.seeds import name_number
from ...decisions import Corrections
from ..donors.bank import MIN_CONTRAST
from ..donors.lottery import Lottery
from ..fitting.model import PasteModel
from ..fitting.selection import ALIKE_SPREAD
from ..fitting.stocking import viewpoint_of
from ..settings import PasteOptions
from .scene import Scene

FEW_DONORS = 5
"""A class with this many distinct donors gets half its weight: copies of one object teach little."""
LARGE_FILMS = 0.75
"""Added to `donor_size` for a flat class, as most of its large objects are cut by the frame."""
OWN_CAMERA = 4.0
"""The factor on donors from the scene's own camera."""
MIN_ALLOWED = 0.25
LIKE_WATER, UNLIKE = 15.0, 0.01
"""The levels between two waters that halve a donor's weight, and the least share that it keeps."""


@dataclass(frozen=True)
class DonorOdds:
    model: PasteModel
    options: PasteOptions
    corrections: Corrections

    @cached_property
    def allowed(self) -> np.ndarray:
        return self.model.donors.allowed(self.corrections)

    @cached_property
    def class_weights(self) -> np.ndarray:
        """Each class's share of the draws. Bans do not change it."""
        priors, settings, table = self.model.priors, self.options.settings, self.model.donors.table
        pixels = np.array([prior.pixels for prior in priors], float)
        pixels[pixels == 0] = pixels[pixels > 0].min(initial=pixels.max() or 1)
        weights = pixels**-settings.rarity * [settings.weights.get(prior.label, 1) for prior in priors]
        distinct = np.bincount(table["prior"], 1 / self._cluster_sizes, len(priors))
        weights *= distinct / (distinct + FEW_DONORS)
        return np.asarray(weights / (weights.sum() or 1))

    def in_scene(self, scene: Scene, suited: np.ndarray) -> np.ndarray:
        """The weight of each donor. `suited` marks those that can be sized there."""
        weights = self._favouring_home(scene, self._weights * suited)
        return self._by_water(scene, self._without_own(scene, weights))

    def may_repeat(self, count: int) -> np.ndarray:
        """Which donors are PNGs of a class that has fewer of them than an image wants."""
        table = self.model.donors.table
        return np.asarray(table["sprite"] & (self._sprites < count)[table["prior"]])

    def draw(
        self, weights: np.ndarray, tries: int, repeats: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Donors to try, in order. As a cluster is placed once, a few tries of it are enough."""
        donors, seen = self._lottery.draw(weights, 2 * tries, rng), dict[int, int]()
        clusters = self.model.donors.table["cluster"][donors].tolist()
        most, ranks = max(2, tries // len(set(clusters))), []
        for cluster in clusters:
            ranks.append(rank := seen.get(cluster, 0))
            seen[cluster] = rank + 1
        return np.asarray(donors[repeats[donors] | (np.array(ranks) < most)][:tries])

    def in_clusters(self, clusters: Iterable[int]) -> np.ndarray:
        """Which donors are in these clusters."""
        marked = np.zeros(len(self.model.donors), np.bool_)
        marked[list(clusters)] = True
        return np.asarray(marked[self.model.donors.table["cluster"]])

    def pasted_clusters(self, scene: Scene) -> set[int]:
        table = self.model.donors.table
        earlier = (name_number(paste.donor.key, paste.label) for paste in scene.sample.pastes)
        return {cluster for one in earlier for cluster in table["cluster"][table["identity"] == one].tolist()}

    @cached_property
    def _cluster_sizes(self) -> np.ndarray:
        clusters = self.model.donors.table["cluster"]
        return np.asarray(np.bincount(clusters)[clusters])

    @cached_property
    def _weights(self) -> np.ndarray:
        """Each donor's chance. The donors of one cluster share that of one."""
        table = self.model.donors.table
        flat = np.array([prior.flat for prior in self.model.priors])
        powers = self.options.settings.donor_size + LARGE_FILMS * flat[table["prior"]]
        weights = table["area"].astype(float) ** powers / self._cluster_sizes
        # A donor that looks like the water teaches a network to see obstacles in waves.
        weights *= (table["contrast"] / MIN_CONTRAST).clip(0.1, 1) ** 4
        weights *= self.class_weights[table["prior"]] / np.bincount(table["prior"], weights)[table["prior"]]
        # A banned donor is drawn and turned down, so that no other draw changes, unless most are banned.
        return np.asarray(weights if weights[self.allowed].sum() > MIN_ALLOWED else weights * self.allowed)

    @cached_property
    def _lottery(self) -> Lottery:
        return Lottery(self.model.donors.table["identity"])

    @cached_property
    def _sprites(self) -> np.ndarray:
        """For each class, its distinct PNG donors."""
        table = self.model.donors.table
        counts = np.bincount(table["prior"], table["sprite"] / self._cluster_sizes, len(self.model.priors))
        return np.rint(counts)

    def _favouring_home(self, scene: Scene, weights: np.ndarray) -> np.ndarray:
        """A camera's height may be known only against its own ships, so those have the truest size."""
        if not self._unanchored.any():
            return weights
        home = self.model.donors.table["viewpoint"] == viewpoint_of(scene.perspective, scene.source_hash)
        return np.where(home & self._unanchored, OWN_CAMERA * weights, weights)

    @cached_property
    def _unanchored(self) -> np.ndarray:
        varied = np.array([prior.spread > ALIKE_SPREAD for prior in self.model.priors])
        anchored = self.options.settings.camera_height is not None or self.options.perspective != "auto"
        return np.asarray(varied[self.model.donors.table["prior"]] & (not anchored))

    def _without_own(self, scene: Scene, weights: np.ndarray) -> np.ndarray:
        """The weights without the objects that the image shows already, unless their class has no others."""
        table = self.model.donors.table
        if not (own := table["image"] == name_number(scene.source_hash)).any():
            return weights
        others = weights * ~self.in_clusters(table["cluster"][own])
        return np.where((np.bincount(table["prior"], others) > 0)[table["prior"]], others, weights)

    @cached_property
    def _from_water(self) -> bool:
        return not np.isnan(self.model.donors.table["water"][:, 0]).all()

    def _by_water(self, scene: Scene, weights: np.ndarray) -> np.ndarray:
        """The weights in favour of donors from water like the scene's, which lay in a like light.

        Each class keeps its share, and so do its guests.
        """
        table, power = self.model.donors.table, self.options.settings.same_water
        if not power or not self._from_water or not scene.sea:
            return weights
        squares = np.square((table["water"] - scene.sea.colour) / LIKE_WATER).mean(axis=1)
        liked = weights * np.nan_to_num(1 / (1 + squares**2) + UNLIKE, nan=2 * UNLIKE) ** power
        groups = 2 * table["prior"] + table["guest"]
        return np.asarray(
            liked * (np.bincount(groups, weights) / (np.bincount(groups, liked) + 1e-300))[groups]
        )
