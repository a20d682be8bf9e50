"""Sizing strategies: on which row a donor may stand in a scene, and how large it is there.

Each donor goes to the first strategy that suits it. One that none suits is not pasted in that scene.
Arrays of proposals are (donors, feet): each donor gets many feet, and all are judged at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from ...dataset.camera import MIN_DROP
from ...geometry import Mode
from ...geometry.cues.calibration import CALIBRATION
from ..donors.bank import GROUND, OVERHEAD
from ..fitting.priors import QUANTILES
from ..fitting.stocking import viewpoint_of
from .rules import Rules
from .scene import Scene

ROW_PLAY, SIZE_PLAY = 0.01, 0.1
"""How far row (in image heights) and log size may stray from those of a real object."""
MAX_SQUASH = 3.0
LARGE_FIRST = 0.4
SPRITE_SIDE = 0.08
"""Of the frame: the longer side of a PNG in random pasting, before its size is drawn."""


class Draws(NamedTuple):
    """The randomness for some donors, and the limits of their scales."""

    x: np.ndarray
    """The column of each foot."""
    first: np.ndarray
    second: np.ndarray
    """Uniform from 0 to 1, like `first`."""
    least: np.ndarray
    most: np.ndarray
    """(donors, 1), like `least`."""
    widen: bool
    """Whether to let go of what real objects prefer, as this image has no room there."""
    drops: tuple[float, float]
    """The least and greatest drop below the horizon at which there may be a surface."""


class Proposal(NamedTuple):
    y: np.ndarray
    """The row of each foot; for a flat thing, of its middle."""
    across: np.ndarray
    """The scale in width."""
    down: np.ndarray
    """The scale in height."""
    possible: np.ndarray | bool = True


class Sizing(Protocol):
    def source(self, scene: Scene) -> str:
        """What the size rests on, for `Paste.perspective`."""

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        """Which rows of the bank's table it can size in this scene."""

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        """Rows and scales for the columns in `draws`. The caller tests limits and surfaces."""


class ByHorizon:
    """A donor of known real size is as tall as its distance below the horizon demands."""

    def source(self, scene: Scene) -> str:
        return scene.perspective.source

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        return bool(scene.perspective.horizon) and donors["sized"] & (donors["view"] != OVERHEAD)

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        horizon, frame, prior = scene.perspective.horizon, scene.frame, donors["prior"]
        assert horizon is not None
        per_scale = (donors["unit"] * scene.perspective.camera_height)[:, None]  # pixels of drop
        if draws.widen and rules.slack.any():
            per_scale = per_scale * np.exp(rules.slack[prior, None] * draws.second[:, :1])
        low, largest = np.log(draws.least * per_scale), np.log(draws.most * per_scale)
        far, near = (rules.drops.take(prior, axis=0) * frame).T[..., None]
        low = np.maximum(low, np.log(np.hypot(np.maximum(far, draws.drops[0]), horizon.sigma)))
        high = np.minimum(largest, np.log(np.hypot(np.minimum(near, draws.drops[1]), horizon.sigma)))
        free = (rules.ranged | rules.has_pixels | draws.widen).take(prior)[:, None]
        # A shrunken donor is smoother than a real object of its size.
        if rules.settings.own_size:
            preference = (rules.settings.own_size * (1 + rules.afloat)).take(prior)[:, None]
            floor = largest + np.log(draws.second[:, :1] + 1e-9) / preference
            low = np.where(free | donors["guest"][:, None], low, np.maximum(low, np.minimum(floor, high)))
        usual = rules.nearness.take(prior, axis=0) + math.log(frame * scene.perspective.camera_height)
        wanted = _within(usual, low, high, draws.first)
        if np.count_nonzero(free):
            wanted = np.where(free, low + draws.first * (high - low), wanted)
        lean = math.hypot(1, horizon.slope)
        y = np.rint(
            horizon.y_at(draws.x) + np.sqrt(np.maximum(np.exp(wanted) ** 2 - horizon.sigma**2, 0)) * lean
        )
        drop = horizon.below(draws.x, y)
        soft = np.sqrt(drop**2 + horizon.sigma**2)  # a drop is never taken as less than its uncertainty
        scale, angle, seen = soft / per_scale, donors["angle"][:, None], (donors["view"] == GROUND)[:, None]
        possible = (drop >= np.maximum(far, MIN_DROP)) & (drop <= near)
        possible &= soft * rules.doubt.take(prior)[:, None] >= horizon.sigma
        possible &= ~seen | (np.abs(drop / frame - angle) <= rules.settings.max_angle)
        if not (rules.films and (flat := rules.flat[prior, None]).any()):
            return Proposal(y, scale, scale, possible)
        # A flat thing's depth on the ground shrinks as the square of the drop.
        squash = np.where(flat & seen, drop / frame / np.maximum(angle, 1e-3), 1)
        possible &= (squash > 1 / MAX_SQUASH) & (squash < MAX_SQUASH)
        return Proposal(y, scale, scale * squash, possible & (scale * squash <= rules.max_scale[prior, None]))


