"""Reading labelme: shapes are painted in file order, and an object is a (label, group_id) pair."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...dataset import ClassTable, DataError, ImageFile
from ...dataset.boxes import tighten, window
from ...dataset.objects import Origin
from ...jobs import Tally
from ..canvas import Canvas, Region, check_count, scalar_attributes
from ..fills import unite
from ..naming import File, split_of_folder
from ..source import Item, Scan, SourceFolder
from ..tables import given_classes, object_classes, with_found
from ..text import clean_name, read_json
from .shapes import Shape, decode_base64, draw_shape

_ORIGINS: dict[str | None, Origin] = {"mask": "bitmap", "rectangle": "rectangle"}
_NUMBERED_LABELS = 3
"""The release in which a label could end in its instance's number."""
_MODERN_SINCE = 7
_CROWD_FLAGS = ("iscrowd", "crowd")


class _Labelled(msgspec.Struct):
    label: str | int


class _Outline(msgspec.Struct, rename="camel"):
    """What the scan needs of a file."""

    shapes: list[_Labelled] | None = None
    version: Any = None
    image_path: str | None = None
    image_data: msgspec.Raw = msgspec.Raw(b"null")


class _Document(msgspec.Struct, rename="camel"):
    shapes: list[Shape]
    version: Any = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def _major(version: Any) -> int:
    """The release of labelme that wrote a file. 0 if the file does not say."""
    return int(match[0]) if (match := re.match(r"\d{1,3}", str(version))) else 0


def _name_and_group(label: str | int, major: int) -> tuple[str, str | None]:
    """Before there were groups, `person-1` meant the first person."""
    name = clean_name(str(label))
    match = re.fullmatch(r"(.+)-(\d+)", name) if major == _NUMBERED_LABELS else None
    return (match[1], match[2]) if match else (name, None)


@dataclass
class _Instance:
    class_id: int
    origin: Origin
    attributes: dict[str, Any] = field(default_factory=dict)
    parts: dict[int, Region] = field(default_factory=dict)
    """By the number of their shape."""

    def add_to(self, canvas: Canvas, erased_by: np.ndarray | None) -> None:
        """Record the object, less what later background and ignore shapes erased."""
        parts = list(self.parts.values())
        if erased_by is not None:
            left = (
                tighten(pixels & (erased_by[window(box)] < number), *box[:2])
                for number, (box, pixels) in self.parts.items()
            )
            parts = list(filter(None, left))
        if not parts:
            canvas.tally["objects dropped, being erased by later shapes"] += 1
            return
        flags = [self.attributes.pop(flag, False) for flag in _CROWD_FLAGS]
        canvas.add(self.class_id, unite(parts), self.origin, crowd=any(flags), attributes=self.attributes)


@dataclass(frozen=True)
class _Reader:
    classes: ClassTable
    class_ids: dict[str, int]
    encoding: str | None

    def __call__(self, item: Item, tally: Tally) -> Canvas:
        file: str = item.labels
        document = read_json(file, _Document, self.encoding)
        image: ImageFile | str = item.image.path
        if document.image_data:
            image = ImageFile.from_bytes(
                decode_base64(document.image_data, file, "imageData"), f"{file}, imageData"
            )
        canvas = Canvas(image, self.classes, tally, file, (document.image_width, document.image_height))
        instances: dict[object, _Instance] = {}
        major = _major(document.version)
        erased_by = None  # at each pixel, the last shape that erased it
        for number, shape in enumerate(document.shapes, 1):
            if (region := draw_shape(shape, canvas, f"shapes[{number - 1}]", major >= _MODERN_SINCE)) is None:
                continue
            name, numbered = _name_and_group(shape.label, major)
            class_id, group = self.class_ids[name], numbered or shape.group_id
            canvas.charge(region[0])
            canvas.paint(region, class_id)
            if class_id in (0, self.classes.ignore_index):
                erased_by = np.zeros(canvas.mask.shape, np.uint16) if erased_by is None else erased_by
                np.copyto(erased_by[window(region[0])], number, where=region[1])
                continue
            key = number if group in (None, "") else (class_id, str(group))
            instance = instances.setdefault(
                key, _Instance(class_id, _ORIGINS.get(shape.shape_type, "polygon"))
            )
            instance.parts[number] = region
            instance.attributes |= scalar_attributes(shape.flags)
            instance.attributes |= scalar_attributes({"description": shape.description or None})
        for instance in instances.values():
            instance.add_to(canvas, erased_by)
        return canvas


def _outline(encoding: str | None, file: File) -> tuple[set[str], str, bool] | None:
    """A file's labels, its image's path, and whether it embeds the image. None if it is not labelme's."""
    try:
        outline = read_json(file.path, _Outline, encoding)
    except DataError as error:
        if error.problems[0].cause == "Expected `object`, got `array`":
            return None
        raise
    if outline.shapes is None:
        if outline.image_path is None:
            return None
        raise DataError.of(file.path, "it has no list of shapes", "Save it again in labelme.")
    check_count(len(outline.shapes), file.path)
    major = _major(outline.version)
    labels = [_name_and_group(shape.label, major)[0] for shape in outline.shapes]
    if "" in labels:
        raise DataError.of(file.path, "a shape has no label", "Label it.", f"shapes[{labels.index('')}]")
    return set(labels), outline.image_path or "", len(outline.image_data) > len(b"null")


def _beside(source: SourceFolder, file: File) -> File | None:
    """The image that has the JSON file's name, as it does after both were renamed."""
    names = (file.stem + suffix for suffix in (".jpg", ".png", ".jpeg", ".JPG", ".PNG"))
    return next(filter(None, (source.probe(name, file.folder) for name in names)), None)


def _image(source: SourceFolder, file: File, path: str, embedded: bool) -> File:
    named = source.probe(path, file.folder)
    if embedded:  # an image file then only lends its name, unless it has a JSON file of its own
        taken = named and named.stem != file.stem and Path(named.path).with_suffix(".json").exists()
        return (None if taken else named) or _beside(source, file) or file
    found = named or _beside(source, file)
    return found or source.search(path or file.stem, file.path, "imagePath", split_of_folder(file.folder))


def scan(source: SourceFolder) -> Scan:
    files = source.annotations(".json")
    items, found, failed = [], set[str](), set(files)
    for file, outline in source.survey(partial(_outline, source.encoding), files):
        if outline is None:
            source.tally["JSON files left out, not being labelme's"] += 1
            continue
        with source.collecting():
            labels, path, embedded = outline
            items.append(Item(_image(source, file, path, embedded), file.path, split_of_folder(file.folder)))
            found |= labels
            failed.remove(file)
    classes, ids = object_classes(with_found(given_classes(source, deep=False), found, source), None)
    return Scan(
        classes, items + source.unlabelled_beside(items, failed), _Reader(classes, ids, source.encoding)
    )
