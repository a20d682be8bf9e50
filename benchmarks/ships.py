"""Narrow ship detectors on real boats: accuracy, speed, and 10 px boats at 1080p.

Name the parts to run, in order. They are short runs on one core, and resume after a kill.
docs/detectors.md gives the methods and the results.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Mapping
from typing import Any

import cv2
import msgspec
import numpy as np
import torch
from torchvision.ops import box_iou

import maritime_data as md
from maritime_data.dataset import ImageFile, Pixels, Sample
from maritime_data.dataset.images import encode_image
from maritime_data.dataset.seeds import generator
from maritime_data.jobs import write_file
from maritime_data.scoring.predictions import Line
from maritime_data.training import Predictor, Settings, predict, preset, train
from maritime_data.training.hardware import one_thread
from maritime_data.training.runs import CHECKPOINT

from .common import print_table
from .evidence import BURST, converted, every, folder

HELD_OUT_DAY, SHORT_DAYS = "2019-09-05", ("2019-09-01", "2019-09-02", "2019-09-04")
HOUR = slice(11, 13)
"""In an id such as 2019-09-05_13-38-10."""
FIGURES = ("mAP@0.5", "AP", "AP@0.75", "AP small", "AP medium", "AP large")
MODELS = ("ship-yolox", "yolox-s")
TIMED_ROUNDS = 30

SETTINGS = preset("ship-yolox-cpu", pretrained=False)
SMALLEST = SETTINGS.replace(steps=3000, options={"width": 0.125}, size=(128, 96), zoom=1, batch=8, rate=5e-3)
BY_DAY: dict[str, dict[str, Any]] = {
    "width 0.125": {},
    "width 0.125, zoom 1.75": {"zoom": 1.75},
    "width 0.25, MixUp": {"options": {"width": 0.25}, "rate": 3e-3, "mixup": 0.5},
    "width 0.125, more jitter and fog": {"jitter": 2.0, "scales": (0.4, 1.6), "fog": 0.2, "focus": 0.7},
    "width 0.125, yolox-s": {"model": "yolox-s"},
}
BY_HOUR: dict[str, dict[str, Any]] = {
    "width 0.25": {"zoom": 1, "size": (96, 64), "batch": 16},
    "width 0.25, zoom 2": {},
}

FULL_HD, BOAT_WIDTH, SHRUNKEN = np.array([1920, 1080]), 10, 640


def cpu_ms(predictors: Mapping[str, Predictor], image: Pixels) -> dict[str, float]:
    """Median CPU time from pixels to boxes. The networks take turns, so that other load falls on all."""
    times: dict[str, list[float]] = {name: [] for name in predictors}
    for _ in range(TIMED_ROUNDS):
        for name, predictor in predictors.items():
            start = time.process_time()
            predictor.detect(image)
            times[name].append(1000 * (time.process_time() - start))
    return {name: float(np.median(values)) for name, values in times.items()}


def _row(name: str, frames: md.Dataset, scoring: md.Dataset, settings: Settings) -> list[object]:
    start = time.process_time()
    result = train(frames, folder(name), settings, validation=scoring, device="cpu").evaluation
    assert result is not None
    scores = (f"{result.figures[figure]:.1f}" if figure in result.figures else "none" for figure in FIGURES)
    return [name, *scores, f"{result.cost.parameters:,}", round(time.process_time() - start)]


def _print_runs(rows: list[list[object]]) -> None:
    print_table(["Run", *FIGURES, "Parameters", "CPU seconds"], rows)


def tuning() -> None:
    """The train split alone. First a whole day is held out; then its odd hours, and the three short days."""
    frames = converted("boats").select("train")
    ids = {record.id for record in frames.records()}
    day = {id for id in ids if id.startswith(HELD_OUT_DAY)}
    hours = {id for id in ids if id.startswith(SHORT_DAYS)} | {id for id in day if int(id[HOUR]) % 2}
    for held, step, base, candidates in (
        (day, BURST, SMALLEST.replace(steps=600), BY_DAY),
        (hours, 1, SETTINGS.replace(steps=800), BY_HOUR),
    ):
        rest, scoring = frames.subset(ids - held), every(step, frames.subset(held))
        _print_runs([_row(name, rest, scoring, base.replace(**more)) for name, more in candidates.items()])


def _pair(settings: Settings, suffix: str = "") -> None:
    """Both networks on all of train, with the same crops and steps, scored on val."""
    boats = converted("boats")
    _print_runs([_row(m + suffix, boats, boats.select("val"), settings.replace(model=m)) for m in MODELS])


def smallest() -> None:
    _pair(SMALLEST, "-smallest")


def networks() -> None:
    _pair(SETTINGS)


def speed() -> None:
    predictors = {name: Predictor.load(folder(name) / CHECKPOINT, device="cpu") for name in MODELS}
    times = cpu_ms(predictors, converted("boats")[0].image)
    print_table(["Network", "CPU ms", "Frames a second"], [[n, ms, 1000 / ms] for n, ms in times.items()])


def _far_away(sample: Sample) -> tuple[Pixels, torch.Tensor]:
    """A frame shrunk until its boat is 10 px wide, and its edges drawn out to 1080p. Also the box (1, 4)."""
    (boat,) = sample.objects
    scale = BOAT_WIDTH / boat.width
    small = cv2.resize(sample.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    spare = FULL_HD - small.shape[1::-1]
    left, top = corner = generator("far away", sample.id).integers(spare)
    frame = np.pad(small, ((top, spare[1] - top), (left, spare[0] - left), (0, 0)), mode="edge")
    return frame, torch.tensor(np.multiply(boat.box, scale) + np.tile(corner, 2))[None]


def full_hd() -> None:
    """`predict` on val's lone boats, against the same network with the frames shrunk to 640 px."""
    val, truths = every(BURST, converted("boats").select("val")), {}
    for index, record in enumerate(val.records()):
        if len(record.objects) == 1 and record.objects[0].width >= BOAT_WIDTH:
            frame, truths[record.id] = _far_away(val[index])
            write_file(folder("far-boats") / f"{record.id}.png", encode_image(frame))
    predictor, out = Predictor.load(folder(MODELS[0]) / CHECKPOINT, device="cpu"), folder("far-boats-found")
    predict(predictor, folder("far-boats"), out)
    lines = msgspec.json.Decoder(Line).decode_lines((out / "predictions.jsonl").read_bytes())
    found = {"predict": {n.image: torch.tensor([o.box for o in n.objects]).reshape(-1, 4) for n in lines}}
    factor, shrunken = SHRUNKEN / FULL_HD[0], found.setdefault("shrunk to 640 px first", {})
    for id in truths:
        frame = ImageFile.open(folder("far-boats") / f"{id}.png").decode()
        small = cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        shrunken[id] = predictor.detect(np.asarray(small)).boxes / factor
    rows = []
    for name, boxes in found.items():
        overlaps = [box_iou(boxes[id], truth) for id, truth in truths.items()]
        hits = [sum(bool((overlap >= least).any()) for overlap in overlaps) for least in (0.25, 0.5)]
        rows.append([name, len(truths), *hits, sum(map(len, overlaps)) - hits[0]])
    print_table(["Way", "Boats", "Found at IoU 0.25", "Found at IoU 0.5", "Other boxes"], rows)


PARTS = {part.__name__: part for part in (tuning, smallest, networks, speed, full_hd)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks ships", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    with one_thread():
        for name in parser.parse_args(argv).parts:
            PARTS[name]()
