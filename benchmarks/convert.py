"""Time `convert` beside each format's official script, supervision and Datumaro.

Inputs of any size are made by linking the real datasets over and over. Each time is that of a whole
command, with images linked or not written. A peer's row says how many times as long it takes as we do.
"""

from __future__ import annotations

import argparse
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from msgspec.json import encode
from pycocotools import mask as coco_mask

from maritime_data.dataset import rle
from maritime_data.formats.masks.legend import MaskFile
from maritime_data.jobs import link_file, write_file

from .common import DATA, Run, print_table, run_ours, run_peer, workspace


def repeat(things: Iterable[Any], count: int) -> Iterator[tuple[str, Any]]:
    """`count` of the things, round and round, each with a new name."""
    return ((f"{number:07d}", thing) for number, thing in enumerate(islice(cycle(things), count), 1))


def write_coco(path: Path, images: Iterable[Any], annotations: Iterable[Any], categories: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    head = {"info": {}, "licenses": [], "images": list(images)}
    with path.open("wb") as file:
        file.write(encode(head)[:-1] + b',"annotations":[')
        file.writelines(b"," * bool(index) + encode(entry) for index, entry in enumerate(annotations))
        file.write(b'],"categories":%b}' % encode(categories))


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


def coco_objects(src: Path, count: int) -> tuple[list[tuple[Any, list[Any]]], dict[int, str]]:
    """Link COCO's images into `src`, and give each one's record and outlined objects, and the class names."""
    file = DATA / "coco/annotations/instances_val2017.json"
    images, annotations, categories = coco_copies(file, DATA / "coco/val2017", src, count)
    owned: dict[int, list[Any]] = {image["id"]: [] for image in images}
    for _, entry in annotations:
        owned[entry["image_id"]] += [entry] * (not entry["iscrowd"])
    names = {category["id"]: category["name"].replace(" ", "-") for category in categories}
    return [(image, owned[image["id"]]) for image in images], names


def make_cvat(src: Path, count: int) -> None:
    images, names = coco_objects(src / "images", count)
    labels = "".join(f"<label><name>{name}</name><attributes/></label>" for name in names.values())
    lines = [f"<annotations><version>1.1</version><meta><task><labels>{labels}</labels></task></meta>"]
    for number, (image, objects) in enumerate(images):
        lines.append(
            '<image id="{}" name="{file_name}" width="{width}" height="{height}">'.format(number, **image)
        )
        for entry in objects:
            flat = entry["segmentation"][0]
            points = ";".join(f"{x},{y}" for x, y in zip(flat[::2], flat[1::2], strict=True))
            lines.append(f'<polygon label="{names[entry["category_id"]]}" occluded="0" points="{points}"/>')
        lines.append("</image>")
    write_file(src / "annotations.xml", "\n".join([*lines, "</annotations>"]).encode())


def make_label_studio(src: Path, count: int) -> None:
    images, names = coco_objects(src / "images", count)
    tasks = []
    for image, objects in images:
        size, results = (image["width"], image["height"]), []
        for entry in objects:
            points = (np.reshape(entry["segmentation"][0], (-1, 2)) * 100 / size).tolist()
            value = {"points": points, "polygonlabels": [names[entry["category_id"]]]}
            results.append(
                {"original_width": size[0], "original_height": size[1], "from_name": "label", "value": value}
            )
        tasks.append(
            {"data": {"image": f"/data/upload/1/{image['file_name']}"}, "annotations": [{"result": results}]}
        )
    write_file(src / "project.json", json.dumps(tasks).encode())


def make_csv_boxes(src: Path, count: int) -> None:
    images, names = coco_objects(src / "images", count)
    lines = ["image,class,x,y,w,h"]
    for image, objects in images:
        rows = [",".join(map(str, [names[entry["category_id"]], *entry["bbox"]])) for entry in objects]
        lines += (f"{image['file_name']},{row}" for row in rows or [",,,,"])
    write_file(src / "boxes.csv", "\n".join(lines).encode())


def make_csv_runs(src: Path, count: int) -> None:
    lines, known = ["ImageId,EncodedPixels"], dict[int, str]()
    for image, objects in coco_objects(src / "train", count)[0]:
        for entry in (entry for entry in objects if entry["id"] not in known):
            filled = coco_mask.merge(
                coco_mask.frPyObjects(entry["segmentation"], image["height"], image["width"])
            )
            runs = rle.parse(filled["counts"])
            pairs = zip(runs.cumsum()[::2] + 1, runs[1::2], strict=False)
            known[entry["id"]] = " ".join(f"{start} {length}" for start, length in pairs)
        lines += (f"{image['file_name']},{row}" for row in [known[entry["id"]] for entry in objects] or [""])
    write_file(src / "ship_segmentations.csv", "\n".join(lines).encode())


def make_mot(src: Path, count: int) -> None:
    images, names = coco_objects(src / "img1", count)
    numbers = {id: number for number, id in enumerate(names, 1)}
    rows = (
        [image["id"], track, *entry["bbox"], 1, numbers[entry["category_id"]], 1]
        for image, objects in images
        for track, entry in enumerate(objects, 1)
    )
    write_file(src / "gt/gt.txt", "\n".join(",".join(map(str, row)) for row in rows).encode())
    write_file(src / "gt/labels.txt", "\n".join(names.values()).encode())


def make_dota(src: Path, count: int) -> None:
    images, names = coco_objects(src / "train/images", count)
    for image, objects in images:
        rows = []
        for entry in objects:
            corners = cv2.boxPoints(cv2.minAreaRect(np.float32(entry["segmentation"][0]).reshape(-1, 2)))
            rows.append(
                f"{' '.join(f'{value:.1f}' for value in corners.flat)} {names[entry['category_id']]} 0\n"
            )
        write_file(
            src / "train/labelTxt" / Path(image["file_name"]).with_suffix(".txt"), "".join(rows).encode()
        )


def make_hrsc(src: Path, count: int) -> None:
    tags = "".join(f"<mbox_{tag}>{{:.4f}}</mbox_{tag}>" for tag in ("cx", "cy", "w", "h", "ang"))
    for image, objects in coco_objects(src / "AllImages", count)[0]:
        ships = ""
        for entry in objects:
            centre, size, degrees = cv2.minAreaRect(np.float32(entry["segmentation"][0]).reshape(-1, 2))
            ships += f"<HRSC_Object>{tags.format(*centre, *size, np.radians(degrees))}</HRSC_Object>"
        xml = f"<HRSC_Image><HRSC_Objects>{ships}</HRSC_Objects></HRSC_Image>"
        write_file(src / "Annotations" / Path(image["file_name"]).with_suffix(".xml"), xml.encode())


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
    "cvat": Case(make_cvat, ("datumaro",)),
    "label-studio": Case(make_label_studio, ()),
    "csv-boxes": Case(make_csv_boxes, ()),
    "csv-runs": Case(make_csv_runs, ()),
    "mot": Case(make_mot, ("datumaro",)),
    "dota": Case(make_dota, ()),
    "hrsc": Case(make_hrsc, ()),
}
PEERS = ("official", "supervision", "datumaro")
SUPERVISION_MOST = 2000
"""It keeps a full frame for each object: 10,000 COCO images would take about 40 GB."""
WARM_UP = 10
"""Images in a first run that is not reported, as it compiles the libraries."""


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
    list(measure(options.cases[0], WARM_UP, options))
    rows = [row for case in options.cases for count in options.sizes for row in measure(case, count, options)]
    against = [f"Against {workers} workers" for workers in options.workers]
    print_table(["Case", "Images", "Tool", "CPU s" if options.cpu else "Seconds", "MB", *against], rows)
