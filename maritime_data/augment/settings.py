"""Every knob of the copy-paste engine."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ..dataset import UsageError
from ..dataset.pastes import Blend
from ..dataset.vocabulary import Kind, Role
from ..geometry import Mode
from ..rendering import NEGATIVE_KINDS

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]

SMALL = 0.01
"""The paper's T: an object is small below this share of the image."""
MAX_COUNT = 1000


class PasteSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How pastes are chosen and drawn. docs/pasting.md explains each setting."""

    rate: NonNegative = 0.5
    """Pastes for each real object of the pasted classes, where no count is given. An image gets 2 to 8."""
    mu: NonNegative = 2500.0
    """μ in W_area: how much a smaller paste is preferred among small ones."""
    overlap: Share = 0.5
    """λ in W_over: how much a paste minds that other objects overlap it."""
    max_hidden: Share = 0.35
    """The most that may be covered of a paste, or of a real object behind one."""
    min_pixels: Positive = 16.0
    max_area: Annotated[float, Meta(gt=0, le=1)] = 0.04
    """As a share of the image."""
    max_scale: Positive | None = None
    """Donors are never enlarged more than this. None is 1.25, or 2 on water, or 2.5 for a flat thing."""
    random_scale: tuple[Positive, Positive] = (0.5, 1.25)
    """The range of sizes, against the donor's own, in random pasting and in views from above."""
    max_angle: Positive = 0.2
    """The largest change in the angle below the horizon, in units of the image's longer side."""
    context: NonNegative = 0.5
    """How closely pastes follow the mix of surfaces that real objects stand on. 0 goes by area."""
    rarity: NonNegative = 0.5
    """A class is drawn in proportion to its pixel count to the power of minus this."""
    donor_size: Annotated[float, Meta(ge=-4, le=4)] = 0.0
    """A donor is drawn in proportion to its area to this power."""
    own_size: NonNegative = 0.7
    """How much larger scales are preferred: about as the scale to this power, or twice it afloat."""
    same_water: NonNegative = 1.0
    """How strongly a donor is preferred whose water had the colour of the target's. 0 is not at all."""
    blends: Annotated[tuple[Blend, ...], Meta(min_length=1)] = ("matched",)
    light: Share = 0.6
    """How far a donor's light and haze are moved towards the target's."""
    reflection: Share = 0.35
    """Opacity of reflections on perfectly calm water."""
    negatives: NonNegative | None = None
    """A factor on the label-free glitter and the like that water gets. None is 1, or 0 if the count is 0."""
    negative_kinds: dict[str, NonNegative] = {}
    """A further factor on each named kind of them."""
    flip: bool = True
    detector: Literal["opencv", "pylsd"] = "opencv"
    weights: dict[str, NonNegative] = {}
    """A factor on each named class's share of the pastes."""
    ranges: dict[str, tuple[Positive, Positive]] = {}
    """A class's least and greatest drop of the foot below the horizon, as shares of the longer side."""
    pixels: dict[str, tuple[Positive, Positive]] = {}
    """A class's least and greatest size in the image: the square root of its box's area."""
    focus: dict[str, NonNegative] = {}
    """A factor on the pastes wanted in an image, by its id, or else its group, or else its source."""
    kinds: dict[str, Kind] = {}
    roles: dict[str, Role] = {}
    sizes: dict[str, Positive] = {}
    """The height in metres of a class's typical object, as far as it shows. For a flat class, its width."""
    camera_height: Positive | None = None
    """Metres above the water or ground, for the images whose calibration does not say."""
    rename: dict[str, str] = {}
    """From the class names of other donor sources to this dataset's."""

    def __post_init__(self) -> None:
        if unknown := set(self.negative_kinds) - set(NEGATIVE_KINDS):
            raise UsageError(
                f"There are no negatives of the kind {min(unknown)!r}. Use: {', '.join(NEGATIVE_KINDS)}."
            )
        for name, (low, high) in (
            *self.ranges.items(),
            *self.pixels.items(),
            ("random_scale", self.random_scale),
        ):
            if low > high:
                raise UsageError(f"The range of {name} runs from {low} to {high}: put the smaller first.")


class PasteOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The arguments of `CopyPaste` that a recipe can hold."""

    paste: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    count: Annotated[int, Meta(ge=0, le=MAX_COUNT)] | None = None
    """None follows the rate of real objects."""
    probability: Share = 1.0
    perspective: Mode = "auto"
    settings: PasteSettings = msgspec.field(default_factory=PasteSettings)

    @property
    def anywhere(self) -> bool:
        """Whether surfaces are ignored, as in plain random pasting."""
        return self.perspective == "none" and not self.on


def checked(value: Any, kind: Any, name: str) -> Any:
    """A value that meets its type's bounds, which msgspec enforces only when it converts."""
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=lambda number: number.item()), kind)
    except (msgspec.ValidationError, AttributeError) as error:
        cause, _, place = str(error).partition(" - at `$.")
        raise UsageError(f"Bad {place.rstrip('`[].') or name}: {cause}.") from error
