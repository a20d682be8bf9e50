"""A scan-line rasteriser with a depth buffer, vectorised over all quads of a scene at once."""

import numpy as np

NEAR = 0.1  # metres; anything closer is clipped
_FACE_BITS = 20
_DEPTH_UNIT = 2.0**38  # 1 / NEAR in this unit, shifted by _FACE_BITS, still fits in 63 bits
_BATCH = 1 << 16  # samples drawn at once: small enough to stay in the processor's cache


def rasterise(quads: np.ndarray, size: tuple[int, int], samples: int = 1) -> np.ndarray:
    """Find the nearest quad at each sample of a frame.

    Args:
        quads: (N, 4, 3) convex quads as `Camera.homogeneous` gives them.
        size: (width, height) in pixels.
        samples: Samples per pixel along each axis. The first of each pixel lies on its centre.

    Returns:
        (H × samples, W × samples) int64, to be read with `faces` and `nearness`. Inverse depth is
        in the high bits and the quad in the low ones, so that one maximum does the whole depth test.
    """
    width, height = size[0] * samples, size[1] * samples
    quads, numbers = _clip(quads)
    near = 1 / quads[..., 2].T
    x, y = ((quads[..., axis].T * near - 0.5) * samples for axis in (0, 1))

    top, bottom = (np.ceil(edge).clip(0, height).astype(np.int64) for edge in (y.min(0), y.max(0)))
    rows = (bottom - top) * (np.ceil(x.min(0)).clip(0, width) < np.ceil(x.max(0)).clip(0, width))
    first_span = np.cumsum(rows) - rows

    # Each row of a convex quad is crossed by one falling and one rising edge.
    x_ends, near_ends = np.zeros((2, 2 * rows.sum()))
    edge_rows = np.ceil(y).clip(0, height).astype(np.int64)
    for start, end in ((0, 1), (1, 2), (2, 3), (3, 0)):
        counts = np.abs(edge_rows[end] - edge_rows[start]) * (rows > 0)
        quad = np.repeat(np.arange(len(counts)), counts)
        row = _runs(np.minimum(edge_rows[start], edge_rows[end]), counts)
        rise = (y[end] - y[start])[quad]
        along = (row - y[start][quad]) / rise
        slot = 2 * (row + (first_span - top)[quad]) + (rise > 0)
        x_ends[slot] = x[start][quad] + along * (x[end] - x[start])[quad]
        near_ends[slot] = near[start][quad] + along * (near[end] - near[start])[quad]

    (x0, x1), (near0, near1) = x_ends.reshape(-1, 2).T, near_ends.reshape(-1, 2).T
    left = np.ceil(np.minimum(x0, x1)).clip(0, width).astype(np.int64)
    lengths = np.ceil(np.maximum(x0, x1)).clip(0, width).astype(np.int64) - left
    drawn = np.flatnonzero(lengths)
    x0, x1, near0, near1, left, lengths = (part[drawn] for part in (x0, x1, near0, near1, left, lengths))
    slope = (near1 - near0) / (x1 - x0)
    keys = _fixed(near0 + (left - x0) * slope) + np.repeat(numbers + 1, rows)[drawn]
    steps = _fixed(slope * (lengths > 1))
    starts = _runs(top, rows)[drawn] * width + left
    return _fill(starts, lengths, keys, steps, width * height).reshape(height, width)


def faces(buffer: np.ndarray) -> np.ndarray:
    """One more than the index of the quad seen at each sample; 0 where there is none."""
    return buffer & ((1 << _FACE_BITS) - 1)


def nearness(buffer: np.ndarray) -> np.ndarray:
    """Inverse depth at each sample as float32; 0 where there is no quad."""
    return (buffer >> _FACE_BITS).astype(np.float32) / np.float32(_DEPTH_UNIT)


def _fixed(values: np.ndarray) -> np.ndarray:
    return (values * _DEPTH_UNIT).astype(np.int64) << _FACE_BITS


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the ranges ``start, start + 1, …`` of the given lengths."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _fill(
    starts: np.ndarray, lengths: np.ndarray, keys: np.ndarray, steps: np.ndarray, area: int
) -> np.ndarray:
    buffer = np.zeros(area, np.int64)
    origins = keys - steps * starts  # may wrap around; adding steps × index below wraps it back
    cuts = np.searchsorted(np.cumsum(lengths), np.arange(0, lengths.sum(), _BATCH))
    for batch in map(slice, cuts, [*cuts[1:], None]):
        index = _runs(starts[batch], lengths[batch])
        values = np.repeat(steps[batch], lengths[batch])
        values *= index
        values += np.repeat(origins[batch], lengths[batch])
        np.maximum.at(buffer, index, values)
    return buffer


def _clip(quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut away what is closer than `NEAR`. Returns quads, and the index of the one that each came from."""
    ahead = (quads[..., 2] >= NEAR).sum(1)
    whole = np.flatnonzero(ahead == 4)
    pieces, numbers = [quads[whole]], [whole]
    for number in np.flatnonzero((ahead > 0) & (ahead < 4)):
        outline = []
        for a, b in zip(quads[number], quads[number, [1, 2, 3, 0]], strict=True):
            if a[2] >= NEAR:
                outline.append(a)
            if (a[2] >= NEAR) != (b[2] >= NEAR):
                outline.append(a + (b - a) * (NEAR - a[2]) / (b[2] - a[2]))
        pieces.append(np.take(outline, [[0, 1, 2, 3], [0, 3, 4, 4]], axis=0, mode="clip"))
        numbers.append(np.array([number, number]))
    return np.concatenate(pieces), np.concatenate(numbers)
