"""A step for the data pipelines of MMSegmentation and MMDetection. It imports neither."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..augment import CopyPaste
from ..dataset import Object, Pixels, UsageError
from ..formats import open_dataset
from .targets import DRAWS, Bridge, Names, Outcome

SAVED = ".paste"


class MMPaste:
    """Paste right after `LoadAnnotations`. Each call draws from NumPy's generator, as MMCV's steps do.

    It updates `img` (BGR), `gt_seg_map` (ids of the fitted classes), `gt_bboxes`, `gt_bboxes_labels`,
    `gt_ignore_flags` and `gt_masks`.

    Args:
        source: A `CopyPaste`, the `.paste` file that it saved, or a dataset or source to fit one on.
        names: For boxes: the classes of the dataset's `metainfo`.
        options: Those of `CopyPaste`, for fitting one.
    """

    def __init__(
        self, source: CopyPaste | str | os.PathLike[str], names: Names | None = None, **options: Any
    ) -> None:
        if not isinstance(source, CopyPaste) and Path(source).suffix != SAVED:
            source, options = CopyPaste(open_dataset(source), **options), {}
        if options:
            raise UsageError(f"{', '.join(options)} cannot apply to a CopyPaste that is fitted already.")
        self._bridge = Bridge(source if isinstance(source, CopyPaste) else CopyPaste.load(source), names)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if "gt_seg_map" not in results and "gt_bboxes" not in results:
            raise UsageError("MMPaste found no labels. Put it right after LoadAnnotations.")
        image, draw = cv2.cvtColor(results["img"], cv2.COLOR_BGR2RGB), np.random.randint(DRAWS)  # noqa: NPY002
        objects = self._objects(image, results) if "gt_bboxes" in results else []
        mask, key = results.get("gt_seg_map"), results.get("img_path") or ""
        outcome = self._bridge(image, mask, objects, draw, key, in_place=True)
        if outcome is None:
            return results
        results["img"] = cv2.cvtColor(outcome.sample.image, cv2.COLOR_RGB2BGR)
        if "gt_seg_map" in results:
            results["gt_seg_map"] = outcome.sample.mask
        if "gt_bboxes" in results and outcome.changed:
            self._update_rows(outcome, results)
        return results

    def _objects(self, image: Pixels, results: dict[str, Any]) -> list[Object]:
        self._bridge.require_names()
        masks = results["gt_masks"].to_ndarray() if "gt_masks" in results else None
        crowds = results["gt_ignore_flags"].tolist() if "gt_ignore_flags" in results else None
        labels = results["gt_bboxes_labels"].tolist()
        return self._bridge.objects(image, _corners(results["gt_bboxes"]), labels, masks, crowds)

    def _update_rows(self, outcome: Outcome, results: dict[str, Any]) -> None:
        given, labels = results["gt_bboxes"], self._bridge.labels_of(outcome.added)
        boxes = outcome.boxes(_corners(given))
        results["gt_bboxes"] = boxes if isinstance(given, np.ndarray) else type(given)(boxes)
        results["gt_bboxes_labels"] = outcome.extended(results["gt_bboxes_labels"], labels)
        if "gt_ignore_flags" in results:
            results["gt_ignore_flags"] = outcome.extended(results["gt_ignore_flags"], False)
        if "gt_masks" in results:
            masks = results["gt_masks"][[]]  # an empty one: the constructor would copy every plane
            masks = masks if isinstance(masks.masks, np.ndarray) else masks.to_bitmap()
            masks.masks = outcome.masks(np.dtype(np.uint8))
            results["gt_masks"] = masks


def _corners(boxes: Any) -> np.ndarray:
    return boxes if isinstance(boxes, np.ndarray) else boxes.numpy()
