"""A trained network on whole images of any size, in tiles where they are large."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import msgspec
import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms

from ..dataset import Box, ClassMask, ClassTable, Pixels, UsageError
from ..dataset.boxes import window
from ..dataset.deep import LevelMapping
from ..models import Detections, Detector, Network, fold_norms
from ..models.checkpoint import Checkpoint, load_checkpoint
from ..models.measure import evaluating
from ..scoring import Segmentation
from .data import to_input
from .hardware import Hardware
from .settings import Precision, Settings, Views

TILE = 2048
"""The longest side that a network is given at once."""
OVERLAP = 0.25
"""Share of a tile that its neighbour repeats. Any smaller object is whole in some tile."""
SMALLEST_SEEN = 16
"""Pixels of input below which a detector is not relied on, where a finer pass can be had."""
SHRUNK = 0.5
"""A scale below which that finer pass is made."""
EDGE = 2
MERGE_IOU = 0.5
MIN_TILE = 64


def tiles(width: int, height: int, side: int) -> Iterator[tuple[Box, Box]]:
    """Overlapping tiles that cover a frame, each with the part of it that no other tile sees better."""

    def spans(length: int) -> list[tuple[int, int, int, int]]:
        count = 1 + max(0, math.ceil((length - side) / (side * (1 - OVERLAP))))
        starts = np.linspace(0, max(0, length - side), count).round().astype(int)
        cuts = [0, *((starts[:-1] + side + starts[1:]) // 2).tolist(), length]
        return [(s, min(s + side, length), cuts[i], cuts[i + 1]) for i, s in enumerate(starts.tolist())]

    for y0, y1, top, bottom in spans(height):
        for x0, x1, left, right in spans(width):
            yield (x0, y0, x1, y1), (left, top, right, bottom)


def saved_settings(checkpoint: Checkpoint) -> Settings | None:
    """How a checkpoint was trained, if this trainer wrote it."""
    saved = checkpoint.extra.get("settings")
    known = {name: saved[name] for name in Settings.__struct_fields__ if name in saved} if saved else {}
    return Settings().replace(**known) if known else None


def _scaled(image: Pixels, scale: float) -> Pixels:
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return image if scale == 1 else np.asarray(cv2.resize(image, size, interpolation=how))


class Predictor(msgspec.Struct):
    """Shows images to a network at the scale at which it was trained. Ids are those of `classes`."""

    model: Network
    classes: ClassTable
    views: Views
    hardware: Hardware
    tile: int = TILE
    levels: LevelMapping = None
    """How the training data's 16-bit or float images were brought to 8 bits, and so how `predict` does it."""
    folded: Network | None = None
    """What runs in place of `model`: a copy with its batch norms folded in, which `load` makes."""

    def __post_init__(self) -> None:
        if self.tile < MIN_TILE:
            raise UsageError(f"A tile must be at least {MIN_TILE} pixels wide, not {self.tile}.")
        for network in (self.model, self._network):
            self.hardware.place(network)

    @property
    def _network(self) -> Network:
        return self.model if self.folded is None else self.folded

    @classmethod
    def load(
        cls,
        path: Path | str,
        *,
        device: str | None = None,
        precision: Precision = "auto",
        tile: int = TILE,
        trust_code: bool = False,
    ) -> Predictor:
        checkpoint = load_checkpoint(path, trust_code=trust_code)
        views = saved_settings(checkpoint) or Views()
        levels: LevelMapping = msgspec.convert(checkpoint.extra.get("levels"), LevelMapping)
        model, hardware = checkpoint.model, Hardware.choose(device, precision)
        return cls(model, checkpoint.classes, views, hardware, tile, levels, fold_norms(model))

    def segment(self, image: Pixels) -> ClassMask:
        """(H, W) class ids of an (H, W, 3) uint8 RGB image."""
        return self.segmentation(image).mask

    def segmentation(self, image: Pixels, labels: Sequence[int] = ()) -> Segmentation:
        """The class ids, and each pixel's chance of being of each of some classes."""
        height, width = image.shape[:2]
        chances = np.empty((len(labels), height, width), np.float32)
        scale, mask = self.views.scale_for(width, height), np.empty((height, width), self.classes.dtype)
        with torch.no_grad(), evaluating(self._network), self.hardware.autocast():
            for tile, own in tiles(width, height, max(1, round(self.tile / max(scale, 1)))):
                part = image[window(tile)]
                logits = self._network(self._input(_scaled(part, scale)))
                if scale != 1:
                    logits = torch.nn.functional.interpolate(logits, part.shape[:2], mode="bilinear")
                mask[window(own)] = logits[0].max(dim=0).indices.cpu().numpy()[window(own, tile)]
                if labels:
                    chosen = logits[0].softmax(dim=0)[list(labels)].cpu().numpy()
                    chances[:, *window(own)] = chosen[:, *window(own, tile)]
        return Segmentation(mask, dict(zip(labels, chances, strict=True)))

    def detect(self, image: Pixels, threshold: float = 0.25) -> Detections:
        """The boxes in an (H, W, 3) uint8 RGB image that score at least `threshold`, on the CPU.

        If training shrank its images much, a pass at full size adds the objects that shrinking would lose. If
        tiles are needed, a pass over the shrunken whole adds those that are too large for any tile.
        """
        height, width = image.shape[:2]
        scale, whole = self.views.scale_for(width, height), self.tile / max(width, height)
        passes = [(scale, 0.0, math.inf)]
        if scale < SHRUNK:
            passes.append((1.0, 0.0, SMALLEST_SEEN / scale))
        if whole < scale:
            passes.append((whole, OVERLAP * self.tile / scale / 2, math.inf))
        found = []
        with evaluating(self._network), self.hardware.autocast():
            for factor, least, most in passes:
                for boxes, scores, labels in self._detect_at(image, factor, threshold):
                    sides = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1)
                    keep = (sides >= least) & (sides < most)
                    found.append((boxes[keep], scores[keep], labels[keep]))
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        keep = batched_nms(boxes, scores, labels, MERGE_IOU)
        return Detections(boxes[keep], scores[keep], labels[keep])

    def _detect_at(self, image: Pixels, scale: float, threshold: float) -> Iterator[Detections]:
        """Each tile's boxes in the image's own pixels, less those that a border between tiles cuts."""
        scaled = _scaled(image, scale)
        height, width = scaled.shape[:2]
        back = torch.tensor([image.shape[1] / width, image.shape[0] / height] * 2)
        for tile, _ in tiles(width, height, self.tile):
            found = cast(Detector, self._network).detect(self._input(scaled[window(tile)]), threshold)[0]
            boxes = found.boxes.cpu() + torch.tensor(tile[:2] * 2)
            inner = torch.tensor(tile) != torch.tensor([0, 0, width, height])
            whole = ~(inner & ((boxes - torch.tensor(tile)).abs() < EDGE)).any(dim=1)
            yield Detections(boxes[whole] * back, found.scores.cpu()[whole], found.labels.cpu()[whole])

    def _input(self, image: Pixels) -> Tensor:
        return self.hardware.images(to_input(image)[None])
