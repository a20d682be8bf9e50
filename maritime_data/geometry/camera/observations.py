"""Combines the evidence of each image with a prior, for any number of images at once.

An image's state is (row, slope, log_height): the horizon's row at the middle column in image heights, its
slope, and the logarithm of the camera's height. An object of height h whose foot lies d beneath the horizon
has h / d = its real height / the camera's. Errors follow Student's t, so one wrong observation is outvoted.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..cues.cue import Cue, Measure
from ..evidence import REFERENCE, Evidence
from ..sizes import VARIED, ClassSize

ROW, SLOPE, LOG_HEIGHT = range(3)
STEPS = 7
DEGREES_OF_FREEDOM = 4
SEEN_SHARE = 0.1
"""Of its sigma, for a horizon in plain view: objects and other frames must not move it."""
LABEL_NOISE = 0.7
"""Pixels by which a drawn foot or height is off."""
UNEVEN_GROUND = 0.004
"""Image heights by which kerbs and bumps move a foot."""
STATED_HEIGHT_SIGMA = 0.02
"""The relative error of a camera height that a calibration states."""


class Fit(NamedTuple):
    """Posteriors of N images, and their likelihoods exp(-½·xᵀ·information·x + vectorᵀ·x) near them."""

    state: np.ndarray  # (N, 3)
    covariance: np.ndarray  # (N, 3, 3)
    information: np.ndarray  # (N, 3, 3)
    vector: np.ndarray  # (N, 3): the information vector
    cue_weights: np.ndarray  # what each cue adds to the precision of its image's row
    excess: np.ndarray  # log of each object's height over its class's
    weights: np.ndarray  # each object's precision
    noise_variance: np.ndarray  # variance of each object's excess, from its labels and the ground
    state_variance: np.ndarray  # variance of each object's excess, from that of the state


class Observations:
    """The cues and objects of N images as flat arrays, in image heights from the middle column."""

    def __init__(self, evidence: Sequence[Evidence], cues: Sequence[Sequence[Cue]]) -> None:
        self.count = len(evidence)
        widths, heights = np.array([(e.width, e.height) for e in evidence], float).T
        self.cue_image = np.repeat(np.arange(self.count), [len(some) for some in cues])
        table = np.reshape(
            [(c.row, c.slope, c.row_sigma, c.slope_sigma) for some in cues for c in some], (-1, 4)
        )
        seen = [cue.source.measures is Measure.HORIZON for some in cues for cue in some]
        table[np.array(seen, bool), 2:] *= SEEN_SHARE
        table[:, ::2] /= heights[self.cue_image, None]
        self.cue_value, self.cue_variance = table[:, :2], table[:, 2:] ** 2

        stated = np.array([(e.calibration and e.calibration.height) or 0.0 for e in evidence])
        self.height_precision = (stated > 0) / STATED_HEIGHT_SIGMA**2
        self.log_height = np.log(np.where(stated > 0, stated, 1.0))

        self.image = np.repeat(np.arange(self.count), [len(e.labels) for e in evidence])
        numbers: dict[str, int] = {}
        self.label = np.array([numbers.setdefault(n, len(numbers)) for e in evidence for n in e.labels], int)
        usual = {label: size for item in evidence for label, size in item.usual.items()}
        self.usual = {label: usual[label] for label in numbers}
        references = np.frombuffer(b"".join(e.references for e in evidence), REFERENCE)
        x, y, tall = references["x"], references["y"], references["height"]
        scale = heights[self.image]
        self.x, self.y, self.tall = (x - widths[self.image] / 2) / scale, y / scale, tall / scale
        on_land = np.array([e.on_land for e in evidence])[self.image]
        self.foot_variance = (LABEL_NOISE / scale) ** 2 + on_land * UNEVEN_GROUND**2
        self.tall_variance = (LABEL_NOISE / tall) ** 2

    def solve(self, mean: np.ndarray, covariance: np.ndarray, sizes: Mapping[str, ClassSize]) -> Fit:
        """Each image's posterior under its (N, 3) prior mean and (N, 3, 3) covariance, by Gauss-Newton."""
        known = [sizes.get(label, usual) for label, usual in self.usual.items()]
        size, spread = np.reshape([(k.height, k.spread) for k in known], (-1, 2))[self.label].T
        precision = np.linalg.inv(covariance)
        prior_vector = np.einsum("nij,nj->ni", precision, mean)
        row_share = 1 / (1 + (spread / VARIED) ** 4)
        state = mean
        for step in range(STEPS):
            information, vector, cue_weights = self._cue_terms(state, covariance)
            excess, gradient, variance = self._compare(state, size)
            state_variance = np.einsum("ki,kij,kj->k", gradient, covariance[self.image], gradient)
            # The first step takes the cues alone, so that objects are judged from a sensible horizon.
            weights = (
                _robust(excess**2 / (variance + spread**2 + state_variance))
                / (variance + spread**2)
                * (step > 0)
            )
            gradient[:, :LOG_HEIGHT] *= row_share[:, None]
            weighted = gradient * weights[:, None]
            target = np.einsum("ki,ki->k", gradient, state[self.image]) - excess
            information += self._total(self.image, weighted[:, :, None] * gradient[:, None])
            vector += self._total(self.image, weighted * target[:, None])
            covariance = np.linalg.inv(precision + information)
            state = np.einsum("nij,nj->ni", covariance, prior_vector + vector)
        return Fit(
            state=state,
            covariance=covariance,
            information=information,
            vector=vector,
            cue_weights=cue_weights,
            excess=excess,
            weights=weights,
            noise_variance=variance,
            state_variance=state_variance,
        )

    def _cue_terms(self, state: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, ...]:
        state_variance = covariance[:, [ROW, SLOPE], [ROW, SLOPE]][self.cue_image]
        misfit = (self.cue_value - state[self.cue_image, :2]) ** 2 / (self.cue_variance + state_variance)
        weights = _robust(misfit.max(axis=1))[:, None] / self.cue_variance
        diagonal = np.column_stack([self._total(self.cue_image, weights), self.height_precision])
        vector = np.column_stack(
            [self._total(self.cue_image, weights * self.cue_value), self.height_precision * self.log_height]
        )
        return diagonal[:, :, None] * np.eye(3), vector, weights[:, ROW]

    def _compare(self, state: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each object's excess height, its (K, 3) gradient in the state, and its variance from noise."""
        row, slope, log_height = state[self.image].T
        depth = self.y - row - slope * self.x
        expected = self.tall * np.exp(log_height.clip(-10, 10)) / size
        # The logarithm goes on as a straight line for feet near the horizon or above it.
        safe = np.maximum(depth, expected / 3)
        excess = np.log(expected / safe) + (safe - depth) / safe
        gradient = np.column_stack([1 / safe, self.x / safe, np.ones_like(safe)])
        return excess, gradient, self.tall_variance + self.foot_variance / safe**2

    def _total(self, image: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sums of the rows of `values` for each image."""
        columns = values.reshape(len(values), math.prod(values.shape[1:])).T
        totals = np.stack([np.bincount(image, column, self.count) for column in columns], axis=1, dtype=float)
        return totals.reshape(self.count, *values.shape[1:])


def _robust(misfit: np.ndarray) -> np.ndarray:
    """The weight of an observation whose squared error is `misfit` variances."""
    return np.minimum(1.0, (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + misfit))
