"""Whether commands take more than ten times the CPU time on ten times the images.

The images are tiny and all differ, so that the work on the whole set is not hidden by that on each image.
For the readers, use `convert --sizes 1000 10000 --workers 1 --cpu --peers`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np

from maritime_data.dataset.images import encode_preview
from maritime_data.jobs import write_file
from maritime_data.perception import SWITCH

from .common import Run, print_table, run_ours, workspace

WIDTH, HEIGHT, SIDE = 96, 64, 12
FEWEST = 20
"""Images in the run that stands for start-up."""
BUOY_EVERY = 100
"""Only buoys are cut out, as GrabCut would hide all else."""


def make_boxes(src: Path, numbers: range) -> list[dict[str, object]]:
    """Write YOLO labels with every fifth image in val, and give guesses for those as COCO results."""
    write_file(src / "classes.txt", b"ship\nbuoy\n")
    guesses = list[dict[str, object]]()
    for number in numbers:
        rng, split, rows = np.random.default_rng(number), "train" if number % 5 else "val", ""
        image = cv2.resize(rng.integers(0, 256, (6, 8, 3), np.uint8), (WIDTH, HEIGHT))
        for k, (x, y) in enumerate(rng.integers(0, (WIDTH - SIDE, HEIGHT - SIDE), (3, 2)).tolist()):
            box = np.divide([(x + SIDE / 2, y + SIDE / 2), (SIDE, SIDE)], (WIDTH, HEIGHT))
            rows += f"{int(k == number % BUOY_EVERY == 0)} {' '.join(map(str, box.flat))}\n"
            guess = {"image_id": f"{number:x}z", "category_id": 1}
            guesses += [
                guess | {"bbox": [x + shift, y, SIDE, SIDE], "score": rng.random()}
                for shift in ((0, 2, 9) if split == "val" else ())
            ]
        write_file(src / f"images/{split}/{number:x}z.jpg", encode_preview(image))
        write_file(src / f"labels/{split}/{number:x}z.txt", rows.encode())
    return guesses


def measure(folder: Path, count: int, commands: list[str]) -> dict[str, Run]:
    src, new, dataset, out = (folder / name for name in ("src", "new", "dataset", "out"))
    guesses = make_boxes(src, range(count))
    make_boxes(new, range(count, count + count // 10))
    write_file(first := folder / "a.json", json.dumps(guesses).encode())
    write_file(second := folder / "b.json", json.dumps(guesses[::2]).encode())
    one = ("--workers", 1)
    lines = {
        "convert": [src, dataset, *one],
        "masks": [dataset, out, "--class", "buoy", *one],
        "tile": [dataset, out, "--size", HEIGHT, *one],
        "compare": [dataset, first, second, "--out", out, *one],
        "add": [dataset, new, out, *one],
    }
    runs = {}
    for name in ("convert", *commands):
        runs[name] = run_ours(name, *lines[name])
        shutil.rmtree(out, ignore_errors=True)
    return runs


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="the smaller number of images")
    parser.add_argument("--commands", nargs="*", default=["masks", "tile", "compare", "add"])
    options = parser.parse_args(argv)
    os.environ[SWITCH] = "0"
    sizes, found = (FEWEST, FEWEST, options.size, 10 * options.size), []
    for count in sizes:  # the first run compiles
        with workspace() as folder:
            found.append(measure(folder, count, options.commands))
    rows = []
    for name in found[0]:
        start, small, large = (runs[name].cpu_seconds for runs in found[1:])
        each = np.subtract([small, large], start) / np.subtract(sizes[2:], FEWEST)
        megabytes = " and ".join(f"{runs[name].megabytes:.0f}" for runs in found[2:])
        rows.append([name, small, large, " and ".join(f"{1000 * time:.2f}" for time in each), megabytes])
    header = [f"CPU s for {count:,}" for count in sizes[2:]]
    print_table(["Command", *header, "ms an image, less start-up", "MB"], rows)
