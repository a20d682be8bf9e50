"""Cutting donors out of their images. Each is cut once, and then comes from the cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from ...dataset import BoolMask, Box, ClassTable, Cutout, DataError, Donor, Object, Pixels, Sample
from ...dataset.boxes import enclose, tighten, window
from ...dataset.images import decode_rgba, read_bytes
from ...dataset.machine import SCORE, with_machine_masks, without_stuff
from ...dataset.pastes import PackedCutout
from ...dataset.regions import with_class_mask
from ...jobs.files import pack
from ...jobs.results import ResultCache
from ...perception.segmenters import BoxSegmenter, machine_masks
from ...rendering import cut_donor, cut_png, undo
from .sources import Png

STANDING = 2.0
"""A person who is this many times as tall as wide stands upright, and in full view."""
SWIMMER_SHOWS, BUOY_SHOWS = 0.24, 0.8
"""The share of its height that stays above the water: a head and shoulders, and most of a float."""


class DonorCrop(msgspec.Struct, frozen=True, array_like=True):
    """One donor, cut out."""

    donor: Donor
    labels: tuple[str, ...]
    """Of its parts."""
    boxes: tuple[Box, ...]
    """Of its parts, as they were labelled."""
    packed: PackedCutout
    shown: float = 1.0
    """The share of its height that was kept, as the rest is under water."""


class CropRequest(NamedTuple):
    members: tuple[Object, ...]
    """With any masks that reviewers have mended. Empty for a PNG."""
    boxes: tuple[Box, ...]
    """The members' boxes as they were labelled."""
    afloat: bool
    shown: float
    """The share of its height that shows, if it is to sink."""


class CropTask(NamedTuple):
    origin: Sample | Png
    key: str
    """Of the image and all of its labels."""
    requests: list[CropRequest]


@dataclass(frozen=True)
class Cutter:
    classes: ClassTable
    segmenter: BoxSegmenter
    cache: ResultCache[list[DonorCrop]]

    def __call__(self, task: CropTask) -> bytes:
        """For `unpacked`: views of pixels cannot be pickled. An image is decoded just once."""

        def cut(requests: list[CropRequest]) -> list[list[DonorCrop]]:
            if isinstance(task.origin, Png):
                return [[_from_png(task.origin, request.shown)] for request in requests]
            return [[crop] if crop else [] for crop in self._from_sample(task.origin, requests)]

        found = self.cache.map(cut, task.requests, lambda request: (task.key, request), len(task.requests))
        return pack([crops[0] if crops else None for crops in found])

    def _from_sample(self, stored: Sample, requests: Sequence[CropRequest]) -> Iterator[DonorCrop | None]:
        sample = with_class_mask(undo(stored), self.classes)
        bare = [item.replace(rle=None) for one in requests for item in one.members if lacks_mask(item)]
        cut = machine_masks(without_stuff(sample, self.classes), bare, self.segmenter) if bare else []
        made = {item.id: item for item in cut}
        sample = with_machine_masks(sample, cut, self.classes)
        for request in requests:
            members = [made.get(item.id) if lacks_mask(item) else item for item in request.members]
            if not all(members):
                yield None
                continue
            whole = list(filter(None, members))
            lead, box = whole[0], enclose(*(member.box for member in whole))
            if request.shown < 1 and lead.mask is not None:  # its surroundings were dry, and are left behind
                cutout = _sunk(sample.image, lead.box, lead.mask, request.shown)
            else:
                cutout = cut_donor(sample, whole, self.classes, request.afloat)
            rotated, drawn = (
                (lead.rotated, lead.drawn) if len(whole) == 1 and request.shown == 1 else (None, None)
            )
            score = float(lead.attributes.get(SCORE, 0)) if lead.origin == "machine" else None
            donor = Donor(
                stored.source_hash, stored.id, lead.id, box, lead.origin or "bitmap", rotated, drawn, score
            )
            labels = tuple(member.label for member in whole)
            yield DonorCrop(donor, labels, request.boxes, cutout.pack(), request.shown)


def unpacked(result: bytes) -> list[DonorCrop | None]:
    """A `Cutter`'s crop for each request, or None where no good mask can be made."""
    return msgspec.msgpack.decode(result, type=list[DonorCrop | None])


def lacks_mask(item: Object) -> bool:
    """A filled rectangle is a box, however it was stored."""
    return item.rle is None or item.origin == "rectangle"


def _sunk(image: Pixels, box: Box, mask: BoolMask, shown: float) -> Cutout:
    """The upper part of an object."""
    box, mask = tighten(mask[: max(1, round(shown * len(mask)))], *box[:2]) or (box, mask)
    return cut_png(np.ascontiguousarray(image[window(box)][..., :3]), mask)


def _from_png(file: Png, shown: float) -> DonorCrop:
    rgba = decode_rgba(read_bytes(file.path), file.path)
    solid = rgba[..., 3] > 127
    if solid.all() or (tight := tighten(solid)) is None:
        cause = "it has no transparent background" if solid.all() else "it is wholly transparent"
        raise DataError.of(file.path, cause, "Save the object with an alpha channel, or remove the file.")
    box, mask = tight
    if shown == SWIMMER_SHOWS and len(mask) < STANDING * mask.shape[1]:  # it was cut out swimming
        shown = 1.0
    cutout = _sunk(rgba, box, mask, shown)
    return DonorCrop(
        Donor(file.hash, file.name, 1, box, "bitmap"), (file.label,), (box,), cutout.pack(), shown
    )
