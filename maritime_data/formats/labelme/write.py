"""Writing labelme: polygons where they give an object's exact pixels, and mask shapes elsewhere."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from ...dataset import BoolMask, Box, ClassMask, Object, Sample
from ...dataset.boxes import tighten, window
from ...dataset.images import encode_mask
from ...jobs import Tally, write_file
from ..canvas import distinct
from ..fills import pillow_polygon, unite
from ..tracing import centre_rings
from ..writing import Writer

VERSION = "5.8.0"
"""The first labelme that also rasterises mask shapes."""
IGNORE, BACKGROUND = "__ignore__", "_background_"
MAX_PIECES = 16
"""An object in more pieces is easier to edit as one mask."""

Geometry = dict[str, Any]


def _corners(box: Box) -> list[list[int]]:
    return [[box[0], box[1]], [box[2] - 1, box[3] - 1]]


def _geometry(box: Box, mask: BoolMask, sample: Sample) -> list[Geometry]:
    rings = centre_rings(mask, *box[:2])
    if len(rings) <= MAX_PIECES:
        filled = [
            part
            for ring in rings
            if (part := pillow_polygon(ring.ravel().tolist(), sample.width, sample.height))
        ]
        if filled and (drawn := unite(filled))[0] == box and np.array_equal(drawn[1], mask):
            return [{"shape_type": "polygon", "points": ring.tolist()} for ring in rings]
    patch = base64.b64encode(encode_mask(mask.view(np.uint8))).decode()
    return [{"shape_type": "mask", "points": _corners(box), "mask": patch}]


def _shapes(label: str, pieces: Sequence[Geometry], group: int, item: Object | None = None) -> list[Geometry]:
    said = item.attributes if item else {}
    flags = {name: value for name, value in said.items() if isinstance(value, bool)}
    flags |= {
        name: True for name, on in (("iscrowd", item and item.crowd), ("pasted", item and item.pasted)) if on
    }
    group_id, description = group if len(pieces) > 1 else None, str(said.get("description", ""))
    common = {"label": label, "group_id": group_id, "description": description, "flags": flags, "mask": None}
    return [common | piece for piece in pieces]


class LabelmeWriter(Writer):
    def _painted(self, sample: Sample, objects: Sequence[Object]) -> ClassMask:
        mask = sample.mask.copy()
        for item in objects:
            np.copyto(mask[window(item.box)], self.classes[item.label].id, where=np.asarray(item.mask))
        return mask

    def _in_draw_order(self, sample: Sample, objects: list[Object], losses: Tally) -> list[Object]:
        """An order in which the last shape on each pixel has its class: their own, or else by size."""
        by_size = sorted(objects, key=lambda item: (item.pasted, not item.crowd, -item.area))
        if self.objects_only(sample):
            return by_size
        for order in (objects, by_size):
            if np.array_equal(self._painted(sample, order), sample.mask):
                return order
        losses["images in which overlapping objects are layered differently"] += 1
        return by_size

    def _rest(self, sample: Sample, objects: Sequence[Object]) -> Iterator[tuple[str, Box, BoolMask]]:
        """The pixels of each class, and of ignore, that no object holds."""
        if self.objects_only(sample) and sample.mask.max() < len(self.classes):
            return
        rest, spare = sample.mask.astype(np.int32), -1
        for item in objects:
            part = rest[window(item.box)]
            np.copyto(
                part, spare, where=part == self.classes.ignore_index if item.mask is None else item.mask
            )
        for value in distinct(rest):
            if value >= self.classes.has_background and (region := tighten(rest == value)):
                yield IGNORE if value >= len(self.classes) else self.classes[value].name, *region

    def write(self, sample: Sample, number: int, losses: Tally) -> tuple[int, list[bytes]]:
        objects = self.objects(sample)
        spare_group = max((item.id for item in objects), default=0) + 1
        shapes = []
        for label, box, mask in self._rest(sample, objects):
            shapes += _shapes(label, _geometry(box, mask, sample), spare_group)
        boxes = [item for item in objects if item.rle is None]
        losses["box-only objects written as rectangles, which labelme fills"] += len(boxes)
        for item in (*boxes, *self._in_draw_order(sample, [item for item in objects if item.rle], losses)):
            if item.mask is None or (item.origin == "rectangle" and item.mask.all()):
                pieces: list[Geometry] = [{"shape_type": "rectangle", "points": _corners(item.box)}]
            else:
                pieces = _geometry(item.box, item.mask, sample)
            shapes += _shapes(item.label, pieces, item.id, item)
        document: dict[str, Any] = {
            "version": VERSION,
            "flags": {},
            "shapes": shapes,
            "imagePath": self.put_image(sample, sample.split, losses),
            "imageData": None,
            "imageHeight": sample.height,
            "imageWidth": sample.width,
        }
        write_file(self.root / sample.split / f"{sample.id}.json", msgspec.json.encode(document) + b"\n")
        return len(objects), []

    def finish(self, splits: Sequence[str]) -> None:
        self.put_lines("labels.txt", [IGNORE, BACKGROUND, *(entry.name for entry in self.foreground)])


WRITER = LabelmeWriter
