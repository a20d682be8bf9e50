"""What the values or colours in a mask file mean."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...dataset import ClassInfo, ClassMask, ClassTable, DataError
from ...dataset.classes import IGNORE_COLOUR, Colour
from ...dataset.images import decode_raw, read_bytes
from ...dataset.limits import MAX_CLASSES
from ...jobs import Tally
from ..canvas import distinct, look_up, pack_colours
from ..tables import Named, is_background, is_ignore

WHITE = 255
_SOLID = np.ones((7, 7), np.uint8)
"""A patch of one colour that is this large was painted: blending at an edge is narrower."""
_JPEG_NOISE = 16
"""How far, in any channel, JPEG moves a colour away from edges."""
_JPEG_START = b"\xff\xd8"


def pack(colour: Sequence[int]) -> int:
    return colour[0] | colour[1] << 8 | colour[2] << 16


def unpack(number: int) -> Colour:
    return number & 255, number >> 8 & 255, number >> 16


class MaskFile(NamedTuple):
    """A decoded mask."""

    path: str
    values: np.ndarray
    """(H, W) numbers, or packed colours."""
    coloured: bool
    lossy: bool
    palette: list[Colour] | None

    @classmethod
    def open(cls, path: str) -> MaskFile:
        data = read_bytes(Path(path))
        values, lossy = decode_raw(data, path), data.startswith(_JPEG_START)
        if values.dtype.kind == "f" and (values == values.round()).all():
            values = values.clip(-1, MAX_CLASSES + 1).astype(np.int32)
        if values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() <= MAX_CLASSES:
            raise DataError.of(path, "its values are not whole numbers from 0 to 65,535", "Save it as a PNG.")
        if values.ndim == 2:
            return cls(path, values, False, lossy, _palette(data))
        if values.shape[2] == 2:  # grey and alpha
            return cls(path, np.where(values[..., 1], values[..., 0], 0), False, lossy, None)
        packed = pack_colours(values)
        if values.shape[2] == 4:
            packed[values[..., 3] == 0] = 0
        if all(colour == (colour & 255) * 0x010101 for colour in distinct(packed)):
            return cls(path, packed.astype(np.uint8), False, lossy, None)
        return cls(path, packed, True, lossy, None)

    def solid_values(self) -> list[int]:
        """The values that fill a patch somewhere, as opposed to those that only line edges."""
        values = self.values.astype(np.float32)  # holds 24 bits exactly, and OpenCV can filter it
        flat = cv2.erode(values, _SOLID) == cv2.dilate(values, _SOLID)
        return np.unique(self.values[flat]).tolist()


def _palette(data: bytes) -> list[Colour] | None:
    image = Image.open(io.BytesIO(data))
    if image.mode != "P" or image.palette is None:
        return None
    flat = bytes(image.palette.palette) if image.format == "PNG" else bytes(image.getpalette() or ())
    return list(zip(flat[::3], flat[1::3], flat[2::3], strict=False))


@dataclass(frozen=True)
class Legend:
    """Turns mask files into class masks."""

    classes: ClassTable
    by_value: dict[int, int]
    by_colour: dict[int, int]
    """By packed colour. Empty unless the class table gives colours."""
    binary: bool = False
    """Dark is class 0 and light is class 1, whatever the exact values."""

    @classmethod
    def of(cls, rows: Sequence[Named], ignore: Iterable[int] = (), colours: Sequence[Colour] = ()) -> Legend:
        """Classes in the order of `rows`. `colours`, by value, only decorate classes that have none."""
        entries: dict[str, ClassInfo] = {}
        for position, (name, value, colour, kind) in enumerate(rows):
            if name not in entries and not (is_ignore(name) and (position or len(rows) > 2)):
                shown = colour or (colours[value] if value is not None and value < len(colours) else None)
                plain = "background" if is_background(name) and not position else name
                entries[name] = ClassInfo.named(len(entries), plain, colour=shown, kind=kind, source_id=value)
        classes = ClassTable(tuple(entries.values()))
        void = classes.ignore_index
        ids = [entries[row.name].id if row.name in entries else void for row in rows]
        by_value = dict.fromkeys((WHITE, MAX_CLASSES, *ignore), void)
        by_value |= {row.value: id for row, id in zip(rows, ids, strict=True) if row.value is not None}
        by_colour = {pack(row.colour): id for row, id in zip(rows, ids, strict=True) if row.colour}
        if by_colour:
            by_colour = {pack(IGNORE_COLOUR): void} | by_colour
        return cls(classes, by_value, by_colour)

    def read(self, mask: MaskFile, tally: Tally) -> ClassMask:
        present = distinct(mask.values)
        if self.binary and not mask.coloured:
            if grey := set(present) - {0, WHITE}:
                tally["grey mask pixels put to the nearer of black and white"] += _count(mask.values, grey)
            return (mask.values > WHITE // 2).view(np.uint8)
        if mask.coloured:
            return self._from_colours(mask, present, tally)
        # Tools that save a palette renumber it at will, so colours that are all in the table come first.
        if mask.palette and present[-1] < len(mask.palette):
            colours = {value: pack(mask.palette[value]) for value in present}
            if all(colour in self.by_colour for colour in colours.values()) and len(
                set(colours.values())
            ) == len(present):
                return self._mapped(
                    mask, {value: self.by_colour[colour] for value, colour in colours.items()}
                )
        if not mask.lossy and all(value in self.by_value for value in present):
            return self._mapped(mask, {value: self.by_value[value] for value in present})
        if (
            self.by_colour
            and not mask.palette
            and any(value * 0x010101 in self.by_colour for value in present if value)
        ):
            grey_colours = mask._replace(values=mask.values.astype(np.uint32) * 0x010101)
            return self._from_colours(grey_colours, [value * 0x010101 for value in present], tally)
        if mask.lossy:
            raise DataError.of(mask.path, "JPEG has blurred its class numbers", "Export the masks as PNG.")
        stray = ", ".join([str(value) for value in present if value not in self.by_value][:8])
        remedy = "List every class with --classes, from value 0; name a value `ignore` to leave it out."
        raise DataError.of(mask.path, f"it holds values that no class has: {stray}", remedy)

    def _mapped(self, mask: MaskFile, ids: dict[int, int]) -> ClassMask:
        table = np.zeros(max(ids) + 1, self.classes.dtype)
        table[list(ids)] = list(ids.values())
        return look_up(table, mask.values)

    def _from_colours(self, mask: MaskFile, present: list[int], tally: Tally) -> ClassMask:
        """Listed colours become their classes, and blends of them at edges become ignore."""
        if not self.by_colour:
            remedy = "Give --classes a CSV file with the columns name,r,g,b."
            raise DataError.of(mask.path, "it holds colours, but the classes have none", remedy)
        void = self.classes.ignore_index
        known = self._near(present) if mask.lossy else self.by_colour
        ids = np.array([known.get(colour, void) for colour in present], self.classes.dtype)
        flat = mask.values.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        which, lengths = np.searchsorted(present, flat[starts]), np.diff(starts, append=flat.size)
        stray = np.array([colour not in known for colour in present])[which]
        if stray.any():
            wide = lengths[stray].max() >= len(_SOLID)
            if wide and (painted := [colour for colour in mask.solid_values() if colour not in known]):
                cause = f"the colour {unpack(painted[0])} fills a region, but no class has it"
                raise DataError.of(
                    mask.path, cause, "Add it to the colour table, as `ignore` if it is no class."
                )
            tally["mask pixels of blended colours set to ignore"] += int(lengths[stray].sum())
        return ids[which].repeat(lengths).reshape(mask.values.shape)

    def _near(self, present: list[int]) -> dict[int, int]:
        """The class of each colour that JPEG noise separates from just one listed colour."""
        channels = np.array(present, "<u4").view(np.uint8).reshape(-1, 4).astype(np.int16)
        found: dict[int, int] = {}
        for colour, class_id in self.by_colour.items():
            close = np.abs(channels[:, :3] - unpack(colour)).max(axis=1) <= _JPEG_NOISE
            for index in np.flatnonzero(close):
                found[present[index]] = self.classes.ignore_index if present[index] in found else class_id
        return found | self.by_colour


def _count(values: np.ndarray, among: set[int]) -> int:
    return int(np.count_nonzero(np.isin(values, list(among))))
