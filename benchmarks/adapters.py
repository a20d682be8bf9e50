"""Time each adapter against `CopyPaste` itself: 8 pastes on Cityscapes frames, in CPU time.

Run it with .venv-trainers/bin/python, which `make test-trainers` sets up.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import maritime_data as md
from maritime_data import adapters
from maritime_data.adapters.for_ultralytics import PasteOnLoad
from maritime_data.adapters.targets import Bridge
from maritime_data.adapters.yolo_labels import fitting_dataset
from maritime_data.dataset.boxes import window

from .common import DATA, NO_TELEMETRY, cpu_ms, print_table, workspace
from .paste import CLASSES

Calls = dict[str, list[Callable[[], object]]]
"""For each case, a call for each frame. The first two are the native ones."""


def native(paste: md.CopyPaste, frames: list[md.Sample], class_mask: bool) -> Calls:
    """On a sample that is kept, and on its arrays, which must be recognised and measured at each call."""
    epochs, labels = count(), "class mask" if class_mask else "polygons"

    def on_arrays(frame: md.Sample) -> object:
        given = (frame.mask, ()) if class_mask else (None, frame.objects)
        return paste.on_arrays(frame.image, *given, key=frame.id, epoch=next(epochs))

    return {
        f"CopyPaste, {labels}": [lambda frame=frame: paste(frame, next(epochs)) for frame in frames],
        f"on_arrays, {labels}": [partial(on_arrays, frame) for frame in frames],
    }


def with_class_masks(dataset: md.Dataset) -> Calls:
    import albumentations
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms.v2.functional import to_image

    paste, frames, names = md.CopyPaste(dataset, CLASSES, count=8), list(dataset), dataset.classes.names
    boxed = albumentations.BboxParams("pascal_voc", label_fields=["labels"])
    plain = albumentations.Compose([adapters.AlbumentationsPaste(paste)])
    full = albumentations.Compose([adapters.AlbumentationsPaste(paste, names)], bbox_params=boxed)
    empty = albumentations.Compose([albumentations.NoOp()], bbox_params=boxed)
    vision, step = adapters.TorchvisionPaste(paste, names), adapters.MMPaste(paste)
    calls = native(paste, frames, class_mask=True)
    for frame in frames:
        boxes = np.array([item.box for item in frame.objects], np.float32)
        labels = np.array([dataset.classes[item.label].id for item in frame.objects])
        planes = np.zeros((len(boxes), frame.height, frame.width), np.uint8)
        for plane, item in zip(planes, frame.objects, strict=True):
            plane[window(item.box)] = item.mask
        arrays, image = {"image": frame.image, "mask": frame.mask}, to_image(Image.fromarray(frame.image))
        target = {
            "mask": tv_tensors.Mask(frame.mask),
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=frame.mask.shape),
            "labels": torch.from_numpy(labels),
        }
        results = {"img": frame.image[..., ::-1].copy(), "gt_seg_map": frame.mask, "img_path": frame.id}
        cases = {
            "Albumentations, class mask": partial(plain, **arrays),
            "Albumentations, with boxes": partial(full, **arrays, bboxes=boxes, labels=labels),
            "Of that, a pipeline that does nothing": partial(empty, **arrays, bboxes=boxes, labels=labels),
            "torchvision, class mask": partial(vision, image, target["mask"]),
            "torchvision, with boxes": partial(vision, image, target),
            "torchvision, with a plane for each object": partial(
                vision, image, target | {"masks": tv_tensors.Mask(planes)}
            ),
            "MMSegmentation": lambda results=results: step(dict(results)),
        }
        for name, call in cases.items():
            calls.setdefault(name, []).append(call)
    return calls


class Bare:
    """Stands in for Ultralytics' dataset, whose own work is not timed."""

    use_obb = False

    def update_labels_info(self, labels: dict) -> dict:
        return labels


def with_yolo_labels(dataset: md.Dataset, out: Path) -> Calls:
    md.export(dataset, out, "yolo", images="link")
    loaded, names = [], dict(enumerate(dataset.classes.names))
    for path in sorted(out.glob("images/train/*")):
        lines = (out / f"labels/train/{path.stem}.txt").read_text().splitlines()
        rows = [np.array(line.split(), np.float32) for line in lines]
        rings = [row[1:].reshape(-1, 2) for row in rows]
        boxes = np.array([[*(ring.min(0) + ring.max(0)) / 2, *np.ptp(ring, axis=0)] for ring in rings])
        labels = {"cls": np.array([row[:1] for row in rows]), "bboxes": boxes, "segments": rings}
        loaded.append({"im_file": str(path), "img": cv2.imread(path), **labels})
    samples = fitting_dataset(loaded, {}, names, False, None)
    paste = md.CopyPaste(samples, CLASSES, on="background", count=8)
    calls = native(paste, list(samples), class_mask=False)
    for name, outlines in (("polygons", True), ("boxes", False)):
        hook, rows = PasteOnLoad(Bare(), Bridge(paste, names), outlines), {} if outlines else {"segments": []}
        calls[f"Ultralytics, {name}"] = [lambda h=hook, r=labels | rows: h(dict(r)) for labels in loaded]
    return calls


def timed(calls: Calls, rounds: int) -> list[tuple[str, float, str, str]]:
    times = cpu_ms(calls, rounds)
    kept, arrays, *_ = times.values()
    return [(name, ms, f"{ms / kept:.2f}×", f"{ms / arrays:.2f}×") for name, ms in times.items()]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args(argv).rounds
    os.environ.update(NO_TELEMETRY, OMP_NUM_THREADS="1")
    cv2.setNumThreads(0)
    with workspace() as folder:
        dataset = md.open_dataset(DATA / "cityscapes", "train")
        groups = with_class_masks(dataset), with_yolo_labels(dataset, folder / "yolo")
        print_table(
            ["", "CPU ms", "Against a kept sample", "Against on_arrays"],
            [row for calls in groups for row in timed(calls, rounds)],
        )
