"""Features of DINOv2-small (Oquab et al., 2023), which describe each 14×14 patch of an image."""

from __future__ import annotations

import hashlib
import io
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..dataset import Pixels
from ..jobs.results import ResultCache
from .runtime import device, loading

MODEL = "vit_small_patch14_dinov2.lvd142m"
PATCH, WIDTH = 14, 384
MAX_ENLARGEMENT = 1.25
BLOCKS = (8, 11)
"""The blocks whose outputs are kept. The earlier one knows more of texture, the last more of meaning."""

_LOADING = threading.Lock()
"""The threads of a cluster's worker share one network."""


@cache
def _network() -> Any:
    import timm

    with loading(f"timm/{MODEL}"):
        return timm.create_model(MODEL, pretrained=True, dynamic_img_size=True).eval().to(device())


def fit_to_patches(image: Pixels, patches: int) -> Pixels:
    """The image resized to whole patches, about that many, keeping its shape."""
    height, width = image.shape[:2]
    zoom = min(MAX_ENLARGEMENT / PATCH, math.sqrt(patches / (height * width)))
    columns, rows = (min(patches, max(1, round(side * zoom))) for side in (width, height))
    interpolation = cv2.INTER_AREA if zoom * PATCH < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=interpolation)


def patch_features(images: Sequence[Pixels]) -> list[np.ndarray]:
    """(rows, columns, `WIDTH` for each of `BLOCKS`) float32 for each image that `fit_to_patches` gave."""
    import torch

    with _LOADING:
        network = _network()
    found, by_shape = dict[int, np.ndarray](), defaultdict(list)
    for number, image in enumerate(images):
        by_shape[image.shape].append(number)
    mean, std = (torch.tensor(network.pretrained_cfg[name], device=device()) for name in ("mean", "std"))
    with torch.inference_mode():
        for numbers in by_shape.values():
            pixels = torch.from_numpy(np.stack([images[number] for number in numbers])).to(device())
            batch = ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)
            maps = network.forward_intermediates(batch, list(BLOCKS), norm=True, intermediates_only=True)
            found.update(zip(numbers, torch.cat(maps, 1).permute(0, 2, 3, 1).cpu().numpy(), strict=True))
    return [found[number] for number in range(len(images))]


def cached_results(
    images: Iterable[Pixels],
    patches: int,
    settings: Any,
    head: Callable[[np.ndarray], np.ndarray],
    batch: int,
) -> Iterator[np.ndarray]:
    """`head` of each image's features, from the cache if it is there. `settings` must identify the head."""

    def compute(some: list[Pixels]) -> list[bytes]:
        files = [io.BytesIO() for _ in some]
        for file, features in zip(files, patch_features(some), strict=True):
            np.save(file, head(features))
        return [file.getvalue() for file in files]

    def key(image: Pixels) -> tuple[int, str]:
        return len(image), hashlib.sha256(image.tobytes()).hexdigest()

    resized = (fit_to_patches(image, patches) for image in images)
    for data in ResultCache(MODEL, (BLOCKS, settings), bytes).map(compute, resized, key, batch):
        yield np.load(io.BytesIO(data))
