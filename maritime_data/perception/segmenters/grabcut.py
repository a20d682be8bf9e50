"""The box segmenter that needs no network.

Three candidates are drawn on an enlarged crop: GrabCut (Rother, Kolmogorov and Blake 2004) from an
ellipse; the pixels that differ from the scene to the left and right of the box, which suits water and
sky; and GrabCut on that difference. A logistic model scores each, and the best is returned.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ...dataset import BoolMask, Box, Pixels
from ...dataset.boxes import grow, window
from .base import Cut, Prompt, dabbed, estimate_iou

WORK_AREA = 72 * 72
"""Pixels that a box is resized to."""
MAX_WORK_SIDE = 192
MARGIN = 0.25
"""The surroundings that show what is not the object, as a share of the box's mean side."""
ITERATIONS = 3
MIN_PART = 0.1
"""Pieces under this share of the largest are specks."""
BRIDGE = (9, 9)
"""Gaps of this working size between unusual pixels are part of the object."""
THRESHOLD = 0.4
"""How far from the surroundings towards the object's peak a pixel must differ."""
MIN_CONTRAST = 20.0
"""RGB distance from its surroundings below which an object is too faint to be cut out."""
MAX_CLUTTER = 0.2
"""Past this, the surroundings are not plain, and only the first candidate is offered."""
NOISE = 2.0
"""Grey levels that are never evidence."""


class Evidence(NamedTuple):
    """What is known of a cut-out without its true mask."""

    reach: float
    """IoU of its own box with the given one."""
    fill: float
    """The share of the given box that it covers."""
    rim: float
    """The share of the box's edge that it covers: high if it took the background along."""
    agreement: float
    """Mean IoU with the other candidates."""
    solidity: float
    """Its area against that of its convex hull."""
    clutter: float
    """For a candidate that assumes plain surroundings, how much they vary against the object's contrast."""


WEIGHTS = Evidence(reach=1.57, fill=3.34, rim=-1.29, agreement=0.93, solidity=0.4, clutter=-1.1)
BIAS = -2.92
"""From `python -m benchmarks cutouts --fit grabcut`."""


def _enlarged(image: Pixels, box: Box) -> tuple[Pixels, Box]:
    """The box with its surroundings at the working size, and where the box lies in that."""
    width, height = box[2] - box[0], box[3] - box[1]
    side = np.sqrt(width * height)
    outer = grow(box, max(3, round(MARGIN * side)), image.shape[1], image.shape[0])
    scale = np.sqrt(WORK_AREA) / side
    sx, sy = (min(max(scale, 16 / length), MAX_WORK_SIDE / length) for length in (width, height))
    x0, y0, x1, y1, right, bottom = (
        round((value - outer[k % 2]) * (sx, sy)[k % 2]) for k, value in enumerate((*box, *outer[2:]))
    )
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    crop = cv2.resize(image[window(outer)], (right, bottom), interpolation=method)
    return np.asarray(crop, np.uint8), (x0, y0, x1, y1)


def _against_rows(crop: Pixels, box: Box) -> np.ndarray:
    """The crop less the scene that each of its rows shows beside the box, as float32."""
    sides = [part for part in (crop[:, : box[0]], crop[:, box[2] :]) if part.size] or [crop[:, [0, -1]]]
    left, right = (np.median(part, axis=1, keepdims=True) for part in (sides[0], sides[-1]))
    share = np.interp(np.arange(crop.shape[1]), box[::2], (0, 1))[None, :, None]
    return (crop - (left + share * (right - left))).astype(np.float32)


def _around(values: np.ndarray, box: Box) -> np.ndarray:
    """The values outside the box, or all of them if it fills the image."""
    outside = np.ones(values.shape, bool)
    outside[window(box)] = False
    return values[outside] if outside.any() else values


