"""Reading YOLO boxes and polygons, with Ultralytics' fill and draw order."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from ...dataset import ClassTable, DataError
from ...dataset.limits import MAX_CLASSES, MAX_VERTICES
from ...jobs import Tally
from ..canvas import Canvas, check_count
from ..fills import opencv_polygon
from ..naming import File, Partners, closeness, held_out, split_of_folder
from ..source import Item, Scan, SourceFolder
from ..split_lists import apply_split_lists, split_of_list
from ..tables import Named, find_yaml, given_classes, is_class_file, object_classes
from ..text import number, read_lines, read_yaml

_BOX = 4
_SLACK = 0.01
"""How far outside 0 to 1 Ultralytics lets a value lie."""
_FILES_TRIED = 200
_DEEPEST = 16
_NUMBERS = msgspec.json.Decoder(list[float])
_NOTES = re.compile(r"readme|licen[cs]e|notes?$|requirements|citation", re.IGNORECASE)

Row = tuple[str, int, np.ndarray]
"""A row's place, its class number, and its float32 fractions."""


def _numbers(line: str, path: str, place: str) -> np.ndarray:
    if "," not in line:
        with suppress(msgspec.DecodeError):  # the usual row is a JSON list but for its commas
            return np.array(_NUMBERS.decode(f"[{line.replace(' ', ',')}]"))
    return np.array([number(word, path, place) for word in line.split()])


def _rows(path: str, encoding: str | None, pose: bool) -> Iterator[Row]:
    lines = read_lines(path, encoding)
    check_count(len(lines), path)
    for place, line in lines:
        values = _numbers(line, path, place)[: 1 + _BOX if pose else None]
        if len(values) > 2 * MAX_VERTICES + 1:
            raise DataError.of(path, f"the polygon has over {MAX_VERTICES:,} vertices", "Simplify it.", place)
        label, fractions = float(values[0]), values[1:]
        if len(fractions) < _BOX or len(fractions) % 2:
            remedy = (
                "Write a class and then 4 numbers for a box, or x y pairs for a polygon, with no confidence."
            )
            raise DataError.of(path, f"the row has {len(fractions)} numbers after its class", remedy, place)
        if not label.is_integer() or not 0 <= label < MAX_CLASSES - 1:
            raise DataError.of(path, f"{label:g} is no class number", "Count classes from 0.", place)
        if not -_SLACK <= fractions.min() <= fractions.max() <= 1 + _SLACK:
            remedy = "Write fractions of the image's width and height, not pixels."
            raise DataError.of(path, "a coordinate lies outside 0 to 1", remedy, place)
        yield place, int(label), fractions.astype(np.float32)


@dataclass(frozen=True)
class _Reader:
    classes: ClassTable
    class_ids: dict[int | None, int]
    has_masks: bool
    pose: bool
    encoding: str | None

    def __call__(self, item: Item, tally: Tally) -> Canvas:
        path: str = item.labels
        canvas = Canvas(item.image.path, self.classes, tally, path)
        scale = np.array([canvas.width, canvas.height], np.float32)
        polygons, boxes, seen = [], [], set()
        for place, label, fractions in _rows(path, self.encoding, self.pose) if path else ():
            if (class_id := self.class_ids.get(label)) is None:
                cause = f"class {label} is not among the {len(self.class_ids)} names"
                raise DataError.of(
                    path, cause, "Count classes from 0, or list them all with --classes.", place
                )
            if (key := (label, fractions.tobytes())) in seen:
                tally["rows dropped, being repeated"] += 1
                continue
            seen.add(key)
            points = fractions.reshape(-1, 2) * scale
            if len(fractions) == _BOX:
                (x, y), (across, down) = points.tolist()
                boxes.append(
                    (len(seen), class_id, (x - across / 2, y - down / 2, x + across / 2, y + down / 2))
                )
            elif region := opencv_polygon(points.astype(np.int32), canvas.width, canvas.height):
                canvas.charge(region[0])
                polygons.append((-np.count_nonzero(region[1]), len(seen), class_id, region))
            else:
                tally["objects dropped, covering no pixel"] += 1
        for _, id, class_id, region in sorted(polygons):  # small objects go on top
            canvas.draw(class_id, region, "polygon", id=id)
        for id, class_id, edges in boxes:
            canvas.add_box(class_id, canvas.clip(edges), id=id)
        canvas.choose_labels(self.has_masks)
        return canvas


def _highest_class(encoding: str | None, pose: bool, file: File) -> int:
    with suppress(DataError):  # converting reports a bad file
        return max((label for _, label, _ in _rows(file.path, encoding, pose)), default=0)
    return 0


