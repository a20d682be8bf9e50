"""Mark-YOLO on rendered landing marks, pruned to the paper's size, and how it carries over to a real pad.

Name the parts to run, in order. They are short runs on one core, and resume after a kill.
docs/detectors.md gives the methods and the results.
"""

from __future__ import annotations

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torchvision.ops import box_iou

import maritime_data as md
from maritime_data.dataset import ImageFile
from maritime_data.dataset.boxes import grow, window
from maritime_data.dataset.images import encode_image
from maritime_data.jobs import write_file
from maritime_data.landing import find_marks, load_detector
from maritime_data.landing.alignment import ellipse_frame, rectify, scaling
from maritime_data.models.measure import count_macs, count_parameters
from maritime_data.synthetic import build_landing_marks
from maritime_data.training import Predictor, PrunePlan, Trained, preset, prune, train
from maritime_data.training.hardware import one_thread
from maritime_data.training.runs import CHECKPOINT

from .common import DATA, print_table
from .evidence import ONE_CORE, converted, every, folder
from .ships import cpu_ms

BACKGROUNDS = ("offroad/images", "oil/images", "york-urban")
PAPER_SIDE, PAPER_GFLOPS, PAPER_MEGABYTES = 416, 0.933, 2.49
PICTURED = "img_029"
"""The photograph of the pad that its picture is cut from. It is not among those that are scored."""
OTHERS = 50

SETTINGS = preset("mark-yolo-cpu")
PLAN = PrunePlan(
    max_gflops=PAPER_GFLOPS * (SETTINGS.size[0] / PAPER_SIDE) ** 2, max_megabytes=PAPER_MEGABYTES
)
PRUNING: dict[str, object] = {"steps": 700}
RUNS = ("mark-yolo", "mark-yolo-pruned", "yolov3-tiny")


def rendered(name: str = "marks", pictures: tuple[Path, ...] = ()) -> md.Dataset:
    """A dataset with the recipe's defaults."""
    for source in BACKGROUNDS:
        if not (copy := folder("backgrounds") / Path(source).parts[0]).exists():
            shutil.copytree(DATA / source, copy, copy_function=shutil.copyfile)
    build_landing_marks(folder("backgrounds"), folder(name), pictures=pictures, runner=ONE_CORE)
    return md.open_dataset(folder(name))


def render() -> None:
    """Cut the pad's dark octagon out of one photograph, stretch it until it is round, and render that."""
    sample = converted("helipad").subset([PICTURED])[0]
    crop = sample.image[window(grow(sample.objects[0].box, 8, sample.width, sample.height))]
    dark = cv2.threshold(crop.min(axis=2), 0, 255, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)[1]
    rings = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outline = cv2.convexHull(max(rings, key=cv2.contourArea))[:, 0]
    cut = np.dstack([crop, cv2.fillConvexPoly(np.zeros_like(dark), outline, [255])])
    picture = rectify(cut, ellipse_frame(outline + 0.5) @ scaling(1.15), 224)[0]
    write_file(path := folder("pictures") / "pad.png", encode_image(picture.astype(np.uint8)))
    rendered("pads", (path,))


def _fit(name: str, run: Callable[[md.Dataset], Trained]) -> None:
    start = time.process_time()
    result = run(md.open_dataset(folder("pads")))
    assert result.evaluation is not None
    figures = ", ".join(f"{key} {result.evaluation.figures[key]:.1f}" for key in ("mAP@0.5", "AP"))
    print(
        f"{name}: {result.steps} steps, {time.process_time() - start:.0f} CPU seconds; {figures}", flush=True
    )


def _train(model: str) -> None:
    _fit(model, lambda frames: train(frames, folder(model), SETTINGS.replace(model=model), device="cpu"))


def detector() -> None:
    _train("mark-yolo")


def baseline() -> None:
    _train("yolov3-tiny")


def pruned() -> None:
    whole, out = folder("mark-yolo") / CHECKPOINT, folder("mark-yolo-pruned")
    _fit(out.name, lambda frames: prune(whole, frames, out, PLAN, changes=PRUNING, device="cpu").after)


def _carry_over(photographs: md.Dataset, others: list[Path]) -> None:
    """A pad is found if the best box overlaps it by an IoU of 0.5. `others` hold no mark."""
    paths = {name: folder(name) / CHECKPOINT for name in RUNS if folder(name).exists()}
    predictors = {name: Predictor.load(path, device="cpu") for name, path in paths.items()}
    times, rows = cpu_ms(predictors, photographs[0].image), []
    for name, predictor in predictors.items():
        found, detect = 0, load_detector(paths[name])
        for sample in photographs:
            truth = torch.tensor([item.box for item in sample.objects]).reshape(-1, 4)
            found += bool((box_iou(predictor.detect(sample.image).boxes[:1], truth) >= 0.5).any())
        false = sum(len(find_marks(ImageFile.open(path).decode(), detect)) for path in others)
        gflops = 2 * count_macs(predictor.model, (PAPER_SIDE, PAPER_SIDE)) / 1e9
        cost = f"{count_parameters(predictor.model):,}", gflops, paths[name].stat().st_size / 1e6, times[name]
        rows.append([name, f"{found} of {len(photographs)}", f"{false} in {len(others)}", *cost])
    costs = ["Parameters", "BFLOPs at 416²", "File (MB)", "CPU ms"]
    print_table(["Network", "Real pad found", "False marks", *costs], rows)


def tuning() -> None:
    """What settings may be chosen on: other photographs of the pad, and photographs of ships and streets."""
    pads = converted("helipad")
    ships, streets = (sorted((DATA / name).rglob("*.jpg")) for name in ("ship-outlines", "camvid"))
    others = [
        path for paths in (ships, streets) for path in paths[:: len(paths) // OTHERS * 2][: OTHERS // 2]
    ]
    _carry_over(pads.subset(list(pads.positions)[2::3]), others)


def scores() -> None:
    _carry_over(every(3, converted("helipad")), sorted((DATA / "coco" / "val2017").glob("*.jpg")))


PARTS = {part.__name__: part for part in (render, detector, baseline, pruned, tuning, scores)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks marks", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    with one_thread():
        for name in parser.parse_args(argv).parts:
            PARTS[name]()