def _grab(crop: np.ndarray, box: Box, guess: BoolMask, sure: BoolMask) -> BoolMask:
    labels = np.full(crop.shape[:2], cv2.GC_BGD, np.uint8)
    labels[window(box)] = np.select([sure, guess], [cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD)
    if min(guess.sum(), labels.size - guess.sum()) < 16:  # too few for its colour models
        return guess
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(crop, labels, box, *models, ITERATIONS, cv2.GC_INIT_WITH_MASK)
    return np.isin(labels[window(box)], (cv2.GC_FGD, cv2.GC_PR_FGD))


def _tidied(mask: BoolMask) -> BoolMask:
    """Without specks, and with its holes filled: windows look like the sea behind them."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    kept = [outline for outline, area in zip(outlines, areas, strict=True) if area >= MIN_PART * max(areas)]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), kept, -1, 1, cv2.FILLED) > 0


def _candidates(crop: Pixels, box: Box, rest: np.ndarray) -> Iterator[BoolMask]:
    x, y = np.meshgrid(np.linspace(-1, 1, box[2] - box[0]), np.linspace(-1, 1, box[3] - box[1]))
    yield _tidied(_grab(crop, box, np.hypot(x, y) < 1, np.zeros(x.shape, bool)))

    # A grey hull has the colour of the sea, but lies among pixels that have not.
    distance = np.linalg.norm(rest, axis=2)
    unusual = cv2.morphologyEx(
        distance, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, BRIDGE)
    )
    inside = unusual[window(box)]
    usual, peak = np.median(_around(unusual, box)), np.quantile(inside, 0.9)
    guess = _tidied(inside > max(NOISE, usual + THRESHOLD * (peak - usual)))
    yield guess

    channels = [rest.mean(axis=2), rest[..., 0] - rest[..., 2], unusual - peak / 2]
    flat = np.clip(128 + np.dstack(channels) * min(4.0, 120 / max(peak, 1)), 0, 255).astype(np.uint8)
    yield _tidied(_grab(flat, box, guess, guess & (inside > peak)))


def _evidence(mask: BoolMask, others: list[BoolMask], clutter: float) -> Evidence:
    pixels, area = mask.astype(np.uint8), int(mask.sum())
    _, _, width, height = cv2.boundingRect(pixels)
    return Evidence(
        reach=width * height / mask.size,
        fill=area / mask.size,
        rim=np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean(),
        agreement=float(np.mean([(mask & other).sum() / (mask | other).sum() for other in others])),
        solidity=min(1, area / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(pixels))), 1)),
        clutter=clutter,
    )


@dataclass(frozen=True)
class GrabCut:
    name = "GrabCut"
    settings = (WEIGHTS, BIAS)
    pretrained = False

    def cut(self, image: Pixels, prompts: Sequence[Prompt]) -> list[Cut | None]:
        found = (
            [Cut(mask, estimate_iou(evidence, WEIGHTS, BIAS)) for mask, evidence in self.candidates(image, p)]
            for p in prompts
        )
        return [max(cuts, key=lambda cut: cut.score, default=None) for cuts in found]

    def candidates(self, image: Pixels, prompt: Prompt) -> list[tuple[BoolMask, Evidence]]:
        """Up to three masks. The same pixels always give the same ones."""
        if prompt.too_small:
            return []
        crop, inner = _enlarged(image, prompt.box)
        rest = _against_rows(crop, inner)
        distance = np.linalg.norm(rest, axis=2)
        if (contrast := np.quantile(distance[window(inner)], 0.9)) < MIN_CONTRAST:
            return []
        clutter = float(np.quantile(_around(distance, inner), 0.75) / contrast)
        masks, allowed, found = list(_candidates(crop, inner, rest)), prompt.allowed, []
        for number, mask in enumerate(masks if clutter < MAX_CLUTTER else masks[:1]):
            method = cv2.INTER_AREA if allowed.shape[1] < mask.shape[1] else cv2.INTER_LINEAR
            sized = cv2.resize(mask.astype(np.float32), allowed.shape[::-1], interpolation=method) >= 0.5
            if mask.any() and (sized := dabbed(sized, prompt) & allowed).any():
                others = masks[:number] + masks[number + 1 :]
                found.append((sized, _evidence(mask, others, clutter if number else 0)))
        return found
