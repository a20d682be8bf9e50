"""A dataset's cameras and class sizes, and with them the perspective of any of its images."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from ..dataset import Perspective
from .cue import Cue
from .evidence import Evidence
from .fusion import LEVEL, ROW, SLOPE, UNEVEN_GROUND, VARIED, Fit, Witnesses
from .imu import Mounting, fit_mounting, imu_cue
from .priors import Likelihoods, Prior, loose_prior
from .sizes import UNKNOWN_SIZE, ClassSize, usual_size
from .water import WaterLook, pool_signatures

ROUNDS, DIVIDING_ROUND, SHARING_ROUND = 7, 3, 5
USUAL_LEVEL = math.log(2.0)
STEADY = 0.08
"""Images share a camera if their horizons spread by less than this, in image heights."""
MAX_SIGMA = 0.16
"""A horizon is unknown if its sigma exceeds this share of its distance from the frame's lower edge."""
MIN_RELIABLE = 2
"""Figures of even-sized classes that it takes to place a horizon with no other evidence."""
MAX_TWIST = 0.2
"""The most by which figures may turn the slope."""
MIN_SPREAD = 0.04
MAX_EXCESS = 2.0
"""A figure on the horizon seems endlessly tall. It counts as this far, in log height, from its class."""
PRIOR_FIGURES = 4
"""How many figures the usual size of a class is worth."""
MIN_SHARE = 0.05
"""Of the horizon's precision, for a source to be named."""
SHORE_DROP = 0.5
"""How far the horizon is expected above a shore, in that shore's sigmas."""
MIN_FOR_OVERHEAD, MAX_GROWTH = 30, 0.4
"""Figures needed to show that log height changes by less than this from the frame's top to its foot."""


class Camera(msgspec.Struct, frozen=True):
    """Images that were taken alike. `mean` and `covariance` are of (row, slope, level): see `fusion`."""

    name: str
    rig: str
    series: tuple[str, ...]
    look: tuple[float, ...]
    images: int
    mean: tuple[float, ...]
    covariance: tuple[float, ...]
    steady: bool
    """False for photographs that only happen to have one size."""
    overhead: bool = False
    """Its figures are as tall at the top of the frame as at the bottom."""


class Cameras(msgspec.Struct, frozen=True, dict=True):
    """What `fit_cameras` learnt. An empty one judges each image by its own evidence."""

    cameras: tuple[Camera, ...] = ()
    sizes: dict[str, ClassSize] = {}
    mountings: dict[str, Mounting] = {}
    """For each rig with IMU readings."""
    level: float = USUAL_LEVEL
    """The logarithm of the dataset's typical camera height."""
    water: WaterLook | None = None
    """How the water around the dataset's vessels looks: pass it to `find_water` as `like`."""

    @cached_property
    def _index(self) -> dict[tuple[str, str | None], list[Camera]]:
        index = defaultdict(list)
        for camera in self.cameras:
            for series in (None, *camera.series):
                index[camera.rig, series].append(camera)
        return dict(index)

    def camera_of(self, evidence: Evidence) -> Camera | None:
        """Among the cameras of the image's series, or else of its rig, the one that it looks most like."""
        known = self._index.get((evidence.rig, evidence.series)) or self._index.get((evidence.rig, None), [])
        return min(known, key=lambda camera: math.dist(camera.look, _look(evidence)), default=None)

    def perspective(self, evidence: Evidence) -> Perspective:
        """The best estimate for an image, whether or not it took part in the fit."""
        if evidence.mode != "auto":
            return _by_paper(evidence)
        camera = self.camera_of(evidence)
        name = camera.name if camera and camera.steady else ""
        mean, covariance, _ = loose_prior(self.level)
        if camera:
            mean, covariance = np.array(camera.mean), np.reshape(camera.covariance, (3, 3))
        if not name and evidence.calibration and evidence.calibration.roll:
            mean[SLOPE] = math.tan(evidence.calibration.roll)
        cues = _cues(evidence, self.mountings)
        if evidence.overhead or (camera and camera.overhead and not cues):
            return self._overhead(evidence)

        fit = self._solve(evidence, cues, mean, covariance, steady=bool(name))
        row, slope, level = fit.state[0].tolist()
        row_sigma, slope_sigma, _ = np.sqrt(np.diag(fit.covariance[0])).tolist()
        sources = _sources(fit, cues, covariance if name else None)
        doubt = row_sigma / max(1 - row, 0.25)
        if not sources or doubt > MAX_SIGMA or row >= 1:
            return Perspective("unknown", camera=name)
        if evidence.on_land:
            row_sigma = math.hypot(row_sigma, UNEVEN_GROUND)
        row *= evidence.height
        if evidence.shore:
            row = min(row, evidence.shore.row + evidence.shore.row_sigma)
        line = Cue("", row, slope, row_sigma * evidence.height, slope_sigma, 1 - doubt / MAX_SIGMA)
        return Perspective("ground", line.horizon(evidence.width), sources, name, math.exp(level))

    def _solve(
        self, evidence: Evidence, cues: list[Cue], mean: np.ndarray, covariance: np.ndarray, *, steady: bool
    ) -> Fit:
        """One image's posterior. Its figures are left out if they alone would have to carry a wild guess."""
        reliable = sum((self.sizes.get(n) or usual_size(n)).spread <= VARIED for n in evidence.labels)
        if steady or cues or reliable >= MIN_RELIABLE:
            fit = Witnesses([evidence], [cues]).solve(mean[None], covariance[None], self.sizes)
            slopes = [mean[SLOPE], *(cue.slope for cue in cues)]
            if min(abs(fit.state[0, SLOPE] - slope) for slope in slopes) < MAX_TWIST:
                return fit
        bare = msgspec.structs.replace(evidence, labels=(), figures=b"")
        return Witnesses([bare], [cues]).solve(mean[None], covariance[None], self.sizes)

    def _overhead(self, evidence: Evidence) -> Perspective:
        """One scale for the whole frame, comparable between images where the altitude is stated."""
        known = evidence.calibration
        if known is None or known.pitch is None:
            return Perspective("overhead", sources=("objects",))
        focal = known.fy or known.fx
        height = known.height / focal if known.height and focal else 1.0
        return Perspective("overhead", sources=("calibration" if focal else "imu",), camera_height=height)


