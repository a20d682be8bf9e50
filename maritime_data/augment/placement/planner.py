"""Planning: all the randomness of pasting, which ends in plain `Paste` records.

Donors are tried in rounds. Each try has its own random numbers, so one that turns out otherwise, as after a
ban, leaves the others as they were.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...dataset import Paste, Perspective
from ...dataset.seeds import reseed, seeds_from
from ...decisions import Corrections
from ..fitting.model import PasteModel
from ..settings import PasteOptions
from .candidates import draw_feet, weigh
from .layout import Layout, Plan
from .odds import DonorOdds
from .rules import Rules
from .scene import Scene
from .shortfall import ANY_DROP, Room, Shortfall, room_in
from .sizing import STRATEGIES, ByHorizon, Sizing

ROUNDS = 6
"""Of drawing donors, before an image is given up as full."""
LOOK_AFTER = 2
"""Rounds after which the surfaces are looked over, so that only donors which can fit on them are tried."""
WIDEN_AFTER = 3
"""Rounds after which learnt ranges are let go, as this image's surfaces lie outside them."""
MAX_DRIFT = 1.5
"""An earlier paste is kept unless a better horizon would change its size by this factor."""


class _Round(NamedTuple):
    donors: np.ndarray
    kinds: np.ndarray
    """The number of each one's sizing strategy."""
    repeats: np.ndarray
    """Whether it may be in the image already."""
    room: Room
    widen: bool


@dataclass
class _Prospects:
    """What a scene offers each donor, whatever the epoch."""

    kinds: np.ndarray
    weights: np.ndarray
    room: Room | None = None
    """Once its surfaces have been looked over."""


