"""Reading YOLO boxes, rotated boxes and polygons, with Ultralytics' fill and draw order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...dataset import TRAIN, ClassTable, DataError, RotatedBox
from ...jobs import Tally
from ..canvas import Canvas
from ..class_lists import Named, find_yaml, given_classes, is_class_file, object_classes
from ..corners import BOXES_READ, are_boxes, four_corners
from ..fills import opencv_polygon
from ..layers import Layers
from ..naming import File, held_out, some_of, split_of_folder, spread
from ..sidecars import pair_sidecars
from ..source import Item, Scan, SourceFolder
from ..split_lists import apply_split_lists
from ..text import ends_of, read_lines, read_yaml
from .keypoints import hold_poses
from .rows import BOX, read_rows
from .settings import split_entries

_ROW = re.compile(rb"^(\xef\xbb\xbf)?\d+([ \t]+-?[01](\.\d*)?){4}", re.MULTILINE)
_FILES_TRIED = 200
_DEEPEST = 16


@dataclass(frozen=True)
class _Reader:
    classes: ClassTable
    class_ids: dict[int | None, int]
    has_masks: bool
    rotated: bool
    """Whether rows of four corners are boxes."""
    pose: bool
    encoding: str | None

    def __call__(self, item: Item, tally: Tally) -> Canvas:
        path: str = item.labels
        canvas = Canvas(item.image.path, self.classes, tally, path)
        layers, scale, seen = Layers(canvas), np.array([canvas.width, canvas.height], np.float32), set()
        for place, label, fractions, score in read_rows(path, self.encoding, self.pose) if path else ():
            if (class_id := self.class_ids.get(label)) is None:
                cause = f"class {label} is not among the {len(self.class_ids)} names"
                raise DataError.of(
                    path, cause, "Count classes from 0, or list them all with --classes.", place
                )
            if (key := (label, fractions.tobytes())) in seen:
                tally["rows dropped, being repeated"] += 1
                continue
            seen.add(key)
            fields: dict[str, Any] = {}
            if score is not None:
                tally["rows whose last number is kept as a score"] += 1
                fields["attributes"] = {"score": score}
            points = fractions.reshape(-1, 2) * scale
            if len(fractions) == BOX:
                (x, y), (across, down) = points.tolist()
                layers.box(class_id, (x - across / 2, y - down / 2, x + across / 2, y + down / 2), **fields)
            elif self.rotated and (corners := four_corners(points.ravel())) is not None:
                tally[BOXES_READ] += 1
                layers.box(class_id, RotatedBox.of(corners), **fields)
            else:
                region = opencv_polygon(points.astype(np.int32), canvas.width, canvas.height)
                layers.mask(class_id, region, "polygon", **fields)
        if self.pose:
            tally["objects whose keypoints are not read"] += len(seen)
        return layers.draw(self.has_masks)


def _highest_class(encoding: str | None, pose: bool, file: File) -> int:
    with suppress(DataError):  # converting reports a bad file
        return max((row.label for row in read_rows(file.path, encoding, pose)), default=0)
    return 0


def _has_outlines(files: Sequence[File], encoding: str | None) -> bool:
    """Whether the first row of any of these files is longer than a box with a score."""
    for file in files:
        with suppress(DataError):
            if any(len(line.split()) > BOX + 2 for _, line in read_lines(file.path, encoding)[:1]):
                return True
    return False


def _outlines(files: Sequence[File], encoding: str | None) -> Iterator[np.ndarray | None]:
    for file in files:
        with suppress(DataError):
            yield from (four_corners(row.fractions) for row in read_rows(file.path, encoding, False))


def _innermost_split(path: str) -> str | None:
    return split_of_folder("/".join(path.split("/")[-2:]))


def _named_by(path: str, names: Collection[str]) -> list[str]:
    """The names that hold a YAML file's path. It is often stale, so its longest ending that fits counts."""
    parts = path.split("/")
    for ending in ("/".join(parts[start:]) for start in range(max(0, len(parts) - _DEEPEST), len(parts))):
        if found := [name for name in names if f"/{ending}/" in f"/{name}/"]:
            # `valid/images` is not `train/images` just because `valid` is missing.
            if _innermost_split(ending) != _innermost_split(path):
                return []
            return [name for name in found if f"{name}/".startswith(f"{ending}/")] or found
    return []


def _apply_yaml(source: SourceFolder, items: list[Item], settings: dict[str, Any]) -> list[Item]:
    """Give items the splits of the YAML file's folders and lists or, if it has no lists, of the source's.

    Where the file says what train is, nothing else joins it.
    """
    lists, claims = list[tuple[File, str]](), defaultdict[str, set[str]](set)
    folders = {item.image.folder for item in items}
    texts = {file.name: file for file in source.files if file.suffix == ".txt"} if settings else {}
    for split, path in split_entries(settings):
        if path.endswith(".txt"):
            lists += [(texts[name], split) for name in _named_by(path, texts)]
        else:
            for folder in _named_by(path, folders):
                claims[folder].add(split)
    for item in items:
        if splits := claims.get(item.image.folder):
            source.tally["images in several splits, kept in the held-out one"] += len(splits) > 1
            item.split = held_out(splits)
    apply_split_lists(source, items, lists or None)
    told = any(TRAIN in splits for splits in claims.values()) or any(split == TRAIN for _, split in lists)
    if not told or not any(item.split == TRAIN for item in items):
        return items
    return [item for item in items if item.split or split_of_folder(item.image.folder) not in (None, TRAIN)]


def recognises(source: SourceFolder) -> bool:
    texts = [file for file in some_of(source.annotations(".txt")) if not is_class_file(file)]
    return any(source.partners.of(file) and _ROW.search(ends_of(file.path)) for file in texts)


def scan(source: SourceFolder) -> Scan:
    yaml = find_yaml(source)
    settings = read_yaml(yaml.path, source.encoding) if yaml else {}
    source.use(*filter(None, [yaml]))
    pose = "kpt_shape" in settings
    paired = pair_sidecars(source, (file for file in source.files if file.suffix == ".txt"))
    image_folders = {image.folder for image in paired}
    # A missing file means "no objects", but only in a folder that somebody has labelled.
    items = [
        Item(image, paired[image].path if image in paired else "")
        for image in source.images
        if image.folder in image_folders
    ]
    items = _apply_yaml(source, items + source.unlabelled_beside(items) if items else [], settings)
    source.tally["images without a label file, taken to hold no objects"] += sum(
        i.labels == "" for i in items
    )
    files = list(dict.fromkeys(paired[item.image] for item in items if item.labels))
    if not (rows := given_classes(source)):
        highest = (found for _, found in source.survey(partial(_highest_class, source.encoding, pose), files))
        rows = [Named(f"class {value}", value) for value in range(max(highest, default=0) + 1)]
        source.tally["classes named by number, for want of --classes"] += len(rows)
    classes, ids = object_classes(rows, "thing")
    tried = spread(files, _FILES_TRIED)
    outlined = not pose and _has_outlines(tried, source.encoding)
    if outlined and not source.options.rectangles and hold_poses(tried, source.encoding):
        cause = "the rows look like a box and its keypoints, but no YAML file has kpt_shape"
        remedy = "Add one like `kpt_shape: [17, 3]` to read the boxes. For polygons, pass --rectangles masks."
        raise DataError.of(tried[0].path, cause, remedy)
    rotated = outlined and are_boxes(source, _outlines(tried, source.encoding))
    class_ids = {row.value: ids[row.name] for row in rows}
    return Scan(
        classes, items, _Reader(classes, class_ids, outlined and not rotated, rotated, pose, source.encoding)
    )
