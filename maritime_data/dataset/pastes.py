"""The record of one paste, and the pixels that let it be drawn again or undone."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from .boxes import window
from .errors import DataError
from .images import decode_image, decode_raw, encode_image, encode_mask, read_bytes
from .objects import Object, Origin
from .rotated import RotatedBox
from .types import Box, ClassMask, Pixels

Blend = Literal["hard", "feather", "soft", "matched"]
Matrix = tuple[float, float, float, float, float, float]
Triple = tuple[float, float, float]


class Donor(msgspec.Struct, frozen=True, omit_defaults=True):
    """The real object that a paste is a copy of."""

    image: str
    """SHA-256 of its image as it came from the source."""
    sample: str
    object: int
    box: Box
    """Where the crop lay in that image."""
    origin: Origin
    rotated: RotatedBox | None = None
    """Its box at an angle in that image, if the source has one."""
    drawn: Box | None = None
    """The box that the source gave it, if its mask is machine-made."""
    score: float | None = None
    """Of its mask, if a machine made that."""

    @property
    def key(self) -> str:
        """Names this cut-out in any dataset that holds its image, whatever its class or id there."""
        return donor_key(self.image, self.box)


def donor_key(image: str, box: Box) -> str:
    return f"{image}:{','.join(map(str, box))}"


def parse_donor_key(key: str) -> tuple[str, Box] | None:
    if match := re.fullmatch(r"(.*):(\d+),(\d+),(\d+),(\d+)", key):
        x0, y0, x1, y1 = map(int, match.groups()[1:])
        return match[1], (x0, y0, x1, y1)
    return None


class Part(msgspec.Struct, frozen=True):
    """One object of a paste. A rider and a bicycle are two parts, and so are a sign and its pole."""

    object: int
    """The id that it has in the target sample."""
    label: str


class Paste(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that the renderer needs to draw a donor's crop into a sample."""

    id: int
    parts: tuple[Part, ...]
    donor: Donor
    matrix: Matrix
    """(a, b, tx, c, d, ty): the crop's point (x, y) goes to (a·x + b·y + tx, c·x + d·y + ty)."""
    foot: tuple[float, float]
    """Where it stands in the target."""
    scale: float
    blend: Blend = "hard"
    perspective: str
    """The strongest source of the target's perspective, or `none` where size did not follow one."""
    score: float
    """W_area · W_over, with W_area relative to its value at the bound of "small"."""
    overlap: float = 0.0
    """1 - W_over: 0 when it meets no other object."""
    oddness: float = 0.0
    """|ln| of its size against what is typical of its class at that place."""
    flat: bool = False
    hidden_by: tuple[int, ...] = ()
    """Ids of the real objects that stand in front of it."""
    occluders: tuple[Object, ...] = ()
    """The stuff that stands in front of it, as far as it lies over its box."""
    gain: Triple = (1.0, 1.0, 1.0)
    offset: Triple = (0.0, 0.0, 0.0)
    """Each RGB channel becomes gain·value + offset, to match the target's light and haze."""
    effects: dict[str, dict[str, float]] = {}
    """The numbers of each effect that it is drawn with, by the effect's name."""
    mirror: tuple[str, ...] = ()
    """The classes of the water that it stands on, which alone may show its reflection."""
    reflection: float = 0.0
    """Where format version 1 kept that effect's opacity. It is moved to `effects` on reading."""

    def __post_init__(self) -> None:
        if self.reflection:
            effects = {**self.effects, "reflection": {"opacity": self.reflection}}
            msgspec.structs.force_setattr(self, "effects", effects)
            msgspec.structs.force_setattr(self, "reflection", 0.0)

    @property
    def label(self) -> str:
        return self.parts[0].label


