"""Held-out samples against all others: what donor selection, `train` and `check` ask."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ..dataset import Sample
from ..jobs import Runner
from .grouping import find_links
from .links import Link, Reason, join
from .shots import Shot, shots_of

_CHAINED: tuple[Reason, ...] = ("same file", "burst", "same group")
_ORDER: tuple[Reason, ...] = (
    "same file",
    "pasted",
    "copy",
    "near-identical",
    "burst",
    "same group",
    "same view",
)


class Leak(NamedTuple):
    """A held-out sample and another one that gives something of it away, each by its position."""

    held_out: int
    other: int
    reason: Reason
    similarity: float

    @property
    def certain(self) -> bool:
        """The other sample holds the held-out photograph's own pixels, so a score on it is void."""
        return self.reason in ("same file", "pasted", "copy")

    @property
    def shows_the_same(self) -> bool:
        """The two show the same objects at the same moment, or nearly: the other must give no donor."""
        return self.certain or self.reason in ("near-identical", "burst")


class NearDuplicate(msgspec.Struct, frozen=True):
    """A sample, and the sample that it is a near-duplicate of."""

    id: str
    other: str
    reason: Reason
    similarity: float


def _chained(links: Sequence[Link], count: int, own: int) -> Iterator[Link]:
    """Equal hashes, bursts and groups are linked as chains, whose far ends match each other too."""
    for reason in _CHAINED:
        roots = join(count, (link for link in links if link.reason == reason)).tolist()
        last = {root: position for position, root in enumerate(roots)}
        for position, root in enumerate(roots):
            if root < own <= last[root]:
                first, second = (position, last[root]) if position < own else (root, position)
                yield Link(first, second, reason, 1.0)


def _pasted(held_out: Sequence[Shot], others: Sequence[Shot]) -> Iterator[Leak]:
    positions = {shot.tile.photograph: position for position, shot in enumerate(held_out) if shot.tile}
    positions |= {shot.hash: position for position, shot in enumerate(held_out)}
    for position, shot in enumerate(others):
        yield from (
            Leak(positions[donor], position, "pasted", 1.0) for donor in shot.donors if donor in positions
        )


def _repeated(found: Sequence[Leak], shots: Sequence[Shot], end: str) -> Iterator[Leak]:
    """A file that is there several times was searched once, and its gravest leak is that of them all."""
    gravest = {shots[getattr(leak, end)].key: leak for leak in reversed(found)}
    for position, shot in enumerate(shots):
        if shot.key in gravest and gravest[shot.key].reason in ("copy", "near-identical"):
            yield gravest[shot.key]._replace(**{end: position})  # type: ignore[arg-type]


def _gravity(leak: Leak) -> tuple[int, float]:
    return _ORDER.index(leak.reason), -leak.similarity


def leaks_between(held_out: Sequence[Shot], others: Sequence[Shot], runner: Runner | None) -> list[Leak]:
    """`find_leaks`, for samples that have been looked at."""
    shots, own = [*held_out, *others], len(held_out)
    links = find_links(shots, runner, range(own), range(own, len(shots)))
    found = [
        Leak(min(a, b), max(a, b) - own, reason, similarity)
        for a, b, reason, similarity in (*links, *_chained(links, len(shots), own))
        if min(a, b) < own <= max(a, b) and reason in _ORDER
    ]
    found = sorted([*found, *_pasted(held_out, others)], key=_gravity)
    found += [*_repeated(found, held_out, "held_out"), *_repeated(found, others, "other")]
    pairs: dict[tuple[int, int], Leak] = {}
    for leak in sorted(found, key=_gravity):
        pairs.setdefault(leak[:2], leak)
    return list(pairs.values())


def find_leaks(
    held_out: Sequence[Sample], others: Sequence[Sample], *, runner: Runner | None = None
) -> list[Leak]:
    """What `others` give away of `held_out`, the gravest first.

    Each sample that has a part in a leak, on either side, is in at least one pair.
    """
    if not len(held_out) or not len(others):
        return []
    return leaks_between(shots_of(held_out, runner), shots_of(others, runner), runner)


def near_duplicates(
    dataset: Sequence[Sample], others: Sequence[Sample] | None = None, *, runner: Runner | None = None
) -> list[NearDuplicate]:
    """Each sample of `dataset` that has a near-duplicate in `others`, with the closest one.

    Pass a validation split and a training split to find leaks. Without `others`, the dataset is
    searched against itself. Mere neighbours in a sequence are not reported.
    """
    mine = shots_of(dataset, runner)
    theirs = mine if others is None else shots_of(others, runner)
    if others is None:
        links = [link for link in find_links(mine, runner) if link.reason in _ORDER]
        links.sort(key=lambda link: _ORDER.index(link.reason))
        pairs = [Leak(a, b, *link[2:]) for link in links for a, b in (link[:2], link[1::-1])]
    else:
        pairs = leaks_between(mine, theirs, runner)
    closest = {pair.held_out: pair for pair in reversed(pairs)}
    return [
        NearDuplicate(mine[position].id, theirs[pair.other].id, pair.reason, round(pair.similarity, 3))
        for position, pair in sorted(closest.items())
    ]


def groups_of(samples: Sequence[Sample], *, runner: Runner | None = None) -> np.ndarray:
    """For each sample, the position of the first of those that it must never be parted from."""
    links = find_links(shots_of(samples, runner), runner)
    return join(len(samples), (link for link in links if link.firm))
