"""What the pixels say: copies, near-identical frames, and mere views of one place.

A fixed camera makes a crowd of look-alikes. There a pair is linked firmly only if it stands out.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..jobs import Runner
from ..jobs.files import code_stamp
from ..jobs.results import ResultCache
from .comparing import Overlap
from .links import VISIT, Link, Reason
from .looks import correlations, stack
from .neighbours import Neighbours, unit
from .overlaps import SHARED, overlaps_of
from .shots import Shot

LOOK_ALIKES = 16
"""Whole frames that are compared with each."""
RANKS = (3, 12)
"""The look-alikes that stand for the `few` and the `many` of an image's crowd, counted from the closest."""
ALIKE = 0.7
"""Fine correlation of frames that show the same view."""
STAND_OUT = 0.5
"""A firm pair differs by at most this share of what either differs from its crowd."""
CROWDED, STILL = 0.6, 0.85
"""A frame's correlation with its crowd if it is a fixed camera's, and if next to nothing moves there."""
COPY, CERTAIN, FROZEN = 0.93, 0.98, 0.995
"""The similarity of a copy, of one that a crowd speaks against, and of one that a clock does."""
NEARLY, VIEW = 0.8, 0.55
"""The similarity of near-identical frames, and of two views of one place."""
RECOLOURED = 0.08
"""The share of its cells that other colours may change in an edited copy."""
PLAIN_COPY = 0.95
"""The similarity of a copy that has little texture."""
FEWEST_CELLS = 1
"""With less texture than this, the correlation of the whole frames stands in for the similarity."""


class Crowd(NamedTuple):
    """How well a pair's frames correlate with their closest look-alikes, and with the general run of them."""

    few: float
    many: float


class _Frames:
    """Whole frames that look alike."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        rows = unit(stack([shot.gist.coarse for shot in shots]))
        found = Neighbours(rows, checks=384).nearest(rows, LOOK_ALIKES + 1)[0]
        first = np.repeat(np.arange(len(shots)), found.shape[1])
        fine = correlations(stack([shot.gist.fine for shot in shots]), first, found.ravel())
        ranked = np.zeros((len(shots), LOOK_ALIKES + 1))
        ranked[:, : found.shape[1]] = -np.sort(-fine.reshape(found.shape))
        self.crowds = ranked[:, RANKS]
        self.alike: dict[int, dict[int, float]] = defaultdict(dict)
        """For each frame, the others with the same view and their correlation, the closest first."""
        for k in np.argsort(-fine, kind="stable")[: np.count_nonzero(fine >= ALIKE)].tolist():
            if (a := int(first[k])) != (b := int(found.flat[k])):
                self.alike[a][b] = self.alike[b][a] = float(fine[k])


def _reason(overlap: Overlap | None, fine: float, crowd: Crowd, apart: bool) -> Reason | None:
    """What a pair is, from their overlap, the correlation of their whole frames and those with the rest.

    `apart` says that one clock puts minutes between them.
    """
    if overlap is None:
        return "same view"
    similarity = overlap.similarity
    if overlap.textured < FEWEST_CELLS:
        similarity = fine if fine >= PLAIN_COPY else 0.0

    def stands_out(among: float) -> bool:
        return fine >= ALIKE and 1 - fine < STAND_OUT * (1 - among)

    edited = overlap.edited and not apart and not overlap.plain
    if edited and similarity >= SHARED and crowd.many < STILL:
        return "copy" if overlap.changed <= RECOLOURED * overlap.textured else "near-identical"
    least = FROZEN if apart else PLAIN_COPY if overlap.plain else COPY
    if similarity >= least and not overlap.changed and not overlap.marginal:
        reframed = fine < crowd.many - 0.2 and similarity >= CERTAIN
        if crowd.many < STILL or stands_out(crowd.few) or reframed:
            return "copy"
    if not overlap.marginal:
        enough = VIEW if edited else math.inf if apart or fine >= ALIKE else NEARLY
        if (stands_out(crowd.many) and not apart) or (similarity >= enough and crowd.many < CROWDED):
            return "near-identical"
    return "same view" if fine >= ALIKE or similarity >= VIEW else None


def pixel_links(shots: Sequence[Shot], asked: range, among: range, runner: Runner) -> list[Link]:
    """The links that pixels make. The same shots are searched once, however many commands ask."""
    cache = ResultCache("links", code_stamp(), list[Link])
    key = [(s.key, s.hash, s.group, s.split, s.capture, k in asked, k in among) for k, s in enumerate(shots)]
    if (links := cache.get(key)) is None:
        cache.put(key, links := list(_search(shots, asked, among, runner)))
    return links


def _search(shots: Sequence[Shot], asked: range, among: range, runner: Runner) -> Iterator[Link]:
    """Of several shots of one file, the first stands for all."""
    firsts = {(shots[k].key, k in asked, k in among): k for k in reversed(range(len(shots)))}
    kept = sorted(firsts.values())
    shots = [shots[k] for k in kept]
    frames = _Frames(shots)
    asking, searched = ([n for n, k in enumerate(kept) if k in part] for part in (asked, among))
    overlaps = overlaps_of(shots, frames.alike, asking, searched, runner)
    alike = {(a, b) for a, others in frames.alike.items() for b in others if a < b}
    for a, b in sorted(alike | overlaps.keys()):
        if shots[a].hash == shots[b].hash:
            continue
        one, other, overlap = shots[a].capture, shots[b].capture, overlaps.get((a, b))
        apart = bool(one and other and one.camera == other.camera and abs(one.time - other.time) > VISIT)
        fine = frames.alike[a].get(b, 0.0)
        if reason := _reason(overlap, fine, Crowd(*frames.crowds[[a, b]].max(0)), apart):
            yield Link(kept[a], kept[b], reason, float(max(fine, overlap.similarity if overlap else 0)))
