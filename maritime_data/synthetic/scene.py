"""A rendered picture, with everything that is true of it."""

from dataclasses import dataclass

import numpy as np

from ..dataset import TRAIN, BoolMask, Box, ClassMask, ClassTable, Object, Pixels, Sample
from ..formats.cityscapes.labels import class_table, read_labels
from .camera import Camera

HARBOUR_CLASSES = ClassTable.from_names(["background", "buoy", "land", "ship", "sky", "water"])
SHIP_CLASSES = ClassTable.from_names(["background", "ship"])
STREET_CLASSES = class_table(read_labels(), "trainId")


def class_ids(classes: ClassTable) -> dict[str, int]:
    return {entry.name: entry.id for entry in classes}


@dataclass(frozen=True, eq=False)
class SceneObject:
    """An object of which something is seen. Masks of one scene never overlap."""

    label: str
    kind: str
    """Finer than the label, such as `tug` for a `ship`."""
    box: Box
    mask: BoolMask
    """Its visible pixels, the size of the box."""
    height: float
    """Metres from what it stands on to its top. That of a sign, light or rider includes its support."""
    position: tuple[float, ...]
    """The middle of its footprint in the world: (x, y, z)."""
    foot: tuple[float, ...]
    """That point in the image: (x, y). The near side of a long object reaches below it."""


@dataclass(frozen=True, eq=False)
class Scene:
    image: Pixels
    mask: ClassMask
    """Ids of `classes`: what is at the centre of each pixel."""
    objects: tuple[SceneObject, ...]
    camera: Camera
    classes: ClassTable
    truth: ClassMask
    """Like `mask`, but with what is left unlabelled too. Read it through `region`."""
    truth_ids: dict[str, int]

    def region(self, name: str) -> BoolMask:
        """(H, W): where a class really is, labelled or not. At sea, `bow` is the camera's own boat."""
        return np.equal(self.truth, self.truth_ids[name])

    def to_sample(self, id: str = "", split: str = TRAIN, *, calibrated: bool = False) -> Sample:
        """The scene as a reader would yield it. It tells of the camera only if `calibrated`."""
        objects = (
            Object.from_mask(number, item.label, item.mask, *item.box[:2])
            for number, item in enumerate(self.objects, 1)
        )
        calibration = self.camera.calibration if calibrated else None
        return Sample.create(
            self.image, self.mask, filter(None, objects), id=id, split=split, calibration=calibration
        )
