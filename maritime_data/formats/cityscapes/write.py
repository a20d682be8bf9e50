"""Writing the Cityscapes layout: label, train-id and instance PNGs.

Cityscapes' own classes get their official ids. Any other table is numbered from a background at 0 in all
three PNGs, and is listed in dataset_meta.json, where Datumaro looks for it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from ...dataset import Sample
from ...dataset.boxes import window
from ...dataset.classes import voc_colour
from ...dataset.images import encode_mask
from ...jobs import Tally, write_file
from ..canvas import look_up
from ..writing import BOXES_LOST, VOID, EightBitWriter
from .frames import PER_CLASS
from .labels import NOT_DRAWN, Label, read_labels

CLASS_FILE = "dataset_meta.json"
_MAX_VALUE = 65535
_FRAME = re.compile(r"([^\W\d_][^_]*)_\d+_\d+")


class CityscapesWriter(EightBitWriter):
    takes_unlabelled = True

    @property
    def default_suffix(self) -> str:
        return ".png"

    @cached_property
    def _official(self) -> dict[str, Label]:
        """Cityscapes' label for each class, if it has one for all."""
        labels = {label.name: label for label in read_labels() if label.ids["id"] != NOT_DRAWN}
        return labels if labels.keys() >= set(self.classes.names) else {}

    def _table(self, numbering: str, ignore: int) -> np.ndarray:
        """The PNG value of each mask value."""
        if not self._official:
            return self.renumbered(np.arange(VOID + 1, dtype=np.uint8)[None])[0]
        table = np.full(VOID + 1, ignore, np.uint8)
        table[: len(self.classes)] = [self._official[name].ids[numbering] for name in self.classes.names]
        return table

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return self._table("id", 0), self._table("trainId", VOID)

    def _number(self, sample: Sample, values: np.ndarray, losses: Tally) -> int:
        """Give each object its value in `values`, which holds label ids, and return how many got one."""
        found = self.objects(sample)
        losses[BOXES_LOST] += sum(item.rle is None for item in found)
        if self._official:
            plain = [item for item in found if not self._official[item.label].instances]
            losses["objects of classes without instances kept as class pixels alone"] += sum(
                item.origin != "component" for item in plain
            )
            found = [item for item in found if self._official[item.label].instances]
        objects = [item for item in found if item.rle and not item.crowd]
        owners, taken = self.instances(sample, objects, losses), Counter[int]()
        for number, item in enumerate(objects, 1):
            label, shown = (
                int(self._tables[0][self.classes[item.label].id]),
                owners[window(item.box)] == number,
            )
            value = label * PER_CLASS + taken[label]
            if taken[label] >= PER_CLASS or value > _MAX_VALUE:
                losses["objects written as crowds, 16 bits having no value for them"] += 1
            elif shown.any():
                np.copyto(values[window(item.box)], value, where=shown)
                taken[label] += 1
        return taken.total()

    def write(self, sample: Sample, number: int, losses: Tally) -> tuple[int, list[bytes]]:
        labels = look_up(self._tables[0], sample.mask) if self._official else self.renumbered(sample.mask)
        instances = labels.astype(np.uint16)
        count = self._number(sample, instances, losses)
        frame = _FRAME.fullmatch(sample.id)
        folder = f"{sample.split}/{frame[1] if frame else 'other'}"
        self.put_image(sample, f"leftImg8bit/{folder}", losses, "_leftImg8bit")
        files = {"labelIds": encode_mask(labels), "instanceIds": encode_mask(instances)}
        files["labelTrainIds"] = (
            encode_mask(look_up(self._tables[1], sample.mask)) if self._official else files["labelIds"]
        )
        for kind, data in files.items():
            write_file(self.root / f"gtFine/{folder}/{sample.id}_gtFine_{kind}.png", data)
        return count, []

    def finish(self, splits: Sequence[str]) -> None:
        if not self._official:
            table = {
                "label_map": {str(value): name for value, name in enumerate(self.numbered)},
                "segmentation_colors": [voc_colour(value) for value in range(len(self.numbered))],
                "background_label": "0",
            }
            write_file(self.root / CLASS_FILE, msgspec.json.format(msgspec.json.encode(table)) + b"\n")


WRITER = CityscapesWriter
