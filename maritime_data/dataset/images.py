"""Image and mask files: what their headers say, and the fastest exact way in and out."""

from __future__ import annotations

import hashlib
import io
import os
import stat
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import imagecodecs
import kornia_rs
import msgspec
import numpy as np
from PIL import ExifTags, Image
from zlib_ng import zlib_ng

from .deep import (
    MAX_BANDS,
    PNG_START,
    TIFF_STARTS,
    LevelMapping,
    decode_deep,
    deep_type,
    first_page,
    levels_for,
    levels_of,
    measured,
    stretch,
)
from .errors import DataError
from .limits import MAX_PIXELS
from .types import ClassMask, Pixels

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"})

_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp", "TIFF": ".tif"}
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_PNG_END = b"IEND\xaeB`\x82"
_ENDINGS = {".jpg": b"\xff\xd9", ".png": _PNG_END}
_GREY, _RGB, _PALETTE = 0, 2, 3
# EXIF orientation: whether to swap rows for columns, then the steps along rows and columns.
_TURNS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read_bytes(path: Path | str) -> bytes:
    """A source file's content, or a DataError that says why it cannot be had."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (a pipe or a device would never end)
            raise DataError.of(path, "it is not a regular file", "Replace or remove it.")
        with io.FileIO(path) as file:
            return file.readall()
    except OSError as error:
        raise DataError.of(path, f"cannot be read ({error.strerror})", "Restore the file.") from error


def check_size(width: int, height: int, file: Path | str, place: str = "") -> None:
    """Refuse a declared or real image size before anything is allocated for it."""
    if width < 1 or height < 1 or width * height > MAX_PIXELS:
        cause = f"a size of {width}×{height} is outside the limit of 1 to {MAX_PIXELS:,} pixels"
        raise DataError.of(file, cause, "Correct the size, or cut the image into tiles.", place)


@contextmanager
def _decoding(name: Path | str) -> Iterator[None]:
    """Whatever a codec raises in the block becomes a DataError."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of sizes and EXIF, which are checked here
            yield
    except (DataError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise DataError.of(name, f"it has over {MAX_PIXELS:,} pixels", "Cut it into tiles.") from error
    except Image.UnidentifiedImageError as error:
        cause = "it is not a JPEG, PNG, WebP, BMP or TIFF image"
        raise DataError.of(name, cause, "Replace or remove the file.") from error
    except Exception as error:  # kornia-rs raises nothing narrower
        raise DataError.of(name, f"the image is corrupt ({error})", "Replace or remove the file.") from error


@contextmanager
def _opened(data: bytes, name: Path | str) -> Iterator[Image.Image]:
    with _decoding(name):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_size(*image.size, name)
        yield image


def _is_deep_tiff(data: bytes) -> bool:
    """Pillow opens few of these."""
    return data.startswith(TIFF_STARTS) and deep_type(data) is not None


def _deep_tiff_size(data: bytes, name: Path | str) -> tuple[int, int]:
    with _decoding(name), first_page(data) as page:
        check_size(page.imagewidth, page.imagelength, name)
        if page.samplesperpixel > MAX_BANDS or page.imagedepth > 1:
            raise DataError.of(name, f"it has over {MAX_BANDS} bands, or is a volume", "Keep three bands.")
        return page.imagewidth, page.imagelength


def _png_layout(data: bytes) -> tuple[int, int] | None:
    """A PNG's bit depth and colour type."""
    return (data[24], data[25]) if data.startswith(PNG_START) else None


def turn(array: np.ndarray, orientation: int) -> np.ndarray:
    """Turn stored pixels, or a mask drawn on them, as an EXIF orientation asks."""
    if orientation not in _TURNS:
        return array
    swap, rows, columns = _TURNS[orientation]
    return np.ascontiguousarray((array.swapaxes(0, 1) if swap else array)[::rows, ::columns])


def decode_image(data: bytes, name: Path | str = "") -> Pixels:
    """(H, W, 3) RGB as stored, before any EXIF rotation. 16-bit values keep their upper byte."""
    with _opened(data, name) as image:
        if _png_layout(data) == (8, _RGB):
            return np.asarray(kornia_rs.io.decode_image_png_u8(data, image.size[::-1], "rgb"))
        # Pillow is slower to the same pixels, but it alone refuses a JPEG that was cut short.
        if image.format == "JPEG" and image.mode != "CMYK" and data.endswith(_ENDINGS[".jpg"]):
            return np.asarray(imagecodecs.jpeg8_decode(data, outcolorspace="RGB"))
        if image.mode.startswith("I;16"):
            return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
        if image.mode in ("F", "I"):
            return stretch(values := np.asarray(image), levels_of(measured(values)))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def decode_rgba(data: bytes, name: Path | str = "") -> np.ndarray:
    """(H, W, 4) uint8, opaque if the file has no transparency."""
    with _opened(data, name) as image:
        return np.array(image.convert("RGBA"))


def decode_raw(data: bytes, name: Path | str = "") -> np.ndarray:
    """A file's own values: palette indices, 8- or 16-bit grey as (H, W), or bands as (H, W, C)."""
    if _is_deep_tiff(data):
        _deep_tiff_size(data, name)
        with _decoding(name):
            return decode_deep(data)
    with _opened(data, name) as image:
        if _png_layout(data) in ((8, _GREY), (8, _PALETTE)):
            return np.asarray(kornia_rs.io.decode_image_png_u8(data, image.size[::-1], "mono"))[..., 0]
        if _png_layout(data) == (16, _GREY):
            return np.asarray(kornia_rs.io.decode_image_png_u16(data, image.size[::-1], "mono"))[..., 0]
        values = decode_deep(data) if deep_type(data) else np.array(image)
        return values.astype(np.uint8) if values.dtype == np.bool_ else values


def encode_image(pixels: np.ndarray) -> bytes:
    """A lossless PNG of (H, W, 3) RGB or (H, W, 4) RGBA."""
    return bytes(kornia_rs.image.Image(np.ascontiguousarray(pixels)).encode("png", compress_level=1))


def encode_preview(pixels: Pixels, quality: int = 85) -> bytes:
    """A JPEG for people to look at."""
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(pixels), level=quality, subsampling="420"))


