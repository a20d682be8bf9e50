"""The sea: waves in perspective that mirror the sky and what floats, with glitter and foam."""

import cv2
import numpy as np

from .camera import Camera
from .mesh import colours
from .raster import faces, rasterise
from .sky import TILE, Light, lookup, mix, noise, planes, resize, smoothstep

_DEEPS = colours("0b3350", "0d3c4e", "123f4a", "0a2c4c", "1b4448")
_TEXELS = (0.022, 0.075, 0.26, 0.9, 3.1)  # metres per texel of each scale of waves


def paint_water(
    rng: np.random.Generator,
    camera: Camera,
    light: Light,
    directions: np.ndarray,
    mirrored: np.ndarray,
    wakes: np.ndarray,
) -> np.ndarray:
    """Colour the water seen in the lowest rows of a frame.

    Args:
        directions: (3, rows, W) unit rays of those rows.
        mirrored: (rows, W, 4) uint8; what stands on the water, as a flat mirror would show it.
        wakes: (N, 4, 3) quads on the water that are churned white.
    """
    rows, width = directions.shape[1:]
    fall = np.maximum(-directions[2], 1e-4)
    distance = camera.height / fall
    x, y = directions[0] * distance, directions[1] * distance
    # Far waves show their faces, not their plan, so they flatten more slowly than the plane does.
    knee = 4.0 * camera.height
    y = knee * np.arcsinh(y / knee)
    pixel = distance / camera.focal
    wind = rng.uniform(0.45, 1.1)
    # Towards the horizon, ever more waves share a pixel and average out.
    tilt, sway = _slopes(rng, x, y, pixel) * (wind * (0.35 + 8 * fall).clip(0, 1))

    # A face that leans towards the camera mirrors less, and a higher part of the sky.
    softness = round(camera.focal / 700)
    upwards = directions[:, ::4, ::4] * planes(np.array([1, 1, -1]))
    upwards[2] += 0.1 * wind
    upwards /= np.sqrt((upwards * upwards).sum(0))
    sky = resize(
        np.stack([cv2.blur(plane, (softness * 24 + 1, softness * 16 + 1)) for plane in light.sky(upwards)]),
        (width, rows),
    )
    mix(sky, planes(light.zenith), (0.12 + 0.16 * tilt).clip(0, 0.8))
    shimmer = camera.focal * np.minimum(0.003, fall * 0.04)
    columns, lines = np.arange(width, dtype=np.float32), np.arange(rows, dtype=np.float32)[:, None]
    mirrored = cv2.remap(
        cv2.blur(mirrored, (1, 1 + 2 * softness)),
        columns + sway * shimmer,
        lines + tilt * shimmer * 3.5,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    layers = np.stack(cv2.split(cv2.blur(mirrored, (1 + 2 * softness, 3)))) * np.float32(
        (1.05 - 0.35 * wind) / 255
    )
    sky *= 1 - layers[3]
    sky += layers[:3] * 0.85
    grazing = 1 - (0.8 * fall + 0.03 + 0.06 * wind + 0.06 * tilt).clip(0, 1)
    deep = planes(rng.choice(_DEEPS) * (0.45 + 0.6 * light.sunlight))
    picture = deep + (sky - deep) * (0.12 + 0.83 * grazing * np.square(grazing * grazing))

    # The sun glints where a wave's slope happens to bisect it and the eye.
    half = planes(light.sun) - directions
    miss = np.square(half[0] / half[2] - 0.07 * sway) + np.square(half[1] / half[2] + 0.09 * tilt)
    glitter = np.exp(np.maximum(miss * -320, -30)) + 0.2 * np.exp(np.maximum(miss * -25, -30))
    mix(picture, planes(light.sunlight * 1.1), (glitter * light.strength * (1 - layers[3])).clip(0, 1))

    churned = faces(rasterise(camera.homogeneous(wakes), camera.size)[-rows:]) > 0
    sigma = camera.focal / 700
    foam = cv2.GaussianBlur(churned.astype(np.float32), (0, 0), 3 * sigma, sigmaY=0.7 * sigma)
    mix(picture, planes(0.5 + 0.42 * light.sunlight), foam * smoothstep(foam + 0.45 * sway, 0.1, 1.6) * 0.8)
    mix(picture, planes(light.horizon), 0.15 * (1 - np.exp(np.maximum(distance / -light.visibility, -30))))
    return picture


def _slopes(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """(2, H, W): slopes along and across the view. A scale fades out before it gets finer than a pixel."""
    slopes = np.zeros((2, *x.shape), np.float32)
    finest = pixel.min(1)
    for texel in _TEXELS:
        visible = np.flatnonzero(finest < 4 * texel)
        if not len(visible):
            continue
        band = slice(visible[0], None)
        shift, skew = rng.uniform(0, TILE), rng.uniform(-0.25, 0.25)
        u, v = x[band] * (0.7 / texel) + shift, (y[band] + skew * x[band]) * (1 / texel) + shift
        ratio = pixel[band] * (1 / texel)
        weight = (1.33 - ratio * 0.333).clip(0, 1) * (0.4 + 0.7 * ratio).clip(0, 0.7)
        slopes[0, band] += lookup(noise(1.0, 7), u, v) * weight
        slopes[1, band] += lookup(noise(1.0, 7), u + 97, v + 61) * weight
    return slopes
