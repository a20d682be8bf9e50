"""Labels as Ultralytics holds them in memory, to objects and back."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..dataset import (
    BACKGROUND,
    TRAIN,
    ClassInfo,
    ClassTable,
    Dataset,
    ImageFile,
    Object,
    RotatedBox,
    Sample,
    Source,
)
from ..dataset.vocabulary import meaning_of
from ..formats.fills import opencv_polygon
from ..formats.kinds import settle_kinds
from ..formats.naming import File, unique_ids
from ..formats.tracing import place_in_pixel, single_ring, yolo_ring
from ..jobs import Runner, Stage, Tally, cached, write_dataset
from ..jobs.files import stamp
from .targets import Outcome, pixel_boxes

Labels = dict[str, Any]
"""One image's "cls" (N, 1), "bboxes" (N, 4 centres and sizes) and "segments", in fractions of its size."""
_ROWS = ("cls", "bboxes", "segments")


def objects_in(
    labels: Labels, width: int, height: int, class_of: Callable[[float], str], rotated: bool
) -> list[Object]:
    size = np.array([width, height], np.float32)
    centres, halves = labels["bboxes"][:, :2] * size, labels["bboxes"][:, 2:] * size / 2
    boxes, objects = pixel_boxes(np.hstack([centres - halves, centres + halves]), width, height), []
    for row, (box, number) in enumerate(zip(boxes, labels["cls"][:, 0].tolist(), strict=True)):
        item = Object(row + 1, class_of(number), box)
        points = labels["segments"][row] * size if len(labels["segments"]) else None
        if points is not None and rotated:
            item = item.replace(rotated=RotatedBox.of(points) if len(points) == 4 else None)
        elif points is not None and (filled := opencv_polygon(points.astype(np.int32), width, height)):
            item = item.replace(origin="polygon").with_mask(filled[1], *filled[0][:2]) or item
        objects.append(item)
    return objects


def _outline(item: Object, size: np.ndarray, rotated: bool) -> np.ndarray:
    if rotated or item.mask is None:
        return (item.rotated_box().points / size).astype(np.float32)
    ring = yolo_ring(single_ring(item.mask, *item.box[:2])[0])
    return (place_in_pixel(ring, max(size.tolist())) / size).astype(np.float32)


def pasted_labels(
    labels: Labels, outcome: Outcome, numbers: list[int], outlines: bool, rotated: bool
) -> Labels:
    """The rows that pasting leaves: the trainer's own, but for objects that are new or were cut."""
    size = np.array([outcome.sample.width, outcome.sample.height])
    first, last = np.array(outcome.changed_boxes).reshape(-1, 2, 2).swapaxes(0, 1) / size
    boxes = outcome.extended(labels["bboxes"], 0)
    boxes[outcome.changed] = np.concatenate([(first + last) / 2, last - first], axis=1)
    segments = []
    if outlines:
        new = {position: _outline(outcome.objects[position], size, rotated) for position in outcome.changed}
        segments = [new[k] if k in new else labels["segments"][outcome.kept[k]] for k in range(len(boxes))]
    return {
        "cls": outcome.extended(labels["cls"], np.array(numbers)[:, None]),
        "bboxes": boxes,
        "segments": segments,
    }


class _Image(NamedTuple):
    id: str
    split: str
    path: Path
    labels: Labels | None


def _sample(
    image: _Image, _: Tally, *, classes: ClassTable, names: Mapping[int, str], rotated: bool
) -> Sample:
    file, labels = ImageFile.open(image.path), image.labels
    if labels is None:
        ignore = np.full((file.height, file.width), classes.ignore_index, classes.dtype)
        return Sample.create(file, ignore, id=image.id, split=image.split, labels="none")
    objects = objects_in(labels, file.width, file.height, lambda number: names[int(number)], rotated)
    sample = Sample.create(file, None, objects, id=image.id, split=image.split)
    return sample.replace(labels="masks" if any(o.rle for o in objects) else "boxes")


def fitting_dataset(
    train: Sequence[Labels],
    held_out: Mapping[str, Sequence[str]],
    names: Mapping[int, str],
    rotated: bool,
    runner: Runner | None,
) -> Dataset:
    """A dataset in the cache of just what a trainer has loaded, so that no other image can give a donor."""
    listed: list[tuple[str, str, Labels | None]]
    listed = [(TRAIN, labels["im_file"], {key: labels[key] for key in _ROWS}) for labels in train]
    trained = {path for _, path, _ in listed}
    listed += [(split, path, None) for split in held_out for path in held_out[split] if path not in trained]
    paths = [Path(path).absolute() for _, path, _ in listed]
    ids = unique_ids([File(path.parent.name, path.stem, path.suffix.lower(), str(path)) for path in paths])
    images = [_Image(id, row[0], path, row[2]) for id, path, row in zip(ids, paths, listed, strict=True)]
    named = dict.fromkeys([BACKGROUND, *names.values()])
    kinds = [meaning_of(name).kind or "thing" for name in named]
    classes = ClassTable(tuple(ClassInfo.named(id, name, kind=kinds[id]) for id, name in enumerate(named)))

    def fill(stage: Stage) -> None:
        shown = {names[int(number)] for labels in train for number in labels["cls"][:, 0]}
        write_dataset(
            stage,
            partial(_sample, classes=classes, names=names, rotated=rotated),
            images,
            len(images),
            classes=classes,
            sources=[Source("", "yolo", tuple(name for name in classes.names[1:] if name in shown))],
            history=[],
            label="Reading the trainer's images",
            images="link",
            skip_invalid=True,  # as Ultralytics does
        )
        settle_kinds(stage.path, ())

    return Dataset(cached("trainer-data", (names, rotated, _digest(images)), runner or Runner(), fill))


def _digest(images: Sequence[_Image]) -> str:
    digest = hashlib.sha256()
    for _, split, path, labels in images:
        digest.update(ascii((split, str(path), stamp(path))).encode())
        for array in (labels["cls"], labels["bboxes"], *labels["segments"]) if labels else ():
            digest.update(array.tobytes())
    return digest.hexdigest()
