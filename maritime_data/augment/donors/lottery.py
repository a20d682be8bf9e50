"""Drawing donors by weight, so that a donor which joins or leaves the bank changes few other draws.

This is rendezvous hashing: a ticket and a donor's identity give a time, shorter for a greater weight, and the
shortest wins. To spare a pass over the bank, buckets of donors race first, and then the winner's members.
"""

from __future__ import annotations

import numpy as np

BUCKETS = 64
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


class Lottery:
    def __init__(self, identities: np.ndarray) -> None:
        buckets = (identities % BUCKETS).astype(np.intp)
        order, sizes = buckets.argsort(kind="stable"), np.bincount(buckets, minlength=BUCKETS)
        self._filled = np.arange(sizes.max()) < sizes[:, None]
        self._members = np.zeros(self._filled.shape, np.intp)
        self._members[self._filled] = order
        self._identities = identities[self._members]

    def draw(self, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` donors, each with a chance in proportion to its weight. Some weight must be positive."""
        odds = weights[self._members] * self._filled
        buckets = (odds.sum(axis=1) / rng.standard_exponential((count, BUCKETS))).argmax(axis=1)
        mixed = self._identities[buckets] ^ (rng.bit_generator.random_raw((count, 1)) >> 1)
        for mixer in _MIXERS:
            mixed *= mixer
            mixed ^= mixed >> 32
        times = -np.log(((mixed >> 12) + 0.5) / (1 << 52))
        return np.asarray(self._members[buckets, (odds[buckets] / times).argmax(axis=1)])
