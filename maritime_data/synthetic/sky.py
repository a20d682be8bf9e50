"""Light, weather and the sky. Pictures here are planar: (3, H, W) float32 RGB, about 0 to 1."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ..dataset import UsageError
from .mesh import colours, unit

TILE = 256  # side of a noise texture

# Zenith, horizon, sunlight and cloud shade; the sun's elevation in degrees; cloud cover; share of scenes.
_WEATHERS = {
    "clear": (colours("2f6cc0", "c4dbee", "fff6e4", "a3b4cd"), (28, 55), (0.25, 0.5), 0.35),
    "morning": (colours("4d83c4", "e6e6e0", "ffecd0", "9fabc4"), (15, 28), (0.3, 0.55), 0.25),
    "evening": (colours("41649f", "fbd0a0", "ffc88c", "8a809c"), (7, 14), (0.3, 0.55), 0.22),
    "overcast": (colours("8395a9", "d3d9dd", "e6e8ea", "8792a1"), (30, 50), (0.65, 0.85), 0.18),
}
WEATHERS = tuple(_WEATHERS)


@cache
def noise(falloff: float, lowest: float = 2.0) -> np.ndarray:
    """A (TILE, TILE) float32 texture that tiles, with zero mean and unit variance.

    Its spectrum falls as frequency to the power `-falloff`, from `lowest` cycles a tile.
    """
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(TILE, 1 / TILE), np.fft.fftfreq(TILE, 1 / TILE)))
    spectrum = (frequency >= lowest) * np.maximum(frequency, 1) ** -falloff * np.exp(-((frequency / 80) ** 2))
    white = np.random.default_rng(0).standard_normal((TILE, TILE))
    texture = np.fft.irfft2(np.fft.rfft2(white) * spectrum)
    return (texture / texture.std()).astype(np.float32)


def lookup(texture: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Sample a tiling texture at float32 texel coordinates."""
    u, v = (axis - TILE * np.floor(axis * (1 / TILE)) for axis in (u, v))
    return cv2.remap(texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def planes(colour: np.ndarray) -> np.ndarray:
    """Shape an RGB triple so that it broadcasts over a planar picture."""
    return colour.astype(np.float32)[:, None, None]


def mix(picture: np.ndarray, other: np.ndarray, share: np.ndarray) -> None:
    """Move `picture` towards `other` by `share`, in place."""
    picture += (other - picture) * share


def smoothstep(values: np.ndarray, low: float, high: float) -> np.ndarray:
    ramp = ((values - low) * (1 / (high - low))).clip(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def resize(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.stack([cv2.resize(plane, size) for plane in picture])


@dataclass(frozen=True)
class Light:
    """The sun, the colours of the sky and the state of the air."""

    sun: np.ndarray  # unit vector towards it
    zenith: np.ndarray
    horizon: np.ndarray
    sunlight: np.ndarray
    cloud_shade: np.ndarray
    cover: float  # roughly the share of the sky under cloud
    visibility: float  # metres over which contrast falls to 1/e
    drift: tuple[float, float]  # where in the noise this scene's clouds come from

    @classmethod
    def random(cls, rng: np.random.Generator, weather: str | None = None) -> "Light":
        if weather is None:
            weather = str(rng.choice(WEATHERS, p=[row[-1] for row in _WEATHERS.values()]))
        if weather not in _WEATHERS:
            raise UsageError(f"Unknown weather {weather!r}; choose from {', '.join(WEATHERS)}.")
        palette, elevations, covers, _ = _WEATHERS[weather]
        elevation = np.radians(rng.uniform(*elevations))
        ahead = rng.random() < (0.6 if weather == "evening" else 0.2)
        azimuth = np.radians(rng.uniform(8, 32) if ahead else rng.uniform(85, 160)) * rng.choice([-1, 1])
        sun = unit(np.array([np.sin(azimuth), np.cos(azimuth), np.tan(elevation)]))
        zenith, horizon, sunlight, shade = palette * rng.uniform(0.97, 1.02, palette.shape)
        u, v = rng.uniform(0, TILE, 2).tolist()
        return cls(
            sun, zenith, horizon, sunlight, shade, rng.uniform(*covers), rng.uniform(2800, 6000), (u, v)
        )

    @property
    def strength(self) -> float:
        """How much direct sunlight gets through, from 0 to 1."""
        return float(np.interp(self.cover, (0.55, 0.75), (1, 0.2)))

    def sky(self, directions: np.ndarray) -> np.ndarray:
        """The sky's colour along unit vectors (3, H, W). Below the horizon it is that of the haze."""
        x, y, z = directions
        z = np.maximum(z, 0)
        picture = planes(self.zenith) + planes(self.horizon - self.zenith) * np.exp(z * -5.0)
        sun = self.sun.tolist()
        from_sun = 1 - (x * sun[0] + y * sun[1] + z * sun[2])
        halo = (0.4 * np.exp(from_sun * -14) + 0.5 * np.exp(from_sun * -220)) * self.strength
        mix(picture, planes(self.sunlight * 1.08), halo)
        picture += np.exp(np.maximum(from_sun * -9000, -30)) * self.strength

        # Clouds lie on a flattened dome. Where they thin out upwards, their tops catch the sun.
        reach = 1 / (z + 0.16)
        u, v = x * reach * 30 + self.drift[0], y * reach * 24 + self.drift[1]
        body = lookup(noise(1.7, 3), u, v)
        detail = lookup(noise(1.3, 6), u * 3.1, v * 3.7)
        density = body + 0.17 * detail + (self.cover - 0.5) * 3.2
        lit = 0.72 + 0.5 * (body - lookup(noise(1.7, 3), u + 2 * sun[0], v - 2.4)) - 0.2 * density
        cloud = planes(self.cloud_shade) + planes(self.sunlight * 0.6 + 0.41 - self.cloud_shade) * (
            lit + 0.04 * detail + halo
        ).clip(0, 1.05)
        mix(picture, cloud, smoothstep(density, -0.15, 0.85) * smoothstep(z, 0.0, 0.12) * 0.95)
        return picture
