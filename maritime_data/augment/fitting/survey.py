"""One look at each image: how its objects stand, and what it says of its perspective. Cached by image."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from zlib_ng import zlib_ng

from ...dataset import Calibration, ClassTable, ImageFile, Object, Perspective, Sample
from ...dataset.images import read_bytes
from ...dataset.regions import class_areas, region_objects, with_class_mask, with_open_stuff
from ...dataset.seeds import name_number
from ...geometry import Detector, Evidence, Mode, PackedMask, Stance, find_stances, gather
from ...jobs import Runner, cached
from ...jobs.files import pack
from ...jobs.results import ResultCache
from ...perception import vision_enabled
from ...rendering import undo
from ..donors.bank import VIEWS
from ..donors.cutting import lacks_mask
from ..donors.groups import ObjectGroup, find_groups
from .index import Signature

NEAR_WATER = 0.015
"""As a share of the frame. Found water stops short of objects."""

MEASUREMENT = np.dtype(
    [
        ("sample", "i4"),
        ("object", "i4"),
        ("label", "i4"),
        ("supported", "?"),  # whether the class beneath its foot is known
        ("support", "i4"),
        ("cut", "?"),  # by the frame
        ("whole", "?"),  # in full view, and with whatever must travel with it
        ("masked", "?"),
        ("ashore", "?"),  # water was found in its image, but none near its foot
        ("region", "?"),  # a connected region of a class without instances
        ("guest", "?"),  # from the donors split or another source
        ("identity", "u8"),  # of its photograph and box
        ("view", "i1"),
        ("x", "f4"),  # the foot; for a flat thing, the middle
        ("y", "f4"),
        ("width", "f4"),
        ("height", "f4"),
        ("area", "f4"),
        ("share", "f4"),  # of the frame
        ("frame", "f4"),  # the frame's longer side
        ("drop", "f4"),  # pixels below the horizon
        ("sigma", "f4"),
        ("camera_height", "f4"),
    ]
)
"""A row for each group of real objects."""


class Survey(msgspec.Struct, array_like=True):
    """Of one image as it was before any pasting."""

    key: str
    """Of its pixels and labels."""
    id: str
    source_hash: str
    signature: Signature
    source: str = ""
    labelled: bool = False
    objects: tuple[Object, ...] = ()
    """Its own, and then its regions."""
    fills: dict[int, float] = {}
    """The share of its box that each object fills, by id."""
    groups: dict[int, tuple[int, ...]] = {}
    """For objects that travel together, their ids, by the first one's."""
    measurements: bytes = b""
    areas: dict[int, int] = {}
    evidence: Evidence | None = None
    """None for an image that is held out."""


def result_cache(kind: str, settings: Any, result: Any) -> ResultCache[Any]:
    """A cache of per-image results that lasts as long as this code, and is swept once it is out of use."""
    cache = ResultCache(kind, settings, result)
    cache.folder = cached(kind, settings, Runner(1), lambda _: None)
    return cache


@dataclass(frozen=True)
class Surveyor:
    classes: ClassTable
    """Each has a kind."""
    mode: Mode
    detector: Detector
    camera_height: float | None = None

    def cache(self) -> ResultCache[Survey]:
        settings = self.classes, self.mode, self.detector, self.camera_height, vision_enabled()
        return result_cache("surveys", settings, Survey)

    def observe(self, sample: Sample) -> tuple[Sample, list[Stance]]:
        """The sample without pastes and with its regions as objects, and their stances."""
        sample = with_open_stuff(with_class_mask(undo(sample), self.classes), self.classes)
        known = sample.calibration or Calibration()
        if self.camera_height and not known.height:
            sample = sample.replace(calibration=msgspec.structs.replace(known, height=self.camera_height))
        sample = sample.replace(objects=sample.objects + regions_of(sample, self.classes))
        return sample, find_stances(sample, self.classes)

    def evidence(self, sample: Sample, stances: list[Stance]) -> Evidence:
        return gather(sample, self.classes, stances, mode=self.mode, detector=self.detector)

    def survey(self, stored: Sample, *, cache: ResultCache[Survey]) -> Survey:
        if known := cache.get(key := content_key(stored)):
            return known
        sample, stances = self.observe(stored)
        groups, areas = find_groups(sample, self.classes, stances), class_areas(sample.mask, self.classes)
        rows = np.zeros(len(groups), MEASUREMENT)
        for row, group in zip(rows, groups, strict=True):
            _measure(row, group, sample, self.classes)
        result = Survey(
            key=key,
            id=sample.id,
            source_hash=sample.source_hash,
            signature=Signature.of(sample),
            source=sample.source,
            labelled=sample.labels != "none",
            objects=sample.objects,
            fills={s.item.id: s.item.area / (s.item.width * s.item.height) for s in stances},
            groups={g.members[0].id: tuple(m.id for m in g.members) for g in groups if len(g.members) > 1},
            measurements=rows.tobytes(),
            areas={id: int(areas[id]) for id in areas[: len(self.classes)].nonzero()[0].tolist()},
            evidence=self.evidence(sample, stances),
        )
        cache.put(key, result)
        return result

    def glance(self, stored: Sample, *, cache: ResultCache[Survey]) -> Survey:
        """Only what it takes to recognise an image, which is all that is needed of a held-out one."""
        if known := cache.get(("held out", key := content_key(stored))):
            return known
        sample = with_class_mask(stored, self.classes)
        boxes = tuple(Object(item.id, item.label, item.box) for item in sample.objects)
        result = Survey(key, sample.id, sample.source_hash, Signature.of(sample), objects=boxes)
        cache.put(("held out", key), result)
        return result