class FromAbove:
    """One scale holds all over the frame. A film, or a donor from elsewhere, is as large as real ones are."""

    def source(self, scene: Scene) -> str:
        return scene.perspective.source

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        return scene.perspective.view == "overhead" and donors["view"] != GROUND

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        prior, frame_area = donors["prior"], scene.sample.mask.size / scene.stretch
        heights = np.where(
            donors["view"] == OVERHEAD, donors["camera_height"] / scene.perspective.camera_height, 1
        )
        scale = _about(_own_scale(scene, donors) * heights, donors["guest"], rules, draws)
        like_real = (rules.flat[prior] | donors["guest"]) & rules.has_shares[prior]
        if like_real.any():
            sizes = (rules.log_shares[prior] + np.log(frame_area / donors["area"])[:, None]) / 2
            if scene.perspective.source != CALIBRATION.name:  # its altitude is against the usual one
                sizes -= math.log(scene.perspective.camera_height) * ~rules.flat[prior, None]
            # Large films seldom find room, so they are tried first, and each try keeps to one size.
            rank = draws.second[:, :1] ** np.where(
                rules.flat[prior, None] & (not draws.widen), LARGE_FIRST, 1
            )
            real = np.exp(_within(sizes, np.log(draws.least), np.log(draws.most), rank))
            scale = np.where(like_real[:, None], real, scale)
        if rules.has_pixels.any():
            scale = np.where(rules.has_pixels[prior, None], _between(draws), scale)
        return Proposal(np.rint(draws.first * scene.sample.height), scale, scale)


class OnOwnRow:
    """With no perspective, a donor from the same viewpoint still has its true size on its own row."""

    def source(self, scene: Scene) -> str:
        return "none"

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        same = donors["viewpoint"] == viewpoint_of(scene.perspective, scene.source_hash)
        return np.asarray(same & ~donors["guest"] & ~rules.has_pixels[donors["prior"]])

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        scale = _own_scale(scene, donors)[:, None] * np.exp(SIZE_PLAY * (2 * draws.second - 1))
        y = np.rint((donors["row"][:, None] + ROW_PLAY * (2 * draws.first - 1)) * scene.sample.height)
        horizon = scene.perspective.horizon
        return Proposal(y, scale, scale, horizon is None or horizon.below(draws.x, y) > 0)


