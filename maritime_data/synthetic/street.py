"""Streets, seen from a car. The town is laid out along +y and then turned a little about the camera."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from . import traffic
from .buildings import building
from .camera import Camera
from .mesh import Mesh, colours, panes, turn, unit
from .raster import faces, rasterise
from .scene import STREET_CLASSES, Scene, class_ids
from .sky import Light, lookup, noise, planes
from .studio import Part, Studio, View, develop

SIZE_SPREAD = 0.045  # standard deviation of the logarithm of a person's or a car's size
KERB = 0.1  # metres that the pavement stands above the road

_ASPHALT, _PAVING, _LINE = colours("5c5a57", "bdb5a8", "efede4")
_LANE, _PARKING, _PAVEMENT, _CROSSING = 3.4, 2.3, 4.2, 13.0
_LENGTH = 230.0
_ALONG, _AGAINST = np.pi / 2, -np.pi / 2


def street_camera(rng: np.random.Generator, size: tuple[int, int]) -> Camera:
    """Draw a camera 1.3 to 1.9 m up, nearly level, with the horizon 42% to 58% down the frame."""
    focal = max(size) * rng.uniform(0.8, 1.05)
    pitch = np.arctan(size[1] * rng.uniform(-0.08, 0.08) / focal)
    return Camera(size, focal, rng.uniform(1.3, 1.9), float(pitch), float(np.radians(rng.uniform(-1, 1))))


def render_street(
    rng: np.random.Generator,
    size: tuple[int, int] = (768, 432),
    camera: Camera | None = None,
    *,
    weather: str | None = None,
) -> Scene:
    """Render a town street with a junction, labelled with Cityscapes' train ids.

    Args:
        size: (width, height); a `camera` brings its own.
        camera: A fixed camera. Without one, focal length, height, pitch and roll are drawn afresh.
        weather: One of `WEATHERS`; drawn if None.
    """
    camera = camera or street_camera(rng, size)
    light = Light.random(rng, weather)
    # Lifted, and turned along the street, the sun reaches the road between the houses.
    sun = unit(light.sun * (0.7, 1, 1) + (0, 0, 0.25))
    light = replace(light, sun=sun, visibility=rng.uniform(450, 800))
    town = _Town(rng)
    studio = Studio(camera, light, town.parts)
    view = studio.view()

    rays = camera.rays()
    backdrop = np.empty_like(rays)
    backdrop[:] = planes(light.horizon)
    x, y, width, height = cv2.boundingRect(255 - view.layer[..., 3])
    if width:
        open_sky = np.s_[:, y : y + height, x : x + width]
        backdrop[open_sky] = light.sky(rays[open_sky] / np.linalg.norm(rays[open_sky], axis=0))
    ids = class_ids(STREET_CLASSES)
    mask = studio.class_mask(view, ids, ids["sky"])
    ground = (mask == ids["road"]) | (mask == ids["sidewalk"])
    gain = _weathering(view, rays, camera, ground) * _shadows(studio, ground)
    return Scene(
        develop(rng, backdrop, view.layer, gain),
        mask,
        studio.objects(view),
        camera,
        STREET_CLASSES,
        mask,
        ids,
    )


def _weathering(view: View, rays: np.ndarray, camera: Camera, ground: np.ndarray) -> np.ndarray:
    """(H, W) brightness: stains and grit, fixed to the surfaces, and gloom at the foot of walls."""
    depth = 1 / np.maximum(view.nearness, 1e-3)
    x, y, z = rays * depth
    z += camera.height
    stains = lookup(noise(1.3), x * 9 + z * 3, y * 2.5 + z * 5)
    grit = lookup(noise(0.2), x * 70, y * 45 + z * 70) * (view.nearness * camera.focal / 110).clip(0, 1)
    gloom = (0.9 + 0.03 * z).clip(0.9, 1.02)
    return np.where(ground, 1 + 0.035 * stains + 0.035 * grit, gloom + 0.014 * stains)


def _shadows(studio: Studio, ground: np.ndarray) -> np.ndarray:
    """(3, H, W) brightness: the sun's shadows on the ground, and the dark beneath cars and feet."""
    camera, light = studio.camera, studio.light

    def cast(quads: np.ndarray, direction: np.ndarray, softness: float) -> np.ndarray:
        flat = quads - (quads[..., 2:] - KERB / 2) * (direction / direction[2])
        covered = faces(rasterise(camera.homogeneous(flat), camera.size)) > 0
        sigma = softness * camera.focal
        return cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 2 * sigma, sigmaY=sigma) * ground

    tops = studio.quads[..., 2].max(1)
    sun = cast(studio.quads[tops > 2 * KERB], light.sun, 0.001)
    low = np.concatenate([part.mesh.quads for part in studio.parts if part.kind])
    contact = cast(low[low[..., 2].max(1) < 1.1], np.array([0, 0, 1]), 0.0016)
    depth = light.strength * (0.22 + 0.28 * light.sun[2]) * np.array([1.05, 1, 0.88])
    return (1 - planes(depth) * sun) * (1 - 0.7 * contact)


