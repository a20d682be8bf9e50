"""The far edge of the water from pixels: a long, straight, sharp step with water-like texture below it.

The step is sought in narrow vertical strips and judged against its surroundings, so that a faint horizon
in smooth fog outranks a strong wave among other waves.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .cue import Cue
from .segments import shrink

Point = tuple[float, float]

SEARCH_PIXELS = 320 * 256
"""The search runs at this size, and the lengths below are in its pixels."""
MIN_SIDE, MAX_ASPECT = 40, 16
STRIPS = 32
MAX_SLOPE = 0.36
MARGIN = 3
CANDIDATES = 4
SURROUND = 15
"""Rows over which an edge is compared with its surroundings."""
NOISE_FLOOR = 0.3
"""In grey levels. Smaller steps are compression artefacts."""
CHANNEL_WEIGHTS = np.array([1, 0.3, 0.3], np.float32)
"""Of Y, Cr and Cb. JPEG leaves blocks in the chroma."""
SMOOTH_SKY = 1.5
"""Grey levels per pixel, sideways, above which a strip shows land and not sky."""
MIN_SCORE, CLEAR_SCORE = 1.08, 1.9
"""Edge strength that noise reaches, and that only a real line does."""
MIN_CONFIDENCE = 0.15
MAX_UPRIGHT = 0.75
"""Sideways over vertical change below the line. Foreshortened waves give about 0.4, streets about 0.8."""
SHORE_SIGMA = 0.012
"""How far below the horizon a shore tends to lie, in image heights."""


class SeaLine(NamedTuple):
    """A straight edge, in the pixels of the image that was searched."""

    row: float
    """At the middle column."""
    slope: float
    score: float
    support: float
    """Share of the width along which the edge is seen."""
    openness: float
    """Share of the width with smooth sky above."""
    upright: float

    @property
    def confidence(self) -> float:
        """From 0, for an edge that is weak or has no water below it, to 1."""
        busy = 0.5 * (1 - self.openness)  # among clutter, chance gives longer edges
        strong = (self.score - busy * 0.5 - MIN_SCORE) / (CLEAR_SCORE - MIN_SCORE)
        watery = (MAX_UPRIGHT + 0.5 * max(0.0, self.support * self.openness - 0.5) - self.upright) / 0.2
        return float(np.clip(strong, 0, 1) ** 0.5 * np.clip(watery, 0, 1))


def sea_horizon(image: np.ndarray, afloat: Sequence[Point] = ()) -> Cue | None:
    """The horizon or far shore in an (H, W, 3) RGB image; None if there is no such edge.

    Lines that pass beneath any of the (x, y) points `afloat` are wakes or wind streaks, and are passed over.
    """
    small = shrink(image, SEARCH_PIXELS)
    height, width = image.shape[:2]
    scale_y, scale_x = height / small.shape[0], width / small.shape[1]
    x, y = ((np.reshape(afloat, (-1, 2)) - (width / 2, 0)) / (scale_x, scale_y)).T
    lines = [line for line in sea_lines(small) if (line.row + line.slope * x < y + MARGIN).all()]
    line = max(lines, key=lambda line: line.score + line.support, default=None)
    if line is None or line.confidence < MIN_CONFIDENCE:
        return None
    doubt = (1 - line.confidence) ** 2 * 0.04 + (1 - line.support) ** 2 * 0.01
    sigma = float(np.linalg.norm([0.3 * scale_y, doubt * height, SHORE_SIGMA * (1 - line.openness) * height]))
    slope = line.slope * scale_y / scale_x
    return Cue("water", line.row * scale_y, slope, sigma, 3 * sigma / width, line.confidence)


def sea_lines(small: np.ndarray) -> list[SeaLine]:
    """The strongest straight, nearly level edges of an image of at most `SEARCH_PIXELS`."""
    if min(small.shape[:2]) < max(MIN_SIDE, max(small.shape[:2]) / MAX_ASPECT):
        return []
    strips = _Strips(small)
    return [strips.fit(*candidate) for candidate in strips.candidates()]


class _Strips:
    """The image averaged over narrow vertical strips: every array is (H, strips, ...)."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self.columns = ((np.arange(STRIPS) + 0.5) / STRIPS - 0.5) * self.width
        gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        self.across = self._average(np.abs(cv2.Sobel(gray, cv2.CV_32F, 1, 0, scale=1 / 8)))
        self.down = self._average(np.abs(cv2.Sobel(gray, cv2.CV_32F, 0, 1, scale=1 / 8)))

        colour = cv2.cvtColor(self._average(image.astype(np.float32)), cv2.COLOR_RGB2YCrCb)
        change = cv2.Sobel(colour * CHANNEL_WEIGHTS, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
        change = change - cv2.blur(change, (1, SURROUND))
        energy = cv2.blur(np.einsum("ijk,ijk->ij", change, change), (3, SURROUND))
        self.edges = change / np.sqrt(energy + NOISE_FLOOR**2)[..., None]
        self.edges[:MARGIN] = self.edges[-MARGIN:] = 0

    def _average(self, array: np.ndarray) -> np.ndarray:
        return cv2.resize(array, (STRIPS, self.height), interpolation=cv2.INTER_AREA)

    def _along(self, array: np.ndarray, rows: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The array from `start` to `stop` rows below a line: (stop - start, strips, ...)."""
        index = (rows + np.arange(start, stop)[:, None]).clip(0, self.height - 1)
        return array[index, np.arange(STRIPS)]

    def candidates(self) -> Iterator[tuple[float, float, float]]:
        """Row, slope and score of the best distinct lines. Neighbouring strips must agree in sign."""
        steps = int(MAX_SLOPE * self.width / 3)
        slopes = np.arange(-steps, steps + 1) * 3 / self.width
        shifts = np.rint(slopes[:, None] * self.columns).astype(int)
        pad = int(np.abs(shifts).max())
        padded = np.pad(self.edges.transpose(1, 2, 0), ((0, 0), (0, 0), (pad, pad)))
        windows = sliding_window_view(padded, self.height, axis=2)
        scores = np.zeros((len(slopes), self.height), np.float32)
        for strip in range(0, STRIPS, 2):
            pair = windows[strip, :, shifts[:, strip] + pad]
            pair += windows[strip + 1, :, shifts[:, strip + 1] + pad]
            scores += np.sqrt(np.einsum("ijk,ijk->ik", pair, pair)) / STRIPS
        for _ in range(CANDIDATES):
            index, row = divmod(int(scores.argmax()), self.height)
            if scores[index, row] < MIN_SCORE:
                return
            yield row + 0.5, slopes[index], float(scores[index, row])
            turn = np.abs(slopes - slopes[index])[:, None] * self.width / 4
            scores[np.abs(np.arange(self.height) - row) + turn < 4] = 0

    def fit(self, row: float, slope: float, score: float) -> SeaLine:
        """Refine a line to a fraction of a pixel, trusting the strips under open sky above the others."""
        rows = np.floor(row + slope * self.columns).astype(int)
        openness = 1 / (1 + (self._along(self.across, rows, -8, -2).mean(axis=0) / SMOOTH_SKY) ** 4)
        window = self._along(self.edges, rows, -3, 4)
        sign = openness @ window[2:5].sum(axis=0)
        signed = window @ (sign / (np.linalg.norm(sign) + 1e-9))
        strength = np.where(openness > 0.5, signed, np.linalg.norm(window, axis=2))
        peak = strength[1:-1].argmax(axis=0) + 1
        before, at, after = (strength[peak + step, np.arange(STRIPS)] for step in (-1, 0, 1))
        fraction = 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-6)
        found = rows + peak - 2.5 + fraction.clip(-0.5, 0.5)

        design = np.column_stack([np.ones(STRIPS), self.columns])
        trust = (openness + 0.01) * np.maximum(at, 0) ** 3
        for tolerance in (1.5, 1.0, 1.0, 0.6, 0.6):
            gaps = found - row - slope * self.columns
            weighted = design.T * (trust / (1 + (gaps / tolerance) ** 2) ** 2 + 1e-9)
            row, slope = np.linalg.solve(weighted @ design, weighted @ found)

        under = np.arange(self.height)[:, None] > rows + MARGIN
        upright = self.across[under].sum() / (self.down[under].sum() + NOISE_FLOOR * under.sum() + 1e-6)
        support = ((np.abs(gaps) < 0.75) & (at > 1.2)).mean()
        return SeaLine(
            float(row), float(slope), score, float(support), float(openness.mean()), float(upright)
        )
