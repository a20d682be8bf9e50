"""Writing images and class masks in plain folders, with one image suffix."""

from __future__ import annotations

from collections.abc import Sequence

from ...dataset import Sample
from ...dataset.images import encode_mask
from ...jobs import Tally, write_file
from ..writing import BOXES_LOST, Writer


class MaskWriter(Writer):
    takes_unlabelled = True

    @property
    def default_suffix(self) -> str:
        return ".jpg" if self.survey.suffixes == {".jpg"} else ".png"

    def write(self, sample: Sample, number: int, losses: Tally) -> tuple[int, list[bytes]]:
        boxes = sum(item.rle is None for item in sample.objects)
        losses[BOXES_LOST] += boxes
        losses["objects kept as class pixels alone"] += len(sample.objects) - boxes
        self.put_image(sample, f"images/{sample.split}", losses)
        path = self.root / f"masks/{sample.split}/{sample.id}.png"
        write_file(path, encode_mask(sample.mask, self.classes.palette))
        return 0, []

    def finish(self, splits: Sequence[str]) -> None:
        # Naming ignore keeps a two-class folder from passing for black-and-white masks.
        lines = [f"{entry.name}={entry.id}" for entry in self.classes]
        self.put_lines("classes.txt", [*lines, f"ignore={self.classes.ignore_index}"])


WRITER = MaskWriter