def fit_cameras(evidence: Sequence[Evidence]) -> Cameras:
    """Find which images share a camera, what each camera usually sees, and how tall each class is.

    Images' posteriors, cameras' priors and class sizes are refined in turn. Time is linear in the images.
    """
    water = pool_signatures([e.water for e in evidence if e.water])
    evidence = [e for e in evidence if e.mode == "auto" and not e.overhead]
    if not evidence:
        return Cameras(water=water)
    rigs = defaultdict(list)
    for index, item in enumerate(evidence):
        rigs[item.rig].append(index)
    fitted = {rig: fit_mounting([evidence[index] for index in members]) for rig, members in rigs.items()}
    mountings = {rig: mounting for rig, mounting in fitted.items() if mounting}
    witnesses = Witnesses(evidence, [_cues(item, mountings) for item in evidence])
    looks, series = np.array([_look(e) for e in evidence], float), [e.series for e in evidence]

    groups = [np.array(members) for members in rigs.values()]
    sizes = {label: usual_size(label) for label in witnesses.labels}
    level = USUAL_LEVEL
    priors = [loose_prior(level)._replace(covariance=np.diag([0.3, 0.035, 2.0]) ** 2)] * len(groups)
    means, covariances = np.empty((len(evidence), 3)), np.empty((len(evidence), 3, 3))
    for round_ in range(ROUNDS):
        for members, prior in zip(groups, priors, strict=True):
            means[members], covariances[members] = prior.mean, prior.covariance
        fit = witnesses.solve(means, covariances, sizes)
        if (measured := fit.information[:, LEVEL, LEVEL] > 0).any():
            level = float(np.median(fit.state[measured, LEVEL]))
        likelihoods = Likelihoods(fit.information, fit.pull, level)
        if round_ == DIVIDING_ROUND:
            groups = [part for members in groups for part in likelihoods.divide(members, series, looks)]
        priors = [likelihoods.fit(members) for members in groups]
        if round_ >= SHARING_ROUND:
            for numbers in _without_yardstick(evidence, groups, sizes):
                shared = likelihoods.share_level([groups[n] for n in numbers], [priors[n] for n in numbers])
                for number, prior in zip(numbers, shared, strict=True):
                    priors[number] = prior
        if round_ < ROUNDS - 1:
            sizes = _resize(sizes, witnesses, fit)

    cameras = [
        _camera(number, [evidence[index] for index in members], prior, looks[members], sizes)
        for number, (members, prior) in enumerate(zip(groups, priors, strict=True), 1)
        if len(members) > 1
    ]
    return Cameras(tuple(cameras), sizes, mountings, level, water)


def _without_yardstick(
    evidence: Sequence[Evidence], groups: Sequence[np.ndarray], sizes: dict[str, ClassSize]
) -> list[list[int]]:
    """For each rig, the groups with neither a stated camera height nor a figure of an even-sized class."""
    even = {label for label, size in sizes.items() if size.spread <= VARIED}
    rigs = defaultdict(list)
    for number, members in enumerate(groups):
        images = [evidence[index] for index in members]
        if not any((e.calibration and e.calibration.height) or even.intersection(e.labels) for e in images):
            rigs[images[0].rig].append(number)
    return list(rigs.values())


