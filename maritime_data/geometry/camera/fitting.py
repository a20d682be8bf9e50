"""Fitting a dataset's cameras and class sizes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..cues.cue import Measure
from ..cues.imu import fit_mounting
from ..evidence import Evidence
from ..sizes import UNKNOWN_SIZE, VARIED, ClassSize
from ..water.following import pool_signatures
from .model import USUAL_LOG_HEIGHT, Camera, Cameras, colours_of, cues_of
from .observations import LOG_HEIGHT, ROW, Fit, Observations
from .priors import Likelihoods, Prior, loose_prior
from .tilts import fit_tilts, screened

ROUNDS, DIVIDING_ROUND, SHARING_ROUND = 7, 3, 5
STEADY = 0.08
"""Images share a camera if their horizons spread by less than this, in image heights."""
MIN_REVISITED, REVISITED_SHARE = 4, 0.04
MIN_SPREAD = 0.04
MAX_EXCESS = 2.0
"""An object on the horizon seems endlessly tall. It counts as this far, in log height, from its class."""
PRIOR_OBJECTS = 4
"""How many objects the usual size of a class is worth."""
MIN_FOR_OVERHEAD, MAX_GROWTH = 30, 0.4
"""Objects needed to show that log height changes by less than this from the frame's top to its foot."""


def fit_cameras(evidence: Sequence[Evidence]) -> Cameras:
    """Find which images share a camera, what each camera usually sees, and how tall each class is.

    Images' posteriors, cameras' priors and class sizes are refined in turn. Time is linear in the images.
    """
    water = pool_signatures([e.water for e in evidence if e.water])
    evidence = [e for e in evidence if e.mode == "auto" and not e.overhead]
    if not evidence:
        return Cameras(water=water)
    tilts = fit_tilts(evidence)
    evidence, rigs = [screened(item, tilts) for item in evidence], defaultdict(list)
    for index, item in enumerate(evidence):
        rigs[item.rig].append(index)
    fitted = {rig: fit_mounting([evidence[index] for index in members]) for rig, members in rigs.items()}
    mountings = {rig: mounting for rig, mounting in fitted.items() if mounting}
    observations = Observations(evidence, [cues_of(item, mountings) for item in evidence])
    colours, series = np.array([colours_of(e) for e in evidence], float), [e.series for e in evidence]
    mounted = _mounted(evidence)

    groups = [np.array(members) for members in rigs.values()]
    sizes = observations.usual
    log_height = USUAL_LOG_HEIGHT
    priors = [loose_prior(log_height)._replace(covariance=np.diag([0.3, 0.035, 2.0]) ** 2)] * len(groups)
    means, covariances = np.empty((len(evidence), 3)), np.empty((len(evidence), 3, 3))
    for round_ in range(ROUNDS):
        for members, prior in zip(groups, priors, strict=True):
            means[members], covariances[members] = prior.mean, prior.covariance
        fit = observations.solve(means, covariances, sizes)
        if (measured := fit.information[:, LOG_HEIGHT, LOG_HEIGHT] > 0).any():
            log_height = float(np.median(fit.state[measured, LOG_HEIGHT]))
        likelihoods = Likelihoods(fit.information, fit.vector, log_height, mounted)
        if round_ == DIVIDING_ROUND:
            groups = [part for members in groups for part in likelihoods.divide(members, series, colours)]
        priors = [likelihoods.fit(members) for members in groups]
        if round_ >= SHARING_ROUND:
            for numbers in _without_scale(evidence, groups, sizes):
                shared = likelihoods.share_height([groups[n] for n in numbers], [priors[n] for n in numbers])
                for number, prior in zip(numbers, shared, strict=True):
                    priors[number] = prior
        if round_ < ROUNDS - 1:
            sizes = _resize(sizes, observations, fit)

    cameras = [
        _camera(number, [evidence[index] for index in members], prior, colours[members], sizes)
        for number, (members, prior) in enumerate(zip(groups, priors, strict=True), 1)
        if len(members) > 1
    ]
    return Cameras(tuple(cameras), sizes, mountings, log_height, water, tilts)


