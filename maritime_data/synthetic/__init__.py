"""Scenes rendered through a known camera: the demo's data, and an oracle for geometry."""

from .camera import Camera
from .files import write_harbour, write_street
from .harbour import harbour_camera, render_harbour
from .scene import HARBOUR_CLASSES, SHIP_CLASSES, STREET_CLASSES, Scene, SceneObject
from .sky import WEATHERS
from .street import render_street, street_camera

__all__ = [
    "HARBOUR_CLASSES",
    "SHIP_CLASSES",
    "STREET_CLASSES",
    "WEATHERS",
    "Camera",
    "Scene",
    "SceneObject",
    "harbour_camera",
    "render_harbour",
    "render_street",
    "street_camera",
    "write_harbour",
    "write_street",
]
