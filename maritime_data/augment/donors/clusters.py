"""Finding the donors that show one real object, such as a buoy in many frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ...dataset import Box, Cutout
from ...dataset.boxes import box_areas, box_ious

SIZE, BLUR = (16, 12), 0.7
"""Of the picture by which a donor is compared. Masks of one object differ, so it is blurred and shifted."""
ALIKE, ALIKE_AT_ONE_SIZE, ALIKE_IN_PLACE = 0.84, 0.7, 0.45
"""The correlation from which two donors are one object: anywhere; at one size in one camera's frames;
and at one place in one view, where only the light has changed."""
IN_PLACE, UNMOVED = 0.6, 0.75
"""IoUs of their boxes. One that has not moved is the same in any light."""
SAME_ASPECT, SAME_AREA = 0.3, 0.3
"""The greatest gaps in the logarithm."""
SAME_COLOUR = 40.0
"""The greatest gap in levels."""


class Sighting(NamedTuple):
    """What is compared of one donor."""

    shading: np.ndarray
    """Its brightness about the mean, of unit length. Of a plain donor, its outline."""
    colour: tuple[float, ...]
    aspect: float
    box: Box
    camera: int
    view: int
    """Equal for frames that show the same place in the same pixels."""
    track: int
    """Equal for the boxes that the source says are one object, and 0 where it does not say."""

    @classmethod
    def of(cls, cutout: Cutout, box: Box, camera: int = 0, view: int = 0, track: int = 0) -> Sighting:
        inside = (cutout.parts > 0).astype(np.float32)
        grey = cv2.cvtColor(cutout.pixels, cv2.COLOR_RGB2GRAY) * inside
        grey -= inside * (grey.sum() / inside.sum() - 0.1)
        small = np.pad(cv2.resize(grey, SIZE, interpolation=cv2.INTER_AREA), 1)
        shading = cv2.GaussianBlur(small, (0, 0), BLUR, borderType=cv2.BORDER_CONSTANT)
        colour, aspect = cv2.mean(cutout.pixels, cutout.parts)[:3], np.log(len(inside) / inside.shape[1])
        return cls(shading / (np.linalg.norm(shading) + 1e-6), colour, aspect, box, camera, view, track)


def find_clusters(sightings: Sequence[Sighting]) -> np.ndarray:
    """A number from 0 for each donor of one class, equal for those that are near-identical.

    Members must be alike on average, so a chain of small steps does not join unlike ends.
    """
    if len(sightings) < 2:
        return np.zeros(len(sightings), int)
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist

    shading, colour, aspect, boxes, camera, view, track = map(np.array, zip(*sightings, strict=True))
    one, other = np.triu_indices(len(sightings), 1)
    moved = [np.roll(shading, shift, (1, 2)) for shift in product((-1, 0, 1), repeat=2)] + [
        shading[..., ::-1]
    ]
    likeness, flat = np.zeros((len(shading),) * 2, np.float32), shading.reshape(len(shading), -1)
    for picture in moved:
        np.maximum(likeness, flat @ picture.reshape(flat.shape).T, out=likeness)
    likeness = likeness[one, other] * (pdist(aspect[:, None]) <= SAME_ASPECT)
    one_camera, recoloured = camera[one] == camera[other], pdist(colour, "chebyshev")
    ious = box_ious(*[boxes.astype(np.float32)] * 2)[one, other] * (view[one] == view[other])
    one_size = one_camera & (pdist(np.log(box_areas(boxes))[:, None]) <= SAME_AREA)
    needed = np.select([ious >= IN_PLACE, one_size], [ALIKE_IN_PLACE, ALIKE_AT_ONE_SIZE], ALIKE)
    distance = ((1 - likeness) / (1 - needed) + ((recoloured > SAME_COLOUR) & (ious < IN_PLACE))).clip(0, 2)
    distance[ious >= UNMOVED] = 0
    distance[(track[one] == track[other]) & (track[one] > 0)] = 0
    return np.asarray(fcluster(linkage(distance, "average"), 1, "distance") - 1)
