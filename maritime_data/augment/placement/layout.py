"""The pastes of one image as they are placed, each with its geometry and its look."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...dataset import Cutout, Part, Paste
from ...dataset.boxes import area_of, intersect
from ...dataset.pastes import Matrix
from ..donors.bank import DonorBank
from ..donors.cutting import DonorCrop
from ..fitting.stocking import roll_of
from ..settings import SMALL
from .candidates import Candidate, w_over
from .occlusion import Occlusion, drawing_order
from .rules import Rules
from .scene import Scene
from .shortfall import Shortfall
from .sizing import ByHorizon, Sizing

MIN_TURN = math.radians(1)
"""A smaller difference in roll is not worth the blur of turning a donor."""
MAX_TURN = math.radians(25)


class Plan(NamedTuple):
    pastes: list[Paste]
    """Farthest first."""
    cutouts: dict[int, Cutout]
    shortfall: Shortfall | None = None
    """Why there are fewer than were wanted."""


class _Placed(NamedTuple):
    candidate: Candidate
    paste: Paste
    cutout: Cutout


class Layout:
    """`clusters` are those of the donors that were pasted in the image."""

    def __init__(
        self, scene: Scene, bank: DonorBank, rules: Rules, anywhere: bool, wanted: int, clusters: set[int]
    ) -> None:
        self.scene, self.bank, self.rules, self.anywhere = scene, bank, rules, anywhere
        self.missing, self.clusters = wanted, clusters
        self.placed: list[_Placed] = []
        self.refusals: Counter[Shortfall] = Counter()
        self._occlusion = Occlusion(scene, rules.settings.max_hidden)
        self._keys = {paste.donor.key for paste in scene.sample.pastes}

    def offer(
        self, donor: int, candidates: Iterable[Candidate], sizing: Sizing, rng: np.random.Generator
    ) -> None:
        """Place a donor at one of its candidates, or count why it cannot be."""
        if refusal := self._place(donor, candidates, sizing, rng):
            self.refusals[refusal] += 1

    def _place(
        self, donor: int, candidates: Iterable[Candidate], sizing: Sizing, rng: np.random.Generator
    ) -> Shortfall | None:
        if (candidate := self._best(candidates)) is None:
            return Shortfall.CROWDED
        row, crop, cutout, key = self.bank.unpacked(donor)
        if not row["sprite"] and key in self._keys:  # as a rider, and again as a bicycle
            return Shortfall.FEW_DONORS
        if not self._on_open_water(row, candidate):
            return Shortfall.NARROW
        paste = self._record(row, crop, candidate, sizing, rng)
        area = row["area"] * candidate.across * candidate.down
        surfaces = None if self.anywhere else self.rules.affinity[row["prior"]]
        if (admission := self._occlusion.admit(paste, cutout, area, surfaces)) is None:
            return Shortfall.CROWDED
        if (
            dressed := self.scene.appearance.dress(admission.paste, cutout, self.rules.settings, rng)
        ) is None:
            return Shortfall.UNSEEN
        self._occlusion.add(admission)
        self._keys.add(key)
        self.clusters.add(row["cluster"])
        self.placed.append(_Placed(candidate, dressed, cutout))
        self.missing -= 1
        return None

    def _on_open_water(self, row: Mapping[str, Any], candidate: Candidate) -> bool:
        """Whether nothing crosses its base. A post amid found water has no label to hide a paste behind."""
        scene, half = self.scene, row["base"] * candidate.across
        if scene.water is None or self.rules.flat[row["prior"]]:
            return True
        sideways = np.arange(-half, half, max(1, scene.sample.width / scene.water.shape[1]))
        rows = (
            candidate.y
            + 0.5
            + sideways * (scene.perspective.horizon.slope if scene.perspective.horizon else 0)
        )
        affinity = self.rules.affinity_at(scene, row["prior"], candidate.x + sideways, rows)
        return np.count_nonzero(affinity) == len(affinity)

    def _best(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """One of a try's candidates, drawn by its weight once earlier pastes are counted too."""
        settings, best, chosen, kept = self.rules.settings, 0.0, None, 0.0
        for one in candidates:
            x0, y0, x1, y1 = one.box
            x0, y0, x1, y1, weight, hidden = x0 - 1, y0 - 2, x1 + 1, y1 + 2, one.w_over, one.hidden
            for other, _, _ in self.placed:
                left, upper, right, lower = other.box
                if left > x1 or right < x0 or upper > y1 or lower < y0:
                    continue
                shared = area_of(intersect(one.box, other.box))
                of_other, of_new = shared / area_of(other.box), shared / area_of(one.box)
                hidden += of_new if other.y >= one.y else 0
                # Two boxes that meet have the farther one's foot in the nearer one: keep its middle in view.
                far, near = (one, other) if other.y >= one.y else (other, one)
                clear = not near.box[0] - 2 <= far.x <= near.box[2] + 2
                fits = clear and hidden <= settings.max_hidden and of_other <= settings.max_hidden / 2
                weight *= fits * float(w_over(of_other, of_new * other.fill, settings.overlap))
            if (score := weight * one.w_area * one.affinity / one.luck) > best:
                best, chosen, kept = score, one, weight
        return chosen._replace(w_over=kept) if chosen and kept != chosen.w_over else chosen

    def _record(
        self,
        row: Mapping[str, Any],
        crop: DonorCrop,
        candidate: Candidate,
        sizing: Sizing,
        rng: np.random.Generator,
    ) -> Paste:
        """A paste with its geometry alone. It gets its ids once all are placed."""
        scene, flat, (flip, spin) = self.scene, bool(self.rules.flat[row["prior"]]), rng.random(2).tolist()
        mirrored = self.rules.settings.flip and row["mirror"] and flip < 0.5
        by_horizon = isinstance(sizing, ByHorizon)
        turn = by_horizon * (roll_of(scene.perspective) + row["roll"] * (1 if mirrored else -1))
        if flat and scene.perspective.view == "overhead" and spin < 0.5:
            turn = math.pi
        elif not MIN_TURN < abs(turn) < MAX_TURN:
            turn = 0.0
        return Paste(
            id=0,
            parts=tuple([Part(0, label) for label in crop.labels]),
            donor=crop.donor,
            matrix=_matrix(candidate, row, mirrored, turn),
            foot=(candidate.x, candidate.y),
            scale=round(candidate.across, 4),
            perspective=sizing.source(scene),
            score=round(candidate.w_area * SMALL * candidate.w_over, 4),
            overlap=round(1 - candidate.w_over, 4),
            oddness=round(abs(math.log(row["relative"])), 3) * by_horizon,
            flat=flat,
        )

    def finish(self, shortfall: Shortfall | None) -> Plan:
        sample, plan = self.scene.sample, Plan([], {}, shortfall)
        last_object = max([0, *[item.id for item in (*self.scene.objects, *sample.covered)]])
        first_paste = max((paste.id for paste in sample.pastes), default=0) + 1
        ordered = sorted(self.placed, key=lambda placed: drawing_order(placed.paste))
        for id, (_, paste, cutout) in enumerate(ordered, first_paste):
            parts = tuple([Part(n, part.label) for n, part in enumerate(paste.parts, last_object + 1)])
            plan.pastes.append(replace(paste, id=id, parts=parts))
            plan.cutouts[id], last_object = cutout, last_object + len(parts)
        return plan


def _matrix(candidate: Candidate, row: Mapping[str, Any], mirrored: bool, turn: float) -> Matrix:
    """The paper's k' = S·R·k + t. Size and corner are whole pixels, so that it is resampled once."""
    width, height, x, y = row["width"], row["height"], row["anchor_x"], row["anchor_y"]
    across = max(1, round(width * candidate.across)) / width * (-1 if mirrored else 1)
    down = max(1, round(height * candidate.down)) / height
    cos, sin = math.cos(turn), round(math.sin(turn), 12)
    a, b, c, d = cos * across, -sin * down, sin * across, cos * down
    tx, ty = candidate.x - a * x - b * y, candidate.y - c * x - d * y
    return a, b + 0.0, float(round(tx)), c + 0.0, d, float(round(ty))
