"""Time `export` beside supervision and Datumaro, on COCO images linked over and over.

All tools write the images too. "Call" sets the export calls against each other, a peer's data being in memory
already and ours on disk. "Command" adds our start-up, but not the peer's. "From COCO" adds our `convert`, and
the peer's start-up and loading. A peer's row says how many times as long it takes as we do.
"""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Iterator
from typing import NamedTuple

from .common import Run, print_table, run, run_ours, run_peer, workspace
from .convert import SUPERVISION_MOST, WARM_UP, make_coco

PEERS = ("supervision", "datumaro")
TIMED_COMMAND = """
import atexit, os, time, maritime_data_cli.main as cli
import maritime_data.formats.exporting
wall, cpu = time.perf_counter(), sum(os.times()[:4])
atexit.register(lambda: print(time.perf_counter() - wall, sum(os.times()[:4]) - cpu))
cli.main()
"""
"""It ends by printing what the peers' scripts do."""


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
    def seconds(done: Run) -> float:
        return done.cpu_seconds if options.cpu else done.seconds

    def call(done: Run) -> float:
        return float(done.output.split()[-1 if options.cpu else -2])

    with workspace() as folder:
        src, dataset, out = folder / "source", folder / "dataset", folder / "out"
        make_coco(src, count)
        workers = ("--workers", options.workers)
        reading = seconds(run_ours("convert", src, dataset, "--images", "link", *workers))
        for case in options.cases:
            line = ["export", dataset, out, "--format", *CASES[case].arguments.split(), *workers, "--json"]
            done = run([sys.executable, "-c", TIMED_COMMAND, *line])
            if json.loads(done.output.splitlines()[0])["samples"] != count:
                raise SystemExit(f"{case}: expected {count} samples, got {done.output}")
            shutil.rmtree(out)
            ours = call(done), seconds(done), reading + seconds(done)
            yield [case, count, "ours", *ours, round(done.megabytes), "", "", ""]
            for peer in (peer for peer in CASES[case].peers if peer in options.peers):
                if peer == "supervision" and count > SUPERVISION_MOST:
                    continue
                done = run_peer(f"export_{peer}", case, src, out)
                if (written := sum(path.is_file() for path in out.rglob("*"))) < count:
                    raise SystemExit(f"{case}: {peer} wrote only {written} files")
                shutil.rmtree(out)
                theirs = call(done), call(done), seconds(done)
                ratios = [f"{a / b:.1f}×" for a, b in zip(theirs, ours, strict=True)]
                yield [case, count, peer, *theirs, round(done.megabytes), *ratios]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000], help="numbers of images")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none to time only us")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    options = parser.parse_args(argv)
    unit = "CPU s" if options.cpu else "s"
    spans = ("Call", "Command", "From COCO")
    header = ["Case", "Images", "Tool", *(f"{span} ({unit})" for span in spans), "MB", *spans]
    list(measure(WARM_UP, options))
    print_table(header, [row for count in options.sizes for row in measure(count, options)])