class BesideReal:
    """With no perspective, a real object of the class shows the scale on its row."""

    def source(self, scene: Scene) -> str:
        return "none"

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        if scene.perspective.view != "unknown":
            return False
        shown = np.array([len(self._models(scene, label)) > 0 for label in rules.labels]) & ~rules.has_pixels
        return np.asarray(shown[donors["prior"]] & (donors["view"] != OVERHEAD))

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        y, scale = np.empty((2, *draws.x.shape))
        for prior in np.unique(donors["prior"]).tolist():
            own, models = donors["prior"] == prior, self._models(scene, rules.labels[prior])
            pick, play = np.divmod(draws.first[own] * len(models), 1)
            x0, y0, x1, y1 = models[pick.astype(int)].transpose(2, 0, 1)
            y[own] = ((y0 + y1) / 2 if rules.flat[prior] else y1) + ROW_PLAY * (
                2 * play - 1
            ) * scene.sample.height
            scale[own] = np.sqrt(
                (x1 - x0) * (y1 - y0) / scene.stretch / (donors["width"] * donors["height"])[own, None]
            )
        scale *= np.exp(SIZE_PLAY * (2 * draws.second - 1))
        return Proposal(np.rint(y), scale, scale)

    @staticmethod
    def _models(scene: Scene, label: str) -> np.ndarray:
        """The boxes of the class's real objects that lie clear of the frame."""
        sample = scene.sample
        boxes = [o.box for o in scene.obstacles.items if o.label == label and not (o.pasted or o.crowd)]
        return np.array([b for b in boxes if min(*b[:2], sample.width - b[2], sample.height - b[3]) > 1])


class StatedPixels:
    """With no perspective, the size in pixels that the user asked for, anywhere."""

    def source(self, scene: Scene) -> str:
        return "none"

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        return scene.perspective.view == "unknown" and rules.has_pixels[donors["prior"]]

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        return Proposal(np.rint(draws.first * scene.sample.height), scale := _between(draws), scale)


class AtRandom:
    """Any row and size: the baseline, and the paper's way where it finds too few lines."""

    def source(self, scene: Scene) -> str:
        return "none"

    def suits(self, scene: Scene, donors: np.ndarray, rules: Rules) -> np.ndarray | bool:
        return True

    def propose(self, scene: Scene, donors: np.ndarray, rules: Rules, draws: Draws) -> Proposal:
        stated = rules.has_pixels[donors["prior"], None]
        scale = np.where(stated, _between(draws), _about(_own_scale(scene, donors), True, rules, draws))
        y, horizon = np.rint(draws.first * scene.sample.height), scene.perspective.horizon
        return Proposal(y, scale, scale, horizon is None or horizon.below(draws.x, y) > 0)


STRATEGIES: dict[Mode, tuple[Sizing, ...]] = {
    "auto": (ByHorizon(), FromAbove(), OnOwnRow(), BesideReal(), StatedPixels()),
    "lines": (ByHorizon(), AtRandom()),
    "none": (AtRandom(),),
}


def _own_scale(scene: Scene, donors: np.ndarray) -> np.ndarray:
    """The scale at which a donor takes the share of the frame that it had."""
    frames = np.where(
        donors["sprite"], np.maximum(donors["width"], donors["height"]) / SPRITE_SIDE, donors["frame"]
    )
    return np.asarray(scene.frame / frames)


def _about(scales: np.ndarray, free: np.ndarray | bool, rules: Rules, draws: Draws) -> np.ndarray:
    """Random scales around these. A `free` one has no true size, and is first shrunk to meet the limits."""
    low, high = np.log(rules.settings.random_scale)
    middle = np.where(free, np.minimum(scales, draws.most[:, 0] * math.exp(-(low + high) / 2)), scales)
    return np.asarray(middle[:, None] * np.exp(low + draws.second * (high - low)))


def _between(draws: Draws) -> np.ndarray:
    return np.asarray(draws.least * (draws.most / draws.least) ** draws.second)


def _within(quantiles: np.ndarray, low: np.ndarray, high: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Draws from the distribution that each row of quantiles describes, as far as it lies within bounds."""
    starts = quantiles[:, :-1]
    gaps = np.maximum(quantiles[:, 1:] - starts, 1e-9)
    below = np.minimum(np.maximum((np.array([low, high]) - starts) / gaps, 0), 1)
    first, last = np.add.reduce(below, axis=2, keepdims=True)
    position = np.minimum(np.maximum(first + uniform * (last - first), 0), QUANTILES - 1.000001)
    step = position.astype(np.intp)
    index = step + np.arange(len(step))[:, None] * (QUANTILES - 1)
    return np.asarray(starts.take(index) + (position - step) * gaps.take(index))
