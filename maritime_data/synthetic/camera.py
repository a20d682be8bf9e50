"""The pinhole camera that every rendered scene is seen through."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..dataset import Calibration, Horizon, UsageError


@dataclass(frozen=True)
class Camera:
    """A camera at ``(0, 0, height)`` over the plane z = 0, in a world with x right, y ahead and z up.

    Lengths are metres, angles radians. Image coordinates are continuous, so the first pixel's centre is
    (0.5, 0.5), and the principal point is the middle of the frame. Signs are those of `Calibration`.

    Attributes:
        size: (width, height) of the frame in pixels.
        focal: Focal length in pixels.
        height: Height above the water or the road.
        pitch: Positive looks down, which lifts the horizon in the frame.
        roll: Positive makes the horizon fall to the right.
    """

    size: tuple[int, int]
    focal: float
    height: float
    pitch: float = 0.0
    roll: float = 0.0

    def __post_init__(self) -> None:
        if min(self.size) < 1 or self.focal <= 0 or self.height <= 0:
            raise UsageError(f"A camera's size, focal length and height must be positive; got {self}.")

    @property
    def centre(self) -> np.ndarray:
        """The principal point (x, y)."""
        return np.array(self.size) / 2

    @property
    def position(self) -> np.ndarray:
        return np.array([0.0, 0.0, self.height])

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3); its rows are the camera's right, down and forward directions in the world."""
        sin, cos = np.sin(self.pitch), np.cos(self.pitch)
        level = np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])
        sin, cos = np.sin(self.roll), np.cos(self.roll)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ level

    @property
    def matrix(self) -> np.ndarray:
        """(3, 3); takes a direction in the world to its vanishing point, in homogeneous pixels."""
        x, y = self.centre
        return np.array([[self.focal, 0, x], [0, self.focal, y], [0, 0, 1]]) @ self.rotation

    @property
    def horizon(self) -> Horizon:
        a, b, c = np.linalg.inv(self.matrix)[2]
        return Horizon(y0=float(-c / b), slope=float(-a / b))

    @property
    def calibration(self) -> Calibration:
        x, y = self.centre.tolist()
        return Calibration(self.focal, self.focal, x, y, self.pitch, self.roll, self.height)

    def homogeneous(self, points: ArrayLike) -> np.ndarray:
        """Take world points (..., 3) to (x × depth, y × depth, depth)."""
        offsets = np.asarray(points, float) - self.position
        return (offsets.reshape(-1, 3) @ self.matrix.T).reshape(offsets.shape)

    def project(self, points: ArrayLike) -> np.ndarray:
        """Take world points (..., 3) ahead of the camera to pixels (..., 2)."""
        seen = self.homogeneous(points)
        return seen[..., :2] / seen[..., 2:]

    def ground(self, pixels: ArrayLike) -> np.ndarray:
        """Take pixels (..., 2) to the points (..., 3) of z = 0 that they see; NaN above the horizon."""
        inverse = np.linalg.inv(self.matrix)
        rays = np.asarray(pixels, float) @ inverse[:, :2].T + inverse[:, 2]
        fall = np.where(rays[..., 2:] < 0, -rays[..., 2:], np.nan)
        return self.position + rays * self.height / fall

    def rays(self) -> np.ndarray:
        """(3, H, W) float32: the direction that each pixel looks in, scaled to unit depth."""
        inverse = np.linalg.inv(self.matrix).astype(np.float32)[:, :, None, None]
        x, y = (np.arange(extent, dtype=np.float32) + 0.5 for extent in self.size)
        return inverse[:, 0] * x + (inverse[:, 1] * y[:, None] + inverse[:, 2])
