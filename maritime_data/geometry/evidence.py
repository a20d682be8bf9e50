"""All that one image says about its perspective, in a record of a few hundred bytes."""

import math
import re
from collections.abc import Sequence
from typing import Literal

import cv2
import msgspec
import numpy as np

from ..dataset import Calibration, ClassTable, Pixels, Sample, UsageError
from ..dataset.seeds import generator
from .boundaries import Surfaces
from .cue import Cue
from .horizon import line_cue, pixel_cue
from .segments import Detector, find_segments, shrink
from .sizes import usual_size
from .stance import Stance
from .vanishing import find_vanishing_points
from .water import Signature, water_signature

Mode = Literal["auto", "lines", "none"]

LARGE_IMAGE = 1_500_000
"""Pixels above which an image whose group is known is not worth decoding for its look alone."""
MAX_FIGURES = 32
MIN_FIGURE_HEIGHT = 4
MAX_HIDDEN = 0.4
"""A thing whose foot is seen on its surface shows its height even when this much of it is hidden."""
ENOUGH_FIGURES, RELIABLE_SPREAD = 3, 0.3
"""So many things of classes that vary so little say more than the lines do."""
LIKELY = 0.5
"""Confidence that a sea line needs where no vessel vouches for there being a sea."""
STEEP_PITCH = math.radians(60)
PAPER_SIGMA = 0.03
"""The paper's method gives no uncertainty. This is about its median error, in image heights."""
ROAD_SWAY, ROAD_CAMBER = 0.012, 0.02
"""How far a road's vanishing line strays from the calibrated horizon: image heights, and slope."""
LEVEL_SWAY, LEVEL_ROLL = 0.002, 0.003
"""The same on water, which is level."""


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What `gather` found. Positions are in the image's pixels."""

    width: int
    height: int
    mode: Mode = "auto"
    source: str = ""
    series: str = ""
    """The sample's group, or its id without the frame number."""
    look: bytes = b""
    """A 2×2 RGB thumbnail. Frames of one outing tend to look alike."""
    cues: tuple[Cue, ...] = ()
    shore: Cue | None = None
    """A line on or beneath the horizon."""
    calibration: Calibration | None = None
    labels: tuple[str, ...] = ()
    """The class of each figure: an upright thing whose foot and top both show."""
    figures: bytes = b""
    """Their foot column, foot row and height, as little-endian float32."""
    on_land: bool = True
    overhead: bool = False
    """The camera points down, or all that is labelled lies flat and no horizon shows."""
    water: Signature | None = None
    """How the water around its vessels looks."""
    vanishing_points: tuple[tuple[float, float], ...] = ()

    @property
    def rig(self) -> str:
        """Equal for all images that could come from one camera."""
        return f"{self.source}/{self.width}x{self.height}"


def gather(
    sample: Sample,
    classes: ClassTable,
    stances: Sequence[Stance],
    *,
    mode: Mode = "auto",
    detector: Detector = "opencv",
) -> Evidence:
    """Collect one sample's evidence. The result depends on the arguments alone.

    `auto` reads calibration, mask and objects, and searches the pixels only if those leave doubt.
    `lines` is the paper's vanishing point method and nothing else. `none` gives no perspective.
    """
    if mode not in ("auto", "lines", "none"):
        raise UsageError(f"The perspective must be 'auto', 'lines' or 'none', not {mode!r}.")
    water = None if classes.ids_with_role("water") else water_signature(sample, classes, stances)
    blank = Evidence(sample.width, sample.height, mode, sample.source, water=water)
    if mode != "auto":
        return _by_paper(blank, sample.image, detector) if mode == "lines" else blank

    surfaces = Surfaces(sample.mask, classes)
    has_ground, has_water = bool(surfaces.ground.any()), bool(surfaces.water.any())
    afloat = has_water or (not has_ground and bool(classes.ids_with_role("vessel")))
    figures = [stance for stance in stances if _is_figure(stance, classes, has_ground or has_water)]
    figures = sorted(figures, key=lambda stance: -stance.item.height)[:MAX_FIGURES]
    calibration = sample.calibration
    steep = calibration is not None and abs(calibration.pitch or 0) > STEEP_PITCH
    flat = not surfaces.sky.any() and _all_flat(classes, stances, has_ground)

    sea = surfaces.sea_horizon()
    shore = None if sea or flat else surfaces.shore()
    cues = [cue for cue in (_calibrated(sample, afloat), sea) if cue]
    reliable = sum(usual_size(stance.item.label).spread <= RELIABLE_SPREAD for stance in figures)
    if not (
        cues or steep or (has_water and surfaces.sky.any()) or (has_ground and reliable >= ENOUGH_FIGURES)
    ):
        cue = (
            line_cue(sample.image, detector)
            if has_ground
            else _seen(sample, classes, stances, flat, detector)
        )
        cue = cue or (None if figures or flat else surfaces.ground_edge())
        cues += [cue] if cue else []
    return msgspec.structs.replace(
        blank,
        series=sample.group or re.sub(r"([\W_][^\W\d_]?|(?<=[^\W\d_])|^)\d[\d\W_]*$", "", sample.id),
        look=b"" if sample.group and sample.mask.size > LARGE_IMAGE else _thumbnail(sample.image),
        cues=tuple(cues),
        shore=shore,
        calibration=calibration,
        labels=tuple(stance.item.label for stance in figures),
        figures=np.array([(*stance.foot, stance.item.height) for stance in figures], "<f4").tobytes(),
        on_land=not afloat,
        overhead=steep or (flat and not cues),
    )


