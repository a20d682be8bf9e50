"""Time `export` beside supervision and Datumaro, on COCO images linked over and over.

All tools write the images too. "Writing" is our whole command, start-up included, against a peer's export
call alone, its data being in memory already. "From COCO" adds our `convert`, and the peer's start-up and
loading. A peer's row says how many times as long it takes as we do.
"""

from __future__ import annotations

import argparse
import json
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from .common import Run, print_table, run_ours, run_peer, workspace
from .convert import SUPERVISION_MOST, make_coco

PEERS = ("supervision", "datumaro")


class Case(NamedTuple):
    arguments: str
    peers: tuple[str, ...]
    """Those that can do this job."""


CASES = {
    "coco": Case("coco", PEERS),
    "coco-polygons": Case("coco --polygons", PEERS),
    "panoptic": Case("panoptic", ("datumaro",)),
    "voc": Case("voc", ("datumaro",)),
    "labelme": Case("labelme", ("supervision",)),
    "yolo": Case("yolo --polygons", ("supervision",)),
    "yolo-boxes": Case("yolo --boxes", PEERS),
    "cityscapes": Case("cityscapes", ("datumaro",)),
    "masks": Case("masks", ("datumaro",)),
}


def measure(count: int, options: argparse.Namespace) -> Iterator[list[object]]:
    def seconds(run: Run) -> float:
        return run.cpu_seconds if options.cpu else run.seconds

    with workspace() as folder:
        src, dataset, out = folder / "source", folder / "dataset", folder / "out"
        make_coco(src, count)
        workers = ("--workers", options.workers)
        reading = seconds(run_ours("convert", src, dataset, "--images", "link", *workers))
        for case in options.cases:
            run = run_ours(
                "export", dataset, out, "--format", *CASES[case].arguments.split(), *workers, "--json"
            )
            if json.loads(run.output)["samples"] != count:
                raise SystemExit(f"{case}: expected {count} samples, got {run.output}")
            shutil.rmtree(out)
            ours = seconds(run), reading + seconds(run)
            yield [case, count, "ours", *ours, round(run.megabytes), "", ""]
            for peer in (peer for peer in CASES[case].peers if peer in options.peers):
                if peer == "supervision" and count > SUPERVISION_MOST:
                    continue
                run = run_peer(f"export_{peer}", case, src, out)
                if (written := sum(path.is_file() for path in out.rglob("*"))) < count:
                    raise SystemExit(f"{case}: {peer} wrote only {written} files")
                shutil.rmtree(out)
                theirs = float(run.output.split()[-1 if options.cpu else -2]), seconds(run)
                ratios = [f"{a / b:.1f}×" for a, b in zip(theirs, ours, strict=True)]
                yield [case, count, peer, *theirs, round(run.megabytes), *ratios]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000], help="numbers of images")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none to time only us")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    options = parser.parse_args(argv)
    unit = "CPU s" if options.cpu else "s"
    header = [
        "Case",
        "Images",
        "Tool",
        f"Writing ({unit})",
        f"From COCO ({unit})",
        "MB",
        "Writing",
        "From COCO",
    ]
    print_table(header, [row for count in options.sizes for row in measure(count, options)])
