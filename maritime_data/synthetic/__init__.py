"""Scenes rendered through a known camera: the demo's data, and an oracle for geometry."""

from .camera import Camera
from .files import write_harbour, write_street
from .harbour import harbour_camera, render_harbour
from .mark_dataset import build_landing_marks
from .marks import MARK_CLASSES, LandingScene, drone_camera, render_landing
from .scene import HARBOUR_CLASSES, SHIP_CLASSES, STREET_CLASSES, Scene, SceneObject
from .sky import WEATHERS
from .street import render_street, street_camera

__all__ = [
    "HARBOUR_CLASSES",
    "MARK_CLASSES",
    "SHIP_CLASSES",
    "STREET_CLASSES",
    "WEATHERS",
    "Camera",
    "LandingScene",
    "Scene",
    "SceneObject",
    "build_landing_marks",
    "drone_camera",
    "harbour_camera",
    "render_harbour",
    "render_landing",
    "render_street",
    "street_camera",
    "write_harbour",
    "write_street",
]
