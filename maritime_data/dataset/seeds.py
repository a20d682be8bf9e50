"""Random generators that depend on names alone, never on order, process or time."""

from __future__ import annotations

import hashlib

import numpy as np


def name_number(*key: object) -> int:
    """A 63-bit number that stands for a key, alike in every process."""
    return int.from_bytes(hashlib.sha256(repr(key).encode(errors="backslashreplace")).digest()[:8]) >> 1


def seeds_from(rng: np.random.Generator, count: int) -> list[int]:
    """Numbers for `reseed`."""
    return [bits >> 2 for bits in rng.bit_generator.random_raw(count).tolist()]


def reseed(rng: np.random.Generator, seed: int) -> np.random.Generator:
    """Start one of `generator`'s again from a random number, at a tenth of the cost of making another."""
    state = {"state": seed << 64 | seed, "inc": 1}
    rng.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
    return rng


def generator(*key: int | str) -> np.random.Generator:
    """The generator for a key such as (seed, epoch, sample id)."""
    digest = hashlib.sha256("\0".join(map(str, key)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
