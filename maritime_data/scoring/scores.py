"""A model's counts on each scoring image, from which every figure follows for any choice of images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..dataset import ClassTable
from .boxes import COCO_FIGURES, average_precisions, match_boxes
from .counting import Counted
from .curves import PIXEL_AP, object_figures, pixel_precision
from .masks import OBSTACLE_KINDS
from .sightings import as_table
from .truth import countable

HEADLINES = ("mIoU", "mAP@0.5")
PASTED = "pasted classes"
ALARMS, EDGE = "false alarms per frame", "water-edge error (px)"
UNCHECKED_PIXELS, UNCHECKED_BOXES = "pixels of unlabelled classes", "boxes of unlabelled classes per frame"
"""Less is better for these four."""
PLAUSIBLE_SHARE, PLAUSIBLE_BOXES = 0.05, 10
"""The most of all pixels, or boxes a frame, that a thing class which no scoring image labels can have."""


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
    """Those of each image, stacked; the tables `truths` and `false`; and those of `match_boxes`."""

    @classmethod
    def of(cls, classes: ClassTable, images: Sequence[Counted]) -> Scores:
        counts = {name: np.stack([image.counts[name] for image in images]) for name in images[0].counts}
        counts["truths"] = as_table([image.sightings.truths for image in images])
        counts["false"] = as_table([image.sightings.alarms for image in images])
        if frames := [image.frame for image in images if image.frame]:
            return cls(classes, counts | match_boxes(frames, classes))
        scores, aside = cls(classes, counts), counts.pop("set aside")
        for label in scores.floods():
            counts["pixels"][:, 0] += aside[:, label, None] * (-1, 0, 1)
            counts["pixels"][:, label, 1] += aside[:, label]
        return scores

    @property
    def images(self) -> int:
        return len(self.counts["maybe"])

    @property
    def measure(self) -> str:
        return "IoU" if "pixels" in self.counts else "AP@0.5"

    def floods(self) -> list[int]:
        """The classes that no image labels, and that the model sees more of than can be there."""
        most = PLAUSIBLE_SHARE if "pixels" in self.counts else PLAUSIBLE_BOXES
        many = self.counts["maybe"].all(axis=0) & (self.counts["unchecked"].mean(axis=0) > most)
        return [entry.id for entry in self.classes if many[entry.id] and entry.kind != "stuff"]

    def of_classes(self, labels: Collection[str] = ()) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each of these classes (or of all) with objects: those, its alarms, and the judged images."""
        truths, false = self.counts["truths"], self.counts["false"]
        for label in np.unique(truths["label"]):
            if not labels or self.classes[label].name in labels:
                judged = ~self.counts["maybe"][:, label]
                yield truths[truths["label"] == label], false[false["label"] == label], judged

    def figures(
        self,
        weights: np.ndarray | None = None,
        pasted: Collection[str] = (),
        horizons: np.ndarray | None = None,
    ) -> Figures:
        """The figures when images count as often as a row of `weights` (draws, images) says; or once each.

        Those that need no threshold are means over the `pasted` classes, or else over all.
        """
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
        flat = [entry.name for entry in self.classes if entry.kind == "flat"]
        if "chances" in self.counts and set(aimed := pasted or countable(self.classes)) <= set(flat):
            sums = (np.tensordot(rows, self.counts["chances"][:, flat.index(name)], 1) for name in aimed)
            overall[PIXEL_AP] = _mean(np.transpose([pixel_precision(counts) for counts in sums]))
        nothing = self.counts["truths"][:0], self.counts["false"][:0], np.ones(self.images)
        found = defaultdict(list)
        for truths, false, judged in [*self.of_classes(pasted)] or [nothing]:
            for name, values in object_figures(truths, false, rows, judged, horizons):
                found[name].append(values)
        overall |= {name: _mean(np.transpose(values)) for name, values in found.items()}
        things = [self.classes[name].id for name in countable(self.classes)]
        claimed = rows @ self.counts["unchecked"][:, things].sum(axis=1)
        unchecked = _ratio(claimed, rows @ self.counts["maybe"][:, things].any(axis=1))
        overall |= (
            {UNCHECKED_PIXELS: 100 * unchecked} if "pixels" in self.counts else {UNCHECKED_BOXES: unchecked}
        )
        return Figures(overall, dict(zip(self.classes.names, by_class.T, strict=True)))

    def _of_masks(self, weights: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        sums = {
            name: np.tensordot(weights, counts, 1)
            for name, counts in self.counts.items()
            if name not in ("truths", "false", "chances")
        }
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


def unchecked_notes(scores: Scores) -> list[str]:
    """A sentence on each thing class that no scoring image labels, and of which the figures say little."""
    notes, floods = [], scores.floods()
    for name in countable(scores.classes):
        if scores.counts["maybe"][:, (label := scores.classes[name].id)].all():
            mean = scores.counts["unchecked"][:, label].mean()
            amount = f"{mean:.1%} of the pixels" if "pixels" in scores.counts else f"{mean:.1f} boxes a frame"
            flood = ", which is a flood" if label in floods else ""
            notes.append(f"No scoring image labels {name}. The model gives it {amount}{flood}.")
    return notes
