"""The class table that gives a dataset's mask values their meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np

from .errors import DataError
from .limits import MAX_CLASSES
from .vocabulary import Kind, Role, kind_of_role, meaning_of, plain_name

Colour = tuple[int, int, int]
BACKGROUND = "background"
IGNORE_COLOUR = (224, 224, 192)
_SUGGESTED: Any = msgspec.UNSET


def voc_colour(index: int) -> Colour:
    """The colour of an index in Pascal VOC's palette, which spreads any number of classes well."""
    red, green, blue = (sum((index >> (3 * bit + c) & 1) << (7 - bit) for bit in range(8)) for c in range(3))
    return red, green, blue


class ClassInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """One class. `kind` is None until a table, a recipe or inference settles it."""

    id: int
    name: str
    colour: Colour
    kind: Kind | None = None
    source_id: int | None = None
    """The class's number in the source's own files, which exporters write back."""
    role: Role | None = _SUGGESTED
    """The part that it plays in a scene. Where it is not given, the name suggests it."""
    size: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """The real size of its typical object, in metres."""

    def __post_init__(self) -> None:
        if self.role is _SUGGESTED:
            meaning = meaning_of(self.name)
            mistaken = meaning.kind == "stuff" and self.kind in ("thing", "flat")  # as `sea` for vessels
            msgspec.structs.force_setattr(self, "role", None if mistaken else meaning.role)

    @classmethod
    def named(
        cls,
        id: int,
        name: str,
        *,
        colour: Colour | None = None,
        kind: Kind | None = None,
        source_id: int | None = None,
    ) -> ClassInfo:
        """A class with a palette colour and the kind that its name implies, unless they are given."""
        return cls(id, name, colour or voc_colour(id), kind or meaning_of(name).kind, source_id)


class ClassTable(msgspec.Struct, frozen=True, dict=True):
    """Classes numbered from 0 without gaps. Index it by id or by name."""

    entries: tuple[ClassInfo, ...]

    def __post_init__(self) -> None:
        if len(self.entries) > MAX_CLASSES:
            raise DataError.of("", f"there are over {MAX_CLASSES} classes", "Merge or drop some.")
        if any(entry.id != index for index, entry in enumerate(self.entries)):
            raise DataError.of("", "class ids must count from 0 without gaps", "Renumber the classes.")
        if repeated := [name for name, times in Counter(self.names).items() if times > 1]:
            raise DataError.of("", f"several classes are named {repeated[0]!r}", "Rename all but one.")

    @classmethod
    def from_names(cls, names: Iterable[str]) -> ClassTable:
        """Number names from 0, in the order given."""
        return cls(tuple(ClassInfo.named(index, name) for index, name in enumerate(names)))

    @cached_property
    def _by_name(self) -> dict[str, ClassInfo]:
        return {entry.name: entry for entry in self.entries}

    def __getitem__(self, key: int | np.integer | str) -> ClassInfo:
        return self._by_name[key] if isinstance(key, str) else self.entries[key]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[ClassInfo]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def find(self, name: str) -> ClassInfo | None:
        """The class that a user means by `name`, who may not have typed its case or punctuation."""
        if name in self:
            return self[name]
        alike = [entry for entry in self if plain_name(entry.name) == plain_name(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> ClassInfo:
        """Like `find`, for a class that must exist."""
        if (entry := self.find(name)) is None:
            raise DataError.of("", f"there is no class {name!r}", f"Choose among: {', '.join(self.names)}.")
        return entry

    def with_meanings(self, roles: Mapping[str, Role] = {}, sizes: Mapping[str, float] = {}) -> ClassTable:
        """The table with a user's roles and real sizes, by class name. A role brings its kind."""
        entries = list(self.entries)
        for name, role in roles.items():
            entry = entries[self.require(name).id]
            entries[entry.id] = msgspec.structs.replace(entry, role=role, kind=kind_of_role(role))
        for name, size in sizes.items():
            entry = entries[self.require(name).id]
            entries[entry.id] = msgspec.structs.replace(entry, size=size)
        return ClassTable(tuple(entries))

    def ids_with_role(self, *roles: Role) -> list[int]:
        return [entry.id for entry in self if entry.role in roles]

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def has_background(self) -> bool:
        """Whether id 0 means "none of the source's classes" and is no class of its own."""
        return bool(self.entries) and self.entries[0].role == "background"

    @property
    def ignore_index(self) -> int:
        return 255 if len(self.entries) <= 255 else 65535

    @property
    def dtype(self) -> type[np.uint8] | type[np.uint16]:
        """The type of this table's class masks."""
        return np.uint8 if self.ignore_index == 255 else np.uint16

    @cached_property
    def solid(self) -> np.ndarray:
        """Which classes are things, and then True for ignore, which may be one."""
        return np.array([*(entry.kind == "thing" for entry in self), True])

    @cached_property
    def palette(self) -> np.ndarray:
        """(ignore_index + 1, 3) uint8 colours, so that `palette[mask]` is a picture."""
        colours = np.zeros((self.ignore_index + 1, 3), np.uint8)
        colours[: len(self)] = np.reshape([entry.colour for entry in self], (-1, 3))
        colours[self.ignore_index] = IGNORE_COLOUR
        return colours
