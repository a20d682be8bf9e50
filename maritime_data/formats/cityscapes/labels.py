"""Label tables of the Cityscapes kind, where one label has a number under each of several numberings."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from ...dataset import ClassInfo, ClassTable
from ...dataset.classes import Colour
from ...dataset.vocabulary import Kind, meaning_of

VOID = 255
NOT_DRAWN = -1


class Label(NamedTuple):
    name: str
    kind: Kind | None
    instances: bool
    """Whether its objects are numbered one by one."""
    colour: Colour
    ids: dict[str, int]
    """Its number under each numbering, such as `id` and `trainId`."""


@cache
def read_labels(package: str = str(__package__)) -> tuple[Label, ...]:
    """The labels.csv of a format's package; Cityscapes' by default."""
    labels = []
    row: Any
    for row in csv.DictReader(files(package).joinpath("labels.csv").read_text("utf-8").splitlines()):
        name, kind, instances = row.pop("name"), row.pop("kind"), row.pop("instances") == "yes"
        red, green, blue = bytes.fromhex(row.pop("colour")[1:])
        labels.append(Label(name, kind, instances, (red, green, blue), {k: int(v) for k, v in row.items()}))
    return tuple(labels)


def class_table(
    labels: tuple[Label, ...], numbering: str, names: Mapping[int, str] | None = None
) -> ClassTable:
    """The classes under a numbering. Each is named by `names`, or else after its first label."""
    entries = []
    for number in sorted({label.ids[numbering] for label in labels} - {VOID, NOT_DRAWN}):
        members = [label for label in labels if label.ids[numbering] == number]
        name = (names or {}).get(number, members[0].name)
        chief = next((label for label in members if label.name == name), members[0])
        kind = chief.kind if chief.name == name else meaning_of(name).kind or chief.kind
        entries.append(ClassInfo(number, name, chief.colour, kind, chief.ids["id"]))
    return ClassTable(tuple(entries))
