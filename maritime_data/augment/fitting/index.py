"""What a model remembers of each image, and how it knows one again in the hands of another loader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
from zlib_ng import zlib_ng

from ...dataset import Box, ClassMask, Object, Perspective, Pixels, Record, Sample
from ...dataset.seeds import name_number
from ...geometry import PackedMask

ROWS, COLUMNS = 32, 16
"""Of a thumbnail. Rows are finer, as a shift in them moves the horizon."""
NAMED, NEAREST, BOXES_AGREE = 0.9, 0.99, 0.7
"""The correlation of thumbnails that settles it: given the same name, nothing else, and the same boxes."""
CLEARLY = 1.1
RIVALS = 8
"""The nearest thumbnails that are looked into. A fixed camera's frames differ by little but their boxes."""
_SPREAD = 40
"""Levels of a thumbnail to one standard deviation of its image."""


class Signature(msgspec.Struct, array_like=True):
    """What an image is recognised by, whatever a loader did to its colours or size."""

    width: int
    height: int
    thumbnail: bytes
    mask: int

    @classmethod
    def of(cls, sample: Sample) -> Signature:
        return cls(
            sample.width, sample.height, _Thumbnails(sample.image).straight.tobytes(), _mask_key(sample.mask)
        )


class ImageEntry(msgspec.Struct, array_like=True):
    id: str
    source_hash: str
    signature: Signature
    objects: tuple[Object, ...]
    """Its own, and then its regions."""
    fills: dict[int, float] = {}
    perspective: Perspective = Perspective("unknown")
    """As estimated, before any correction of its horizon."""
    water: PackedMask | None = None
    survey: str = ""
    """The key of its survey in the cache."""
    held_out: bool = False

    def lookup_keys(self) -> Iterator[int]:
        yield from (name_number("name", self.id), name_number("name", self.source_hash))
        yield name_number("stored", self.id, self.source_hash)
        if self.signature.mask:
            yield self.signature.mask


class Match(NamedTuple):
    entry: ImageEntry
    same_mask: bool
    """Whether the entry's regions hold as they are."""


@dataclass(frozen=True)
class ImageIndex:
    """The train images, in order, and then the held-out ones."""

    entries: Sequence[ImageEntry]
    keys: np.ndarray
    """Sorted."""
    numbers: np.ndarray
    """The entry of each key."""
    thumbnails: np.ndarray

    def stored(self, record: Record) -> ImageEntry | None:
        """The entry of a dataset's own sample, pasted on or not."""
        return next(self._with_key(name_number("stored", record.id, record.source_hash)), None)

    def recognise(self, sample: Sample, key: str | PurePath) -> Match | None:
        """The image that a sample shows, whole and the right way round, though maybe resized or recoloured.

        A name only says where to look first. A held-out image stays so by its name, whatever was done to it.
        """
        names = [sample.source_hash, str(key), PurePath(key).stem]
        named = [
            e for name in dict.fromkeys(names) if name for e in self._with_key(name_number("name", name))
        ]
        mask = _mask_key(sample.mask) if sample.labels == "masks" else 0
        boxes = [item.box for item in sample.objects if not (item.pasted or item.derived)]
        for entry in named:
            if (same := bool(mask) and mask == entry.signature.mask) or _has_boxes(entry, sample, boxes):
                return Match(entry, same)
        seen = _Thumbnails(sample.image)
        if not boxes and (found := [entry for entry in named if seen.likeness(entry) >= NEAREST]):
            return Match(found[0], False)
        if len(twins := list(self._with_key(mask))) == 1:
            return Match(twins[0], True)
        rivals = self._nearest(seen.straight)
        found = [e for e in rivals if _has_boxes(e, sample, boxes) and seen.likeness(e) >= BOXES_AGREE]
        found += [entry for entry in rivals[:1] if seen.likeness(entry) >= NEAREST]
        found += [entry for entry in named if entry.held_out or seen.likeness(entry) >= NAMED]
        return Match(found[0], bool(mask) and mask == found[0].signature.mask) if found else None

    def _nearest(self, thumbnail: np.ndarray) -> list[ImageEntry]:
        count = min(RIVALS, len(self.thumbnails))
        query = thumbnail.reshape(1, -1)
        numbers = cv2.batchDistance(query, self.thumbnails, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=count)[1]
        return [self.entries[number] for number in numbers[0].tolist()]

    def _with_key(self, key: int) -> Iterator[ImageEntry]:
        first, end = self.keys.searchsorted(np.array([key, key + 1], np.uint64))
        return (self.entries[number] for number in self.numbers[first : min(end, first + RIVALS)])


def _mask_key(mask: ClassMask) -> int:
    """0 for a mask of one value, which could be any image's."""
    ids = np.ascontiguousarray(mask)
    plain = ids[0, 0] == ids[-1, 0] and (ids[::16, ::16] == ids[0, 0]).all() and ids.min() == ids.max()
    return 0 if plain else name_number(zlib_ng.crc32(ids.data), ids.shape)


class _Thumbnails:
    """An image's brightness, with the same mean and spread for every image."""

    def __init__(self, image: Pixels) -> None:
        self._image = image

    @cached_property
    def _dots(self) -> np.ndarray:
        dots = cv2.resize(self._image, (8 * COLUMNS, 4 * ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.cvtColor(dots, cv2.COLOR_RGB2GRAY).astype(np.float32)

    @cached_property
    def straight(self) -> np.ndarray:
        return _shrunk(self._dots)

    @cached_property
    def _moved(self) -> list[np.ndarray]:
        """Shifted a little each way, and zoomed a little in and out."""
        padded, (rows, columns) = (
            cv2.copyMakeBorder(self._dots, 2, 2, 2, 2, cv2.BORDER_REPLICATE),
            self._dots.shape,
        )
        shifted = (padded[y : y + rows, x : x + columns] for x, y in ((2, 1), (2, 3), (0, 2), (4, 2)))
        return list(map(_shrunk, (*shifted, padded, self._dots[2:-2, 2:-2])))

    def likeness(self, entry: ImageEntry) -> float:
        """Their correlation, or 0 if the image would fit better in a mirror, or clearly better moved."""
        known = np.frombuffer(entry.signature.thumbnail, np.uint8).reshape(ROWS, COLUMNS)
        gap = partial(cv2.norm, known, normType=cv2.NORM_L2SQR)
        straight = gap(self.straight)
        if straight and straight > min(gap(cv2.flip(self.straight, 1)), CLEARLY * min(map(gap, self._moved))):
            return 0.0
        return float(1 - straight / (2 * known.size * _SPREAD**2))


def _shrunk(grey: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(small))
    gain = _SPREAD / (spread + 0.1)
    return cv2.addWeighted(small, gain, small, 0, 128 - gain * mean, dtype=cv2.CV_8U)


def _has_boxes(entry: ImageEntry, sample: Sample, boxes: Sequence[Box]) -> bool:
    """Whether there are boxes, and each is one of the entry's at the sample's size."""
    if not (boxes and entry.objects):
        return False
    zoom = np.array([sample.width / entry.signature.width, sample.height / entry.signature.height] * 2)
    theirs = np.array(list(zip(*[item.box for item in entry.objects], strict=True))) * zoom[:, None]
    gaps = np.abs(
        np.array(list(zip(*boxes, strict=True)), float)[..., None] - theirs[:, None]
    )  # (4, ours, theirs)
    return bool((gaps <= 1.5 * np.maximum(zoom, 1)[:, None, None]).all(axis=0).any(axis=1).all())
