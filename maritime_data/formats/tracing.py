"""Masks as polygons that each format's own fill turns back into the same pixels.

A ring is an (N, 2) int32 array of x, y. Pillow and OpenCV include a polygon's boundary, so their rings run
through the centres of the outermost pixels. COCO's run along pixel edges. A hole is joined to its outline
by a slit of no width, which even-odd fills leave no trace of.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from ..dataset import BoolMask, Box
from ..dataset.rle import Runs

Ring = np.ndarray

PLACES = 5
"""Where in a pixel, along each axis, a vertex of a `yolo_ring` can lie."""
_CANDIDATES = 1024
"""Vertices of the rings so far that are tried as a bridge's one end, which keeps joining linear."""
_ENDS = 64
"""Vertices of the new ring that are tried as its other end."""


def bridged(rings: Sequence[Ring]) -> Ring:
    """One ring that visits them all, crossing each bridge once in each direction."""
    if len(rings) == 1:
        return rings[0]
    points = np.concatenate(rings)
    starts = np.cumsum([0, *map(len, rings)]).tolist()
    following = np.arange(1, len(points) + 1)
    following[np.array(starts[1:]) - 1] = starts[:-1]
    after, vertex = following.tolist(), list(range(len(points)))
    for start, end in pairwise(starts[1:]):
        old, new = start // _CANDIDATES + 1, (end - start) // _ENDS + 1
        (x, y), (u, v) = points[:start:old].T.astype(np.float32), points[start:end:new].T.astype(np.float32)
        distances = (x - u[:, None]) ** 2 + (y - v[:, None]) ** 2
        b, a = divmod(int(distances.argmin()), len(x))
        a, b = a * old, start + b * new
        # Cut both loops open at a and b, and close them crosswise through a second copy of each.
        after += [after[a], after[b]]
        vertex += [a, b]
        after[a], after[b] = len(after) - 1, len(after) - 2
    order, node = [], 0
    for _ in after:
        order.append(vertex[node])
        node = after[node]
    return points[order]


def _pieces(mask: np.ndarray) -> list[list[Ring]]:
    """For each connected piece, longest outline first: that outline, and then its holes."""
    rings, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if len(rings) == 1:
        return [[rings[0][:, 0]]]
    pieces: dict[int, list[Ring]] = {}
    for number, parent in sorted(enumerate(links[0, :, 3].tolist()), key=lambda pair: pair[1] >= 0):
        pieces.setdefault(number if parent < 0 else parent, []).append(rings[number][:, 0])
    return sorted(pieces.values(), key=lambda piece: -len(piece[0]))


def _at_least_three(ring: Ring) -> Ring:
    """A dot or a line is still a polygon: with two points, readers would take it for a box."""
    return ring if len(ring) >= 3 else np.resize(ring, (3, 2))


def centre_rings(mask: BoolMask, x: int, y: int) -> list[Ring]:
    """A ring through pixel centres for each piece of a mask whose top-left corner is at (x, y)."""
    offset = np.array([x, y], np.int32)
    return [_at_least_three(bridged(piece)) + offset for piece in _pieces(mask.view(np.uint8))]


def single_ring(mask: BoolMask, x: int, y: int) -> tuple[Ring, bool]:
    """One ring through pixel centres for a whole mask, and whether it needed bridges or slits."""
    pieces = _pieces(mask.view(np.uint8))
    ring = _at_least_three(bridged([bridged(piece) for piece in pieces]))
    return ring + np.array([x, y], np.int32), len(pieces) > 1 or len(pieces[0]) > 1


def yolo_ring(ring: Ring) -> Ring:
    """A ring through pixel centres, refined within its pixels for YOLO's loader. See `place_in_pixel`.

    The loader takes the box from the outermost vertices, so a spur runs to each side of the box. It takes the
    mask from points along the edges, so a slanted edge passes the corners of pixels on the mask's side.
    """
    closed = np.concatenate([ring[-1:], ring, ring[:1]])
    steps = np.sign(closed[1:] - closed[:-1])
    inward = np.sign(steps[:-1] + steps[1:])[:, ::-1] * (1, -1)
    ends = [*ring.argmin(axis=0).tolist(), *ring.argmax(axis=0).tolist()]
    places = (ring * PLACES + 2 + inward).repeat(np.bincount(ends, minlength=len(ring)) * 2 + 1, axis=0)
    for rank, (end, side) in enumerate(sorted(zip(ends, range(4), strict=True))):
        places[end + 2 * rank + 1, side % 2] = ring[end, side % 2] * PLACES + (PLACES - 1) * (side > 1)
    return places


def place_in_pixel(places: np.ndarray, size: int) -> np.ndarray:
    """The continuous coordinates of a `yolo_ring`, in an image of about `size` pixels across.

    A pixel's places are its near edge, three about its centre, and its far edge. They differ by enough to
    outlast six decimals and single precision.
    """
    nudge = max(0.002, size * 2e-6)
    return places // PLACES + np.array([nudge, 0.5 - nudge, 0.5, 0.5 + nudge, 1 - nudge])[places % PLACES]


def edge_polygons(runs: Sequence[Runs], boxes: Sequence[Box]) -> list[list[list[int]]]:
    """For each box-sized mask, given by its runs: x, y, x, y, ... along the pixel edges of each piece.

    Masks are traced on their side, as the runs lie, and at twice the size, where each edge has pixels of its
    own. All of an image's rings are then brought back at once.
    """
    rings, owners = [], []
    for owner, (lengths, box) in enumerate(zip(runs, boxes, strict=True)):
        values = np.zeros(len(lengths), np.uint16)
        values[1::2] = 0x0101
        columns = values.repeat(lengths).view(np.uint8).reshape(box[2] - box[0], -1)
        for piece in _pieces(columns.repeat(2, axis=0)):
            rings.append(bridged(piece))
            owners.append(owner)
    polygons: list[list[list[int]]] = [[] for _ in boxes]
    if rings:
        sizes = np.array([len(ring) for ring in rings])
        points = np.concatenate(rings) + 1 >> 1
        points += np.array([boxes[owner][1::-1] for owner in owners], np.int32).repeat(sizes, axis=0)
        whole, starts = points.view(np.int64)[:, 0], sizes.cumsum() - sizes
        moves = np.concatenate([[True], whole[1:] != whole[:-1]])
        moves[starts] = True
        flat = whole[moves].view(np.int32).reshape(-1, 2)[:, ::-1].ravel().tolist()
        cuts = [0, *(2 * np.add.reduceat(moves, starts, dtype=np.intp).cumsum()).tolist()]
        for owner, (start, end) in zip(owners, pairwise(cuts), strict=True):
            polygons[owner].append(flat[start:end])
    return polygons
