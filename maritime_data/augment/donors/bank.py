"""The donor bank: the crops, and a table of what planning needs to know of each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dataset import Cutout
from ...decisions import Corrections
from .cutting import DonorCrop

MAX_DONORS = 2000
"""For each class and source. More would cost decoding time and add little variety."""
MAX_MACHINE_DONORS = 300
"""The same for boxes that must be cut out first, which is far slower."""
MAX_BYTES = 256 << 20
"""For the whole bank."""
MAX_UNPACKED = 2048
"""Donors that stay unpacked, at 4 kB each. Their pixels stay in the model's file."""
MIN_CONTRAST = 22

VIEWS = ("unknown", "ground", "overhead")
UNKNOWN, GROUND, OVERHEAD = range(3)

DONOR = np.dtype(
    [
        ("identity", "<u8"),  # of its `Donor.key`
        ("image", "<u8"),  # of its photograph's hash
        ("viewpoint", "<u8"),  # equal for images in which one row means one scale
        ("prior", "<i4"),  # the number of its class among those that are pasted
        ("cluster", "<i4"),  # equal for donors that show one real object
        ("view", "i1"),  # an index into VIEWS
        ("guest", "?"),  # it was photographed elsewhere, so its own size in pixels says nothing
        ("sprite", "?"),  # from a PNG
        ("mirror", "?"),  # whether it may be flipped
        ("sized", "?"),  # whether `unit` is known
        ("unit", "<f4"),  # the pixels per unit of real size at which it has its own size
        ("relative", "<f4"),  # its real size over that of its class's typical object
        ("width", "<f4"),
        ("height", "<f4"),
        ("area", "<f4"),
        ("anchor_x", "<f4"),  # the point of the crop that goes on the chosen foot
        ("anchor_y", "<f4"),
        ("base", "<f4"),  # half the width that must rest on the surface
        ("least_scale", "<f4"),  # below which its pole would vanish
        ("frame", "<f4"),  # the longer side of its image, in the crop's pixels
        ("row", "<f4"),  # of its foot, as a share of its image's height
        ("angle", "<f4"),  # in a ground view, its drop below the horizon as a share of the frame
        ("roll", "<f4"),
        ("camera_height", "<f4"),
        ("contrast", "<f4"),  # with its old surroundings
        ("water", "<f4", 3),  # the colour of the plain water that it lay on, or NaN
    ]
)


class Unpacked(NamedTuple):
    """One donor, ready to be pasted."""

    row: dict[str, Any]
    """Its row of the table, as plain values."""
    crop: DonorCrop
    cutout: Cutout
    key: str


class DonorBank:
    """`table` has a `DONOR` row for each crop, and `images` the hash of each one's photograph."""

    def __init__(self, table: np.ndarray, crops: Sequence[DonorCrop], images: tuple[str, ...]) -> None:
        self.table = table.astype(np.dtype(DONOR.descr, align=True))  # NumPy is slow on packed fields
        self.crops, self.images, self._unpacked = crops, images, dict[int, Unpacked]()

    def __len__(self) -> int:
        return len(self.table)

    def unpacked(self, number: int) -> Unpacked:
        if (donor := self._unpacked.get(number)) is None:
            row, crop = dict(zip(DONOR.names or (), self.table.item(number), strict=True)), self.crops[number]
            donor = Unpacked(row, crop, crop.packed.unpack(), crop.donor.key)
            if len(self._unpacked) < MAX_UNPACKED:
                self._unpacked[number] = donor
        return donor

    def allowed(self, corrections: Corrections) -> np.ndarray:
        """Which donors are not banned. The others stay in the bank, so that a ban moves nothing else."""
        allowed = np.ones(len(self), np.bool_)
        for number, image in enumerate(self.images):
            if image in corrections.banned_boxes:
                crop = self.crops[number]
                allowed[number] = not corrections.bans(image, crop.donor.box, *crop.boxes)
        return allowed