def regions_of(sample: Sample, classes: ClassTable) -> tuple[Object, ...]:
    """The connected regions of the things and flat classes that a sample has no objects of."""
    labels = [entry.name for entry in classes if entry.kind != "stuff"]
    return tuple(region_objects(sample, classes, labels, derived=True)) if sample.labels == "masks" else ()


def content_key(sample: Sample) -> str:
    """Rests on what the files hold now, so it outlasts copying and splitting, but not an edit."""
    own = [item for item in sample.objects if not item.derived]
    names = sample.id, sample.source, sample.group, sample.source_hash
    facts = sample.labels, own, sample.calibration, sample.capture
    checksums = map(_checksum, (sample.image_from, sample.mask_from))
    return hashlib.sha256(pack((names, facts, *checksums))).hexdigest()[:32]


def _checksum(origin: np.ndarray | ImageFile | Path | None) -> int:
    if isinstance(origin, np.ndarray):
        return zlib_ng.crc32(np.ascontiguousarray(origin).data)
    return zlib_ng.crc32(read_bytes(origin) if isinstance(origin, Path) else origin.data) if origin else 0


def _measure(row: np.void, group: ObjectGroup, sample: Sample, classes: ClassTable) -> None:
    lead, stance = group.members[0], group.stance
    item, entry, (x, y) = stance.item, classes[lead.label], stance.foot
    fields = {
        "object": lead.id,
        "label": entry.id,
        "supported": stance.support is not None,
        "support": stance.support or 0,
        "cut": stance.cut,
        "whole": stance.whole and group.complete,
        "masked": not lacks_mask(lead),
        "region": lead.origin == "component",
        "identity": name_number(sample.source_hash, item.box),
        "x": x,
        "y": y - item.height / 2 if entry.kind == "flat" else y,
        "width": item.width,
        "height": item.height,
        "area": item.area,
        "share": item.area / (sample.width * sample.height),
        "frame": max(sample.width, sample.height),
    }
    for name, value in fields.items():
        row[name] = value


def located(
    survey: Survey, number: int, perspective: Perspective, water: PackedMask | None, guest: bool
) -> bytes:
    """An image's measurements, with what its perspective and its found water say about them."""
    rows = np.frombuffer(survey.measurements, MEASUREMENT).copy()
    rows["sample"], rows["guest"] = number, guest
    rows["view"], rows["camera_height"] = VIEWS.index(perspective.view), perspective.camera_height
    if horizon := perspective.horizon:
        rows["drop"], rows["sigma"] = horizon.below(rows["x"], rows["y"]), horizon.sigma
    if water and len(rows):
        wet = water.decode()
        zoom = len(wet) / survey.signature.height
        reach = (rows["width"] / 2 + NEAR_WATER * rows["frame"]) * zoom
        for row, x, y, side in zip(rows, rows["x"] * zoom, rows["y"] * zoom, reach, strict=True):
            near = slice(int(y - row["height"] * zoom / 2), int(y + NEAR_WATER * row["frame"] * zoom) + 1)
            row["ashore"] = not wet[near, max(int(x - side), 0) : int(x + side) + 1].any()
    return rows.tobytes()
