"""How time and memory grow with a COCO-like dataset, and how much of a command one process does alone.

The real COCO images are linked over and over. `augment` pastes on a tenth of them, which bounds the
disk that it needs, but surveys all of them and fills the whole donor bank.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

from .common import print_table, run, run_ours, workspace
from .convert import CASES

OPEN_ONE = "import sys, maritime_data as md; s = md.open_dataset(sys.argv[1])[-1]; s.image, s.mask"
PARENT_CPU = """
import atexit, time
from maritime_data_cli.main import main
atexit.register(lambda: print(time.process_time()))
main()
"""
REMEMBER_SURVEYS = """
import msgspec
from maritime_data.augment.fitting.survey import Surveyor
survey, seen = Surveyor.survey, {}
def remembered(self, sample, **options):
    found = seen.get(sample.hash) or seen.setdefault(sample.hash, survey(self, sample, **options))
    return msgspec.structs.replace(found, id=sample.id)
Surveyor.survey = remembered
"""
REMEMBER_MASKS = """
import os
from maritime_data.formats.converting import _Loader
from maritime_data.jobs import writer
load, encode, seen = _Loader.__call__, writer.encode_mask, {}
def loaded(self, item, tally):
    list(item.labels.annotations)
    if (file := os.stat(item.image.path).st_ino) not in seen:
        seen[file] = load(self, item, tally)
    return seen[file].replace(id=item.id)
def encoded(mask, palette):
    return (seen.get(key := str(id(mask))) or seen.setdefault(key, (encode(mask, palette), mask)))[0]
_Loader.__call__, writer.encode_mask = loaded, encoded
"""
REMEMBER = {"augment": REMEMBER_SURVEYS, "convert": REMEMBER_MASKS}
PASTE = ["--paste", "person", "--paste", "car", "--paste", "bottle", "--on", "background"]


def measure(folder: Path, count: int, options: argparse.Namespace) -> list[list[object]]:
    src, dataset, out = folder / "src", folder / "dataset", folder / "out"
    CASES["coco"].make(src, count)
    lines = {
        "convert": ["convert", src, dataset, "--images", "link"],
        "augment": [
            "augment",
            dataset,
            out,
            *PASTE,
            "--probability",
            options.probability,
            "--images",
            "link",
        ],
        "export": ["export", dataset, out, "--format", "coco", "--images", "link"],
        "split": ["split", dataset, out, "--images", "link"],
        "merge": ["merge", dataset, out, "--images", "link"],
        "stats": ["stats", dataset],
        "validate": ["validate", dataset],
    }
    rows: list[list[object]] = []
    for name in dict.fromkeys(["convert", *options.commands]):
        done = run(
            [
                sys.executable,
                "-c",
                REMEMBER.get(name, "") * options.remember + PARENT_CPU,
                *lines[name],
            ]
        )
        alone = float(done.output.split()[-1])
        parent = f"{alone / done.cpu_seconds:.1%}, {1000 * alone / count:.2f} ms an image"
        rows.append([name, count, done.seconds, done.cpu_seconds, round(done.megabytes), parent])
        shutil.rmtree(out, ignore_errors=True)
    opened = min(run([sys.executable, "-c", OPEN_ONE, dataset]) for _ in range(3))
    rows.append(
        ["open, and read one sample", count, opened.seconds, opened.cpu_seconds, round(opened.megabytes), ""]
    )
    shutil.rmtree(folder)
    return rows


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[11_800, 118_000])
    parser.add_argument("--commands", nargs="*", default=["augment", "export", "merge", "stats"])
    parser.add_argument("--probability", type=float, default=0.1, help="of pasting on an image")
    parser.add_argument(
        "--remember",
        action="store_true",
        help="convert and survey each real image once: for memory, not time",
    )
    options = parser.parse_args(argv)
    print(f"--help: {min(run_ours('--help').seconds for _ in range(5)):.2f} s")
    with workspace() as folder:
        for count in options.sizes:
            rows = measure(folder / str(count), count, options)
            print_table(["Command", "Images", "s", "CPU s", "MB", "CPU in the parent"], rows)
