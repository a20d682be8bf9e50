"""How tall the things of a class are."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec

from ..dataset import ClassInfo
from ..dataset.vocabulary import plain_name


class ClassSize(msgspec.Struct, frozen=True, omit_defaults=True):
    """A typical height, in metres, and the spread of its logarithm."""

    height: float
    spread: float
    stated: bool = False
    """The user gave the height, so no fit moves it."""


UNKNOWN_SIZE = ClassSize(1.5, 0.8)
VARIED = 0.4
"""Past this spread a class says little about the horizon: its large members keep to the distance."""


@cache
def _table() -> dict[str, ClassSize]:
    rows = tomllib.loads(files(__package__).joinpath("heights.toml").read_text("utf-8"))["entry"]
    return {
        plain_name(name): ClassSize(row["metres"], row["spread"]) for row in rows for name in row["names"]
    }


@cache
def usual_size(entry: ClassInfo) -> ClassSize:
    """What is known of a class's height before any data is seen: from the user, its name or its role."""
    name, table = plain_name(entry.name), _table()
    name = "swimmer" if entry.role == "swimmer" else name  # of a `person`, only the head then shows
    size = table.get(name) or table.get(name.rpartition(" ")[2]) or table.get(entry.role or "", UNKNOWN_SIZE)
    return ClassSize(entry.size, size.spread, stated=True) if entry.size else size
