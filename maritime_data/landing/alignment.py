"""Fit a flat pattern to a picture: a first guess from a blob's moments, then a homography.

The centre of a tilted mark is not the centre of its box, nor of any of its ellipses. It is where the
homography takes the pattern's origin. The first pixel's centre is (0.5, 0.5).
"""

from typing import NamedTuple

import cv2
import numpy as np

_GRID = 56  # samples across a pattern
_TURNS = 36  # rotations tried for the first guess
_STEPS = 15
_HOPELESS = 0.4  # a fit that leaves this share of the variance after its first step is given up
_SETTLED = 1e-3  # an update this small, in the pattern's own units, ends the fit
_BLUR = 1.0  # of pattern and picture alike, in samples
_MAX_SKEW = 0.35  # relative change of depth from a pattern's centre to its rim
_MIN_SEEN = 0.75  # the share of a pattern that must lie in the frame


class Alignment(NamedTuple):
    homography: np.ndarray
    """(3, 3), from the pattern's coordinates to the picture's."""
    score: float
    """Correlation of pattern and picture, once an even slope of light is taken out of both."""


def apply(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Transform points (..., 2)."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]


def scaling(factor: float, x: float = 0, y: float = 0) -> np.ndarray:
    """The homography that scales, then shifts."""
    return np.array([[factor, 0, x], [0, factor, y], [0, 0, 1]], float)


def ellipse_frame(polygon: np.ndarray) -> np.ndarray:
    """The affine map (3, 3) from the unit disc to the ellipse that has a polygon's moments."""
    moments = cv2.moments(polygon.astype(np.float32))
    spread = (
        np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
    )
    frame = scaling(1, moments["m10"] / moments["m00"], moments["m01"] / moments["m00"])
    frame[:2, :2] = 2 * np.linalg.cholesky(spread)
    return frame


def radius_of(frame: np.ndarray) -> float:
    """About how many pixels a homography makes of one unit near the origin."""
    return float(np.sqrt(abs(np.linalg.det(frame / frame[2, 2]))))


def rectify(
    picture: np.ndarray, frame: np.ndarray, side: int, reach: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Resample, without aliasing, the square from `-reach` to `reach` of a frame's coordinates.

    Returns the (side, side) patch, and the homography from its coordinates to the picture's.
    """
    to_picture = frame @ scaling(2 * reach / side, -reach, -reach)
    fine = int(np.clip(np.ceil(radius_of(frame) * 2 * reach / side), 1, 8))
    by_index = scaling(1, -0.5, -0.5) @ to_picture @ scaling(1 / fine, 0.5 / fine, 0.5 / fine)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpPerspective(
        picture, by_index, (side * fine,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA), to_picture


class Pattern:
    """A grey pattern over the square from -1 to 1, prepared for inverse compositional alignment.

    See Baker and Matthews, "Lucas-Kanade 20 Years On", IJCV 2004.

    Args:
        artwork: A square picture of it.
        blob: The polygon in it that a threshold finds.
        known: The convex polygon within which the picture should look like it.
        perspective: False fits an affine map, which is all that a small pattern can support.
    """

    def __init__(
        self, artwork: np.ndarray, blob: np.ndarray, known: np.ndarray, perspective: bool = True
    ) -> None:
        image = _soften(cv2.resize(artwork.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA))
        inside = np.zeros((_GRID, _GRID), np.uint8)
        cv2.fillPoly(inside, [np.rint((known + 1) * _GRID / 2 - 0.5).astype(np.int32)], (1,))
        self._inside = inside > 0
        y, x = (np.array(np.nonzero(inside)) + 0.5) * 2 / _GRID - 1
        self._points = np.stack([x, y], 1)
        dy, dx = (slope[self._inside] * _GRID / 2 for slope in np.gradient(image))
        outwards = -(dx * x + dy * y)
        motions = [dx * x, dx * y, dx, dy * x, dy * y, dy, outwards * x, outwards * y][
            : 8 if perspective else 6
        ]
        values = image[self._inside]
        # Columns: three of light, the pattern, then how it changes with each entry of the homography.
        self._columns = np.stack([np.ones_like(x), x, y, values - values.mean(), *motions], 1)
        self._solver = np.linalg.pinv(self._columns)
        self._blob = ellipse_frame(blob)
        self._from_blob = np.linalg.inv(self._blob)

        # How the pattern looks in its blob's frame, at each rotation.
        angles = np.arange(_TURNS) * (2 * np.pi / _TURNS)
        self._turns = [
            np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
            for c, s in zip(np.cos(angles), np.sin(angles), strict=True)
        ]
        to_image = scaling(_GRID / 2, _GRID / 2, _GRID / 2) @ self._blob
        self._views = np.array([glimpse(image, to_image @ turn.T) for turn in self._turns])

    def guess(self, view: np.ndarray, frame: np.ndarray, either_tone: bool = False) -> Alignment:
        """The best rotation within a blob's `ellipse_frame`, given its `glimpse`."""
        scores = np.abs(self._views @ view) if either_tone else self._views @ view
        best = int(scores.argmax())
        return Alignment(frame @ self._turns[best] @ self._from_blob, float(scores[best]))

    def inner_score(self, picture: np.ndarray, homography: np.ndarray) -> float:
        """The correlation inside the blob alone: any dark disc on white paper shares a mark's rim."""
        return float(self._views[0] @ glimpse(picture, homography @ self._blob))

    def refine(self, picture: np.ndarray, homography: np.ndarray) -> Alignment | None:
        """Improve a homography by Gauss-Newton steps. None if it runs away. A negative scores below 0."""
        for step in range(_STEPS):
            homography = homography / homography[2, 2]
            points = apply(homography, self._points)
            seen = ((points >= 0) & (points <= picture.shape[::-1])).all(1)
            if np.hypot(*homography[2, :2]) > _MAX_SKEW or seen.mean() < _MIN_SEEN:
                return None
            values = _soften(rectify(picture, homography, _GRID)[0].astype(np.float32))[self._inside]
            fit = (
                self._solver @ values if seen.all() else np.linalg.lstsq(self._columns[seen], values[seen])[0]
            )
            unexplained = (values - self._columns @ fit)[seen].var() / (values[seen].var() + 1e-6)
            if np.abs(fit[4:]).max() >= 0.5 * abs(fit[3]) or (step and unexplained > _HOPELESS):
                return None
            update = np.zeros(9)
            update[: len(fit) - 4] = fit[4:] / fit[3]
            homography = homography @ np.linalg.inv(np.eye(3) + update.reshape(3, 3))
            if np.abs(update).max() < _SETTLED:
                break
        light, both = self._columns[seen, :3], np.stack([self._columns[seen, 3], values[seen]], 1)
        both -= light @ np.linalg.lstsq(light, both)[0]
        return Alignment(homography / homography[2, 2], float(np.corrcoef(both.T)[0, 1]))


_GLIMPSE = 24
_DISC = np.hypot(*(np.indices((_GLIMPSE, _GLIMPSE)) + 0.5 - _GLIMPSE / 2)) < 0.46 * _GLIMPSE


def glimpse(picture: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The inside of a frame's unit disc as a short vector of zero mean and unit length."""
    values = rectify(picture, frame, _GLIMPSE)[0][_DISC].astype(np.float32)
    values -= values.mean()
    return values / (np.linalg.norm(values) + 1e-6)


def _soften(patch: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(patch, (0, 0), _BLUR)
