"""A dataset in which one camera shows only empty water in train, and its boats in val."""

from __future__ import annotations

import tempfile
from pathlib import Path

import cv2

import maritime_data as md

from .common import DATA
from .evidence import BURST, ONE_CORE, converted, every, folder

BLOCK = 16
CLEARANCE, LEAST_WIDTH = 32, 192
"""Pixels between a boat and the water that counts as empty, and the narrowest stretch of that."""
VESSEL = 2
"""The shore webcams' number for it."""


def empty_columns(sample: md.Sample) -> slice:
    """The widest stretch beside all of a frame's boats, on the grid of its JPEG blocks."""
    left = min(item.box[0] for item in sample.objects) - CLEARANCE
    right = max(item.box[2] for item in sample.objects) + CLEARANCE
    return slice(0, left) if left > sample.width - right else slice(right + -right % BLOCK, sample.width)


def with_new_camera(name: str) -> md.Dataset:
    """The shore webcams' frames, and of the camera in `name` empty parts of train frames and all of val."""
    if not (out := folder(f"shore-and-{name}")).exists():
        with tempfile.TemporaryDirectory() as scratch:
            _write_yolo(converted(name), Path(scratch))
            md.convert(scratch, out, runner=ONE_CORE)
    return md.open_dataset(out)


def _write_yolo(camera: md.Dataset, root: Path) -> None:
    for part in ("images", "labels"):
        for split in ("train", "val"):
            (root / part / split).mkdir(parents=True)
        for path in (DATA / "shore" / part).iterdir():
            (root / part / "train" / path.name).symlink_to(path)
    (root / "classes.txt").symlink_to(DATA / "shore/classes.txt")

    def write(sample: md.Sample, columns: slice, rows: str) -> None:
        cv2.imwrite(str(root / "images" / sample.split / f"{sample.id}.png"), sample.image[:, columns, ::-1])
        (root / "labels" / sample.split / f"{sample.id}.txt").write_text(rows)

    for sample in every(BURST, camera.select("train")):
        if (columns := empty_columns(sample)).stop - columns.start >= LEAST_WIDTH:
            write(sample, columns, "")
    for sample in camera.select("val"):
        rows = [
            f"{VESSEL} {(x0 + x1) / 2 / sample.width} {(y0 + y1) / 2 / sample.height} "
            f"{(x1 - x0) / sample.width} {(y1 - y0) / sample.height}"
            for x0, y0, x1, y1 in (item.box for item in sample.objects)
        ]
        write(sample, slice(None), "\n".join(rows))
