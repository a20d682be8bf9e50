"""A trainer for Ultralytics' `model.train`, which pastes on each training image as it is loaded."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cv2

from ..augment import CopyPaste
from ..augment.placement.shortfall import Shortfall
from ..dataset import TRAIN, DataError, Dataset, Object, UsageError
from .targets import DRAWS, Bridge
from .yolo_labels import Labels, fitting_dataset, objects_in, pasted_labels

TRIED = 100
MAX_KNOWN_BYTES = 64 << 20
"""For each worker."""
_OVERHEAD = 1000


@dataclass
class PasteOnLoad:
    """Takes the place of a dataset's `update_labels_info`, which mosaics and mix-ups call for each image too.

    It comes after the caches, which so hold no paste, and before every crop and flip.
    """

    dataset: Any
    bridge: Bridge
    outlines: bool
    """Whether the objects have polygons or rotated boxes. Ultralytics wants them for all or none."""
    known: dict[tuple[object, ...], list[Object]] = field(default_factory=dict)
    """The objects of images seen before. Filling their polygons again would cost half as much as pasting."""
    known_bytes: int = 0

    def _objects(self, labels: Labels) -> list[Object]:
        height, width = labels["img"].shape[:2]
        if (objects := self.known.get(key := (labels["im_file"], width, height))) is None:
            objects = objects_in(labels, width, height, self.bridge.class_of, self.dataset.use_obb)
            if self.outlines and self.known_bytes < MAX_KNOWN_BYTES:
                self.known[key] = objects
                self.known_bytes += _OVERHEAD + sum(_OVERHEAD + item.width * item.height for item in objects)
        return objects

    def __call__(self, labels: Labels) -> Labels:
        image, rotated = cv2.cvtColor(labels["img"], cv2.COLOR_BGR2RGB), self.dataset.use_obb
        objects = self._objects(labels)
        # Ultralytics seeds this generator in each worker. Its workers run ahead of the trainer's epoch.
        if outcome := self.bridge(
            image, None, objects, random.randrange(DRAWS), labels["im_file"], in_place=True
        ):
            if outcome.changed:
                numbers = self.bridge.labels_of(outcome.added)
                labels |= pasted_labels(labels, outcome, numbers, self.outlines, rotated)
            labels["img"] = cv2.cvtColor(outcome.sample.image, cv2.COLOR_RGB2BGR)
        return type(self.dataset).update_labels_info(self.dataset, labels)


def _held_out_files(dataset: Any, data: dict[str, Any]) -> dict[str, list[str]]:
    """The val and test images, as Ultralytics finds them."""
    finder, found = copy.copy(dataset), {}
    finder.fraction = 1.0
    for split in ("val", "test"):
        try:
            found[split] = finder.get_img_files(data[split]) if data.get(split) else []
        except FileNotFoundError:  # Ultralytics itself insists on val alone
            continue
    return found


def _require_pastes(paste: CopyPaste, samples: Dataset) -> None:
    """Refuse before training, if a spread of images shows that nothing would be pasted."""
    notes = Counter[str]()
    for index in range(0, len(samples), len(samples) // TRIED + 1):
        planned, pastes, _ = paste.plan(samples[index])
        if pastes:
            return
        notes[planned.note] += 1
    for cause in sorted(Shortfall, key=lambda cause: -notes[cause.cause]):
        if notes[cause.cause]:
            raise DataError.of("", f"nothing can be pasted: the images have {cause.cause}", cause.remedy)


def _add_pasting(trainer: Any, dataset: Any, paste: CopyPaste | None, options: dict[str, Any]) -> None:
    from ultralytics.utils import LOGGER

    if trainer.data.get("channels", 3) != 3:
        raise UsageError("Pasting needs colour images: leave `channels` out of the data's YAML file.")
    names = trainer.data["names"]
    if paste is None:
        held_out = _held_out_files(dataset, trainer.data)
        samples = fitting_dataset(dataset.labels, held_out, names, dataset.use_obb, options.get("runner"))
        paste = CopyPaste(samples, **options)
        _require_pastes(paste, samples.select(TRAIN))
    for chosen in paste.chosen:
        LOGGER.info(f"maritime-data: pasting {chosen}")
    outlines = any(len(labels["segments"]) for labels in dataset.labels)
    dataset.update_labels_info = PasteOnLoad(dataset, Bridge(paste, names), outlines)


def _create(
    paste: CopyPaste | None, options: dict[str, Any], *, overrides: dict[str, Any], **more: Any
) -> Any:
    from ultralytics.models.yolo import detect, obb, segment

    bases = {"detect": detect.DetectionTrainer, "segment": segment.SegmentationTrainer, "obb": obb.OBBTrainer}
    if (task := overrides.get("task", "detect")) not in bases:
        raise UsageError(f"Pasting supports the tasks {', '.join(bases)}, not {task}.")

    class PasteTrainer(bases[task]):  # type: ignore[valid-type,misc]
        def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> Any:
            dataset = super().build_dataset(img_path, mode, batch)
            if mode == "train":
                _add_pasting(self, dataset, paste, options)
            return dataset

    return PasteTrainer(overrides=overrides, **more)


def ultralytics_trainer(fitted: CopyPaste | None = None, **options: Any) -> Callable[..., Any]:
    """The `trainer` for `model.train(data="data.yaml", trainer=...)`, for detect, segment or obb.

    Args:
        fitted: A `CopyPaste` to use. By default, one is fitted on the images and labels that are trained on.
        options: Those of `CopyPaste`, such as `paste`, `on` and `count`, for fitting one.
    """
    if fitted is not None and options:
        raise UsageError(f"{', '.join(options)} cannot apply to a CopyPaste that is fitted already.")
    return partial(_create, fitted, options)