def _look(evidence: Evidence) -> list[int]:
    return list(evidence.look.ljust(12, b"\0"))


def _cues(evidence: Evidence, mountings: dict[str, Mounting]) -> list[Cue]:
    shore = evidence.shore
    above = shore and msgspec.structs.replace(shore, row=shore.row - SHORE_DROP * shore.row_sigma)
    return [cue for cue in (*evidence.cues, above, imu_cue(evidence, mountings.get(evidence.rig))) if cue]


def _by_paper(evidence: Evidence) -> Perspective:
    if not evidence.cues:
        return Perspective("unknown")
    horizon = evidence.cues[0].horizon(evidence.width)
    return Perspective("ground", horizon, ("lines",), vanishing_points=evidence.vanishing_points)


def _sources(fit: Fit, cues: list[Cue], camera: np.ndarray | None) -> tuple[str, ...]:
    """The sources that matter to one image's horizon, strongest first."""
    weights: dict[str, float] = defaultdict(float)
    for cue, weight in zip(cues, fit.cue_weights, strict=True):
        weights[cue.source] += weight
    if camera is not None:
        weights["camera"] = 1 / camera[ROW, ROW]
    precision = 1 / fit.covariance[0, ROW, ROW]
    if len(fit.weights):
        weights["objects"] = precision - sum(weights.values())
    named = [source for source, weight in weights.items() if weight > MIN_SHARE * precision]
    return tuple(sorted(named, key=lambda source: -weights[source]))


def _resize(sizes: dict[str, ClassSize], witnesses: Witnesses, fit: Fit) -> dict[str, ClassSize]:
    """Class sizes moved to where the figures put them."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(witnesses.label, values, len(sizes))

    usual = np.reshape([msgspec.structs.astuple(usual_size(label)) for label in sizes], (-1, 2))
    height, spread = np.reshape([msgspec.structs.astuple(size) for size in sizes.values()], (-1, 2)).T
    excess = fit.excess.clip(-MAX_EXCESS, MAX_EXCESS)
    anchor = np.where(usual[:, 1] < UNKNOWN_SIZE.spread, PRIOR_FIGURES, 0.1) / usual[:, 1] ** 2
    shift = (total(fit.weights * excess) + anchor * np.log(usual[:, 0] / height)) / (
        total(fit.weights) + anchor
    )
    # A figure that alone decides its image's state says nothing about the spread: count what is left of it.
    own = spread[witnesses.label] ** 2
    share = own / (own + fit.noise)
    freedom = total(share * (1 - np.minimum(fit.doubt * fit.weights, 1)))
    squares = total(share * own * fit.weights * (excess - shift[witnesses.label]) ** 2)
    spread = np.sqrt((squares + PRIOR_FIGURES * usual[:, 1] ** 2) / (freedom + PRIOR_FIGURES))
    rows = zip(sizes, (height * np.exp(shift)).tolist(), spread.clip(MIN_SPREAD).tolist(), strict=True)
    return {label: ClassSize(height, spread) for label, height, spread in rows}


def _camera(
    number: int, members: list[Evidence], prior: Prior, looks: np.ndarray, sizes: dict[str, ClassSize]
) -> Camera:
    return Camera(
        name=f"camera-{number}",
        rig=members[0].rig,
        series=tuple(sorted({item.series for item in members})),
        look=tuple(looks.mean(axis=0).tolist()),
        images=len(members),
        mean=tuple(prior.mean.tolist()),
        covariance=tuple(prior.covariance.ravel().tolist()),
        steady=bool(prior.spread[ROW] < STEADY),
        overhead=_has_one_scale(members, sizes),
    )


def _has_one_scale(members: list[Evidence], sizes: dict[str, ClassSize]) -> bool:
    """Whether the figures show, beyond doubt, that height does not depend on the row."""
    horizons = sum(any(cue.source != "lines" for cue in item.cues) or bool(item.shore) for item in members)
    usual = [sizes[label].height for item in members for label in item.labels]
    if len(usual) < MIN_FOR_OVERHEAD or horizons > len(members) / 4:
        return False
    figures = Witnesses(members, [()] * len(members))
    if figures.y.std() < 0.1:
        return False
    (growth, _), covariance = np.polyfit(figures.y, np.log(figures.tall / usual), 1, cov=True)
    return bool(abs(growth) + 2 * np.sqrt(covariance[0, 0]) < MAX_GROWTH)
