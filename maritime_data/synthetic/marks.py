"""Landing marks laid on a photograph, as a drone's camera would see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..dataset import TRAIN, BoolMask, Box, ClassInfo, ClassTable, Object, Pixels, Sample
from ..dataset.boxes import grow, intersect, window
from ..landing.alignment import apply, scaling
from ..landing.designs import BLACK, DESIGNS, RED, ROUND, WHITE, Design, regular
from ..landing.pictures import PicturedMark
from .camera import Camera
from .harshness import look_alike, vary_ground, vary_light, wear
from .mesh import turn
from .sky import TILE, lookup, noise, smoothstep

MARK_METRES = 1.0
"""The diameter of the circle round a mark."""
HEIGHTS = (3.0, 10.0)
MAX_TILT = 35.0

Artwork = Design | PicturedMark


def mark_classes(designs: Sequence[Artwork]) -> ClassTable:
    marks = (ClassInfo.named(id, design.label, kind="flat") for id, design in enumerate(designs, 1))
    return ClassTable((ClassInfo.named(0, "background"), *marks))


MARK_CLASSES = mark_classes(DESIGNS)

_FINE = 3  # samples per pixel and axis
_TRIES = 50
_UNCUT = 0.5  # the share of harsh marks that lie on a whole sheet
_SHEET = (1.0, 1.45)  # its half sides, in radii of the mark
# Plain sheets, which teach a detector that it is the pattern that counts, not a crisp patch of colour.
_DECOYS = tuple(
    Design("", ((regular(sides, 1), WHITE), (regular(sides, 0.88), ink)))
    for sides in (4, 6, ROUND)
    for ink in (RED, BLACK, WHITE)
)
_PAPER = Design("", ((np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]), WHITE),))


@dataclass(frozen=True, eq=False)
class LaidMark:
    label: str
    box: Box
    """Of `mask`; it may be wider than the mark."""
    mask: BoolMask
    """The pixels that the mark covers by half or more."""
    centre: tuple[float, float]
    homography: np.ndarray
    """From the design's own coordinates to the image's."""


@dataclass(frozen=True, eq=False)
class LandingScene:
    image: Pixels
    marks: tuple[LaidMark, ...]
    camera: Camera

    def to_sample(self, id: str = "", split: str = TRAIN, classes: ClassTable = MARK_CLASSES) -> Sample:
        """Each object's attributes hold its true centre, and the camera's height and tilt."""
        mask, objects = np.zeros(self.image.shape[:2], np.uint8), []
        view = {
            "height_m": round(self.camera.height, 3),
            "tilt_deg": round(90 - np.degrees(self.camera.pitch).item(), 2),
        }
        for number, mark in enumerate(self.marks, 1):
            mask[window(mark.box)][mark.mask] = classes[mark.label].id
            facts = {"centre_x": round(mark.centre[0], 3), "centre_y": round(mark.centre[1], 3), **view}
            objects.append(Object.from_mask(number, mark.label, mark.mask, *mark.box[:2], attributes=facts))
        return Sample.create(self.image, mask, filter(None, objects), id=id, split=split)


def drone_camera(
    rng: np.random.Generator, size: tuple[int, int], height: float | None = None, tilt: float | None = None
) -> Camera:
    """A camera `height` metres up and `tilt` degrees from straight down. What is None is drawn."""
    height = rng.uniform(*HEIGHTS) if height is None else height
    tilt = rng.uniform(0, MAX_TILT) if tilt is None else tilt
    focal = max(size) * rng.uniform(0.8, 1.05)
    return Camera(size, focal, height, float(np.radians(90 - tilt)), rng.uniform(-np.pi, np.pi))


def render_landing(
    rng: np.random.Generator,
    background: Pixels,
    camera: Camera,
    designs: Sequence[Artwork],
    *,
    decoys: int = 0,
    metres: float = MARK_METRES,
    harsh: bool = False,
) -> LandingScene:
    """Lay marks, whole and apart, on a random crop of `background`; then add shade, blur and noise.

    A mark for which no room is found is left out. `decoys` are plain, unlabelled sheets. `harsh` alters the
    ground, adds look-alikes, wears the marks, leaves some on their sheet, and widens light and blur.
    """
    picture = _crop(rng, background, camera.size).astype(np.float32)
    marks, taken = [], list[Box]()
    others: list[Artwork] = [_DECOYS[index] for index in rng.integers(len(_DECOYS), size=decoys)]
    if harsh:
        picture = vary_ground(rng, picture)
        others += [look_alike(rng) for _ in range(rng.poisson(2))]
    for design in (*designs, *others):
        if placed := _place(rng, camera, design, metres, taken):
            homography, box = placed
            sheet = _sheet(rng, camera, homography, taken) if harsh and rng.random() < _UNCUT else None
            taken.append(box := sheet[1] if sheet else box)
            layer = _layer(design, homography, box)
            mask = layer[..., 3] >= 0.5
            if sheet:
                layer += (1 - layer[..., 3:]) * _layer(_PAPER, sheet[0], box)
            if harsh:
                wear(rng, layer)
            _lay(rng, picture[window(box)], layer)
            if design.label:
                x, y = apply(homography, np.zeros(2)).tolist()
                marks.append(LaidMark(design.label, box, mask, (x, y), homography))
    return LandingScene(_expose(rng, vary_light(rng, picture) if harsh else picture), tuple(marks), camera)


def _crop(rng: np.random.Generator, background: Pixels, size: tuple[int, int]) -> np.ndarray:
    source = np.rot90(background, int(rng.integers(4)))[:, :: rng.choice([-1, 1])]
    extent = np.array(source.shape[1::-1])
    width, height = np.maximum(np.multiply(size, (extent / size).min() * rng.uniform(0.6, 1)), 1).astype(int)
    x, y = rng.integers(extent - (width, height) + 1)
    method = cv2.INTER_AREA if width > size[0] else cv2.INTER_CUBIC
    return cv2.resize(np.ascontiguousarray(source[y : y + height, x : x + width]), size, interpolation=method)


def _place(
    rng: np.random.Generator, camera: Camera, design: Artwork, metres: float, taken: list[Box]
) -> tuple[np.ndarray, Box] | None:
    """A homography that puts the design on free ground in view, and a box that holds it."""
    for _ in range(_TRIES):
        position = camera.ground(rng.uniform(0.05, 0.95, 2) * camera.size)
        right, ahead, _ = turn(rng.uniform(0, 2 * np.pi)) * metres / 2
        homography = camera.matrix @ np.stack([right, -ahead, position - camera.position], 1)
        outline = apply(homography, design.outline)
        low, high = np.floor(outline.min(0)), np.ceil(outline.max(0))
        if (low >= 0).all() and (high <= camera.size).all():
            box = grow((int(low[0]), int(low[1]), int(high[0]), int(high[1])), 1, *camera.size)
            if not any(intersect(box, other) for other in taken):
                return homography / homography[2, 2], box
    return None


def _sheet(
    rng: np.random.Generator, camera: Camera, homography: np.ndarray, taken: list[Box]
) -> tuple[np.ndarray, Box] | None:
    """The homography and the box of a sheet of paper under a mark, unless it would cover another."""
    homography = homography @ np.diag([*rng.uniform(*_SHEET, 2), 1])
    corners = apply(homography, _PAPER.outline).astype(int)
    box = grow((*corners.min(0).tolist(), *corners.max(0).tolist()), 2, *camera.size)
    return None if any(intersect(box, other) for other in taken) else (homography, box)


def _layer(design: Artwork, homography: np.ndarray, box: Box) -> np.ndarray:
    """(h, w, 4) from 0 to 1: a design as a box of the image shows it."""
    width, height = box[2] - box[0], box[3] - box[1]
    homography = scaling(1, -box[0], -box[1]) @ homography
    side = 256 if max(width, height) < 170 else 512
    to_fine = scaling(_FINE, -0.5, -0.5) @ homography @ scaling(2 / side, 1 / side - 1, 1 / side - 1)
    fine = cv2.warpPerspective(design.draw(side), to_fine, (width * _FINE, height * _FINE))
    return cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)


def _lay(rng: np.random.Generator, ground: np.ndarray, layer: np.ndarray) -> None:
    """Paint a layer into a float crop, in place, under about the crop's own light."""
    alpha, around = layer[..., 3:], ground.mean((0, 1))
    paper = (
        np.clip(110 + around.mean() * rng.uniform(0.6, 1.3), 0, 250)
        * ((around + 60) / (around.mean() + 60)) ** 0.2
    )
    fade = rng.uniform(0.02, 0.22)  # glare and worn ink
    printed = (layer[..., :3] * (1 - fade) + alpha * fade) * paper
    ground += printed * (0.92 + 0.08 * ground / (around + 1)).clip(0.8, 1.1) - ground * alpha


