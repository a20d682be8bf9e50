"""From what is expected of an image and what it shows, to its perspective."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ...dataset import Perspective
from ..cues.cue import Cue, Measure, horizon_of
from ..evidence import Evidence
from ..sizes import VARIED, ClassSize
from .observations import LOG_HEIGHT, ROW, SLOPE, UNEVEN_GROUND, Observations

MAX_SIGMA = 0.16
"""A horizon is unknown if its sigma exceeds this share of its distance from the frame's lower edge."""
MIN_RELIABLE = 2
"""Objects of even-sized classes that it takes to place a horizon with no other evidence."""
MAX_TWIST, MAX_LIFT = 0.2, 4.0
"""The most by which objects may turn the slope, and move the camera's height in sigmas of its prior."""
MIN_SHARE = 0.05
"""Of the horizon's precision, for a source to be named."""


class Case(NamedTuple):
    """An image with its cues, and the prior of its state."""

    evidence: Evidence
    cues: list[Cue]
    mean: np.ndarray
    covariance: np.ndarray
    camera: str
    """Empty unless the prior is that of a steady camera."""

    def without_objects(self) -> "Case":
        return self._replace(evidence=msgspec.structs.replace(self.evidence, labels=(), references=b""))


class _Posterior(NamedTuple):
    case: Case
    state: np.ndarray
    covariance: np.ndarray
    cue_weights: np.ndarray


def estimate(cases: Sequence[Case], sizes: Mapping[str, ClassSize]) -> list[Perspective]:
    """Each image's perspective. Its objects are left out if they alone would have to carry a wild guess."""

    def supported(case: Case) -> bool:
        spreads = (sizes.get(label, case.evidence.usual[label]).spread for label in case.evidence.labels)
        return bool(case.camera or case.cues) or sum(spread <= VARIED for spread in spreads) >= MIN_RELIABLE

    found = _solve([case if supported(case) else case.without_objects() for case in cases], sizes)
    wild = [number for number, posterior in enumerate(found) if _is_wild(posterior)]
    for number, posterior in zip(
        wild, _solve([cases[n].without_objects() for n in wild], sizes), strict=True
    ):
        found[number] = posterior
    return list(map(_perspective, found))


def _solve(cases: Sequence[Case], sizes: Mapping[str, ClassSize]) -> list[_Posterior]:
    if not cases:
        return []
    observations = Observations([case.evidence for case in cases], [case.cues for case in cases])
    means, covariances = np.array([c.mean for c in cases]), np.array([c.covariance for c in cases])
    fit = observations.solve(means, covariances, sizes)
    weights = np.split(fit.cue_weights, np.cumsum([len(case.cues) for case in cases])[:-1])
    return list(map(_Posterior, cases, fit.state, fit.covariance, weights))


def _is_wild(posterior: _Posterior) -> bool:
    case, state = posterior.case, posterior.state
    twist = min(abs(state[SLOPE] - slope) for slope in (case.mean[SLOPE], *(cue.slope for cue in case.cues)))
    lift = abs(state[LOG_HEIGHT] - case.mean[LOG_HEIGHT]) / math.sqrt(case.covariance[LOG_HEIGHT, LOG_HEIGHT])
    stated = case.evidence.calibration and case.evidence.calibration.height
    return bool(twist >= MAX_TWIST or (lift > MAX_LIFT and case.camera and not stated))


def _perspective(posterior: _Posterior) -> Perspective:
    evidence, camera, sources = posterior.case.evidence, posterior.case.camera, _sources(posterior)
    row, slope, log_height = posterior.state.tolist()
    row_sigma, slope_sigma, _ = np.sqrt(np.diag(posterior.covariance)).tolist()
    for cue in posterior.case.cues:
        if cue.source.measures is Measure.HORIZON:
            row_sigma, slope_sigma = cue.row_sigma / evidence.height, cue.slope_sigma
    relative_sigma = row_sigma / max(1 - row, 0.25)
    if not sources or relative_sigma > MAX_SIGMA or row >= 1:
        return Perspective("unknown", camera=camera)
    if evidence.on_land:
        row_sigma = math.hypot(row_sigma, UNEVEN_GROUND)
    row *= evidence.height
    if evidence.shore:
        row = min(row, evidence.shore.row + evidence.shore.row_sigma)
    confidence = 1 - relative_sigma / MAX_SIGMA
    horizon = horizon_of(row, slope, row_sigma * evidence.height, slope_sigma, confidence, evidence.width)
    return Perspective("ground", horizon, sources, camera, math.exp(log_height))


def _sources(posterior: _Posterior) -> tuple[str, ...]:
    """The sources that matter to one image's horizon, strongest first."""
    case, weights = posterior.case, defaultdict[str, float](float)
    for cue, weight in zip(case.cues, posterior.cue_weights, strict=True):
        weights[cue.source.name] += weight
    if case.camera:
        weights["camera"] = 1 / case.covariance[ROW, ROW]
    precision = 1 / posterior.covariance[ROW, ROW]
    if case.evidence.labels:
        weights["objects"] = precision - sum(weights.values())
    named = [source for source, weight in weights.items() if weight > MIN_SHARE * precision]
    return tuple(sorted(named, key=lambda source: -weights[source]))
