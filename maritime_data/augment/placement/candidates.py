"""Candidate places for donors: feet that rest on a surface, weighed against the real objects.

A place has the paper's weight W_area · W_over. Overlaps are taken between boxes here, scaled by the share of
its box that each object fills. `occlusion` then holds the chosen one to the limit on pixels.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...dataset.boxes import box_areas, shared_areas
from ..settings import SMALL
from .rules import Rules
from .scene import Scene
from .sizing import Draws, Sizing

FEET = 48
"""Drawn for each try of a donor."""
KEPT = 3
"""Feet of each try that go on to be weighed."""
BASE = np.array(
    [(0, 0.5), (0, -0.5), (0, 1.5), (-1, -0.5), (1, -0.5), (-0.5, 1.5), (0.5, 1.5)]
    + [(side * reach, 0.5) for reach in (0.25, 0.75, 1) for side in (-1, 1)]
)
"""Where a base is tested for its surface: (share of half its width, pixels down). The foot comes first."""
FOOTPRINT = np.array(
    [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]
    + [(x * reach, y * reach) for reach in (0.4, 0.8) for x in (-1, 1) for y in (-1, 1)]
)
"""The same for a flat thing, in shares of half its width and height."""

OVERRUN = 0.15
"""A film wider than this share of the frame may run out of it, as real ones do."""
IN_FRAME = 0.8
"""The share of its box that must stay in."""

Rectangle = tuple[float, float, float, float]


class Feet(NamedTuple):
    """Feet that pass every test of place and size, as flat arrays ordered by try."""

    attempt: np.ndarray
    x: np.ndarray
    y: np.ndarray
    across: np.ndarray
    down: np.ndarray
    affinity: np.ndarray
    luck: np.ndarray
    """Exponential. Of one try's feet, that with the greatest weight over its luck is chosen."""
    boxes: np.ndarray


class Candidate(NamedTuple):
    """One try's donor at one foot, weighed against the real objects."""

    attempt: int
    x: float
    y: float
    across: float
    """The scale in width."""
    down: float
    """The scale in height."""
    affinity: float
    luck: float
    box: Rectangle
    fill: float
    w_area: float
    w_over: float
    hidden: float


def w_area(share: np.ndarray, mu: float) -> np.ndarray:
    """The paper's weight on a paste's share of the image, which favours small objects."""
    return np.where(share > SMALL, 1 / share, 1 / SMALL + mu * (SMALL - share))


def w_over(of_other: np.ndarray | float, of_new: np.ndarray | float, overlap: float) -> np.ndarray | float:
    """One object's factor in W_over, from the shares of it and of the paste that overlap."""
    return (1 - of_other) * (1 - overlap * of_new)


