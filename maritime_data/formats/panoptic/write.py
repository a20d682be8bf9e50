"""Writing COCO panoptic. Ignore is void, and background is a stuff category of its own."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from ...dataset import ClassInfo, Sample
from ...dataset.images import encode_image
from ...jobs import Tally, write_file
from ..canvas import value_boxes
from ..coco.write import CocoIndex, xywh
from ..writing import BOXES_LOST, VOID


def _is_thing(entry: ClassInfo) -> bool:
    return entry.kind != "stuff"


class PanopticWriter(CocoIndex):
    task = "panoptic"

    @cached_property
    def _ids(self) -> list[int]:
        """The category of each class."""
        spare = max(self.category_ids.values(), default=0) + 1
        return [self.category_ids.get(entry.name, spare) for entry in self.classes]

    def categories(self) -> list[dict[str, Any]]:
        return [
            {"id": id, "name": e.name, "supercategory": "", "isthing": int(_is_thing(e)), "color": e.colour}
            for e, id in zip(self.classes, self._ids, strict=True)
        ]

    def write(self, sample: Sample, number: int, losses: Tally) -> tuple[int, list[bytes]]:
        objects = [item for item in self.objects(sample) if _is_thing(self.classes[item.label])]
        losses[BOXES_LOST] += sum(item.rle is None for item in objects)
        # Segment ids: objects from 1, and after them what is left of each class.
        owners, first = self.instances(sample, objects, losses), len(objects) + 1
        narrow = first + len(self.classes) <= VOID and sample.mask.dtype == np.uint8
        ids = np.add(sample.mask, first, dtype=np.uint8 if narrow else np.uint32)
        ids *= (sample.mask != self.classes.ignore_index) & (owners == 0)
        ids += owners
        segments, shown = [], 0
        for id, (x0, y0, x1, y1) in value_boxes(ids, sample.id).items():
            if not id:
                continue
            entry = self.classes[objects[id - 1].label if id < first else id - first]
            shown += id < first
            segments.append(
                {
                    "id": id,
                    "category_id": self._ids[entry.id],
                    "iscrowd": int(objects[id - 1].crowd if id < first else _is_thing(entry)),
                    "area": int(np.count_nonzero(ids[y0:y1, x0:x1] == id)),
                    "bbox": xywh((x0, y0, x1, y1)),
                }
            )
        colours = np.zeros((*ids.shape, 3), np.uint8)
        for channel in range(1 if narrow else 3):
            colours[..., channel] = ids >> 8 * channel if channel else ids
        name = f"{sample.id}.png"
        write_file(self.root / f"annotations/panoptic_{sample.split}/{name}", encode_image(colours))
        annotation = {"image_id": number, "file_name": name, "segments_info": segments}
        return shown, [self.image_record(sample, number, losses), msgspec.json.encode(annotation)]


WRITER = PanopticWriter