def _first_rows(files: Sequence[File], encoding: str | None, pose: bool) -> Iterator[Row]:
    for file in files:
        with suppress(DataError):
            yield from islice(_rows(file.path, encoding, pose), 1)


def _yaml_entries(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """(split, path) of each folder or list that the YAML file names."""
    for key, value in settings.items():
        if key in ("train", "val", "valid", "validation", "test") and (split := split_of_folder(key)):
            for path in value if isinstance(value, list) else [value]:
                if isinstance(path, str) and path not in ("", "null", "~"):
                    yield split, posixpath.normpath(path.replace("\\", "/"))


def _innermost_split(path: str) -> str | None:
    return split_of_folder("/".join(path.split("/")[-2:]))


def _named_by(path: str, names: Collection[str]) -> list[str]:
    """The names that hold a YAML file's path. It is often stale, so its longest ending that fits counts."""
    parts = path.split("/")
    for ending in ("/".join(parts[start:]) for start in range(max(0, len(parts) - _DEEPEST), len(parts))):
        if found := [name for name in names if f"/{ending}/" in f"/{name}/"]:
            # `valid/images` is not `train/images` just because `valid` is missing.
            return found if _innermost_split(ending) == _innermost_split(path) else []
    return []


def _apply_yaml(source: SourceFolder, items: list[Item], settings: dict[str, Any]) -> None:
    """Give items the splits of the YAML file's folders and lists or, if it has no lists, of the source's."""
    lists, claims = list[tuple[File, str]](), defaultdict[str, set[str]](set)
    folders = {item.image.folder for item in items}
    texts = {file.name: file for file in source.files if file.suffix == ".txt"} if settings else {}
    for split, path in _yaml_entries(settings):
        if path.endswith(".txt"):
            lists += [(texts[name], split) for name in _named_by(path, texts)]
        else:
            for folder in _named_by(path, folders):
                claims[folder].add(split)
    for item in items:
        if splits := claims.get(item.image.folder):
            source.tally["images in several splits, kept in the held-out one"] += len(splits) > 1
            item.split = held_out(splits)
    apply_split_lists(source, items, lists or None)


def _pair(source: SourceFolder) -> tuple[dict[File, File], list[File]]:
    """The label file of each image that has one, and the files that could be labels but have no image."""
    partners, claims, strays = Partners(source.images), defaultdict[File, list[File]](list), []
    for file in (file for file in source.files if file.suffix == ".txt"):
        images = partners.of(file)
        for image in images:
            claims[image].append(file)
        if not (images or is_class_file(file) or split_of_list(file) or _NOTES.match(file.stem)):
            strays.append(file)
    paired = {}
    for image, files in claims.items():
        rank = partial(closeness, image)
        paired[image], *others = sorted(files, key=rank, reverse=True)
        if others and rank(others[0]) == rank(paired[image]):
            cause = f"both {paired[image].name} and {others[0].name} could hold its labels"
            raise DataError.of(image.path, cause, "Move one set of label files out of the source.")
        source.tally["text files left out, their image having a likelier one"] += len(others)
    return paired, strays


def scan(source: SourceFolder) -> Scan:
    yaml = find_yaml(source)
    settings = read_yaml(yaml.path, source.encoding) if yaml else {}
    pose = "kpt_shape" in settings
    paired, strays = _pair(source)
    files = list(dict.fromkeys(paired.values()))
    source.watched += (file.path for file in files)
    label_folders, image_folders = {file.folder for file in files}, {image.folder for image in paired}
    for file in strays:
        if file.folder in label_folders or "labels" in file.parts:
            source.report_orphan(file)
    # A missing file means "no objects", but only in a folder that somebody has labelled.
    items = [
        Item(image, paired[image].path if image in paired else "")
        for image in source.images
        if image.folder in image_folders
    ]
    source.tally["images without a label file, taken to hold no objects"] += len(items) - len(paired)
    items += source.unlabelled_beside(items) if items else []
    _apply_yaml(source, items, settings)
    if not (rows := given_classes(source)):
        highest = (found for _, found in source.survey(partial(_highest_class, source.encoding, pose), files))
        rows = [Named(f"class {value}", value) for value in range(max(highest, default=0) + 1)]
        source.tally["classes named by number, for want of --classes"] += len(rows)
    classes, ids = object_classes(rows, "thing")
    first_rows = islice(_first_rows(files, source.encoding, pose), _FILES_TRIED)
    has_masks = any(len(fractions) > _BOX for _, _, fractions in first_rows)
    class_ids = {row.value: ids[row.name] for row in rows}
    return Scan(classes, items, _Reader(classes, class_ids, has_masks, pose, source.encoding))
