"""How tall the things of a class are."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec

from ..dataset.vocabulary import plain_name


class ClassSize(msgspec.Struct, frozen=True):
    """A typical height, in the unit of `Perspective.camera_height`, and the spread of its logarithm."""

    height: float
    spread: float


UNKNOWN_SIZE = ClassSize(1.5, 0.8)


@cache
def _table() -> dict[str, ClassSize]:
    rows = tomllib.loads(files(__package__).joinpath("heights.toml").read_text("utf-8"))["entry"]
    return {
        plain_name(name): ClassSize(row["metres"], row["spread"]) for row in rows for name in row["names"]
    }


@cache
def usual_size(label: str) -> ClassSize:
    """What a class's name says about its height in metres, before any data is seen."""
    name = plain_name(label)
    return _table().get(name) or _table().get(name.rpartition(" ")[2], UNKNOWN_SIZE)
