"""Reading folders of masks. They hold classes, but no objects."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ...dataset import BACKGROUND, DataError
from ...jobs import Tally
from ..canvas import Canvas, distinct
from ..naming import File, split_of_folder
from ..source import Item, Scan, SourceFolder
from ..split_lists import apply_split_lists
from ..tables import Named, Preset, given_classes, is_background, presets
from .layout import find_masks
from .legend import WHITE, Legend, MaskFile, unpack

_MOST_UNNAMED_COLOURS = 255
_LOSSY_MARGIN = 32
"""How far from black or white a region of a binary JPEG mask may be."""


class _Content(NamedTuple):
    """What one mask holds."""

    coloured: bool
    present: set[int]
    solid: set[int]


def _content(file: File) -> _Content:
    mask = MaskFile.open(file.path)
    present = distinct(mask.values)
    if mask.coloured and len(present) > _MOST_UNNAMED_COLOURS:
        present = present[: _MOST_UNNAMED_COLOURS + 1]
    solid = present if len(present) <= 2 and not mask.coloured else mask.solid_values()
    if mask.lossy and not mask.coloured:
        solid = [0 if v < _LOSSY_MARGIN else WHITE if v > WHITE - _LOSSY_MARGIN else v for v in solid]
    return _Content(mask.coloured, set(present), set(solid))


def _surveyed_legend(source: SourceFolder, masks: Sequence[File], rows: list[Named] | None) -> Legend:
    """The legend where the masks must tell: whether 255 is foreground or ignore, and what classes there are."""
    present, solid, colours, solid_colours = set[int](), set[int](), set[int](), set[int]()
    reported = len(source.problems)
    for _, content in source.survey(_content, masks):
        (colours if content.coloured else present).update(content.present)
        (solid_colours if content.coloured else solid).update(content.solid)
    del source.problems[reported:]  # converting meets these files again
    if not colours and max(present, default=0) > WHITE // 2 and solid <= {0, WHITE}:
        names = [row.name for row in rows or [Named("foreground")]]
        names = [BACKGROUND, *names][-2:]
        source.tally["masks read as black and white, with 255 as class 1"] += len(masks)
        legend = Legend.of([Named(name, value) for name, value in zip(names, (0, WHITE), strict=True)])
        return dataclasses.replace(legend, binary=True)
    if rows:
        alone = len(rows) == 1 and not is_background(rows[0].name)
        return Legend.of(
            [Named(BACKGROUND, 0), rows[0]._replace(value=rows[0].value or 1)] if alone else rows
        )
    if colours:
        painted = sorted(solid_colours | {value * 0x010101 for value in solid})
        if not painted or len(painted) > _MOST_UNNAMED_COLOURS:
            cause = "the masks are not made of a few flat colours"
            raise DataError.of(masks[0].path, cause, "Give --classes a CSV file with the columns name,r,g,b.")
        rows = [Named(f"#{bytes(unpack(c)).hex()}" if c else BACKGROUND, None, unpack(c)) for c in painted]
    else:
        values = sorted(present - {WHITE, 65535} | {0})
        if values[-1] < 2 * len(values) + 20:  # class numbers with a few unused, not shades of grey
            values = list(range(values[-1] + 1))
        rows = [Named(f"class {value}" if value else BACKGROUND, value) for value in values]
    source.tally["classes named by value or colour, for want of --classes"] += len(rows)
    return Legend.of(rows)


def _preset(source: SourceFolder, masks: Sequence[File]) -> Preset | None:
    if source.options.preset:
        return presets()[source.options.preset]
    for preset in presets().values():
        if masks and preset.signature and all(re.search(preset.signature, mask.name) for mask in masks):
            return preset
    return None


def _legend(source: SourceFolder, masks: Sequence[File], preset: Preset | None) -> Legend:
    rows = given_classes(source)
    if preset and (not rows or len(rows) == len(preset.classes)):
        source.tally["masks read by a preset's table"] += 0 if rows else len(masks)
        return Legend.of(rows or preset.rows(), preset.ignore, preset.colours)
    if not rows or (len(rows) <= 2 and not rows[-1].colour):
        return _surveyed_legend(source, masks, rows)
    if len(rows) == 1 and rows[0].colour != (0, 0, 0):
        rows = [Named(BACKGROUND, 0, (0, 0, 0)), rows[0]._replace(value=rows[0].value or 1)]
    palette = None
    with suppress(DataError):  # converting reports a bad file
        palette = MaskFile.open(masks[0].path).palette if masks else None
    distinctive = (
        palette and len(set(palette[: len(rows)])) == len(rows) and any(len(set(c)) > 1 for c in palette)
    )
    return Legend.of(rows, colours=palette if palette and distinctive else ())


@dataclasses.dataclass(frozen=True)
class _Reader:
    legend: Legend

    def __call__(self, item: Item, tally: Tally) -> Canvas:
        mask = MaskFile.open(item.labels)
        canvas = Canvas(item.image.path, self.legend.classes, tally, mask.path, mask.values.shape[::-1])
        canvas.mask = self.legend.read(mask, tally)
        return canvas


def scan(source: SourceFolder) -> Scan:
    pairs, bare_images, orphans = find_masks(source)
    for mask in orphans:
        source.report_orphan(mask)
    items = []
    for image, (mask, *others) in pairs.items():
        if others:
            remedy = "Give one folder of masks as the source, and the images with --image-folder."
            source.report(image.path, f"both {mask.name} and {others[0].name} could be its mask", remedy)
        else:
            items.append(Item(image, mask.path, split_of_folder(mask.folder)))
    masks = [found[0] for found in pairs.values()]
    preset = _preset(source, masks)
    legend = _legend(source, masks, preset)
    items += source.unlabelled_beside(items, among=bare_images) if items else []
    apply_split_lists(source, items)
    for item in items:
        if preset and preset.sequence and (match := re.match(preset.sequence, item.image.stem)):
            item.group = match[1]
    return Scan(legend.classes, items, _Reader(legend))