@dataclass(frozen=True)
class Planner:
    model: PasteModel
    options: PasteOptions
    """With class names as the model spells them."""
    corrections: Corrections

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.model.priors, self.model.classes, self.options.settings)

    @cached_property
    def odds(self) -> DonorOdds:
        return DonorOdds(self.model, self.options, self.corrections)

    def plan(self, scene: Scene, count: int, rng: np.random.Generator) -> Plan:
        """Up to `count` pastes, and the cut-out of each."""
        if not count:
            return Plan([], {})
        odds, bank, anywhere = self.odds, self.model.donors, self.options.anywhere
        prospects = self._prospects_in(scene)
        kinds, weights = prospects.kinds, prospects.weights
        if not np.count_nonzero(weights):
            ranged = self.rules.ranged.any() and not scene.perspective.horizon
            return Plan([], {}, Shortfall.NO_RANGE if ranged else Shortfall.NO_SCALE)
        layout = Layout(scene, bank, self.rules, anywhere, count, odds.pasted_clusters(scene))
        room, repeats = Room(weights > 0, ANY_DROP, Shortfall.NARROW), odds.may_repeat(count)
        for number, seed in enumerate(seeds_from(rng, ROUNDS)):
            if number == LOOK_AFTER and not anywhere:
                room = prospects.room = prospects.room or self._room(scene, room.donors, kinds)
                weights = weights * room.donors
            if layout.clusters:
                weights = weights * (repeats | ~odds.in_clusters(layout.clusters))
            if not np.count_nonzero(weights):
                return layout.finish(Shortfall.FEW_DONORS if room.donors.any() else room.cause)
            tries = min(4 * layout.missing + 2 + 4 * number, 64) * (1 + number // 2)
            donors = odds.draw(weights, tries, repeats, reseed(rng, seed))
            self._try(
                layout, _Round(donors, kinds[donors], repeats[donors], room, number >= WIDEN_AFTER), rng
            )
            if not layout.missing:
                return layout.finish(None)
        refusals = +layout.refusals
        return layout.finish(refusals.most_common(1)[0][0] if refusals else room.cause)

    def _prospects_in(self, scene: Scene) -> _Prospects:
        """A scene's prospects, which are kept as long as it is, unless they are large beside its pixels."""
        if (prospects := self._prospects.get(scene)) is None:
            kinds = self._strategy_of(scene)
            prospects = _Prospects(kinds, self.odds.in_scene(scene, kinds < len(self._strategies)))
            if prospects.weights.nbytes <= scene.sample.width * scene.sample.height:
                self._prospects[scene] = prospects
        return prospects

    @cached_property
    def _prospects(self) -> WeakKeyDictionary[Scene, _Prospects]:
        return WeakKeyDictionary()

    def _room(self, scene: Scene, drawn: np.ndarray, kinds: np.ndarray) -> Room:
        by_horizon = np.array([*(isinstance(one, ByHorizon) for one in self._strategies), False])
        return room_in(scene, self.rules, self.model.donors.table, drawn, by_horizon[kinds])

    def _try(self, layout: Layout, tries: _Round, rng: np.random.Generator) -> None:
        """Offer a round's donors to the layout, until it is full."""
        scene, rules, rows = layout.scene, self.rules, self.model.donors.table.take(tries.donors)
        seeds, kinds = seeds_from(rng, len(rows)), tries.kinds.tolist()
        sizings = [(self._strategies[kind], tries.kinds == kind) for kind in set(kinds)]
        feet = draw_feet(
            scene, rows, sizings, rules, tries.room.drops, rng, anywhere=layout.anywhere, widen=tries.widen
        )
        blocked = set(feet.attempt.tolist())
        donors, clusters = tries.donors.tolist(), rows["cluster"].tolist()
        for attempt, some in groupby(weigh(scene, feet, rows, rules), key=attrgetter("attempt")):
            blocked.remove(attempt)
            donor, fresh = donors[attempt], clusters[attempt] not in layout.clusters
            if self.odds.allowed[donor] and (fresh or tries.repeats[attempt]):
                layout.offer(donor, some, self._strategies[kinds[attempt]], reseed(rng, seeds[attempt]))
                if not layout.missing:
                    return
        layout.refusals[Shortfall.CROWDED] += len(blocked)

    def still_holds(self, scene: Scene, paste: Paste, then: Perspective) -> bool:
        """Whether an earlier build's paste has an allowed donor, a surface, and about its true size."""
        labels, (x, y), now = self.rules.labels, paste.foot, scene.perspective
        banned = self.corrections.bans(paste.donor.image, paste.donor.box)
        if banned or paste.label not in labels or paste.donor.image not in self._images:
            return False
        point = np.array([labels.index(paste.label)]), np.array([x]), np.array([y + 0.5])
        if not (self.options.anywhere or self.rules.affinity_at(scene, *point).any()):
            return False
        if paste.perspective == "none" or not (then.horizon and now.horizon):
            return True
        before, after = (math.hypot(p.below(x, y), p.sigma) for p in (then.horizon, now.horizon))
        return now.horizon.below(x, y) > 0 and 1 / MAX_DRIFT < before / after < MAX_DRIFT

    @cached_property
    def _images(self) -> frozenset[str]:
        return frozenset(self.model.donors.images)

    @property
    def _strategies(self) -> Sequence[Sizing]:
        return STRATEGIES[self.options.perspective]

    def _strategy_of(self, scene: Scene) -> np.ndarray:
        """For each donor, the number of the first strategy that suits it, or one past the last."""
        table = self.model.donors.table
        chosen = np.zeros(len(table), np.int8)
        unsized = np.ones(len(table), np.bool_)
        for sizing in self._strategies:
            suits = sizing.suits(scene, table, self.rules)
            # A stated range is a drop below the horizon, which no other strategy can keep to.
            unsized &= ~(np.asarray(suits) & (isinstance(sizing, ByHorizon) or self._unranged))
            if not unsized.any():
                break
            chosen += unsized
        return chosen

    @cached_property
    def _unranged(self) -> np.ndarray:
        ranged = self.rules.ranged[self.model.donors.table["prior"]]
        return np.asarray(~ranged | (self.options.perspective == "none"))