def encode_mask(mask: ClassMask, palette: np.ndarray | None = None) -> bytes:
    """A PNG of (H, W) ids: 16-bit grey, or 8-bit with `palette` if one is given.

    The chunks are laid out here, because no library joins a palette to a fast deflate.
    """
    height, width = mask.shape
    lines = np.ascontiguousarray(mask, f">u{mask.itemsize}").view(np.uint8)
    rows = np.empty((height, lines.shape[1] + 1), np.uint8)
    rows[:, 0] = 2  # the "up" filter: a row minus the one above, mostly zeros
    rows[0, 1:] = lines[0]
    np.subtract(lines[1:], lines[:-1], out=rows[1:, 1:])
    colours = palette[:256].tobytes() if palette is not None and mask.itemsize == 1 else b""
    header = struct.pack(
        ">IIBBBBB", width, height, 8 * mask.itemsize, _PALETTE if colours else _GREY, 0, 0, 0
    )
    # Runs are all that such rows hold. With no hashing of matches, the bytes are the same on any machine.
    packer = zlib_ng.compressobj(1, strategy=zlib_ng.Z_RLE)
    chunks = [
        b"IHDR" + header,
        *[b"PLTE" + colours] * bool(colours),
        b"IDAT" + packer.compress(rows) + packer.flush(),
        b"IEND",
    ]
    return PNG_START + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib_ng.crc32(chunk))
        for chunk in chunks
    )


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Capture(msgspec.Struct, frozen=True, omit_defaults=True):
    """When a photograph was taken, as its EXIF tags say."""

    time: float
    """Seconds since 1970 on the camera's own clock."""
    camera: str = ""
    """The camera's model."""

    @classmethod
    def from_tags(cls, tags: Image.Exif) -> Capture | None:
        written = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        try:
            time = datetime.fromisoformat(str(written)[:19].replace(":", "-", 2)).replace(tzinfo=UTC)
        except ValueError:  # absent, or blank as the standard allows
            return None
        return cls(
            time.timestamp(), "".join(filter(str.isprintable, str(tags.get(ExifTags.Base.Model, "")))).strip()
        )


@dataclass(frozen=True)
class ImageFile:
    """An encoded image that has been checked but not decoded. Its size is the upright one."""

    data: bytes = field(repr=False)
    name: str
    path: Path | None
    """None if the bytes were embedded in an annotation file."""
    suffix: str
    """Of the format that the bytes really have."""
    width: int
    height: int
    orientation: int = 1
    """The EXIF orientation; 1 is upright."""
    capture: Capture | None = None

    @classmethod
    def open(cls, path: Path) -> ImageFile:
        return cls.from_bytes(read_bytes(path), str(path), path)

    @classmethod
    def from_bytes(cls, data: bytes, name: str, path: Path | None = None) -> ImageFile:
        """Read the header, and refuse a file that was cut short."""
        if _is_deep_tiff(data):
            return cls(data, name, path, ".tif", *_deep_tiff_size(data, name))
        with _opened(data, name) as image:
            suffix, (width, height) = _SUFFIXES[str(image.format)], image.size
            tags = image.getexif() if "exif" in image.info else None
            orientation = tags.get(ExifTags.Base.Orientation, 1) if tags else 1
            capture = Capture.from_tags(tags) if tags else None
            if suffix not in _ENDINGS or not data.endswith(_ENDINGS[suffix]):
                image.load()
        if orientation not in _TURNS:
            orientation = 1
        elif _TURNS[orientation][0]:
            width, height = height, width
        return cls(data, name, path, suffix, width, height, orientation, capture)

    @property
    def deep(self) -> bool:
        """Whether it has more than 8 bits or 4 bands."""
        return self.suffix in (".png", ".tif") and deep_type(self.data) is not None

    def deep_values(self) -> np.ndarray:
        """Its own values as stored, without a PNG's alpha."""
        values = decode_raw(self.data, self.name)
        return values[..., :3] if self.suffix == ".png" and values.ndim == 3 else values

    def decode(self, mapping: LevelMapping = None) -> Pixels:
        """(H, W, 3) RGB, upright. A deep image follows `mapping`, or is stretched over its own values."""
        if self.deep:
            some = measured(values := self.deep_values())
            return turn(stretch(values, levels_for(some, mapping) or levels_of(some)), self.orientation)
        return turn(decode_image(self.data, self.name), self.orientation)
