"""Open every export with pycocotools, labelme's own loader, supervision and Datumaro.

labelme needs Qt, so it has an environment of its own: `python -m venv .venv-labelme`, install labelme
there, or name another with MARITIME_DATA_LABELME. Fails if a tool misses an image or finds other classes.
"""

from __future__ import annotations

import argparse
import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

import maritime_data as md
from maritime_data.dataset import BACKGROUND, Object, Sample, rle
from maritime_data.dataset.boxes import window
from maritime_data.dataset.regions import class_areas

from .common import DATA, PEERS, ROOT, print_table, run, run_ours, workspace
from .export import CASES

LABELME = Path(os.environ.get("MARITIME_DATA_LABELME", ROOT / ".venv-labelme")) / "bin" / "python"
TOOLS = {
    "coco": ("pycocotools", "supervision", "datumaro"),
    "coco-polygons": ("pycocotools", "supervision", "datumaro"),
    "panoptic": ("datumaro",),
    "voc": ("supervision", "datumaro"),
    "labelme": ("labelme", "supervision"),
    "yolo": ("supervision",),
    "yolo-boxes": ("supervision", "datumaro"),
    "cityscapes": ("datumaro",),
}
MIN_AGREEMENT = 0.9
"""Tools that fill polygons in their own way move some pixels. Wrong classes or places move far more."""


def expected(sample: Sample, dataset: md.Dataset, case: str, tool: str) -> Counter[str]:
    """Pixels of each class, as this tool should find them."""
    if case in ("panoptic", "cityscapes") or (case, tool) == ("voc", "datumaro"):
        areas = class_areas(sample.mask, dataset.classes)
        return Counter({entry.name: int(areas[entry.id]) for entry in dataset.classes.entries[1:]})
    found = Counter[str]()
    for item in sample.objects:
        if not (item.crowd and case.startswith("yolo")):
            found[item.label] += item.width * item.height if case in ("voc", "yolo-boxes") else item.area
    return found


def compare(dataset: md.Dataset, found: dict[str, list[tuple[str, float]]], case: str, tool: str) -> float:
    """Over all images and classes: the smaller of the two pixel counts against the larger."""
    smaller = larger = 0
    for sample in dataset:
        ours, theirs = expected(sample, dataset, case, tool), Counter[str]()
        for name, area in found.get(sample.id, ()):
            theirs[name] += round(area) * (name != BACKGROUND)
        smaller, larger = smaller + (ours & theirs).total(), larger + (ours | theirs).total()
    return smaller / larger


def round_trip(dataset: md.Dataset, back: md.Dataset) -> list[str]:
    """Class pixels kept, objects kept exactly, and the mean IoU of each single object with its best match."""
    same = pixels = 0
    scores = []
    for old in dataset:
        new = back[back.positions[old.id]]
        same, pixels = same + (old.mask == new.mask).sum(), pixels + old.mask.size
        masks = {item.id: coco_rle(item, new) for item in new.objects if item.rle}
        for item in (item for item in old.objects if not item.crowd):
            others = [masks[o.id] for o in new.objects if o.rle and o.label == item.label]
            scores.append(
                coco_mask.iou([coco_rle(item, old)], others, [0] * len(others)).max() if others else 0
            )
    return [f"{same / pixels:.2%}", f"{scores.count(1)} of {len(scores)}", f"{sum(scores) / len(scores):.4f}"]


def coco_rle(item: Object, sample: Sample) -> dict[str, object]:
    size = sample.height, sample.width
    frame = np.zeros(size, bool)
    frame[window(item.box)] = item.mask
    return {"size": list(size), "counts": rle.encode(frame)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--round-trips", action="store_true", help="read the exports back ourselves instead")
    options, rows, failed = parser.parse_args(argv), [], False
    with workspace() as folder:
        run_ours("convert", DATA / "coco", folder / "dataset")
        dataset = md.open_dataset(folder / "dataset")
        for case in options.cases:
            run_ours("export", dataset.root, folder / case, "--format", *CASES[case].arguments.split())
            if options.round_trips:
                run_ours("convert", folder / case, folder / "back")
                rows.append([case, *round_trip(dataset, md.open_dataset(folder / "back"))])
                continue
            for tool in TOOLS[case]:
                if not (python := LABELME if tool == "labelme" else PEERS).exists():
                    raise SystemExit(f"{python} is missing, so {tool} cannot be run. See --help.")
                script = ROOT / "benchmarks/peers/open_exports.py"
                found = json.loads(run([python, script, tool, case, folder / case, *dataset.splits]).output)
                agreement = compare(dataset, found, case, tool)
                failed |= agreement < MIN_AGREEMENT or found.keys() != dataset.positions.keys()
                rows.append([case, tool, len(found), sum(map(len, found.values())), f"{agreement:.2%}"])
    if options.round_trips:
        print_table(["Export", "Class pixels kept", "Objects kept exactly", "Mean IoU"], rows)
    else:
        print_table(["Export", "Opened by", "Images", "Shapes", "Pixel counts agree"], rows)
    if failed:
        raise SystemExit("A tool did not find what was exported.")
