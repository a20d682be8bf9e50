"""Reading Label Studio's JSON and JSON-MIN: rectangles, polygons, ellipses and brush masks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Raw

from ...dataset import DataError
from ...jobs import Tally
from ..canvas import Canvas
from ..class_lists import given_classes, object_classes, with_found
from ..large_json import outline
from ..layers import Layers, ShapeReader
from ..naming import File, split_of_folder, split_of_name
from ..source import Item, Scan, SourceFolder
from ..text import parse_json, read_json
from .regions import Value, add_region
from .tasks import read_task

LARGE_BYTES = 1 << 24
"""Past this, a file is read task by task."""
_MARK = re.compile(
    rb'"(from_name|was_cancelled|rectanglelabels|polygonlabels|brushlabels|ellipselabels)"\s*:'
)


class _Labels(NamedTuple):
    file: str
    place: str
    name: str
    """Of the image, as the task gives it."""
    task: Sequence[bytes | Raw]
    """Just the one, unparsed. That of a large file stays in the file."""


class _Reader(ShapeReader):
    def __call__(self, item: Item, tally: Tally) -> Canvas:
        file, place, _, (raw,) = item.labels
        task = read_task(raw, file, place, Tally())  # the scan has counted what it leaves out
        layers = Layers(Canvas(item.image.path, self.classes, tally, file, task.size, place))
        for index, (label, value, _, attributes) in enumerate(task.regions or (), 1):
            where = f"{place}, region {index}"
            add_region(
                layers, parse_json(value, Value, file, where), self.class_ids[label], attributes, where
            )
        return layers.draw(self.has_masks)


def _unparsed_tasks(path: str, encoding: str | None) -> Sequence[bytes | Raw]:
    if not encoding and Path(path).is_file() and Path(path).stat().st_size > LARGE_BYTES:
        with suppress(DataError):  # a malformed file is then read whole, which finds the fault's line
            text, tasks = outline(path, 1)
            parse_json(text, list[int], path)
            return tasks
    content = read_json(path, Raw, encoding)
    return parse_json(content, list[Raw], path) if bytes(memoryview(content)[:1]) == b"[" else [content]


def _add(source: SourceFolder, items: dict[File, Item], item: Item) -> None:
    """Of several files for one task, as cloud storage keeps them, the last counts."""
    earlier = items.setdefault(item.image, item)
    if earlier is item or not item.labels:
        return
    if earlier.labels:
        if (earlier.labels.name, earlier.split) != (item.labels.name, item.split):
            remedy = "Remove one, or use Label Studio's own copies of the images."
            cause = f"{earlier.labels.place} is for {item.image.name} too"
            raise DataError.of(item.labels.file, cause, remedy, item.labels.place)
        source.tally["annotations left out, for their task's ground truth or latest one"] += 1
    items[item.image] = item


def recognises(source: SourceFolder) -> bool:
    return source.shows(_MARK, ".json")


def scan(source: SourceFolder) -> Scan:
    items, found = dict[File, Item](), set[tuple[str, str]]()
    for file in source.marked(_MARK, ".json"):
        source.use(file)
        split = split_of_name(file.stem) or split_of_folder(file.folder)
        with source.collecting():
            tasks = _unparsed_tasks(file.path, source.encoding)
            for index, raw in enumerate(tasks):
                with source.collecting():
                    task = read_task(raw, file.path, place := f"task {index + 1}", source.tally)
                    image = source.find(task.image, file, place, split_of_name(file.stem))
                    labels = _Labels(file.path, place, task.image, tasks[index : index + 1])
                    _add(source, items, Item(image, None if task.regions is None else labels, split))
                    found.update((region.label, region.kind) for region in task.regions or ())
    rows = with_found(given_classes(source, deep=False), {label for label, _ in found}, source)
    classes, ids = object_classes(rows, None)
    has_masks = any(kind != "rectangle" for _, kind in found)
    return Scan(classes, list(items.values()), _Reader(classes, ids, has_masks))
