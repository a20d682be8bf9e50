"""Mark-YOLO on rendered landing marks, before and after pruning to the paper's size.

Name the parts to run, in order. They are short runs on one core, and resume after a kill.
docs/detectors.md gives the methods and the results.
"""

from __future__ import annotations

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torchvision.ops import box_iou

import maritime_data as md
from maritime_data.models.measure import count_macs
from maritime_data.synthetic import build_landing_marks
from maritime_data.training import Predictor, PrunePlan, Trained, evaluate, preset, prune, train
from maritime_data.training.hardware import one_thread
from maritime_data.training.runs import CHECKPOINT

from .common import DATA, print_table
from .evidence import ONE_CORE, converted, every, folder
from .ships import cpu_ms

BACKGROUNDS = ("offroad/images", "oil/images", "york-urban")
HELD_OUT = 8
"""Every eighth of train's background scenes is kept for tuning."""
PAPER_SIDE, PAPER_GFLOPS, PAPER_MEGABYTES = 416, 0.933, 2.49

SETTINGS = preset("mark-yolo-cpu")
PLAN = PrunePlan(
    max_gflops=PAPER_GFLOPS * (SETTINGS.size[0] / PAPER_SIDE) ** 2, max_megabytes=PAPER_MEGABYTES
)
PRUNING: dict[str, object] = {"steps": 1000, "rate": 2e-3}
RUNS = ("mark-yolo", "mark-yolo-pruned", "yolov3-tiny")


def rendered() -> md.Dataset:
    """The dataset, with the recipe's defaults."""
    for name in BACKGROUNDS:
        copy = folder("backgrounds") / Path(name).parts[0]
        shutil.copytree(DATA / name, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
    build_landing_marks(folder("backgrounds"), folder("marks"), runner=ONE_CORE)
    return md.open_dataset(folder("marks"))


def _fit(name: str, run: Callable[[md.Dataset, md.Dataset], Trained]) -> None:
    """Call `run` with the frames to train on and those to tune on. Neither holds any of val."""
    frames = md.open_dataset(folder("marks"), split="train")
    groups = {record.id: record.group for record in frames.records()}
    scenes = set(sorted(set(groups.values()), key=str)[::HELD_OUT])
    held = {id for id, group in groups.items() if group in scenes}
    start = time.process_time()
    result = run(frames.subset(groups.keys() - held), frames.subset(held))
    assert result.evaluation is not None
    print(
        f"{name}: {result.steps} steps in {time.process_time() - start:.0f} CPU seconds; "
        f"mAP@0.5 {result.evaluation.figures['mAP@0.5']:.1f} on {len(held)} held-out train frames.",
        flush=True,
    )


def _train(model: str) -> None:
    settings = SETTINGS.replace(model=model)
    _fit(model, lambda frames, held: train(frames, folder(model), settings, validation=held, device="cpu"))


def detector() -> None:
    _train("mark-yolo")


def baseline() -> None:
    _train("yolov3-tiny")


def pruned() -> None:
    def run(frames: md.Dataset, held: md.Dataset) -> Trained:
        whole, out = folder("mark-yolo") / CHECKPOINT, folder("mark-yolo-pruned")
        return prune(whole, frames, out, PLAN, changes=PRUNING, validation=held, device="cpu").after

    _fit("mark-yolo-pruned", run)


def _found(predictor: Predictor, photographs: md.Dataset) -> str:
    """Photographs whose best box, of either class, overlaps the labelled pad by an IoU of 0.5."""
    hits = 0
    for index in range(len(photographs)):
        sample = photographs[index]
        truth = torch.tensor([item.box for item in sample.objects]).reshape(-1, 4)
        hits += bool((box_iou(predictor.detect(sample.image).boxes[:1], truth) >= 0.5).any())
    return f"{hits}/{len(photographs)}"


def scores() -> None:
    """Each network that has been trained, on val and on real photographs of another pad."""
    val, photographs = md.open_dataset(folder("marks"), split="val"), every(3, converted("helipad"))
    paths = {name: folder(name) / CHECKPOINT for name in RUNS if folder(name).exists()}
    predictors = {name: Predictor.load(path, device="cpu") for name, path in paths.items()}
    times, rows = cpu_ms(predictors, val[0].image), []
    for name, predictor in predictors.items():
        result = evaluate(predictor, val)
        percentages = (result.figures["mAP@0.5"], result.figures["AP"], *result.classes.values())
        gflops = 2 * count_macs(predictor.model, (PAPER_SIDE, PAPER_SIDE)) / 1e9
        cost = (f"{result.cost.parameters:,}", gflops, paths[name].stat().st_size / 1e6, times[name])
        rows.append([name, *(f"{p:.1f}" for p in percentages), *cost, _found(predictor, photographs)])
    costs = ["Parameters", "BFLOPs at 416²", "File (MB)", "CPU ms"]
    print_table(["Network", "mAP@0.5", "AP", *result.classes, *costs, "Real pad found"], rows)
    print("", *paths.values(), sep="\n")


PARTS = {part.__name__: part for part in (rendered, detector, baseline, pruned, scores)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks marks", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    with one_thread():
        for name in parser.parse_args(argv).parts:
            PARTS[name]()
