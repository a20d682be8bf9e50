"""Masks from boxes by SAM 2.1 (Ravi et al. 2024), run on a small crop of each object.

The network was trained on whole images of 1024². A crop of 224² or less costs a thirtieth of that. It is
given the position embedding of a whole image's middle, which keeps the scale that the network knows.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ...dataset import BoolMask, Pixels, RotatedBox
from ...dataset.boxes import grow, window
from .base import Cut, Prompt, dabbed, estimate_iou
from .trimming import trimmed

if TYPE_CHECKING:
    from .sam_network import Network

MODEL = "facebook/sam2.1-hiera-tiny"
SIZES = ((32, 160), (np.inf, 224))
"""A box's longer side, up to which the network's input has that many pixels a side."""
MARGIN = 0.15
"""The surroundings on each side of a box, as a share of it."""
PADDING = 4
"""More of them, in pixels."""
STRETCH = 0.6
"""How far a long box is stretched towards filling the square input."""
MIN_PART = 0.05
"""Pieces under this share of the largest are specks."""
TINY = 24
"""A box this narrow gives a mask with a rim of background, which is trimmed."""

_LOCK = threading.Lock()


class Evidence(NamedTuple):
    """What is known of a mask without the true one."""

    confidence: float
    """The network's own estimate of its IoU."""
    stability: float
    """IoU between the masks at a lower and a higher threshold."""
    agreement: float
    """IoU between the network's alternative masks."""
    reach: float
    """IoU of its own box with the given one."""
    fill: float
    """The share of the given box that it covers."""
    spill: float
    """The share of the network's mask that lay outside the box."""


WEIGHTS = Evidence(confidence=1.05, stability=1.45, agreement=0.45, reach=0.2, fill=-0.56, spill=-2.04)
BIAS = -0.66
"""From `python -m benchmarks cutouts --fit sam`."""


class _View(NamedTuple):
    """A prompt as the network sees it."""

    pixels: Pixels
    matrix: np.ndarray
    """From the image to `pixels`, in continuous coordinates."""
    box: tuple[float, ...]
    points: list[tuple[float, ...]]


@dataclass(frozen=True)
class Sam:
    name = MODEL
    settings = (2, SIZES[:-1], SIZES[-1][1], MARGIN, PADDING, STRETCH, MIN_PART, TINY, WEIGHTS, BIAS)
    pretrained = True

    def cut(self, image: Pixels, prompts: Sequence[Prompt]) -> list[Cut | None]:
        """Threads may share it. A further click on the same box does not run the encoder again."""
        return [
            found and Cut(_finished(found[0], image, prompt), estimate_iou(found[1], WEIGHTS, BIAS))
            for found, prompt in zip(self.candidates(image, prompts), prompts, strict=True)
        ]

    def candidates(self, image: Pixels, prompts: Sequence[Prompt]) -> list[tuple[BoolMask, Evidence] | None]:
        views = {n: _view(image, prompt) for n, prompt in enumerate(prompts) if not prompt.too_small}
        found: list[tuple[BoolMask, Evidence] | None] = [None] * len(prompts)

        def shape(number: int) -> tuple[int, int]:
            return len(views[number].pixels), len(views[number].points)

        for _, group in groupby(sorted(views, key=shape), key=shape):
            numbers = list(group)
            pixels, _, boxes, points = zip(*(views[number] for number in numbers), strict=True)
            with _LOCK:
                logits, confidences = _network().run(np.stack(pixels), np.array(boxes), np.array(points))
            for number, one, confidence in zip(numbers, logits, confidences, strict=True):
                found[number] = _mask(one, confidence, views[number], prompts[number])
        return found


def _finished(mask: BoolMask, image: Pixels, prompt: Prompt) -> BoolMask:
    """A click that the network did not heed still leaves its dab."""
    if not prompt.points:
        return mask if min(mask.shape) > TINY else trimmed(mask, image, prompt.box)
    x0, y0, x1, y1 = prompt.box
    within = (point for point in prompt.points if x0 <= point[0] < x1 and y0 <= point[1] < y1)
    unheeded = tuple((x, y, inside) for x, y, inside in within if mask[int(y) - y0, int(x) - x0] != inside)
    return dabbed(mask, prompt._replace(points=unheeded)) & prompt.allowed


@cache
def _network() -> Network:
    from .sam_network import Network

    return Network(MODEL)


def _view(image: Pixels, prompt: Prompt) -> _View:
    """The box and its surroundings, turned so that a rotated box stands upright."""
    corners = (prompt.rotated or RotatedBox.upright(prompt.box)).points
    centre, sides, degrees = cv2.minAreaRect(corners.astype(np.float32))
    quarters = round(degrees / 90)
    angle, extent = np.radians(degrees - 90 * quarters), np.maximum(sides[:: -1 if quarters % 2 else 1], 1)
    size = next(size for limit, size in SIZES if extent.max() <= limit)
    scale = size / (extent.max() ** (1 - STRETCH) * extent**STRETCH * (1 + 2 * MARGIN) + 2 * PADDING)
    linear = scale[:, None] * [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    matrix = np.column_stack([linear, size / 2 - linear @ centre])

    outer = grow(prompt.box, int(size / scale.min() / 2), image.shape[1], image.shape[0])
    crop = image[window(outer)]
    before = np.array(crop.shape[1::-1])
    after = np.ceil(before * np.minimum(scale.max() if angle else scale, 1)).astype(int)
    crop = np.asarray(cv2.resize(crop, after.tolist(), interpolation=cv2.INTER_AREA))  # or it would alias
    local = linear * before / after
    shift = matrix[:, 2] + linear @ outer[:2] + (local.sum(axis=1) - 1) / 2
    warp = np.column_stack([local, shift])
    pixels = cv2.warpAffine(crop, warp, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    half = extent * scale / 2
    points = [(*(matrix @ (x, y, 1)).tolist(), inside) for x, y, inside in prompt.points]
    return _View(np.asarray(pixels, np.uint8), matrix, (*(size / 2 - half), *(size / 2 + half)), points)


def _mask(
    logits: np.ndarray, confidence: float, view: _View, prompt: Prompt
) -> tuple[BoolMask, Evidence] | None:
    """From the network's (2, h, w) alternatives, whose mean is better than either."""
    x0, y0, x1, y1 = prompt.box
    mean = logits.mean(axis=0)
    matrix = view.matrix * len(mean) / len(view.pixels)
    back = np.column_stack([matrix[:, :2], matrix @ (x0 + 0.5, y0 + 0.5, 1) - 0.5])
    sized = cv2.warpAffine(mean, back, (x1 - x0, y1 - y0), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    allowed = prompt.allowed
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(((sized > 0) & allowed).view(np.uint8))
    if not (areas := stats[1:, cv2.CC_STAT_AREA]).size:
        return None
    kept = np.r_[False, areas >= MIN_PART * areas.max()]
    for x, y, inside in prompt.points:
        if inside and x0 <= x < x1 and y0 <= y < y1 and (piece := pieces[int(y) - y0, int(x) - x0]):
            kept[piece] = True
    mask = kept[pieces]
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    first, second = logits > 0
    whole = np.count_nonzero(mean > 0) / abs(np.linalg.det(matrix[:, :2]))
    return mask, Evidence(
        confidence=float(confidence),
        stability=float((mean > 1).sum() / max((mean > -1).sum(), 1)),
        agreement=float((first & second).sum() / max((first | second).sum(), 1)),
        reach=width * height / mask.size,
        fill=float(mask.sum() / allowed.sum()),
        spill=max(0.0, 1 - float(mask.sum() / max(whole, 1))),
    )