def draw_feet(
    scene: Scene,
    donors: np.ndarray,
    sizings: Sequence[tuple[Sizing, np.ndarray]],
    rules: Rules,
    drops: tuple[float, float],
    rng: np.random.Generator,
    *,
    anywhere: bool,
    widen: bool,
) -> Feet:
    """Draw feet for each try's donor, and keep a few that are possible. `anywhere` ignores surfaces.

    `sizings` says which strategy sizes each try. No try's feet depend on another's donor.
    """
    width, height = scene.sample.width, scene.sample.height
    least, most = (limit[:, None] for limit in rules.scale_limits(scene, donors))
    column, first, second = rng.random((3, len(donors), FEET))
    luck = rng.standard_exponential((len(donors), KEPT))
    x, (y, across, down) = np.rint(column * width), np.empty((3, *column.shape))
    possible = np.empty(column.shape, np.bool_)
    for sizing, own in sizings:
        some = slice(None) if len(sizings) == 1 else own
        draws = Draws(x[some], first[some], second[some], least[some], most[some], widen, drops)
        y[some], across[some], down[some], possible[some] = sizing.propose(scene, donors[some], rules, draws)
    size = np.sqrt(np.abs(across * down))
    foot = (possible & (size >= least) & (size <= most) & (y < height)).ravel().nonzero()[0]
    if not anywhere:  # most feet fail at once, so the full test is kept for the others
        prior = donors["prior"].take(foot // FEET)
        foot = foot[rules.affinity_at(scene, prior, x.take(foot), y.take(foot) + 0.5) > 0]
    if not len(foot):
        return Feet._make([foot] * len(Feet._fields))
    foot = foot[_ranks(foot // FEET) < 2 * KEPT]
    attempt, x, y, across, down = foot // FEET, x.take(foot), y.take(foot), across.take(foot), down.take(foot)
    across, donor = across * scene.stretch, donors.take(attempt)
    boxes = _boxes(donor, x, y, across, down)
    x0, y0, x1, y1 = boxes.T
    inside = (x0 >= 1) & (y0 >= 1) & (x1 + 1 <= width) & (y1 + 1 <= height)
    if rules.films and (large := rules.flat[donor["prior"]] & (x1 - x0 > OVERRUN * width)).any():
        inside |= large & (shared_areas(boxes, (0, 0, width, height))[:, 0] > IN_FRAME * box_areas(boxes))
    affinity = inside * (1.0 if anywhere else _footing(scene, rules, donor, x, y, across, down))
    good = affinity.nonzero()[0]
    ranks = _ranks(attempt[good])
    good, ranks = good[ranks < KEPT], ranks[ranks < KEPT]
    attempt, x, y, across, down, affinity = [a[good] for a in (attempt, x, y, across, down, affinity)]
    return Feet(
        attempt, x, y, across, down, affinity, luck.take(attempt * KEPT + ranks), boxes.take(good, axis=0)
    )


def weigh(scene: Scene, feet: Feet, donors: np.ndarray, rules: Rules) -> Iterator[Candidate]:
    """The feet that real objects leave room for."""
    if not len(feet.attempt):
        return iter(())
    donor, settings, real = donors.take(feet.attempt), rules.settings, scene.obstacles
    flat, fill = rules.flat.take(donor["prior"]), donor["area"] / (donor["width"] * donor["height"])
    shared, count = shared_areas(feet.boxes, real.boxes), len(donor)
    one, other = shared.nonzero()  # few pairs meet
    hidden, weight = np.zeros(count), np.ones(count)
    if len(one):
        shared, fills = shared[one, other], real.fills[other]
        of_other, of_new = (
            shared / real.areas[other] * (fills > 0),
            shared / box_areas(feet.boxes)[one] * fills,
        )
        nearer = real.depths[other] >= np.where(flat, 0, feet.y)[one]
        hidden += np.bincount(one, of_new * nearer, count)
        np.multiply.at(weight, one, w_over(of_other, of_new, settings.overlap))
        weight[one[real.solid[other] | (of_other * ~nearer > settings.max_hidden)]] = 0
    share = donor["area"] * feet.across * feet.down / scene.sample.mask.size
    area = np.where(flat, 1 / SMALL, w_area(share, settings.mu))  # a film's size follows real ones alone
    candidates = zip(*[column.tolist() for column in (*feet, fill, area, weight, hidden)], strict=True)
    return map(
        Candidate._make, compress(candidates, ((hidden <= settings.max_hidden) & (weight > 0)).tolist())
    )


def _boxes(
    donor: np.ndarray, x: np.ndarray, y: np.ndarray, across: np.ndarray, down: np.ndarray
) -> np.ndarray:
    """(N, 4) boxes that hold each donor, flipped or not."""
    half = np.maximum(donor["anchor_x"], donor["width"] - donor["anchor_x"]) * across
    top = y - donor["anchor_y"] * down
    return np.array([x - half, top, x + half, top + donor["height"] * down], np.float32).T


def _ranks(attempts: np.ndarray) -> np.ndarray:
    """For sorted try numbers, how many of the same try come before each."""
    return np.arange(len(attempts)) - attempts.searchsorted(attempts)


def _footing(
    scene: Scene,
    rules: Rules,
    donor: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
) -> np.ndarray:
    """The affinity at each foot, or 0 if any part of the base is off the surface."""
    prior, horizon = donor["prior"], scene.perspective.horizon
    sideways, downwards = BASE[:, :1], BASE[:, 1:]
    if rules.films and (flat := rules.flat[prior]).any():
        sideways = np.where(flat, FOOTPRINT[:, :1], sideways)
        downwards = np.where(flat, FOOTPRINT[:, 1:] * donor["anchor_y"] * down, downwards)
    sideways = sideways * (donor["base"] * across)
    rows = y + downwards + sideways * (horizon.slope if horizon else 0)
    affinity = rules.affinity_at(scene, prior, x + sideways, rows)
    return np.asarray(affinity[0] * np.logical_and.reduce(affinity))
