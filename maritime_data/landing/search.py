"""Find marks with no training: compact blobs of ink, each checked against the marks' patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np

from ..dataset import Box, Pixels
from ..dataset.boxes import grow, window
from .alignment import Pattern, apply, ellipse_frame, glimpse, radius_of, rectify, scaling
from .designs import BLACK, DESIGNS, H_MARK, ROUND, WHITE, Design, letter_h, regular

Method = Literal["pattern", "letter", "blob", "box"]

MIN_RADIUS = 8.0
"""Pixels. A smaller blob holds too little detail to be told from clutter."""

_LEVELS = (20, 32, 48, 68, 92, 120, 150, 180, 210)  # thresholds: one lies between ink and paper in any light
_SEARCH_SIDE = 1920  # blobs are sought at no more than this size, and fitted at full size
_MIN_FULLNESS = 0.93  # a blob's area over that of the ellipse with its moments; a square has 0.955
_MIN_ROUNDNESS = 0.35  # short axis over long: a tilt of 70°
_MIN_SOLIDITY = 0.8  # its area over that of its convex hull
_MIN_EDGE = 6  # grey levels across its outline
_MAX_BLOBS = 400  # bounds the time that a frame full of dots can take
_MIN_GUESS = 0.2  # low, because a blob that is a tenth too large already looks little like fine rings
_MIN_LETTER_GUESS = 0.5
_MIN_SCORE = 0.85
_MIN_LETTER_SCORE = 0.9
_LETTER_STROKES = (0.16, 0.26, 0.4)
_PAD_MARGIN = 1.12


@dataclass(frozen=True, eq=False)
class Match:
    """Where a mark lies."""

    label: str
    score: float
    """Correlation with a pattern; 0 if none fitted."""
    method: Method
    centre: np.ndarray
    outline: np.ndarray
    """(N, 2): a convex polygon round the mark."""
    frame: np.ndarray
    """The homography from a face-on view, in which the mark fits the unit circle, to the image."""

    def covers(self, point: np.ndarray) -> bool:
        return cv2.pointPolygonTest(self.outline.astype(np.float32), point.tolist(), False) >= 0


def paleness(image: Pixels) -> np.ndarray:
    """(H, W): the least of the three channels, in which red ink is as dark as black."""
    red, green, blue = cv2.split(image)
    return cv2.min(cv2.min(red, green), blue)


def search(pale: np.ndarray) -> list[Match]:
    """Every mark in a `paleness` picture, best first."""
    return sorted(
        _identify(pale, _blobs(pale, (0, 0, pale.shape[1], pale.shape[0]))), key=lambda match: -match.score
    )


def search_box(pale: np.ndarray, box: Box, label: str) -> Match:
    """The mark in a detector's box. One of an unknown design gets the centre of its blob, or of the box."""
    x0, y0, x1, y1 = box
    middle, size = np.array([x0 + x1, y0 + y1]) / 2, np.array([x1 - x0, y1 - y0])
    inscribed = middle + regular(ROUND, 0.5) * size
    around = grow(box, int(size.max()) // 3, *pale.shape[::-1])
    blobs = [
        blob
        for blob in _blobs(pale, around)
        if (np.abs(blob.mean(0) - middle) < 0.3 * size).all() and (np.ptp(blob, axis=0) > 0.45 * size).all()
    ]
    # A shadow's edge can break the blob at every threshold, so the box itself is a first guess too.
    guesses = [*blobs, *(middle + (inscribed - middle) * share for share in (0.88, 0.95, 0.8))]
    if match := next(_identify(pale, guesses), None):
        return match
    return _pad(label, 0, "blob", blobs[0]) if blobs else _pad(label, 0, "box", inscribed)


def _identify(pale: np.ndarray, blobs: list[np.ndarray]) -> Iterator[Match]:
    """One match for each mark among the blobs: our own designs first, then other pads."""
    found: list[Match] = []
    for recognise in (_designed, _lettered):
        for blob in blobs:
            frame = ellipse_frame(blob)
            if not any(other.covers(frame[:2, 2]) for other in found) and (
                match := recognise(pale, blob, frame)
            ):
                found.append(match)
                yield match


def _blobs(pale: np.ndarray, box: Box) -> list[np.ndarray]:
    """Outlines (N, 2) of the nearly elliptical regions in a box, over all thresholds, crispest first."""
    region = pale[window(box)]
    shrink = -(-max(region.shape) // _SEARCH_SIDE)
    if min(region.shape) < shrink * MIN_RADIUS:
        return []
    region = cv2.resize(region, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    region = cv2.GaussianBlur(region, (5, 5), 0)
    steepness = cv2.morphologyEx(region, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    found = []
    for level in _LEVELS:
        for ring in _rings(region < level, np.pi * MIN_RADIUS**2):
            area, edge = cv2.contourArea(ring), steepness[ring[:, 1], ring[:, 0]].mean()
            if edge < _MIN_EDGE or area < _MIN_SOLIDITY * cv2.contourArea(cv2.convexHull(ring)):
                continue
            long, short = np.linalg.svd(ellipse_frame(ring)[:2, :2], compute_uv=False)
            if area > _MIN_FULLNESS * np.pi * long * short and short > _MIN_ROUNDNESS * long:
                found.append((edge, (ring + 0.5) * shrink + box[:2]))
    return [blob for _, blob in sorted(found, key=lambda pair: -pair[0])[:_MAX_BLOBS]]


def _rings(mask: np.ndarray, min_area: float) -> list[np.ndarray]:
    """The boundaries (N, 2), in pixel indices, of a mask's pieces and holes."""
    rings = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [ring[:, 0] for ring in rings if len(ring) >= 8 and cv2.contourArea(ring) >= min_area]


def _designed(pale: np.ndarray, blob: np.ndarray, frame: np.ndarray) -> Match | None:
    view = glimpse(pale, frame)
    for design, pattern in _patterns():
        guess = pattern.guess(view, frame)
        fit = pattern.refine(pale, guess.homography) if guess.score >= _MIN_GUESS else None
        if fit and fit.score >= _MIN_SCORE and pattern.inner_score(pale, fit.homography) >= _MIN_SCORE:
            outline = apply(fit.homography, design.outline)
            return Match(design.label, fit.score, "pattern", fit.homography[:2, 2], outline, fit.homography)
    return None


def _lettered(pale: np.ndarray, pad: np.ndarray, frame: np.ndarray) -> Match | None:
    """Someone else's pad: any H, light or dark, in the middle of a plain blob."""
    side = 96
    if radius_of(frame) < 1.2 * MIN_RADIUS:
        return None
    patch, to_picture = rectify(pale, frame, side)
    middle = patch[side // 4 : -side // 4, side // 4 : -side // 4]
    level = cv2.threshold(middle, 0, 255, cv2.THRESH_OTSU)[0]
    fits = []
    for ring in _rings(patch > level, 0.012 * side**2):
        letter = to_picture @ ellipse_frame(ring + 0.5)
        central = np.abs(ring.mean(0) / side - 0.5).max() < 0.08 and np.ptp(ring, axis=0).max() < 0.85 * side
        if not central or radius_of(letter) < MIN_RADIUS * 0.75:
            continue
        view = glimpse(pale, letter)
        for pattern in _letters():
            guess = pattern.guess(view, letter, either_tone=True)
            if guess.score >= _MIN_LETTER_GUESS and (fit := pattern.refine(pale, guess.homography)):
                fits.append(fit)
    best = max(fits, key=lambda fit: abs(fit.score), default=None)
    if best is None or abs(best.score) < _MIN_LETTER_SCORE:
        return None
    return _pad(H_MARK.label, abs(best.score), "letter", pad, best.homography[:2, 2])


def _pad(
    label: str, score: float, method: Method, blob: np.ndarray, centre: np.ndarray | None = None
) -> Match:
    """A match whose shape is known only from its blob."""
    frame = ellipse_frame(blob) @ scaling(_PAD_MARGIN)
    middle = frame[:2, 2]
    outline = middle + (cv2.convexHull(blob.astype(np.float32))[:, 0] - middle) * _PAD_MARGIN
    return Match(label, score, method, middle if centre is None else centre, outline, frame)


@cache
def _patterns() -> list[tuple[Design, Pattern]]:
    patterns = []
    for design in DESIGNS:
        artwork = design.draw(224)
        on_paper = paleness(artwork[..., :3]) + (255 - artwork[..., 3])
        # Where a thin margin lets the body run into dark ground, a ring within it is still a blob.
        blobs = [points for points, _ in design.layers[1:] if len(points) == ROUND or points is design.body]
        patterns += [(design, Pattern(on_paper, blob, design.outline * 0.92)) for blob in blobs[:3]]
    return patterns


@cache
def _letters() -> list[Pattern]:
    square = regular(4, 2) @ np.array([[0.5, 0.5], [-0.5, 0.5]])
    patterns = []
    for stroke in _LETTER_STROKES:
        letter = letter_h(0.62, 0.72, stroke)
        artwork = Design("H", ((square, BLACK), (letter, WHITE))).draw(224)[..., 0]
        patterns.append(Pattern(artwork, letter, square * (0.8, 0.9), perspective=False))
    return patterns
