"""Reading CVAT's XML: shapes on images, or tracks through the frames of a video."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

import msgspec

from ...dataset import DataError
from ...dataset.objects import Attributes
from ...jobs import Tally
from ..canvas import Canvas
from ..class_lists import Named, given_classes, object_classes, with_found
from ..layers import Layers, ShapeReader
from ..naming import File, split_of_folder, split_of_name
from ..source import Item, Scan, SourceFolder
from ..text import clean_name, number
from ..xml_files import root_children
from .shapes import DRAWN, Shape, add_shape

_MARK = re.compile(rb"<annotations[\s>].*?<(image\s[^>]*name=|track\s|meta>)", re.DOTALL)
_FRAME = re.compile(r"frame_(\d{1,9})")
_WITHOUT_AREA = ("tag", "points", "polyline", "skeleton")
_SHAPE = msgspec.msgpack.Decoder(Shape)


class _Labels(NamedTuple):
    file: str
    place: str
    size: tuple[float, ...]
    shapes: list[bytes]
    """Packed, as a video has many."""


class _Task(NamedTuple):
    name: str
    split: str | None
    video: bool
    size: tuple[float, ...]
    frames: range


class _Reader(ShapeReader):
    def __call__(self, item: Item, tally: Tally) -> Canvas:
        file, place, size, shapes = item.labels
        layers = Layers(Canvas(item.image.path, self.classes, tally, file, size, place))
        for index, shape in enumerate(map(_SHAPE.decode, shapes), 1):
            add_shape(layers, shape, self.class_ids[shape.label], f"{place}, shape {index}")
        return layers.draw(self.has_masks)


@dataclass
class _Document:
    """One XML file, as its elements stream by."""

    source: SourceFolder
    file: File
    items: list[Item] = field(default_factory=list)
    listed: list[Named] = field(default_factory=list)
    found: set[tuple[str, str]] = field(default_factory=set)
    """The tags and labels of its shapes."""
    tasks: dict[str, _Task] = field(default_factory=dict)
    frames: dict[tuple[str, int], list[bytes]] = field(default_factory=lambda: defaultdict(list))

    def read(self) -> _Document:
        handlers = {"meta": self._meta, "image": self._image, "track": self._track}
        images = 0
        for element in root_children(self.file.path, self.source.encoding):
            images += element.tag == "image"
            if handler := handlers.get(element.tag):
                handler(element)
            elif element.tag != "version":
                self.source.tally[f"CVAT <{element.tag[:40]}> elements left out, having no area"] += 1
        if self.frames or not images:
            self._video_frames()
        return self

    def _number(self, text: str | None, place: str) -> float:
        return number(text or "0", self.file.path, place)

    def _task(self, element: Element) -> _Task:
        blank = _Task(self.file.stem, None, False, (), range(0))
        return self.tasks.get(element.get("task_id", "")) or next(iter(self.tasks.values()), blank)

    def _split(self, subset: str | None) -> str | None:
        return (
            split_of_folder(subset or "")
            or split_of_name(self.file.stem)
            or split_of_folder(self.file.folder)
        )

    def _meta(self, meta: Element) -> None:
        for label in meta.iterfind("*/labels/label"):
            if label.findtext("type") not in _WITHOUT_AREA and (
                name := clean_name(label.findtext("name", ""))
            ):
                code = re.fullmatch(r"#([0-9a-fA-F]{6})", label.findtext("color", ""))
                red, green, blue = bytes.fromhex(code[1]) if code else (0, 0, 0)
                self.listed.append(Named(name, None, (red, green, blue) if code else None))
        for task in (*meta.iterfind("task"), *meta.iterfind("job"), *meta.iterfind("project/tasks/task")):
            size = [
                task.findtext(path) or meta.findtext(path)
                for path in ("original_size/width", "original_size/height")
            ]
            first, last = (
                int(self._number(task.findtext(f"{end}_frame"), "<meta>")) for end in ("start", "stop")
            )
            step = re.search(r"step=([1-9]\d{0,8})", task.findtext("frame_filter", ""))
            id = task.findtext("id", "")
            self.tasks[id] = _Task(
                clean_name(task.findtext("name", "")) or f"{self.file.folder or 'video'} {id}".strip(),
                self._split(task.findtext("subset")),
                task.findtext("mode") == "interpolation",
                tuple(self._number(side, "<meta>") for side in size),
                range(first, last + 1 if task.findtext("stop_frame") else 0, int(step[1]) if step else 1),
            )

    def _packed(self, element: Element, label: str | None, attributes: Attributes) -> list[bytes]:
        """The shape, or nothing if it has no area."""
        if element.tag not in DRAWN:
            self.source.tally[f"CVAT <{element.tag[:40]}> elements left out, having no area"] += 1
            return []
        if not (name := clean_name(label or "")):
            raise DataError.of(self.file.path, f"a <{element.tag}> has no label", "Label it.")
        self.found.add((element.tag, name))
        for child in element.iterfind("attribute"):
            text = (child.text or "").strip()
            attributes[child.get("name", "")] = {"true": True, "false": False}.get(text, text)
        return [msgspec.msgpack.encode(Shape(element.tag, name, dict(element.attrib), attributes))]

    def _image(self, element: Element) -> None:
        with self.source.collecting():
            name, task, subset = element.get("name", ""), self._task(element), element.get("subset")
            place, split = (
                f"image {name[:200]!r}",
                self._split(subset) if subset else task.split or self._split(None),
            )
            size = tuple(self._number(element.get(side), place) for side in ("width", "height"))
            shapes = [packed for child in element for packed in self._packed(child, child.get("label"), {})]
            image = self.source.find(f"{subset}/{name}" if subset else name, self.file, "", split)
            labels = _Labels(self.file.path, place, size, shapes)
            self.items.append(Item(image, labels, split, task.name if task.video else None))

    def _track(self, track: Element) -> None:
        place = f"track {track.get('id', '')[:40]}"
        id, task = int(self._number(track.get("id"), place)), track.get("task_id", "")
        for child in track:
            if child.tag != "attribute" and child.get("outside") != "1":
                child.set("group_id", child.get("group_id") or track.get("group_id", ""))
                frame = int(self._number(child.get("frame"), place))
                self.frames[task, frame] += self._packed(child, track.get("label"), {"track_id": id})

    def _video_frames(self) -> None:
        """An item for each frame: those without shapes hold no objects."""
        home = "" if self.source.options.image_folder else self.file.folder
        images = [
            image for image in self.source.images if f"{image.folder}/".startswith(f"{home}/".lstrip("/"))
        ]
        images = images or self.source.images
        several = len({task for task, _ in self.frames}) > 1 or len(self.tasks) > 1
        owners = {frame: id for id, frame in self.frames}
        numbered = [(int(match[1]), image) for image in images if (match := _FRAME.fullmatch(image.stem))]
        task = self._task(Element(""))
        if not numbered and not several and len(images) == len(task.frames):
            numbered = list(zip(task.frames, images, strict=True))  # CVAT sorts a task's images by name
        if len(dict(numbered)) < len(numbered) or len(owners) < len(self.frames):
            cause = "several videos have frames of the same number"
            raise DataError.of(self.file.path, cause, "Export each task on its own, into its own folder.")
        if missing := sorted(owners.keys() - dict(numbered).keys()):
            cause = f"{len(missing):,} of its frames have no image, the first being frame_{missing[0]:06d}"
            self.source.report(
                self.file.path, cause, "Export it again with `Save images`, or use --image-folder."
            )
        # A frame without shapes belongs to the task of the frame before it, or to the first in its folder.
        latest = {
            image.folder: owners[frame] for frame, image in sorted(numbered, reverse=True) if frame in owners
        }
        for frame, image in sorted(numbered):
            id = latest[image.folder] = owners.get(frame, latest.get(image.folder, ""))
            task = self._task(Element("", task_id=id))
            if frame in owners or several or not task.frames or frame in task.frames:
                labels = _Labels(
                    self.file.path, f"frame {frame}", task.size, self.frames.get((id, frame), [])
                )
                split = split_of_folder(image.folder) or task.split or self._split(None)
                self.items.append(Item(image, labels, split, task.name))


def recognises(source: SourceFolder) -> bool:
    return source.shows(_MARK, ".xml")


def scan(source: SourceFolder) -> Scan:
    documents = []
    for file in source.marked(_MARK, ".xml"):
        with source.collecting():
            documents.append(_Document(source, file).read())
            source.use(file)
    found = {pair for document in documents for pair in document.found}
    listed = [*(given_classes(source, deep=False) or ()), *(row for d in documents for row in d.listed)]
    classes, ids = object_classes(with_found(listed, {name for _, name in found}, source), None)
    has_masks = any(tag not in ("box", "cuboid") for tag, _ in found)
    return Scan(
        classes, [item for document in documents for item in document.items], _Reader(classes, ids, has_masks)
    )