def _mounted(evidence: Sequence[Evidence]) -> np.ndarray:
    """Which images belong to a series that keeps coming back to the same views.

    Such a camera has one height, however large or small the ships in some frame happen to be.
    """
    keys = [item.series_key for item in evidence]
    images, revisited = Counter(keys), Counter(compress(keys, (item.revisited for item in evidence)))
    return np.array([revisited[key] >= max(MIN_REVISITED, REVISITED_SHARE * images[key]) for key in keys])


def _without_scale(
    evidence: Sequence[Evidence], groups: Sequence[np.ndarray], sizes: dict[str, ClassSize]
) -> list[list[int]]:
    """For each rig, the groups with neither a stated camera height nor an object of an even-sized class."""
    even = {label for label, size in sizes.items() if size.spread <= VARIED}
    rigs = defaultdict(list)
    for number, members in enumerate(groups):
        images = [evidence[index] for index in members]
        if not any((e.calibration and e.calibration.height) or even.intersection(e.labels) for e in images):
            rigs[images[0].rig].append(number)
    return list(rigs.values())


def _resize(sizes: dict[str, ClassSize], observations: Observations, fit: Fit) -> dict[str, ClassSize]:
    """Class sizes moved to where the objects put them."""

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(observations.label, values, len(sizes))

    usual = np.reshape([(size.height, size.spread) for size in observations.usual.values()], (-1, 2))
    height, spread = np.reshape([(size.height, size.spread) for size in sizes.values()], (-1, 2)).T
    stated = np.array([size.stated for size in sizes.values()], bool)
    excess = fit.excess.clip(-MAX_EXCESS, MAX_EXCESS)
    anchor = np.where(usual[:, 1] < UNKNOWN_SIZE.spread, PRIOR_OBJECTS, 0.1) / usual[:, 1] ** 2
    shift = (total(fit.weights * excess) + anchor * np.log(usual[:, 0] / height)) / (
        total(fit.weights) + anchor
    )
    shift[stated] = 0
    # An object that alone decides its image's state says nothing about the spread: count what is left of it.
    own = spread[observations.label] ** 2
    share = own / (own + fit.noise_variance)
    freedom = total(share * (1 - np.minimum(fit.state_variance * fit.weights, 1)))
    squares = total(share * own * fit.weights * (excess - shift[observations.label]) ** 2)
    spread = np.sqrt((squares + PRIOR_OBJECTS * usual[:, 1] ** 2) / (freedom + PRIOR_OBJECTS))
    rows = zip(sizes, (height * np.exp(shift)).tolist(), spread.clip(MIN_SPREAD).tolist(), strict=True)
    return {label: ClassSize(height, spread, sizes[label].stated) for label, height, spread in rows}


def _camera(
    number: int, members: list[Evidence], prior: Prior, colours: np.ndarray, sizes: dict[str, ClassSize]
) -> Camera:
    return Camera(
        name=f"camera-{number}",
        rig=members[0].rig,
        series=tuple(sorted({item.series for item in members})),
        colours=tuple(colours.mean(axis=0).tolist()),
        images=len(members),
        mean=tuple(prior.mean.tolist()),
        covariance=tuple(prior.covariance.ravel().tolist()),
        steady=bool(prior.spread[ROW] < STEADY),
        overhead=_has_one_scale(members, sizes),
    )


def _has_one_scale(members: list[Evidence], sizes: dict[str, ClassSize]) -> bool:
    """Whether the objects show, beyond doubt, that height does not depend on the row."""
    horizons = sum(
        any(cue.source.measures is not Measure.VANISHING_LINE for cue in item.cues) or bool(item.shore)
        for item in members
    )
    usual = [sizes[label].height for item in members for label in item.labels]
    if len(usual) < MIN_FOR_OVERHEAD or horizons > len(members) / 4:
        return False
    objects = Observations(members, [()] * len(members))
    if objects.y.std() < 0.1:
        return False
    (growth, _), covariance = np.polyfit(objects.y, np.log(objects.tall / usual), 1, cov=True)
    return bool(abs(growth) + 2 * np.sqrt(covariance[0, 0]) < MAX_GROWTH)
