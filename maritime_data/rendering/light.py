"""Matching a donor's light and haze to the place where it is pasted."""

from __future__ import annotations

import cv2
import numpy as np

from ..dataset import Box, ClassMask, ClassTable, Object, Pixels
from ..dataset.pastes import Triple

Light = tuple[float, float, float, float]
"""The mean red, green and blue around a point, and the darkest level in the rows about it."""

GRID = 48
SURROUNDINGS = (7, 5)
"""Cells of the grid that are averaged."""
LOCAL_SHARE = 0.4
"""A dark hedge behind someone is no sign of dark light, so the whole frame has the larger say."""
AIRLIGHT = 235.0
"""The grey that haze fades everything towards."""
MAX_GAIN = 2.0
CLEAR = 255.0
"""The contrast of a donor that was not measured."""
MIN_TRANSMISSION = 0.55
WATER_PLAY = 0.7
"""Down to this ratio, one water may differ from another in the same light."""
_FLOOR = 12.0  # keeps ratios of very dark levels sane


class LightMap:
    """A coarse picture of an image's lighting, cheap enough to make at every call."""

    def __init__(self, image: Pixels, mask: ClassMask, classes: ClassTable) -> None:
        """Objects are left out: a film would fill its own surroundings, and a black hull is no clear air."""
        self._height, self._width = image.shape[:2]
        grid = cv2.resize(image, (GRID, GRID), interpolation=cv2.INTER_NEAREST)
        labels: np.ndarray = cv2.resize(mask, (GRID, GRID), interpolation=cv2.INTER_NEAREST)
        kinds = [entry.kind for entry in classes]
        self._local = cv2.blur(grid, SURROUNDINGS)
        if "flat" in kinds:
            bare = np.array([*(kind != "flat" for kind in kinds), True]).take(labels, mode="clip")
            weights = bare[..., None] + np.full(3, 1e-3)
            self._local = np.divide(*(cv2.GaussianBlur(a, (0, 0), 2.5) for a in (grid * weights, weights)))
        self._overall = cv2.mean(grid[GRID // 3 :])[:3]  # the top of a frame is mostly sky
        things = classes.solid.take(labels, mode="clip")
        self._darkest = np.where(things[..., None], 255, grid).reshape(GRID, -1).min(axis=1).tolist()

    def at(self, x: float, y: float, flat: bool = False) -> Light:
        """The light on something there. Only a flat thing takes all of its colour from its surroundings."""
        column = min(max(int(x * GRID / self._width), 0), GRID - 1)
        row = min(max(int(y * GRID / self._height), 0), GRID - 1)
        share = 1.0 if flat else LOCAL_SHARE
        (r, g, b), overall, rest = self._local[row, column].tolist(), self._overall, 1 - share
        red, green, blue = (
            share * r + rest * overall[0],
            share * g + rest * overall[1],
            share * b + rest * overall[2],
        )
        return red, green, blue, min(self._darkest[max(row - GRID // 8, 0) : row + GRID // 8 + 1])


def match(donor: Light, target: Light, strength: float) -> tuple[Triple, Triple]:
    """The gain and offset of each channel that move a donor from its light towards the target's.

    Haze lifts the darkest level of a scene, so the two levels give a transmission. What that leaves
    of the difference in surroundings is light. Colour follows at half the strength of brightness,
    because the surroundings' colour is mostly their own.
    """
    transmission = min(max(_clearness(donor, target), MIN_TRANSMISSION), 1.0) ** strength
    veil = AIRLIGHT * (1 - transmission)
    ratios = [(target[c] + _FLOOR) / (donor[c] * transmission + veil + _FLOOR) for c in range(3)]
    brightness = sum(ratios) / 3
    red, green, blue = [min(max((r * brightness) ** (strength / 2), 1 / MAX_GAIN), MAX_GAIN) for r in ratios]
    gain = round(red * transmission, 3), round(green * transmission, 3), round(blue * transmission, 3)
    return gain, (round(red * veil, 1), round(green * veil, 1), round(blue * veil, 1))


def _clearness(donor: Light, target: Light) -> float:
    return (AIRLIGHT - min(target[3], AIRLIGHT - 1)) / (AIRLIGHT - min(donor[3], AIRLIGHT - 1))


def match_afloat(donor: Light, target: Light, strength: float) -> tuple[Triple, Triple]:
    """The same from water to water, whose brightness says little about the light on a hull.

    It changes with the wind and the sun's bearing, so only a large difference is taken for dusk or fog.
    """
    power = min(1.0, 1.5 * strength)
    transmission = min(max(_clearness(donor, target) / WATER_PLAY, MIN_TRANSMISSION), 1.0) ** power
    dusk = min((sum(target[:3]) + 6 * _FLOOR) / (sum(donor[:3]) + 6 * _FLOOR) / WATER_PLAY, 1.0) ** power
    gain, veil = round(transmission * dusk, 3), round(AIRLIGHT * (1 - transmission) * dusk, 1)
    return (gain, gain, gain), (veil, veil, veil)


def match_flat(donor: Light, target: Light, strength: float) -> tuple[Triple, Triple]:
    """The same for a film such as oil. It keeps its hue, as the new water's shows through it."""
    ratio = (sum(target[:3]) + 6 * _FLOOR) / (sum(donor[:3]) + 6 * _FLOOR)
    gain = round(min(max(ratio ** min(1.0, 1.3 * strength), 1 / MAX_GAIN), 1.2), 3)
    return (gain, gain, gain), (0.0, 0.0, 0.0)


def contrast(image: Pixels, item: Object) -> float:
    """The levels by which an object's clearest quarter differs from what lies beside it, row by row."""
    x0, y0, x1, y1 = item.box
    step, reach = 1 + max(item.width, item.height) // 64, max(6, item.width // 2)
    rows = image[y0:y1:step]
    beside = np.hstack([rows[:, max(x0 - reach, 0) : x0 : step], rows[:, x1 : x1 + reach : step]])
    inside = None if item.mask is None else item.mask[::step, ::step]
    if inside is None or not (beside.size and inside.any()):
        return CLEAR
    gaps = np.abs(rows[:, x0:x1:step] - np.median(beside, axis=1, keepdims=True)).max(axis=2)
    return float(np.percentile(gaps[inside], 75))


def calmness(image: Pixels, box: Box) -> float:
    """1 if the water beneath a box is like a mirror, falling to 0 as its rows differ like waves."""
    x0, y0, x1, y1 = box
    water = image[y1 + 1 : y1 + max(6, (y1 - y0) // 2), x0:x1]
    if len(water) < 2 or not water.size:
        return 0.0
    green = np.ascontiguousarray(water[..., 1])
    roughness = cv2.mean(cv2.absdiff(green[1:], green[:-1]))[0] / (cv2.mean(green)[0] + _FLOOR)
    return max(0.0, 1 - roughness / 0.04)
