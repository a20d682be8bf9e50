"""A piece of a sample, with everything that has a place in the image moved along."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import cv2
import numpy as np
from msgspec.structs import replace

from .boxes import intersect, shift, tighten, window
from .camera import Calibration, Horizon, Perspective
from .objects import Object
from .pastes import Paste, Patch
from .rotated import RotatedBox
from .sample import Sample, Tile
from .types import Box, ClassMask, Pixels


def horizon_in(horizon: Horizon, x: float, y: float) -> Horizon:
    """The same line, in a frame whose corner is at (x, y)."""
    return replace(horizon, y0=horizon.y_at(x) - y)


def tile_of(sample: Sample, box: Box) -> Tile:
    """Where a box of a sample lies in its photograph. The sample may be a tile itself."""
    if sample.tile:
        return Tile(sample.tile.photograph, shift(box, *sample.tile.box[:2]))
    return Tile(sample.source_hash, box)


def _shortened(rotated: RotatedBox, box: Box) -> RotatedBox | None:
    """The least of a rotated box, along its own sides, that holds its part in an upright one."""
    corners, frame = rotated.points, RotatedBox.upright(box).points
    sides = corners[[1, 3]] - corners[0]
    area, shared = cv2.intersectConvexConvex(
        cv2.convexHull(corners.astype(np.float32)), frame.astype(np.float32)
    )
    if area <= 0:
        return None
    along = (shared.reshape(-1, 2) - corners[0]) @ np.linalg.pinv(sides)
    return RotatedBox.upright((*along.min(0) * 1e4, *along.max(0) * 1e4)).mapped(
        np.column_stack([sides.T / 1e4, corners[0]])
    )


def _cut(item: Object, box: Box) -> Object | None:
    if (shared := intersect(item.box, box)) == item.box or shared is None:
        return shared and item
    piece: Object | None
    if item.mask is not None:
        piece = item.with_mask(item.mask[window(shared, item.box)], *shared[:2])
    elif item.rotated:
        tight = tighten(item.rotated.covers(shared), *shared[:2])
        piece = tight and item.replace(box=tight[0])
    else:
        piece = item.replace(box=shared)
    return piece and piece.replace(
        rotated=item.rotated and _shortened(item.rotated, box),
        attributes={**item.attributes, "truncated": True},
    )


def objects_in(objects: Iterable[Object], box: Box) -> tuple[Object, ...]:
    """What a box holds of objects, from its own corner. Those that it cuts are marked `truncated`."""
    pieces = filter(None, (_cut(item, box) for item in objects))
    return tuple(
        piece.replace(drawn=piece.drawn and intersect(piece.drawn, box)).moved(-box[0], -box[1])
        for piece in pieces
    )


def paste_in(paste: Paste, box: Box) -> Paste:
    a, b, tx, c, d, ty = paste.matrix
    return replace(
        paste,
        matrix=(a, b, tx - box[0], c, d, ty - box[1]),
        foot=(paste.foot[0] - box[0], paste.foot[1] - box[1]),
        occluders=objects_in(paste.occluders, box),
    )


def _patches_in(
    sample: Sample, box: Box, objects: Iterable[Object], shown: tuple[Pixels, ClassMask]
) -> dict[int, Patch]:
    """Those of the pastes and negatives that left a mark in the box."""
    ids = {item.id for item in objects}
    labelled = {paste.id for paste in sample.pastes if any(part.object in ids for part in paste.parts)}
    found = {}
    for id, patch in sample.patches.items():
        if shared := intersect(patch.box, box):
            part, now = window(shared, patch.box), window(shared, box)
            image, mask = patch.image[part], patch.mask[part]
            if id in labelled or (image != shown[0][now]).any() or (mask != shown[1][now]).any():
                found[id] = dataclasses.replace(
                    patch, box=shift(shared, -box[0], -box[1]), image=image, mask=mask
                )
    return found


def _calibration_in(known: Calibration, sample: Sample, x: int, y: int) -> Calibration:
    """An unknown principal point is the centre of the whole frame, which the piece could not tell."""
    cx, cy = (
        sample.width / 2 if known.cx is None else known.cx,
        sample.height / 2 if known.cy is None else known.cy,
    )
    return replace(known, cx=cx - x, cy=cy - y, horizon=known.horizon and horizon_in(known.horizon, x, y))


def _perspective_in(whole: Perspective, box: Box) -> Perspective:
    x, y = box[:2]
    return replace(
        whole,
        horizon=whole.horizon and horizon_in(whole.horizon, x, y),
        vanishing_points=tuple((across - x, down - y) for across, down in whole.vanishing_points),
        camera=whole.camera and f"{whole.camera}@{x},{y}",
        view_id="",
    )


def cropped(sample: Sample, box: Box, shown: tuple[Pixels, ClassMask] | None = None) -> Sample:
    """The part of a sample in a box, as a tile of its photograph. Its pastes can still be undone.

    `shown` is the image and the class mask in that box, if the sample's own are not drawn on yet.
    """
    x, y = box[:2]
    image, mask = shown = shown or (sample.image[window(box)], sample.mask[window(box)])
    objects, covered = objects_in(sample.objects, box), objects_in(sample.covered, box)
    patches, tile = _patches_in(sample, box, objects, shown), tile_of(sample, box)
    ids = {item.id for item in (*objects, *covered)}
    pastes = tuple(
        replace(paste_in(paste, box), hidden_by=tuple(id for id in paste.hidden_by if id in ids))
        for paste in sample.pastes
        if paste.id in patches
    )
    return sample.replace(
        image=image.copy(),
        mask=mask.copy(),
        tile=tile,
        original=tile.hash,
        objects=objects,
        covered=covered if pastes else (),
        pastes=pastes,
        negatives=tuple(
            replace(one, box=shift(one.box, -x, -y)) for one in sample.negatives if one.id in patches
        ),
        patches_from=patches or None,
        calibration=sample.calibration and _calibration_in(sample.calibration, sample, x, y),
        perspective=sample.perspective and _perspective_in(sample.perspective, box),
    )