def _expose(rng: np.random.Generator, picture: np.ndarray) -> Pixels:
    """Cast shadows over ground and marks alike, then blur by lens and motion. Nothing is displaced."""
    height, width = picture.shape[:2]
    v, u = np.indices((height, width), np.float32) * (rng.uniform(12, 40) / max(width, height))
    shade = lookup(noise(1.9), u + rng.uniform(0, TILE), v + rng.uniform(0, TILE))
    picture *= (1 - rng.uniform(0, 0.45) * smoothstep(shade, 0.2, 0.2 + rng.uniform(0.1, 1)))[..., None]
    picture = cv2.transform(picture, np.diag(rng.uniform(0.6, 1.2) * rng.uniform(0.93, 1.07, 3)))

    angle, streak, lens = rng.uniform(0, np.pi), rng.exponential(0.5), rng.uniform(0.35, 0.9)
    y, x = np.mgrid[-4:5, -4:5]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    kernel = np.exp(-(along**2 / (lens**2 + streak**2) + across**2 / lens**2) / 2)
    picture = cv2.filter2D(picture, -1, kernel / kernel.sum())
    picture += rng.standard_normal((height, width, 1), np.float32) * rng.uniform(0.5, 5) + 0.5
    return picture.clip(0, 255).astype(np.uint8)