class Negative(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something drawn on water that is no object, and so changes no label. It lies beneath all pastes."""

    id: int
    """Counts down from -1, so that pastes and negatives share one table of patches."""
    kind: str
    box: Box
    quality: int = 0
    """Of the JPEG compression that it is given. 0 is none."""
    source: str = ""
    """SHA-256 of the image that it was mined from, if it is real."""


class Surround(NamedTuple):
    """A donor with its wake, reflection, shadow and halo, on a plain colour in place of its old scene."""

    picture: np.ndarray
    """RGBA, whose alpha is the object's own opacity. Its first pixel has the plain colour."""
    corner: tuple[int, int]
    """The (x, y) at which the tight crop lies in it."""


@dataclass(frozen=True)
class Cutout:
    """A donor's crop. `parts` is (h, w) uint8: 0 outside it, and k on the paste's k-th part."""

    pixels: Pixels
    parts: np.ndarray
    traits: dict[str, float] = field(default_factory=dict)
    """What was measured of it and its old surroundings, such as `contrast`. Drawing needs none of it."""
    surround: Surround | None = None

    def pack(self) -> PackedCutout:
        height, width = self.parts.shape
        around = self.surround and (
            self.surround.picture.data,
            len(self.surround.picture),
            self.surround.corner,
        )
        return PackedCutout((height, width), self.pixels.data, self.parts.data, self.traits, around)


class PackedCutout(msgspec.Struct, frozen=True, array_like=True):
    """A cut-out that msgspec can encode, and decode without a copy."""

    shape: tuple[int, int]
    pixels: memoryview
    parts: memoryview
    traits: dict[str, float]
    surround: tuple[memoryview, int, tuple[int, int]] | None
    """Its bytes, height and corner."""

    def unpack(self) -> Cutout:
        pixels = np.frombuffer(self.pixels, np.uint8).reshape(*self.shape, 3)
        parts, surround = np.frombuffer(self.parts, np.uint8).reshape(self.shape), None
        if self.surround:
            data, height, corner = self.surround
            surround = Surround(np.frombuffer(data, np.uint8).reshape(height, -1, 4), corner)
        return Cutout(pixels, parts, self.traits, surround)


class JpegCrop(NamedTuple):
    """Whole blocks of a JPEG file, as a JPEG file: a fraction of the size of a PNG of their pixels."""

    data: bytes
    inner: Box
    """The part of it that is wanted. Decoders interpolate colour from the blocks around that."""

    def decode(self, name: Path | str = "") -> Pixels:
        return np.ascontiguousarray(decode_image(self.data, name)[window(self.inner)])


@dataclass(frozen=True)
class Patch:
    """A paste's cut-out, and the image and class mask in `box` just before it was drawn."""

    cutout: Cutout
    box: Box
    image: Pixels
    mask: ClassMask
    jpeg: JpegCrop | None = None
    """The box in the photograph, if that is a JPEG. `image` is stored as its difference from this."""


def encode_patches(patches: Mapping[int, Patch]) -> bytes:
    """A ZIP file with a folder of pictures for each paste's or negative's id."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for id, patch in patches.items():
            members = {
                "donor.png": encode_image(patch.cutout.pixels),
                "parts.png": encode_mask(patch.cutout.parts),
                **_covered_image(patch),
                "covered-mask.png": encode_mask(patch.mask),
                "box.json": msgspec.json.encode(patch.box),
            }
            if surround := patch.cutout.surround:
                members["surround.png"] = encode_image(surround.picture)
                members["corner.json"] = msgspec.json.encode(surround.corner)
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(f"{id}/{name}"), data)
    return buffer.getvalue()


def _covered_image(patch: Patch) -> dict[str, bytes]:
    if not patch.jpeg or (photograph := patch.jpeg.decode()).shape != patch.image.shape:
        return {"covered-image.png": encode_image(patch.image)}
    members = {"covered-image.jpg": patch.jpeg.data, "inner.json": msgspec.json.encode(patch.jpeg.inner)}
    difference = patch.image - photograph
    return members | ({"difference.png": encode_image(difference)} if difference.any() else {})


def _read_covered_image(archive: zipfile.ZipFile, id: int, path: Path) -> tuple[Pixels, JpegCrop | None]:
    if f"{id}/covered-image.jpg" not in archive.NameToInfo:
        return decode_raw(archive.read(f"{id}/covered-image.png"), path), None
    inner = msgspec.json.decode(archive.read(f"{id}/inner.json"), type=Box)
    jpeg = JpegCrop(archive.read(f"{id}/covered-image.jpg"), inner)
    image = jpeg.decode(path)
    if f"{id}/difference.png" in archive.NameToInfo:
        image += decode_raw(archive.read(f"{id}/difference.png"), path)
    return image, jpeg


def read_patches(path: Path, ids: list[int]) -> dict[int, Patch]:
    data, patches = read_bytes(path), {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for id in ids:
                donor, parts, mask = (
                    decode_raw(archive.read(f"{id}/{name}.png"), path)
                    for name in ("donor", "parts", "covered-mask")
                )
                box = msgspec.json.decode(archive.read(f"{id}/box.json"), type=Box)
                (image, jpeg), surround = _read_covered_image(archive, id, path), None
                if f"{id}/surround.png" in archive.NameToInfo:
                    corner = msgspec.json.decode(archive.read(f"{id}/corner.json"), type=tuple[int, int])
                    surround = Surround(decode_raw(archive.read(f"{id}/surround.png"), path), corner)
                patches[id] = Patch(Cutout(donor, parts, surround=surround), box, image, mask, jpeg)
    except (zipfile.BadZipFile, KeyError, msgspec.DecodeError) as error:
        raise DataError.of(path, f"the patches are corrupt ({error})", "Build the dataset again.") from error
    return patches
