"""Reading COCO instances, with pycocotools' own fill."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco_mask

from ...dataset import ClassTable, DataError, rle
from ...dataset.objects import Origin
from ...jobs import Tally
from ..canvas import Canvas, check_count, scalar_attributes
from ..detect import json_format
from ..fills import check_coordinates
from ..naming import File
from ..source import Item, Scan, SourceFolder
from ..tables import Named, given_classes, object_classes
from ..text import parse_json
from .index import Annotated, Id, categories_in_order, document_items, read_documents

_OTHER_TASKS = re.compile(r"(captions|person_keypoints|stuff|image_info)_")
_HAS_MASK = re.compile(rb'"segmentation"\s*:\s*(\{|\[\s*\[?\s*-?\d)')


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(msgspec.Struct):
    category_id: Id
    id: Any = None
    segmentation: list[list[float] | float] | _Runs | None = None
    bbox: list[float] | None = None
    iscrowd: bool | None = False
    attributes: Any = None


def _polygon_runs(parts: list[Any], canvas: Canvas, place: str) -> rle.Runs | None:
    if not any(isinstance(part, list) for part in parts):
        canvas.tally["polygons read without their outer list"] += 1
        parts = [parts]
    for part in parts:
        if not isinstance(part, list) or len(part) % 2:
            raise DataError.of(canvas.file, "a polygon is not a list of x, y pairs", "Correct it.", place)
        check_coordinates(part, canvas.file, place)
    rings = [part for part in parts if len(part) >= 6]
    if len(rings) < len(parts):
        canvas.tally["polygons dropped, having under 3 points"] += sum(0 < len(part) < 6 for part in parts)
    if not rings:
        return None
    filled = coco_mask.frPyObjects(rings, canvas.height, canvas.width)
    while len(filled) > 1:  # in pairs, since one by one takes quadratic time
        filled = [coco_mask.merge(filled[start : start + 2]) for start in range(0, len(filled), 2)]
    return rle.parse(filled[0]["counts"])


def _runs(segmentation: list[Any] | _Runs, canvas: Canvas, place: str) -> rle.Runs | None:
    """A segmentation of any type as run lengths over the frame."""
    if isinstance(segmentation, list):
        return _polygon_runs(segmentation, canvas, place)
    height, width = segmentation.size
    if (height, width) != (canvas.height, canvas.width):
        raise ValueError(f"its RLE is for {width}×{height}, but the image is {canvas.width}×{canvas.height}")
    counts = segmentation.counts
    return rle.parse(counts) if isinstance(counts, str) else np.array(counts, np.int64)


@dataclass(frozen=True)
class _Reader:
    classes: ClassTable
    class_ids: dict[str, dict[str, int]]
    """For each JSON file, the class of each category id."""
    has_masks: bool

    def __call__(self, item: Item, tally: Tally) -> Canvas:
        labels: Annotated = item.labels
        check_count(len(labels.annotations), labels.file, labels.place)
        canvas = Canvas(item.image.path, self.classes, tally, labels.file, labels.size, labels.place)
        masks, boxes = [], []
        for number, raw in enumerate(labels.annotations, 1):
            entry = parse_json(raw, _Annotation, labels.file, f"{labels.place}, its annotation {number}")
            place = f"{labels.place}, annotation {entry.id}"
            if (class_id := self.class_ids[labels.file].get(str(entry.category_id))) is None:
                cause = f"category {entry.category_id} is not among the file's categories"
                raise DataError.of(labels.file, cause, "Add it to them.", place)
            fields = {
                "id": number,
                "crowd": bool(entry.iscrowd),
                "attributes": scalar_attributes(entry.attributes),
            }
            try:
                runs = _runs(entry.segmentation, canvas, place) if entry.segmentation else None
                area = 0 if runs is None else rle.area(runs, canvas.width * canvas.height)
            except DataError:
                raise
            except (ValueError, OverflowError) as error:
                raise DataError.of(labels.file, str(error), "Export the annotation again.", place) from error
            if runs is not None and area:
                origin: Origin = "polygon" if isinstance(entry.segmentation, list) else "bitmap"
                masks.append(((not entry.iscrowd, -area, number), class_id, runs, origin, fields))
            elif runs is None and entry.bbox:
                boxes.append((class_id, self._edges(entry.bbox, labels.file, place), fields))
            else:
                tally["objects dropped, covering no pixel"] += 1
        for _, class_id, runs, origin, fields in sorted(masks):  # crowds first, then large before small
            if region := rle.from_frame(runs, canvas.height, canvas.width):
                canvas.draw(class_id, region, origin, **fields)
        for class_id, edges, fields in boxes:
            canvas.add_box(class_id, canvas.clip(edges), **fields)
        canvas.choose_labels(self.has_masks)
        return canvas

    @staticmethod
    def _edges(bbox: list[float], file: str, place: str) -> tuple[float, ...]:
        if len(bbox) != 4:
            raise DataError.of(
                file, f"its bbox has {len(bbox)} numbers", "Give x, y, width and height.", place
            )
        check_coordinates(bbox, file, place)
        x, y, width, height = bbox
        return x, y, x + width, y + height


def _instance_files(source: SourceFolder) -> list[File]:
    everything = source.annotations(".json")
    if source.only:
        return everything
    formats = {file: json_format(file) for file in everything}
    # A file that is too broken to recognise is still reported, if it lies where COCO files do.
    found = [f for f, kind in formats.items() if kind == "coco" or (not kind and "instances" in f.stem)]
    found = [file for file in found if not _OTHER_TASKS.match(file.stem)] or found or everything
    source.tally["JSON files left out, holding no COCO instances"] += len(everything) - len(found)
    return found


def scan(source: SourceFolder) -> Scan:
    documents = read_documents(source, _instance_files(source))
    rows = [Named(category.label, category.number) for category in categories_in_order(documents.values())]
    if source.options.classes:
        order = {row.name: position for position, row in enumerate(given_classes(source) or ())}
        rows.sort(key=lambda row: order.get(row.name, len(order)))
    classes, ids = object_classes(rows, "thing")
    class_ids, items = {}, list[Item]()
    for file, document in documents.items():
        class_ids[file.path] = {str(category.id): ids[category.label] for category in document.categories}
        labels = {category.label for category in document.categories}
        source.tally["categories joined, having one name"] += len(class_ids[file.path]) - len(labels)
        items += document_items(source, file, document)
    annotations = (raw for document in documents.values() for raw in document.annotations or ())
    has_masks = any(_HAS_MASK.search(raw) for raw in annotations)
    return Scan(classes, items, _Reader(classes, class_ids, has_masks))
