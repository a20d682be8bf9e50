"""Filling the donor bank: cutting the selected objects out, and noting what planning needs of each."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from ...dataset import ClassTable, Cutout, Perspective
from ...dataset.seeds import name_number
from ...geometry.stance import lowest_rows
from ...jobs import Runner
from ...perception.segmenters import box_segmenter
from ..donors.bank import DONOR, GROUND, MIN_CONTRAST, UNKNOWN
from ..donors.clusters import Sighting, find_clusters
from ..donors.cutting import CropRequest, CropTask, Cutter, DonorCrop, unpacked
from ..donors.sources import Png, PngSource
from .measuring import Measured
from .priors import ClassPrior
from .survey import result_cache

LEVELLED = ("calibration", "imu", "water", "lines", "review")
"""Sources whose horizon shows the camera's roll. One fitted to objects shows the ground's slope."""


@dataclass(frozen=True)
class Supply:
    """One source of donors, measured."""

    origin: Measured | PngSource
    classes: ClassTable
    names: Mapping[str, str]
    """From its classes to ours."""
    rows: np.ndarray
    """The measurements of its images that may give donors."""
    held_out_copies: frozenset[int] = frozenset()
    """The numbers of its images that show the same as a held-out one."""


class Selection(NamedTuple):
    """The objects of one supply that are to become donors of one class."""

    supply: int
    prior: ClassPrior
    rows: np.ndarray
    relative: np.ndarray
    """As `relative_sizes` gives it."""
    shown: np.ndarray
    """As `shown_shares` gives it."""


class _Wanted(NamedTuple):
    prior: ClassPrior
    row: np.void
    relative: float
    shown: float


def roll_of(perspective: Perspective) -> float:
    horizon = perspective.horizon
    return math.atan(horizon.slope) if horizon and perspective.source in LEVELLED else 0.0


def viewpoint_of(perspective: Perspective, source_hash: str) -> int:
    """Equal for images in which one row means one scale: those of one view, or else of a steady camera."""
    return name_number(perspective.camera or perspective.view_id or source_hash)


def stock_bank(
    supplies: Sequence[Supply],
    selections: Sequence[Selection],
    priors: Sequence[ClassPrior],
    classes: ClassTable,
    keep: Callable[[DonorCrop], None],
    runner: Runner,
) -> tuple[np.ndarray, list[int]]:
    """Hand each crop to `keep`. Returns the bank's table, and how many donors each supply gave."""
    numbers = {prior.label: number for number, prior in enumerate(priors)}
    rows, counts, seen = list[np.ndarray](), [0] * len(supplies), set[tuple[str, str]]()
    sightings: dict[tuple[int, bool, str], dict[int, Sighting]] = defaultdict(dict)
    for number, supply in enumerate(supplies):
        own = [selection for selection in selections if selection.supply == number]
        for wanted, crop, sighting in _cut(supply, own, classes, runner):
            labels, cutout = tuple(supply.names.get(name, "") for name in crop.labels), crop.packed.unpack()
            # A flat thing takes its new surroundings' colour, so one like its old ones would be invisible.
            faint = wanted.prior.flat and cutout.traits["contrast"] < MIN_CONTRAST
            if faint or "" in labels or (crop.donor.key, labels[0]) in seen:
                continue
            seen.add((crop.donor.key, labels[0]))
            keep(msgspec.structs.replace(crop, labels=labels))
            rows.append(row := _row(wanted, crop, cutout, supply, classes))
            row["prior"] = numbers[wanted.prior.label]
            sightings[number, bool(row["guest"]), wanted.prior.label][len(rows) - 1] = sighting
            counts[number] += 1
    table, first = np.array(rows, DONOR), 0
    for some in sightings.values():  # each source apart, as the cost grows with the square
        table["cluster"][list(some)] = first + (clusters := find_clusters(list(some.values())))
        first += int(clusters.max()) + 1
    return table, counts


def _camera_and_view(supply: Supply, measurement: np.void, crop: DonorCrop) -> tuple[int, int]:
    """Numbers for the kind of frame that a donor was cut from, and for its view."""
    if isinstance(supply.origin, PngSource):
        return (name_number(crop.donor.image),) * 2
    view = supply.origin.perspectives[int(measurement["sample"])].view_id or crop.donor.image
    return name_number(supply.origin.source.name, float(measurement["frame"])), name_number(view)


