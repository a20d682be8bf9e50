"""Accuracy, size and speed of one network on one dataset."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping

import msgspec
import numpy as np

from ..dataset import Dataset
from ..jobs import Progress
from ..models.measure import count_macs, count_parameters, weight_bytes
from .inference import Predictor
from .labels import scoring_part
from .mask_metrics import OBSTACLE_KINDS
from .scores import score

TIMED_RUNS = 5


class Cost(msgspec.Struct, kw_only=True):
    """For one image of `size` (width, height), on `hardware`."""

    size: tuple[int, int]
    parameters: int
    megabytes: float
    gmacs: float
    """The segmentation papers call this number GFLOPs."""
    gflops: float
    """Twice the multiply-accumulates, as the YOLO papers count."""
    latency_ms: float
    """From pixels to mask or boxes, with every tile and pass."""
    fps: float
    hardware: str


class Evaluation(msgspec.Struct, kw_only=True):
    """Figures are percentages, unless their names give a unit. What the images do not hold is left out."""

    model: str
    split: str
    images: int
    figures: dict[str, float]
    """The first is mIoU or mAP@0.5."""
    classes: dict[str, float]
    """IoU or AP@0.5."""
    obstacles: dict[str, int]
    """How many of each kind there were to find."""
    cost: Cost


def finite(figures: Mapping[str, np.ndarray]) -> dict[str, float]:
    """The first value of each figure that has one."""
    return {name: float(values[0]) for name, values in figures.items() if math.isfinite(values[0])}


def measure_cost(predictor: Predictor, image: np.ndarray) -> Cost:
    """FLOPs are of one pass over the image at the scale of training."""
    model, (height, width) = predictor.model, image.shape[:2]
    run = predictor.segment if model.task == "segment" else predictor.detect
    seconds = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        run(image)
        seconds.append(time.perf_counter() - start)
    latency, scale = float(np.median(seconds)), predictor.views.scale_for(width, height)
    seen = [max(1, round(side * scale)) for side in (height, width)]
    tile = (min(seen[0], predictor.tile), min(seen[1], predictor.tile))
    macs = count_macs(model, tile) * math.prod(seen) / math.prod(tile)
    return Cost(
        size=(width, height),
        parameters=count_parameters(model),
        megabytes=weight_bytes(model) / 1e6,
        gmacs=macs / 1e9,
        gflops=2 * macs / 1e9,
        latency_ms=1000 * latency,
        fps=1 / latency,
        hardware=str(predictor.hardware),
    )


def evaluate(predictor: Predictor, dataset: Dataset, progress: Progress | None = None) -> Evaluation:
    """Score a network on the split that `dataset` was opened with, or else on its val or test split."""
    dataset = scoring_part(dataset)
    scores = score(predictor, dataset, progress)
    figures = scores.figures()
    present = scores.counts["obstacles"][..., 1].sum(axis=0).tolist() if "obstacles" in scores.counts else []
    return Evaluation(
        model=predictor.model.spec.name,
        split="/".join(dataset.splits),
        images=scores.images,
        figures=finite(figures.overall),
        classes=finite(figures.classes),
        obstacles=dict(zip(OBSTACLE_KINDS, present, strict=False)),
        cost=measure_cost(predictor, dataset[0].image),
    )
