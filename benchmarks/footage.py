"""From the shore webcams' YOLO boxes to a pasted YOLO set, and again with another seed."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from maritime_data.jobs import link_file
from maritime_data.jobs.files import chosen_cache
from maritime_data.perception import vision_enabled, vision_remedy

from .common import COMMAND, DATA, print_table, run, workspace

CAMERA = "^.{8}"


def link_frames(src: Path, step: int) -> int:
    real = DATA / "shore"
    images = sorted(real.glob("images/*.jpg"))[::step]
    labels = (real / f"labels/{image.stem}.txt" for image in images)
    for file in (real / "classes.txt", *images, *filter(Path.exists, labels)):
        link_file(src / file.relative_to(real), file)
    return len(images)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth frame")
    parser.add_argument("--workers", type=int, default=2, help="and threads of the networks")
    parser.add_argument("--own-cache", action="store_true", help="use yours, so the first run may be warm")
    options = parser.parse_args(argv)
    if not vision_enabled():
        raise SystemExit(f"This needs the `vision` extra. {vision_remedy()}")
    own, rows = chosen_cache(), list[list[object]]()
    with workspace() as folder:
        if options.own_cache:
            os.environ["MARITIME_DATA_CACHE"] = str(own)
        src, boxes, split, pasted, yolo = (
            folder / name for name in ("src", "boxes", "split", "pasted", "yolo")
        )
        frames = link_frames(src, options.every)
        augment = ["augment", split, pasted, "--paste", "sea"]
        export = ["export", pasted, yolo, "--format", "yolo", "--boxes"]
        prepare = (
            ["convert", src, boxes, "--role", "sea=vessel"],
            ["split", boxes, split, "--group-by", CAMERA],
        )
        for name, lines in {
            "first": [*prepare, augment, export],
            "again": [[*augment, "--seed", 1], export],
        }.items():
            runs = [run([*COMMAND, *line, "--workers", options.workers], options.workers) for line in lines]
            print(runs[-2].output)
            for line, done in zip(lines, runs, strict=True):
                rows.append([name, line[0], done.seconds, done.cpu_seconds, round(done.megabytes)])
            rows.append([name, "all", sum(r.seconds for r in runs), sum(r.cpu_seconds for r in runs), ""])
    print_table([f"Run on {frames} frames", "Command", "s", "CPU s", "MB"], rows)
