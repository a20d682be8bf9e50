"""Reading Cityscapes: label PNGs if there are any, else polygons, and camera files."""

from __future__ import annotations

import msgspec

from ...dataset import Calibration
from ..source import Scan, SourceFolder
from ..text import read_json
from .frames import FrameReader, find_frames
from .labels import class_table, read_labels


class _Lens(msgspec.Struct):
    fx: float
    fy: float
    u0: float
    v0: float


class _Mount(msgspec.Struct):
    pitch: float
    roll: float
    z: float


class _Camera(msgspec.Struct):
    intrinsic: _Lens
    extrinsic: _Mount


def _calibration(path: str, encoding: str | None) -> Calibration:
    camera = read_json(path, _Camera, encoding)
    lens, mount = camera.intrinsic, camera.extrinsic
    # Its axes are forward, left and up, so a positive roll makes the horizon rise to the right.
    return Calibration(lens.fx, lens.fy, lens.u0, lens.v0, mount.pitch, 0.0 - mount.roll, mount.z)


def scan(source: SourceFolder) -> Scan:
    items = []
    for item, files in find_frames(source):
        with source.collecting():
            if camera := files.pop("camera", None):
                item.calibration = _calibration(camera, source.encoding)
            sequence, _, frame = item.image.stem.rpartition("_")
            item.labels, item.group = files or None, sequence if frame.isdigit() and "_" in sequence else None
            items.append(item)
    class_pngs, instance_pngs = {"labelIds": "id"}, {"instanceIds": "id"}
    labels, numbering = read_labels(), "id" if source.options.full_ids else "trainId"
    if numbering == "trainId":
        class_pngs["labelTrainIds"] = instance_pngs["instanceTrainIds"] = numbering
    classes = class_table(labels, numbering)
    reader = FrameReader(
        labels, numbering, classes, class_pngs, instance_pngs, True, source.options.polygons, source.encoding
    )
    return Scan(classes, items, reader)
