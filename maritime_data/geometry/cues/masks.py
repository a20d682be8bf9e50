"""What a class mask says about the horizon: the upper edge of its water or ground."""

from typing import NamedTuple

import numpy as np

from ..sizes import VARIED, usual_size
from .cue import WATERLINE, Cue, Measure, Source
from .frame import Columns, Frame
from .lines import fit_line

GROUND = Source("ground", Measure.GROUND_EDGE)
MIN_OPEN, MIN_SHORE = 0.12, 0.3
"""Shares of the width that a water/sky boundary and a shoreline must span."""
MAX_RAGGED, MAX_LEAN = 0.02, 0.2
"""With no sky in view, a coast more ragged (in image heights) or steep than this is seen from the air."""
AERIAL_HEIGHT = 5.0
"""Metres. A camera that is known to be lower sees no coast from the air."""
BANK_DISTANCE = 100.0
"""Metres to a typical far bank, for a focal length of one frame width."""
MAX_GAP = 0.015
"""Unlabelled rows allowed between sky and water, in image heights."""


def water_cue(frame: Frame) -> Cue | None:
    """The line where water meets sky, if it is straight."""
    columns = frame.columns
    top, sky_end = columns.water.argmax(axis=0), columns.sky_end()
    meets = (top > 0) & (sky_end > 0) & (np.abs(top - sky_end) <= max(1, MAX_GAP * columns.height))
    if meets.mean() < MIN_OPEN or meets.sum() < 4:
        return None
    x = columns.x[meets]
    line = _fit(x, (top + sky_end)[meets] / 2, beneath=1.0)
    if line.scatter > max(1.0, 0.01 * columns.height):
        return None
    noise = 0.3 + line.scatter
    slope_sigma = noise / (2 * x.std())
    return Cue(WATERLINE, line.row, line.slope, float(np.hypot(noise, slope_sigma * x.mean())), slope_sigma)


def shoreline(columns: Columns, camera_height: float | None) -> Cue | None:
    """The line along the farthest water. The horizon lies on it or above, the further the more land.

    From a low camera even a near bank lies close to the horizon, however tall its trees.
    """
    top, height = columns.water.argmax(axis=0), columns.height
    seen, low = top > 0, camera_height is not None and camera_height < AERIAL_HEIGHT
    if seen.mean() < MIN_SHORE or seen.sum() < 4 or columns.water[0].mean() > MIN_OPEN:
        return None
    line = _fit(columns.x[seen], top[seen], beneath=0.1)
    sky_end = columns.sky_end()
    if not (low or sky_end.any()) and (line.scatter > MAX_RAGGED * height or abs(line.slope) > MAX_LEAN):
        return None
    land = (line.row + line.slope * columns.x - sky_end)[sky_end > 0]
    lowest_land = max(0.0, float(np.percentile(land, 10))) if land.size else 0.15 * height
    sigma = 0.005 * height + 0.2 * lowest_land + 0.5 * line.scatter
    if camera_height:
        sigma = min(
            sigma, 0.003 * height + columns.width * camera_height / BANK_DISTANCE + 0.5 * line.scatter
        )
    return Cue(WATERLINE, line.row, line.slope, float(sigma), float(0.01 + 2 * sigma / columns.width), 0.7)


def ground_cue(frame: Frame) -> Cue | None:
    """A last resort, for a frame with no object of a telling size: a little above the farthest ground."""
    ground, height = frame.columns.ground, frame.columns.height
    top = ground.argmax(axis=0)[ground.any(axis=0)]
    spreads = (usual_size(frame.classes[stance.item.label]).spread for stance in frame.references)
    telling = any(frame.afloat or spread <= VARIED for spread in spreads)
    if telling or frame.flat or top.size < MIN_SHORE * ground.shape[1]:
        return None
    if (farthest := np.percentile(top, 3)) < 1:
        return None
    return Cue(GROUND, float(farthest - 0.03 * height), 0.0, 0.06 * height, 0.1, 0.4)


class _Line(NamedTuple):
    row: float
    slope: float
    scatter: float


def _fit(x: np.ndarray, y: np.ndarray, beneath: float) -> _Line:
    """Least absolute deviations, with points beneath the line counting `beneath` times as much."""

    def weigh(gaps: np.ndarray, _: int) -> np.ndarray:
        return np.where(gaps > 0.5, beneath, 1.0) / np.maximum(np.abs(gaps), 0.5)

    line = fit_line(x, y, weigh, y - np.median(y), steps=15)
    return _Line(line.intercept, line.slope, float(np.median(np.abs(line.residuals))))