def _cut(
    supply: Supply, selections: Sequence[Selection], classes: ClassTable, runner: Runner
) -> Iterator[tuple[_Wanted, DonorCrop, Sighting]]:
    """Each selected object that can be cut out."""
    by_image: dict[int, list[_Wanted]] = defaultdict(list)
    for _, prior, rows, relative, shown in selections:
        for row, size, share in zip(rows, relative.tolist(), shown.tolist(), strict=True):
            by_image[int(row["sample"])].append(_Wanted(prior, row, size, share))
    if not (images := sorted(by_image)):
        return
    segmenter = box_segmenter()
    if segmenter.pretrained and not all(selection.rows["masked"].all() for selection in selections):
        runner = replace(runner, workers=1)  # on a cluster, each worker loads it once
    cache = result_cache("donors", (supply.classes, segmenter.name, segmenter.settings), list[DonorCrop])
    tracks: dict[int, list[int]] = {}

    def task_of(image: int) -> CropTask:
        task = _task(supply.origin, image, by_image[image], classes)
        tracks[image] = [_track(task, request) for request in task.requests]
        return task

    cut = partial(_cut_and_sight, Cutter(supply.classes, segmenter, cache))
    results = runner.map(cut, map(task_of, images), len(images), "Cutting donors")
    for image, (crops, sightings) in zip(images, results, strict=True):
        found = zip(by_image[image], unpacked(crops), sightings, tracks[image], strict=True)
        for wanted, crop, sighting, track in found:
            if crop and sighting:
                camera, view = _camera_and_view(supply, wanted.row, crop)
                yield wanted, crop, sighting._replace(camera=camera, view=view, track=track)


def _cut_and_sight(cutter: Cutter, task: CropTask) -> tuple[bytes, list[Sighting | None]]:
    crops = cutter(task)
    return crops, [
        Sighting.of(one.packed.unpack(), one.donor.box) if one else None for one in unpacked(crops)
    ]


def _task(
    origin: Measured | PngSource, image: int, wanted: Sequence[_Wanted], classes: ClassTable
) -> CropTask:
    if isinstance(origin, PngSource):
        file = origin.files[image]
        return CropTask(
            file,
            f"{file.hash}/{file.label}/{file.name}",
            [CropRequest((), (), False, one.shown) for one in wanted],
        )
    survey, requests = origin.surveys[image], []
    objects = {item.id: item for item in survey.objects}
    for prior, row, _, shown in wanted:
        ids = survey.groups.get(int(row["object"]), (int(row["object"]),))
        wet = prior.afloat or any(classes[name].role == "water" for name in prior.surfaces)
        members = tuple(origin.corrections.mended(survey.source_hash, objects[id]) for id in ids)
        boxes = tuple(objects[id].drawn or objects[id].box for id in ids)
        requests.append(CropRequest(members, boxes, wet and not prior.flat, shown))
    return CropTask(origin.source.giving[image], survey.key, requests)


def _track(task: CropTask, request: CropRequest) -> int:
    if isinstance(task.origin, Png) or "track_id" not in (attributes := request.members[0].attributes):
        return 0
    return name_number(task.origin.source, task.origin.group, attributes["track_id"])


def _row(wanted: _Wanted, crop: DonorCrop, cutout: Cutout, supply: Supply, classes: ClassTable) -> np.ndarray:
    prior, measurement, entry = wanted.prior, wanted.row, classes[wanted.prior.label]
    height, width = cutout.parts.shape
    relative = 0.0 if math.isnan(wanted.relative) else wanted.relative
    # A class's size is what shows of it, except that a person's is the standing height.
    standing = entry.role == "person" and not (prior.measured and measurement["guest"])
    size = math.exp(prior.size + relative) * (crop.shown if standing else 1)
    fields: dict[str, float] = {
        "identity": name_number(crop.donor.key, prior.label),
        "image": name_number(crop.donor.image),
        "view": measurement["view"] if crop.shown == 1 else UNKNOWN,  # a head looks alike from any angle
        "guest": measurement["guest"],
        "sprite": isinstance(supply.origin, PngSource),
        "mirror": entry.role != "mounted",
        "sized": not math.isnan(wanted.relative),
        "unit": (width if prior.flat else height) / size,
        "relative": math.exp(relative),
        "width": width,
        "height": height,
        "area": int(np.count_nonzero(cutout.parts)),
        "anchor_x": width / 2,
        "anchor_y": height / 2 if prior.flat else height,
        "base": width / 2,
        "camera_height": measurement["camera_height"],
        "contrast": cutout.traits["contrast"],
    }
    if entry.role == "mounted" and len(crop.labels) > 1:  # it stands on its pole
        thickness = float(np.median(np.count_nonzero(cutout.parts[height * 3 // 4 :], axis=1)))
        fields["anchor_x"] = float(lowest_rows(cutout.parts > 0).argmax()) + thickness / 2
        fields["base"], fields["least_scale"] = thickness, 1.2 / max(thickness, 1)
    if isinstance(supply.origin, Measured):
        image, (_, top, _, bottom) = int(measurement["sample"]), crop.donor.box
        perspective = supply.origin.perspectives[image]
        fields["viewpoint"], fields["roll"] = (
            viewpoint_of(perspective, crop.donor.image),
            roll_of(perspective),
        )
        fields["frame"] = measurement["frame"] * height / (crop.shown * (bottom - top))
        fields["row"] = measurement["y"] / supply.origin.sizes[image][1]
        fields["angle"] = measurement["drop"] / measurement["frame"] * (measurement["view"] == GROUND)
    row = np.zeros((), DONOR)
    for name, value in fields.items():
        row[name] = value
    row["water"] = cutout.surround.picture[0, 0, :3] if cutout.surround and cutout.traits["plain"] else np.nan
    return row
