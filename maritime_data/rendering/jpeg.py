"""Storing pastes in the JPEG that they were drawn on, without compressing the rest of it again.

The change is added to the coefficients of the 8×8 blocks that it touches. All coefficients are then written
with a quantiser of 1, so the other blocks decode to the very same pixels, and the pastes lose little.
"""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..dataset import Box, ClassMask, ImageFile, Pixels, Sample
from ..dataset.boxes import grow, intersect, shift, window
from ..dataset.images import content_hash
from ..dataset.pastes import JpegCrop
from .effects.compression import whole_blocks

BLOCK = 8
_MAX_COEFFICIENT = 1023
_UPSAMPLING_REACH = 2
"""Pixels beyond a block that a decoder's interpolation of colour reaches."""
_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
_DCT = cv2.dct(np.eye(BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS).T


@cache
def _library() -> Any:
    """jpeglib, which has no wheel for Linux or Windows on ARM and so is not installed there."""
    if find_spec("jpeglib") is None:
        return None
    import jpeglib

    jpeglib.version.set("turbo210")
    return jpeglib


class _Change(NamedTuple):
    """The pixels in a box of whole blocks, before and after all pasting."""

    box: Box
    old: Pixels
    new: Pixels


def keeping_jpeg(paste: Callable[[Sample], Sample], source: Sample) -> Sample:
    """`paste(source)`, as a JPEG if `source` is a JPEG file without pastes and can hold them.

    `paste` must give the same at each call, and change no pixel outside its patches. Those grow to the
    blocks that were changed, so that `undo` stays exact.
    """
    pasted, path = paste(source.replace()), source.image_from  # the copy holds the pixels
    if source.augmented or not (
        pasted.augmented and source.suffix == ".jpg" and isinstance(path, Path) and _library()
    ):
        return pasted
    jpeg = _library().read_dct(path)
    if jpeg.jpeg_color_space.name not in ("JCS_YCbCr", "JCS_GRAYSCALE"):
        return pasted
    changes, patches = [], {}
    for id, patch in pasted.patches.items():
        box = _whole_blocks(patch.box, jpeg)
        changes.append(
            _Change(box, _beneath(pasted, box, pasted.patch_ids)[0], pasted.image[window(box)].copy())
        )
        box = grow(box, _UPSAMPLING_REACH, pasted.width, pasted.height)
        image, mask = _beneath(pasted, box, [one.id for one in pasted.pastes] if id > 0 else pasted.patch_ids)
        patches[id] = replace(patch, box=box, image=image, mask=mask)
    pasted = pasted.replace(image_from=path)  # frees the frame: jpeglib holds all coefficients thrice
    jpeg.load()
    # With its content, jpeglib would parse the source at each writing. Its markers may hold a thumbnail.
    jpeg.markers, jpeg.content = [], None
    with tempfile.TemporaryDirectory() as folder:
        patches = {id: replace(one, jpeg=_cropped(jpeg, one.box, folder)) for id, one in patches.items()}
        if not _add(jpeg, changes):
            return paste(source)
        data = _encoded(jpeg, folder)
    file = ImageFile(data, str(path), None, ".jpg", pasted.width, pasted.height)
    return pasted.replace(image_from=file, suffix=".jpg", hash=content_hash(data), patches_from=patches)


def _planes(jpeg: Any) -> list[np.ndarray]:
    """The (rows, columns, 8, 8) coefficients of each component."""
    return [jpeg.Y, jpeg.Cb, jpeg.Cr][: jpeg.num_components]


def _steps(jpeg: Any) -> list[list[int]]:
    """For each component, the pixels down and across that one of its samples stands for."""
    return list((jpeg.samp_factor.max(axis=0) // jpeg.samp_factor).tolist())


def _whole_blocks(box: Box, jpeg: Any) -> Box:
    """Grown to whole blocks of every component, which may reach past the frame."""
    return whole_blocks(box, *(jpeg.samp_factor.max(axis=0) * BLOCK).tolist())


def _blocks_in(jpeg: Any, box: Box) -> list[np.ndarray]:
    """Views of each component's coefficients in a box of whole blocks."""
    x0, y0, x1, y1 = (side // BLOCK for side in box)
    return [
        plane[y0 // down : y1 // down, x0 // across : x1 // across]
        for plane, (down, across) in zip(_planes(jpeg), _steps(jpeg), strict=True)
    ]


def _cropped(jpeg: Any, box: Box, folder: str) -> JpegCrop:
    """The blocks that it takes to decode a box."""
    x0, y0, x1, y1 = outer = _whole_blocks(grow(box, _UPSAMPLING_REACH, jpeg.width, jpeg.height), jpeg)
    crop, blocks = copy.copy(jpeg), _blocks_in(jpeg, outer)
    crop.width, crop.height = min(x1, jpeg.width) - x0, min(y1, jpeg.height) - y0
    crop.block_dims = np.array([part.shape[:2] for part in blocks], np.int32)
    for name, part in zip(("Y", "Cb", "Cr"), blocks, strict=False):
        setattr(crop, name, part)
    return JpegCrop(_encoded(crop, folder), shift(box, -x0, -y0))


def _encoded(jpeg: Any, folder: str) -> bytes:
    jpeg.write_dct(path := Path(folder, "image.jpg"), flags=["+OPTIMIZE_CODING"])
    data = path.read_bytes()
    path.unlink()  # ext4 flushes a file that is written over
    return data


def _beneath(pasted: Sample, box: Box, ids: Sequence[int]) -> tuple[Pixels, ClassMask]:
    """The image and the class mask in a box, with these patches put back. No frame is copied."""
    image, mask = pasted.image[window(box)].copy(), pasted.mask[window(box)].copy()
    for patch in map(pasted.patches.__getitem__, reversed(ids)):
        if shared := intersect(patch.box, box):
            image[window(shared, box)] = patch.image[window(shared, patch.box)]
            mask[window(shared, box)] = patch.mask[window(shared, patch.box)]
    return image, mask


def _add(jpeg: Any, changes: Sequence[_Change]) -> bool:
    """Add the changes to the coefficients, under a quantiser of 1. False if a JPEG cannot hold them."""
    planes = _planes(jpeg)
    for plane, table in zip(planes, jpeg.quant_tbl_no, strict=True):
        plane *= np.tile(jpeg.qt[table].astype(np.int16), (plane.shape[1], 1, 1))  # by rows, which is faster
    blocks = []
    for box, old, new in changes:
        change = cv2.subtract(new, old, dtype=cv2.CV_32F)
        if len(planes) == 1 and np.ptp(change, axis=2).any():
            return False
        beyond = (0, box[3] - box[1] - change.shape[0], 0, box[2] - box[0] - change.shape[1])
        channels = cv2.split(cv2.transform(cv2.copyMakeBorder(change, *beyond, cv2.BORDER_REPLICATE), _YCBCR))
        for part, channel, (down, across) in zip(_blocks_in(jpeg, box), channels, _steps(jpeg), strict=False):
            rows, columns = channel.shape[0] // down // BLOCK, channel.shape[1] // across // BLOCK
            small = cv2.resize(channel, (columns * BLOCK, rows * BLOCK), interpolation=cv2.INTER_AREA)
            added = _DCT @ small.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2) @ _DCT.T
            total = part + np.rint(added[: part.shape[0], : part.shape[1]])
            blocks.append(
                (part, np.where(total == part, part, total.clip(-_MAX_COEFFICIENT, _MAX_COEFFICIENT)))
            )
    for part, total in blocks:  # only now, as boxes may overlap
        part[...] = total
    jpeg.qt = np.ones_like(jpeg.qt)
    return not any(map(_overflows, planes))


def _overflows(plane: np.ndarray) -> bool:
    """Whether a coarse quantiser had rounded a coefficient past what a baseline JPEG can code."""
    if plane.min() >= -_MAX_COEFFICIENT and plane.max() <= _MAX_COEFFICIENT:
        return False
    flat = plane.reshape(-1, BLOCK * BLOCK)
    return bool(np.abs(flat[:, 1:]).max() > _MAX_COEFFICIENT or np.ptp(flat[:, 0]) > 2 * _MAX_COEFFICIENT + 1)
