"""What a class mask says about the horizon: the upper edge of its water or ground."""

from typing import NamedTuple

import numpy as np

from ..dataset import ClassMask, ClassTable
from .cue import Cue

COLUMNS = 128
MIN_OPEN, MIN_SHORE = 0.12, 0.3
"""Shares of the width that a water/sky boundary and a shoreline must span."""
MAX_RAGGED, MAX_LEAN = 0.02, 0.2
"""With no sky in view, a coast more ragged (in image heights) or steep than this is seen from the air."""
MAX_GAP = 0.015
"""Unlabelled rows allowed between sky and water, in image heights."""


class Surfaces:
    """Evenly spaced columns of a mask, sorted into water, ground and sky."""

    def __init__(self, mask: ClassMask, classes: ClassTable) -> None:
        self.height, self.width = mask.shape
        columns = np.unique(np.linspace(0, self.width - 1, COLUMNS).astype(int))
        self.x = columns + 0.5 - self.width / 2
        ids = mask[:, columns]
        self.water = np.isin(ids, classes.ids_with_role("water"))
        self.ground = np.isin(ids, classes.ids_with_role("ground"))
        self.sky = np.isin(ids, classes.ids_with_role("sky"))

    def sea_horizon(self) -> Cue | None:
        """The line where water meets sky, if it is straight."""
        top, sky_end = self.water.argmax(axis=0), self._sky_end()
        meets = (top > 0) & (sky_end > 0) & (np.abs(top - sky_end) <= max(1, MAX_GAP * self.height))
        if meets.mean() < MIN_OPEN or meets.sum() < 4:
            return None
        x = self.x[meets]
        line = _fit(x, (top + sky_end)[meets] / 2, pull_down=1.0)
        if line.scatter > max(1.0, 0.01 * self.height):
            return None
        noise = 0.3 + line.scatter
        slope_sigma = noise / (2 * x.std())
        return Cue("water", line.row, line.slope, float(np.hypot(noise, slope_sigma * x.mean())), slope_sigma)

    def shore(self) -> Cue | None:
        """The line along the farthest water. The horizon lies on it or above, the further the more land."""
        top = self.water.argmax(axis=0)
        seen = top > 0
        if seen.mean() < MIN_SHORE or seen.sum() < 4 or self.water[0].mean() > MIN_OPEN:
            return None
        line = _fit(self.x[seen], top[seen], pull_down=0.1)
        sky_end = self._sky_end()
        if not sky_end.any() and (line.scatter > MAX_RAGGED * self.height or abs(line.slope) > MAX_LEAN):
            return None
        land = (line.row + line.slope * self.x - sky_end)[sky_end > 0]
        lowest_land = max(0.0, float(np.percentile(land, 10))) if land.size else 0.15 * self.height
        sigma = 0.005 * self.height + 0.2 * lowest_land + 0.5 * line.scatter
        return Cue("water", line.row, line.slope, float(sigma), float(0.01 + 2 * sigma / self.width), 0.7)

    def ground_edge(self) -> Cue | None:
        """A rough horizon: a little above the farthest ground."""
        top = self.ground.argmax(axis=0)[self.ground.any(axis=0)]
        if top.size < MIN_SHORE * len(self.x) or (farthest := np.percentile(top, 3)) < 1:
            return None
        return Cue("ground", float(farthest - 0.03 * self.height), 0.0, 0.06 * self.height, 0.1, 0.4)

    def _sky_end(self) -> np.ndarray:
        """The row beneath each column's lowest sky; 0 where there is none."""
        return np.where(self.sky.any(axis=0), self.height - self.sky[::-1].argmax(axis=0), 0)


class _Line(NamedTuple):
    row: float
    slope: float
    scatter: float


def _fit(x: np.ndarray, y: np.ndarray, pull_down: float) -> _Line:
    """Least absolute deviations, with points beneath the line counting `pull_down` times as much."""
    design = np.column_stack([np.ones_like(x), x])
    gaps = y - np.median(y)
    for _ in range(15):
        weighted = design.T * (np.where(gaps > 0.5, pull_down, 1.0) / np.maximum(np.abs(gaps), 0.5))
        line = np.linalg.solve(weighted @ design, weighted @ y)
        gaps = y - design @ line
    return _Line(float(line[0]), float(line[1]), float(np.median(np.abs(gaps))))
