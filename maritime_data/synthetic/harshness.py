"""What real flights add to a clean rendering of a mark: other ground, look-alikes, wear, light and blur.

Pictures are (H, W, 3) float32 from 0 to 255. Nothing here displaces a mark.
"""

import cv2
import numpy as np

from ..landing.designs import ROUND, regular
from ..landing.pictures import PicturedMark

DECOY_SIDE = 96


def _blotches(rng: np.random.Generator, like: np.ndarray, cells: int) -> np.ndarray:
    """(H, W, 1) smooth noise of about unit spread, with `cells` bumps across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, like.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]


def vary_ground(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """The photograph as it is, as a plain floor with seams, or as dense clutter; often in other colours."""
    size, kind = picture.shape[1::-1], rng.choice(["same", "floor", "clutter"], p=(0.5, 0.2, 0.3))
    if kind == "floor":
        picture = rng.uniform(30, 215) + (picture - picture.mean()) * np.float32(rng.uniform(0.03, 0.25))
        for ends in rng.uniform(-0.5, 1.5, (rng.integers(12), 2, 2)) * size:
            start, end = ends.astype(int).tolist()
            cv2.line(picture, start, end, [rng.uniform(0, 255)] * 3, int(rng.integers(1, 5)))
    elif kind == "clutter":
        source = picture.copy()
        for _ in range(rng.integers(10, 40)):
            shape = regular(rng.choice([3, 4, 6, 32]), 1) * rng.uniform(0.02, 0.18, 2) * max(size)
            outline = (shape @ np.linalg.qr(rng.normal(size=(2, 2)))[0] + rng.random(2) * size).astype(
                np.int32
            )
            inside = cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), outline, [1])
            rows, columns = np.nonzero(inside)
            zoom, (down, right) = rng.integers(1, 4), rng.integers(max(size), size=2)
            texture = source[(zoom * rows + down) % size[1], (zoom * columns + right) % size[0]]
            picture[rows, columns] = texture * np.exp(rng.uniform(-1.8, 0.8)) + rng.choice([0, 0, 150])
    if rng.random() < 0.5:
        grey = picture.mean(axis=2, keepdims=True)
        picture = grey + (picture[..., rng.permutation(3)] - grey) * np.float32(rng.uniform(0, 2.5))
    return np.ascontiguousarray(picture.clip(0, 255), np.float32)


def look_alike(rng: np.random.Generator) -> PicturedMark:
    """An unlabelled plate with a few random figures, as on a clock, a wheel or a drain."""
    shade = rng.choice([0.15, 0.15, 0.5, 1])
    body = np.clip(255 * shade * rng.uniform(0.7, 1) + rng.normal(0, rng.choice([5, 60]), 3), 0, 255)
    colours, middle = np.full((DECOY_SIDE, DECOY_SIDE, 3), body, np.uint8), DECOY_SIDE // 2
    for kind in rng.integers(3, size=rng.integers(6)):
        ink, width = [rng.choice([20, 235, rng.uniform(0, 255)])] * 3, int(rng.integers(2, 9))
        here, there = rng.integers(DECOY_SIDE, size=(2, 2)).tolist()
        if kind == 0:
            cv2.circle(colours, (middle, middle), int(rng.integers(4, middle)), ink, width)
        elif kind == 1:
            cv2.line(colours, here, there, ink, width)
        else:
            cv2.circle(colours, here, 2 * width, ink, cv2.FILLED)
    outline = (regular(rng.choice([4, 6, 8, ROUND, ROUND]), middle - 1) + middle).astype(np.int32)
    alpha = cv2.fillConvexPoly(np.zeros((DECOY_SIDE, DECOY_SIDE), np.uint8), outline, [255])
    return PicturedMark.of("", np.dstack([colours, alpha]))


def wear(rng: np.random.Generator, layer: np.ndarray) -> None:
    """Give a premultiplied (H, W, 4) layer of 0 to 1 deeper or paler ink, scuffs and dirt, in place."""
    colour, alpha = layer[..., :3], layer[..., 3:]
    colour *= (colour / np.maximum(alpha, 1e-3)) ** rng.uniform(0, 1.5)
    scuffs = (_blotches(rng, layer, 24) - rng.uniform(0.8, 3)).clip(0, 1)
    colour += (rng.uniform(0.3, 0.9) * alpha - colour) * (scuffs + rng.uniform(0, 0.12)).clip(0, 1)
    colour *= 1 - rng.uniform(0, 0.25) * _blotches(rng, layer, 5).clip(0, 2)
    colour *= rng.uniform(0.9, 1.1, 3) * rng.uniform(0.85, 1.3)


def vary_light(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Patches of glare, another gamma and colour of light, and defocus or a shake of the camera."""
    glare = (rng.uniform(1, 6) * (_blotches(rng, picture, 6) - rng.uniform(0.7, 2.5))).clip(0, 1)
    picture = picture + (255 - picture) * glare * np.float32(rng.uniform(0, 0.5))
    picture = cv2.pow(picture.clip(0, None) / 255, np.exp(rng.uniform(-0.5, 0.5)))
    picture = cv2.transform(
        picture, np.diag(255 * np.exp(rng.uniform(-0.4, 0.3) + rng.uniform(-0.12, 0.12, 3)))
    )
    reach = max(picture.shape) / 640
    if (kind := rng.random()) < 0.3:
        return cv2.GaussianBlur(picture, (0, 0), reach * rng.uniform(0.5, 2))
    if kind < 0.55:
        end, kernel = rng.integers(-4, 5, 2), np.zeros((9, 9), np.float32)
        cv2.line(kernel, (4 - end).tolist(), (4 + end).tolist(), [1])
        kernel += kernel[::-1, ::-1]
        return cv2.filter2D(picture, -1, kernel / kernel.sum())
    return picture
