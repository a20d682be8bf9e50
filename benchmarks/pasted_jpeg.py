"""Size and CPU time of `augment` on 1080p JPEG frames with labelled water, with a cold cache.

The frames are the shore webcams' that have model-labelled water. An ellipse in each vessel's box stands in
for its mask. For memory, enlarge a few: `--frames 4 --size 5472 3648`.
"""

from __future__ import annotations

import argparse
import os
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import maritime_data as md
from maritime_data.augment import undo
from maritime_data.dataset import ImageFile, Source
from maritime_data.dataset.boxes import window
from maritime_data.dataset.images import encode_preview
from maritime_data.jobs import Tally, staged, write_dataset
from maritime_data.jobs.resources import peak_memory

from .common import DATA, print_table, workspace
from .surface_examples import WATER, shore_cases, shore_labels

CLASSES = md.ClassTable.from_names(["background", "water", "ship"])
SIZE, VESSEL, ONE = [1920, 1080], 2, md.Runner(1)


def frame(size: list[int], task: tuple[str, dict], _: Tally) -> md.Sample:
    name, case = task
    file, objects = ImageFile.open(DATA / f"shore/images/{name}.jpg"), []
    if size != SIZE:
        file = ImageFile.from_bytes(encode_preview(cv2.resize(file.decode(), size), 90), name)
    mask = cv2.resize((shore_labels(case) == WATER).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    for line in (DATA / f"shore/labels/{name}.txt").read_text().splitlines():
        label, *fractions = map(float, line.split())
        x, y, width, height = np.rint(np.multiply(fractions, size * 2)).astype(int).tolist()
        if label == VESSEL:
            plane = cv2.ellipse(np.zeros_like(mask), ((x, y), (width, height), 0), 1, -1) > 0
            mask[plane] = CLASSES["ship"].id
            objects.append(md.Object.from_mask(len(objects) + 1, "ship", plane))
    return md.Sample.create(file, mask, objects, id=name)


def bytes_in(*folders: Path) -> int:
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8, help="pastes wanted in each frame")
    parser.add_argument("--frames", type=int, help="by default all")
    parser.add_argument("--size", type=int, nargs=2, default=SIZE, help="to which the frames are enlarged")
    given = parser.parse_args(argv)
    options = md.PasteOptions(paste=("ship",), count=given.count)
    os.environ["MARITIME_DATA_VISION"] = "0"
    cv2.setNumThreads(0)
    tasks = [(name, case) for name, case in shore_cases().items() if case["size"] == SIZE][: given.frames]
    header = {"classes": CLASSES, "sources": [Source("", "shore", ("water", "ship"))], "history": []}
    with workspace() as folder:
        plain, out = folder / "plain", folder / "pasted"
        with staged(plain, command="benchmark", inputs=[], settings=None, runner=ONE) as stage:
            write_dataset(stage, partial(frame, given.size), tasks, len(tasks), label="", **header)
        for cache in ("imports", "cold"):
            os.environ["MARITIME_DATA_CACHE"], start = str(folder / cache), time.process_time()
            pastes = md.augment_dataset(plain, out, options, runner=ONE).pastes
        middle, peak = time.process_time(), peak_memory()
        for sample in md.open_dataset(plain):
            encode_preview(sample.image, 90)
        ours, floor = middle - start, time.process_time() - middle
        exact = kept = 0
        for old, new in zip(md.open_dataset(plain), md.open_dataset(out), strict=True):
            changed = (old.image != new.image).any(axis=2)
            for patch in new.patches.values():
                changed[window(patch.box)] = False
            exact, kept = exact + np.array_equal(undo(new).image, old.image), kept + (not changed.any())
        rows = [
            ("Frames, pastes", f"{len(tasks)}, {pastes}"),
            (
                "Size of the images, against their source",
                bytes_in(out / "images") / bytes_in(plain / "images"),
            ),
            ("Of the whole folder", bytes_in(out) / bytes_in(plain)),
            ("Without its report and saved model", bytes_in(*out.glob("*/")) / bytes_in(plain)),
            ("Frames unchanged outside their patches", kept),
            ("Frames that undo restores exactly", exact),
            ("CPU ms a frame", 1000 * ours / len(tasks)),
            ("Against one decode and one encode", ours / floor),
            ("Peak MB", peak >> 20),
        ]
        print_table(["", ""], rows)
