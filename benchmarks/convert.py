"""Time `convert` beside each format's official script, supervision and Datumaro.

Inputs of any size are made by linking the real datasets over and over. Each time is that of a whole
command, with images linked or not written. A peer's row says how many times as long it takes as we do.
"""

from __future__ import annotations

import argparse
import compileall
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from maritime_data.formats.masks.legend import MaskFile
from maritime_data.jobs import link_file, write_file

from .common import DATA, ROOT, Run, print_table, run_ours, run_peer, workspace


def repeat(things: Iterable[Any], count: int) -> Iterator[tuple[str, Any]]:
    """`count` of the things, round and round, each with a new name."""
    return ((f"{number:07d}", thing) for number, thing in enumerate(islice(cycle(things), count), 1))


def write_coco(path: Path, images: Iterable[Any], annotations: Iterable[Any], categories: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(f'{{"info": {{}}, "licenses": [], "images": {json.dumps(list(images))}, "annotations": [')
        file.writelines(", " * bool(index) + json.dumps(entry) for index, entry in enumerate(annotations))
        file.write(f'], "categories": {json.dumps(categories)}}}')


def coco_copies(file: Path, folder: Path, src: Path, count: int) -> tuple[list[Any], Iterator[Any], Any]:
    """Link the images, and give their records, (name, annotation) pairs and the categories."""
    document = json.loads(file.read_bytes())
    owned: dict[int, list[Any]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        owned[annotation["image_id"]].append(annotation)
    copies = list(repeat(document["images"], count))
    for name, image in copies:
        link_file(src / f"{name}.jpg", folder / image["file_name"])
    images = [image | {"id": int(name), "file_name": f"{name}.jpg"} for name, image in copies]
    annotations = (
        (name, entry | {"image_id": int(name)}) for name, image in copies for entry in owned[image["id"]]
    )
    return images, annotations, document["categories"]


def make_coco(src: Path, count: int) -> None:
    file = DATA / "coco/annotations/instances_val2017.json"
    images, annotations, categories = coco_copies(file, DATA / "coco/val2017", src / "train", count)
    numbered = (entry | {"id": number} for number, (_, entry) in enumerate(annotations, 1))
    write_coco(src / "annotations/instances_train.json", images, numbered, categories)
    (src / "images").mkdir()
    (src / "images/train").symlink_to(src / "train")  # where Datumaro looks


def make_panoptic(src: Path, count: int) -> None:
    real = DATA / "coco-panoptic"
    file = real / "panoptic_examples.json"
    images, annotations, categories = coco_copies(file, real / "input_images", src / "images/train", count)
    renamed = []
    for name, entry in annotations:
        link_file(
            src / f"annotations/panoptic_train/{name}.png", real / "panoptic_examples" / entry["file_name"]
        )
        renamed.append(entry | {"file_name": f"{name}.png"})
    write_coco(src / "annotations/panoptic_train.json", images, renamed, categories)


def cityscapes_with(*endings: str) -> Callable[[Path, int], None]:
    def make(src: Path, count: int) -> None:
        real = DATA / "cityscapes"
        for name, image in repeat(sorted(real.glob("leftImg8bit/train/aachen/*.png")), count):
            old, new = image.stem.removesuffix("_leftImg8bit"), f"train/aachen/aachen_{name}_000019"
            link_file(src / f"leftImg8bit/{new}_leftImg8bit.png", image)
            for ending in endings:
                link_file(
                    src / f"gtFine/{new}_gtFine_{ending}", real / f"gtFine/train/aachen/{old}_gtFine_{ending}"
                )
        (src / "imgsFine").mkdir()
        (src / "imgsFine/leftImg8bit").symlink_to(src / "leftImg8bit")  # where Datumaro looks

    return make


def make_labelme(src: Path, count: int) -> None:
    for name, file in repeat(sorted(DATA.glob("labelme/instances/*.json")), count):
        link_file(src / f"{name}.jpg", file.with_suffix(".jpg"))
        document = json.loads(file.read_bytes()) | {"imagePath": f"{name}.jpg"}
        write_file(src / f"{name}.json", json.dumps(document, indent=2).encode())


def link_sets(real: Path, src: Path, count: int, folders: dict[str, str]) -> list[str]:
    """Link the files that share a stem in each of the `folders`, given as {pattern: new folder}."""
    copies = list(repeat(sorted(path.stem for path in real.glob(next(iter(folders)))), count))
    for name, stem in copies:
        for pattern, folder in folders.items():
            file = real / pattern.replace("*", stem)
            link_file(src / folder / f"{name}{file.suffix}", file)
    return [name for name, _ in copies]


def make_voc_boxes(src: Path, count: int) -> None:
    folders = {"Annotations/*.xml": "Annotations", "JPEGImages/*.jpg": "JPEGImages"}
    write_file(
        src / "ImageSets/Main/train.txt", "\n".join(link_sets(DATA / "boats", src, count, folders)).encode()
    )
    write_file(src / "labelmap.txt", b"background:0,0,0::\nvessel:128,0,0::\n")


def make_voc_masks(src: Path, count: int) -> None:
    patterns = (
        "SegmentationClass/*.png",
        "SegmentationObject/*.png",
        "Annotations/*.xml",
        "JPEGImages/*.jpg",
    )
    names = link_sets(DATA / "voc", src, count, {pattern: pattern.partition("/")[0] for pattern in patterns})
    write_file(src / "ImageSets/Segmentation/train.txt", "\n".join(names).encode())


def make_yolo(src: Path, count: int) -> None:
    link_sets(DATA / "oil", src, count, {"labels/*.txt": "labels/train", "images/*.jpg": "images/train"})
    write_file(src / "data.yaml", b"train: images/train\nnames: [oil]\n")


def make_masks(src: Path, count: int) -> None:
    link_sets(DATA / "offroad", src, count, {"masks/*.png": "masks", "images/*.jpg": "images"})
    link_file(src / "classes.txt", DATA / "offroad/classes.txt")
    names = (src / "classes.txt").read_text().splitlines()
    meta: dict[str, Any] = {"label_map": dict(enumerate(names)), "background_label": "0"}
    palette = MaskFile.open(str(src / "masks/0000001.png")).palette
    meta["segmentation_colors"] = palette[: len(names)]
    write_file(src / "dataset_meta.json", json.dumps(meta).encode())  # Datumaro's class list


class Case(NamedTuple):
    make: Callable[[Path, int], None]
    peers: tuple[str, ...]
    """Those that can do this job."""


CASES = {
    "coco": Case(make_coco, ("official", "supervision", "datumaro")),
    "panoptic": Case(make_panoptic, ("datumaro",)),
    "labelme": Case(make_labelme, ("official", "supervision")),
    "cityscapes-polygons": Case(cityscapes_with("polygons.json"), ("official",)),
    "cityscapes": Case(cityscapes_with("labelIds.png", "instanceIds.png"), ("datumaro",)),
    "voc-boxes": Case(make_voc_boxes, ("supervision", "datumaro")),
    "voc-masks": Case(make_voc_masks, ("datumaro",)),
    "yolo": Case(make_yolo, ("supervision",)),
    "masks": Case(make_masks, ("datumaro",)),
}
PEERS = ("official", "supervision", "datumaro")
SUPERVISION_MOST = 2000
"""It keeps a full frame for each object: 10,000 COCO images would take about 40 GB."""


def measure(case: str, count: int, options: argparse.Namespace) -> Iterator[list[object]]:
    def seconds(run: Run) -> float:
        return run.cpu_seconds if options.cpu else run.seconds

    with workspace() as folder:
        src, out = folder / "source", folder / "out"
        CASES[case].make(src, count)
        ours = {}
        for workers in options.workers:
            run = ours[workers] = run_ours(
                "convert", src, out, "--images", "link", "--workers", workers, "--json"
            )
            if json.loads(run.output)["samples"] != count:
                raise SystemExit(f"{case}: expected {count} samples, got {run.output}")
            shutil.rmtree(out)
            yield [
                case,
                count,
                f"ours, {workers} workers",
                seconds(run),
                round(run.megabytes),
                *[""] * len(options.workers),
            ]
        for peer in (peer for peer in CASES[case].peers if peer in options.peers):
            if peer == "supervision" and count > SUPERVISION_MOST and case != "voc-boxes":
                continue
            run = run_peer(f"convert_{peer}", case, src, out)
            if (written := sum(1 for _ in out.rglob("*.png"))) < count / 2:  # some skip empty images
                raise SystemExit(f"{case}: {peer} wrote only {written} masks")
            shutil.rmtree(out)
            ratios = [f"{seconds(run) / seconds(own):.1f}×" for own in ours.values()]
            yield [case, count, peer, seconds(run), round(run.megabytes), *ratios]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000], help="numbers of images")
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none to time only us")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    options = parser.parse_args(argv)
    for package in ("maritime_data", "cli"):  # as pip does, and did for the peers
        compileall.compile_dir(ROOT / package, quiet=2)
    rows = [row for case in options.cases for count in options.sizes for row in measure(case, count, options)]
    against = [f"Against {workers} workers" for workers in options.workers]
    print_table(["Case", "Images", "Tool", "CPU s" if options.cpu else "Seconds", "MB", *against], rows)