class _Town:
    """Lays out one street. Its centre line is x = 0, and the camera drives in the right-hand lane."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.parts: list[Part] = []
        self.lanes = int(rng.integers(1, 3))
        self.kerb = self.lanes * _LANE + _PARKING
        self.junction = rng.uniform(22, 48)
        self._yaw = rng.uniform(-0.14, 0.14)
        self._camera = np.array([_LANE * (rng.integers(self.lanes) + rng.uniform(0.35, 0.65)), 0, 0])
        self._taken: list[tuple[float, float, float, float]] = []
        self._road()
        for side in (-1, 1):
            self._blocks(side)
            self._furniture(side)
        for x in (-27, -9, 9, 27):
            self._put(building(rng, 18, detailed=False), "building", (x, _LENGTH, 0))
        self._traffic()

    def _put(
        self,
        mesh: Mesh,
        label: str,
        at: ArrayLike = (0, 0, 0),
        heading: float = 0,
        scale: float = 1,
        kind: str = "",
    ) -> None:
        position = (np.asarray(at) - self._camera) @ turn(self._yaw)
        self.parts.append(
            Part(Mesh().include(mesh, position, heading + self._yaw, scale), label, kind, position)
        )

    def _claim(self, x: float, y: float, half_width: float, half_length: float) -> bool:
        """Reserve a rectangle of ground, if it is free."""
        free = all(abs(x - a) > half_width + w or abs(y - b) > half_length + h for a, b, w, h in self._taken)
        if free:
            self._taken.append((x, y, half_width, half_length))
        return free

    def _in_junction(self, y: float, margin: float) -> bool:
        return self.junction - margin < y < self.junction + _CROSSING + margin

    def _road(self) -> None:
        edge, stop, resume = self.lanes * _LANE, self.junction - 6.5, self.junction + _CROSSING + 2
        road = Mesh().add(
            panes((-900, -900, 0), (1800, 0, 0), (0, 1800, 0), (2, 2), (1, 1)),
            _ASPHALT * self.rng.uniform(0.8, 1.1),
        )
        for start, end in ((-6.0, stop), (resume, _LENGTH)):
            for x in [*(_LANE * np.arange(1 - self.lanes, self.lanes)), -edge, edge]:
                solid = abs(x) == edge or (x == 0 and self.lanes > 1)
                counts, fill = ((1, 1), 1.0) if solid else ((1, round((end - start) / 6)), 0.45)
                road.add(
                    panes((x - 0.07, start, 0.002), (0.14, 0, 0), (0, end - start, 0), counts, (1, fill)),
                    _LINE,
                )
        zebra = (round(2 * self.kerb), 1)
        road.add(
            panes((-self.kerb, stop + 2, 0.002), (2 * self.kerb, 0, 0), (0, 3.5, 0), zebra, (0.5, 1)), _LINE
        )
        road.add(panes((0, stop, 0.002), (edge, 0, 0), (0, 0.45, 0), (1, 1), (1, 1)), _LINE)
        self._put(road, "road")

    def _blocks(self, side: int) -> None:
        """Pavements and houses, before and after the junction."""
        rng, front = self.rng, side * (self.kerb + _PAVEMENT)
        for start, end in ((-4.0, self.junction), (self.junction + _CROSSING, _LENGTH)):
            pavement = Mesh().boxes((side * self.kerb, start, 0), (side * 70, end, KERB), _PAVING * 0.8)
            paved = min(end - start, 50)
            for offset, width, counts, shade in ((0, 0.25, (1, 30), 1.12), (0.28, _PAVEMENT, (4, 36), 1.0)):
                corner = (side * (self.kerb + offset), start, KERB + 0.002)
                slabs = panes(corner, (side * width, 0, 0), (0, paved, 0), counts, (0.97, 0.97))
                pavement.add(slabs, _PAVING * shade * rng.uniform(0.93, 1.02, (len(slabs), 1)))
            self._put(pavement, "sidewalk")
            plots = np.cumsum([0, *rng.uniform(0.7, 1.3, max(round((end - start) / 17), 1))])
            plots = start + 2 + plots / plots[-1] * (end - start - 4)
            for y, width in zip(plots[:-1], np.diff(plots), strict=True):
                house = building(rng, width, detailed=y < 60, corner=side * (y == plots[0] and y > 0))
                self._put(house, "building", (front, y + width / 2, KERB), -side * np.pi / 2)

    def _furniture(self, side: int) -> None:
        """Lights, signs, lamps and trees along one kerb."""
        rng, x = self.rng, side * (self.kerb + 0.6)
        posts = [(self.junction - 1, "traffic light"), (self.junction + _CROSSING + 1, "traffic light")]
        posts += [(y, "traffic sign") for y in rng.uniform(14, 70, 2)]
        for y, label in posts:
            if (label == "traffic light" or not self._in_junction(y, 1)) and self._claim(x, y, 0.3, 0.8):
                head = traffic.traffic_light(rng) if label == "traffic light" else traffic.traffic_sign(rng)
                self._put(traffic.pole(2.85), "pole", (x, y, KERB))
                self._put(head, label, (x, y, KERB), _AGAINST, kind=label)
        for y in np.arange(rng.uniform(12, 30), 150, 28):
            if not self._in_junction(y, 1) and self._claim(x, y, 0.3, 0.5):
                self._put(traffic.street_lamp(), "pole", (x, y, KERB), np.pi * (side > 0))
        for y in np.arange(rng.uniform(16, 30), 170, rng.uniform(15, 28)):
            if not self._in_junction(y, 2) and self._claim(x, y, 0.6, 1.2):
                crown = traffic.tree(rng, int(np.clip(26000 / y, 120, 1000)))
                self._put(crown, "vegetation", (x + side * 0.4, y, KERB), scale=rng.uniform(0.8, 1.15))

    def _traffic(self) -> None:
        rng = self.rng

        def spot(nearest: float, farthest: float) -> tuple[int, float, float]:
            distance = np.exp(rng.uniform(np.log(nearest), np.log(farthest)))
            return rng.choice([-1, 1]), distance, rng.lognormal(0, SIZE_SPREAD)

        for _ in range(rng.integers(1, 4)):
            side, y, scale = spot(11, 45)
            x = side * (self.lanes * _LANE - 0.35)
            if self._claim(x, y, 0.35, 1.2):
                for label, model in (("bicycle", traffic.bicycle), ("rider", traffic.rider)):
                    self._put(model(rng), label, (x, y, 0), side * _ALONG, scale, label)
        for _ in range(rng.integers(8, 13)):
            side, y, scale = spot(13, 100)
            parked = rng.random() < 0.5 and not self._in_junction(y, 8)
            x = side * (self.kerb - 1.1 if parked else _LANE * (rng.integers(self.lanes) + 0.45))
            if self._claim(x, y, 1.0, 2.8):
                self._put(traffic.car(rng), "car", (x, y, 0), side * _ALONG, scale, "car")
        for _ in range(rng.integers(5, 10)):
            side, y, scale = spot(12, 65)
            x, z, heading = side * (self.kerb + rng.uniform(0.9, 3.4)), KERB, rng.choice([_ALONG, _AGAINST])
            if self._in_junction(y, 0.5) or rng.random() < 0.15:  # on the zebra crossing
                x, y, z = rng.uniform(-0.9, 0.9) * self.kerb, self.junction - rng.uniform(1.5, 4), 0.0
                heading += np.pi / 2
            if self._claim(x, y, 0.4, 0.4):
                self._put(
                    traffic.person(rng), "person", (x, y, z), heading + rng.normal(0, 0.25), scale, "person"
                )
