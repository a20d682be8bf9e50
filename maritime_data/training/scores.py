"""A network's counts on each scoring image, from which every figure follows for any choice of images."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..dataset import ClassTable, DataError, Dataset
from ..jobs import Progress
from ..models import Detections
from .box_metrics import COCO_FIGURES, Frame, average_precisions, match_boxes
from .inference import Predictor
from .labels import renumbering, unlabelled_outputs, usable
from .mask_metrics import OBSTACLE_KINDS, count_mask

SCORING_THRESHOLD = 0.001
"""Average precision needs the unlikely boxes too."""
PASTED = "pasted classes"
ALARMS, EDGE = "false alarms per frame", "water-edge error (px)"
"""The two figures that are no percentages, and of which less is better."""


class Figures(NamedTuple):
    """Arrays with a value for each row of weights. NaN where the images hold nothing to measure."""

    overall: dict[str, np.ndarray]
    """The first is the headline: mIoU or mAP@0.5."""
    classes: dict[str, np.ndarray]
    """IoU or AP@0.5."""


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, leaving NaN out."""
    return _ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def _iou(counts: np.ndarray) -> np.ndarray:
    hits, false, missed = np.moveaxis(counts, -1, 0)
    return 100 * _ratio(hits, np.where(hits + missed > 0, hits + false + missed, 0))


@dataclass(frozen=True)
class Scores:
    classes: ClassTable
    counts: dict[str, np.ndarray]
    """Those of `count_mask`, stacked by image, or those of `match_boxes`."""

    @property
    def images(self) -> int:
        return len(self.counts["pixels" if "pixels" in self.counts else "objects"])

    def figures(self, weights: np.ndarray | None = None, pasted: Collection[str] = ()) -> Figures:
        """The figures when images count as often as a row of `weights` (draws, images) says; or once each."""
        rows = np.ones((1, self.images)) if weights is None else weights
        if "pixels" in self.counts:
            overall, by_class = self._of_masks(rows)
        else:
            by_class = 100 * average_precisions(self.counts["objects"], self.counts["matches"], rows)
            overall = {"mAP@0.5": _mean(by_class)}
            if weights is None:
                overall |= dict(zip(COCO_FIGURES, 100 * self.counts["coco"][:, None], strict=True))
        if pasted:
            overall[PASTED] = _mean(by_class[:, [entry.id for entry in self.classes if entry.name in pasted]])
        return Figures(overall, dict(zip(self.classes.names, by_class.T, strict=True)))

    def _of_masks(self, weights: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        sums = {name: np.tensordot(weights, counts, 1) for name, counts in self.counts.items()}
        hits, _, missed = np.moveaxis(sums["pixels"], -1, 0)
        by_class = _iou(sums["pixels"])
        overall = {
            "mIoU": _mean(by_class),
            "MPA": 100 * _mean(_ratio(hits, hits + missed)),
            "PA": 100 * _ratio(hits.sum(axis=1), (hits + missed).sum(axis=1)),
            "small-object IoU": _mean(_iou(sums["small"])),
        }
        if "obstacles" in sums:
            found = 100 * _ratio(*sums["obstacles"].T)
            overall |= {
                f"{kind} obstacles found": row for kind, row in zip(OBSTACLE_KINDS, found, strict=True)
            }
            overall |= {ALARMS: _ratio(*sums["alarms"].T), EDGE: _ratio(*sums["edge"].T)}
        return overall, by_class


def require_shared_classes(dataset: Dataset, classes: ClassTable) -> None:
    if not any(entry.name in dataset.classes for entry in classes if entry.role != "background"):
        cause = f"it has none of the network's classes ({', '.join(classes.names)})"
        raise DataError.of(dataset.root, cause, "Choose a dataset with the same class names.")


def score(predictor: Predictor, dataset: Dataset, progress: Progress | None = None) -> Scores:
    """Count on every suitably labelled sample. Classes are matched by name.

    A prediction of a class that a sample's source does not label is not held against the network.
    """
    classes, indices = predictor.classes, list(usable(dataset, predictor.model.task))
    require_shared_classes(dataset, classes)
    ids, masks, frames = renumbering(dataset.classes, classes), [], []
    for done, index in enumerate(indices, 1):
        sample = dataset[index]
        maybe = unlabelled_outputs(dataset, sample, classes)
        if predictor.model.task == "segment":
            truth, predicted = ids[sample.mask], predictor.segment(sample.image)
            if maybe.any() and classes.has_background:
                predicted[maybe[predicted] & (truth == 0)] = 0
            masks.append(count_mask(truth, predicted, classes))
        else:
            found = predictor.detect(sample.image, SCORING_THRESHOLD)
            judged = np.flatnonzero(~maybe[found.labels.numpy()])
            frames.append(Frame(sample.objects, Detections(*(part[judged] for part in found))))
        if progress:
            progress("scoring", done, len(indices))
    if frames:
        return Scores(classes, match_boxes(frames, classes))
    return Scores(classes, {name: np.stack([row[name] for row in masks]) for name in masks[0]})