def _thumbnail(image: Pixels) -> bytes:
    return cv2.resize(shrink(image[::4, ::4], 1024), (2, 2), interpolation=cv2.INTER_AREA).tobytes()


def _by_paper(blank: Evidence, image: Pixels, detector: Detector) -> Evidence:
    width, height = blank.width, blank.height
    found = find_vanishing_points(find_segments(image, detector), width, height, generator("vanishing"))
    if found is None:
        return blank
    y0, slope = found.horizon
    cue = Cue("lines", y0 + slope * width / 2, slope, PAPER_SIGMA * height, 0.0, 0.5)
    points = tuple((x / w, y / w) for x, y, w in found.points.tolist() if w)
    return msgspec.structs.replace(blank, cues=(cue,), vanishing_points=points)


def _is_figure(stance: Stance, classes: ClassTable, surfaces_labelled: bool) -> bool:
    item, entry = stance.item, classes[stance.item.label]
    if entry.kind == "flat" or entry.role in ("pole", "mounted", "rider") or item.height < MIN_FIGURE_HEIGHT:
        return False
    beneath = None if stance.support is None else classes[stance.support].role
    if beneath in ("ground", "water"):
        return not (stance.cut or item.crowd) and stance.hidden <= MAX_HIDDEN
    return stance.whole and not surfaces_labelled and (stance.support is None or beneath == "background")


def _all_flat(classes: ClassTable, stances: Sequence[Stance], has_ground: bool) -> bool:
    """Whether the dataset, or failing that the image, is about flat things alone."""
    if {entry.kind for entry in classes} - {"stuff"} == {"flat"}:
        return True
    return not has_ground and {classes[stance.item.label].kind for stance in stances} == {"flat"}


def _calibrated(sample: Sample, afloat: bool) -> Cue | None:
    """The horizon of a camera whose pitch and focal length are both known."""
    known = sample.calibration
    if known is None or known.pitch is None or not (focal := known.fy or known.fx):
        return None
    slope = math.tan(known.roll or 0.0)
    cx = sample.width / 2 if known.cx is None else known.cx
    cy = sample.height / 2 if known.cy is None else known.cy
    row = cy - focal * math.tan(known.pitch) * math.hypot(1, slope) + slope * (sample.width / 2 - cx)
    sway, lean = (LEVEL_SWAY, LEVEL_ROLL) if afloat else (ROAD_SWAY, ROAD_CAMBER)
    return Cue("calibration", row, slope, sway * sample.height, 0.1 if known.roll is None else lean)


def _seen(
    sample: Sample, classes: ClassTable, stances: Sequence[Stance], flat: bool, detector: Detector
) -> Cue | None:
    """The horizon in the pixels, which must pass above everything that floats or lies on the surface."""
    points = [stance.foot for stance in stances if classes[stance.item.label].role == "vessel"]
    for stance in stances:
        if classes[stance.item.label].kind == "flat":
            points.append((stance.foot[0], stance.item.box[1]))
    cue = pixel_cue(sample.image, None if flat else detector, points)
    at_sea = any(classes[stance.item.label].role == "vessel" for stance in stances)
    return cue if cue and (at_sea or cue.source != "water" or cue.confidence >= LIKELY) else None
