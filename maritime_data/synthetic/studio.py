"""Collect labelled meshes, light them, and photograph them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from .camera import Camera
from .mesh import Mesh, cross, unit
from .raster import faces, nearness, rasterise
from .scene import SceneObject
from .sky import Light

_SAMPLES = 2  # per pixel and axis; `cv2.pyrDown` filters them with its kernel on the pixel's centre


@dataclass(frozen=True)
class Part:
    """A mesh in world coordinates. With a `kind` it is an object that stands at `position`."""

    mesh: Mesh
    label: str
    kind: str = ""
    position: ArrayLike = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class View:
    """What the camera sees of the parts."""

    layer: np.ndarray  # (H, W, 4) uint8, anti-aliased, colour premultiplied by alpha
    parts: np.ndarray  # (H, W); one more than the index of the part at each pixel's centre, or 0
    nearness: np.ndarray  # (H, W) float32 inverse depth there, or 0


class Studio:
    """The parts of one scene under one light, before one camera."""

    def __init__(self, camera: Camera, light: Light, parts: list[Part]) -> None:
        self.camera, self.light, self.parts = camera, light, parts
        self.quads = np.concatenate([Mesh().quads, *(part.mesh.quads for part in parts)])
        self.owners = np.repeat(np.arange(len(parts) + 1), [1, *(len(part.mesh.quads) for part in parts)])
        self._palette = self._shade(
            np.concatenate([Mesh().surfaces, *(part.mesh.surfaces for part in parts)])
        )

    def view(self) -> View:
        buffer = rasterise(self.camera.homogeneous(self.quads), self.camera.size, _SAMPLES)
        seen, centres = faces(buffer), np.s_[::_SAMPLES, ::_SAMPLES]
        return View(cv2.pyrDown(self._paint(seen)), self.owners[seen[centres]], nearness(buffer[centres]))

    def reflection(self) -> np.ndarray:
        """(H, W, 4) uint8: the parts as a mirror at z = 0 shows them."""
        return self._paint(
            faces(rasterise(self.camera.homogeneous(self.quads * (1, 1, -1)), self.camera.size))
        )

    def class_mask(self, view: View, ids: dict[str, int], backdrop: ArrayLike) -> np.ndarray:
        """(H, W) uint8 class ids, with `backdrop` where no part is seen."""
        table = np.array([0, *(ids[part.label] for part in self.parts)], np.uint8)
        return np.where(view.parts > 0, table[view.parts], np.asarray(backdrop, np.uint8))

    def objects(self, view: View) -> tuple[SceneObject, ...]:
        """The objects of which at least one pixel is seen."""
        rows, columns = np.nonzero(np.array([False, *(bool(part.kind) for part in self.parts)])[view.parts])
        owners = view.parts[rows, columns]
        found = []
        for number in np.unique(owners):
            part, y, x = self.parts[number - 1], rows[owners == number], columns[owners == number]
            x0, y0, x1, y1 = int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1
            position = np.asarray(part.position, float)
            found.append(
                SceneObject(
                    label=part.label,
                    kind=part.kind,
                    box=(x0, y0, x1, y1),
                    mask=view.parts[y0:y1, x0:x1] == number,
                    height=float(part.mesh.quads[..., 2].max() - position[2]),
                    position=tuple(position.tolist()),
                    foot=tuple(self.camera.project(position).tolist()),
                )
            )
        return tuple(found)

    def _paint(self, seen: np.ndarray) -> np.ndarray:
        return self._palette.take(seen).view(np.uint8).reshape(*seen.shape, 4)

    def _shade(self, surfaces: np.ndarray) -> np.ndarray:
        """Light each quad. Returns RGBA packed in uint32, after a transparent entry for no quad."""
        light, quads = self.light, self.quads
        corners = quads - self.camera.position
        sight = unit(corners.mean(1))
        normals = unit(cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]))
        facing = (normals * sight).sum(1, keepdims=True)
        normals *= -np.sign(facing)

        skylight = 0.58 + 0.06 * light.zenith + 0.07 * light.horizon + 0.16 * (1 - light.strength)
        direct = np.maximum(normals @ light.sun, 0)[:, None] ** 0.7 * light.sunlight * 0.44 * light.strength
        received = skylight * (1 + 0.1 * normals[:, 2:] + 0.07 * normals[:, :1]) + direct
        gloss, glow = surfaces[:, 3:4], surfaces[:, 4:5]
        rgb = surfaces[:, :3] * (received + (1 - received) * glow)
        bounce = sight[:, 2:] + 2 * np.abs(facing) * normals[:, 2:]
        mirrored = light.zenith + (light.horizon - light.zenith) * np.exp(-1.5 * np.abs(bounce))
        share = gloss * (0.25 + 0.6 * (1 - np.abs(facing)) ** 3) * (0.65 + 0.35 * np.tanh(6 * bounce))
        rgb += (mirrored - rgb) * share

        distance = np.sqrt((corners * corners).sum(2).min(1, keepdims=True))
        rgb += (0.62 * light.horizon + 0.38 * light.zenith + 0.03 - rgb) * (
            1 - np.exp(-distance / light.visibility)
        )
        palette = np.zeros((len(quads) + 1, 4), np.uint8)
        palette[1:, :3], palette[1:, 3] = (rgb * 255).clip(0, 255), 255
        return palette.view(np.uint32).ravel()


def develop(
    rng: np.random.Generator, backdrop: np.ndarray, layer: np.ndarray, gain: ArrayLike = 1
) -> np.ndarray:
    """Lay a view's layer, times `gain`, over a planar backdrop and finish it as a camera would.

    Returns (H, W, 3) uint8 RGB, with vignetting, sharpening and sensor noise.
    """
    channels = np.stack(cv2.split(layer)).astype(np.float32)
    picture = backdrop * (255 - channels[3]) + channels[:3] * np.asarray(gain, np.float32)
    y, x = (np.linspace(-1, 1, extent, dtype=np.float32) ** 2 for extent in layer.shape[:2])
    picture *= 1.03 - 0.07 * x - 0.04 * y[:, None]
    picture += rng.random(layer.shape[:2], np.float32) * 2.4 - 0.7
    image = cv2.merge(list(picture.clip(0, 255).astype(np.uint8)))
    return cv2.addWeighted(image, 1.45, cv2.GaussianBlur(image, (3, 3), 0), -0.45, 0)
