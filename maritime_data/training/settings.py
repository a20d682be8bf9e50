"""Everything that shapes a training run, and the presets that fill it in."""

from __future__ import annotations

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from ..dataset import UsageError
from ..models.registry import NETWORKS

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]
Side = Annotated[int, Meta(ge=32, le=8192)]
Factor = Annotated[float, Meta(ge=0.01, le=16)]
Precision = Literal["auto", "fp32"]

OVERSAMPLE, NEGATIVES = 0.5, 0.25
"""The usual values of the settings of those names, where they are used."""


class Views(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a sample becomes a network's input. The defaults leave it as it is."""

    size: tuple[Side, Side] | None = None
    """(width, height) of a crop. None keeps the whole image, unscaled."""
    longest: Side | None = None
    """Images with a longer side are shrunk to this, in training and in prediction."""
    zoom: Factor = 1.0
    """Then they are scaled by this, in training and in prediction."""
    scales: tuple[Factor, Factor] = (1.0, 1.0)
    """Then by a log-uniform factor in this range, in training alone."""
    flip: Share = 0.0
    focus: Share = 0.0
    """Share of crops that are laid over one of the image's real objects, not anywhere."""
    jitter: Annotated[float, Meta(ge=0, le=4)] = 0.0
    """Colour jitter. 1 changes saturation and exposure by up to 1.5 times, and hue by up to 9 degrees."""
    fog: Share = 0.0
    low_light: Share = 0.0
    mosaic: Share = 0.0
    mixup: Share = 0.0

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, which are checked. Numbers may be given as text."""
        if unknown := sorted(changes.keys() - set(self.__struct_fields__)):
            known = ", ".join(self.__struct_fields__)
            raise UsageError(f"There is no setting {unknown[0]!r}. Choose among: {known}.")
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | changes, type(self), strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"A training setting is wrong: {error}.") from error

    def scale_for(self, width: int, height: int) -> float:
        """The factor at which the network sees an image of this size."""
        return self.zoom * min(1.0, (self.longest or max(width, height)) / max(width, height))


class Settings(Views, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A network and how to train it. Shares of a run count its steps, or its minutes if those are set."""

    size: tuple[Side, Side] = (160, 160)
    model: str = "small"
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    pretrained: bool = False
    """Start from ImageNet weights or, for a built-in network that has none, from ResNet-18's features."""
    seed: int = 0

    steps: Count | None = None
    minutes: Positive | None = None
    """Train for this long instead. Such a run follows the clock, so it cannot be repeated exactly."""
    epochs: Positive = 40
    """The length of a run that has neither steps nor minutes."""
    batch: Count = 6
    """Crops in each step of each process."""
    crops: Count = 1
    """Successive steps that cut crops from a frame once it is loaded and pasted on."""
    oversample: Share = 0.0
    """Share of draws that give way to crops over real objects, each class as often."""
    negatives: Share = 0.0
    """Share of draws that give way to crops over real distractors."""
    multi_scale: Annotated[float, Meta(ge=0, le=0.75)] = 0.0
    """Every ten steps, the size of the input changes by up to this share."""
    plain_end: Share = 0.0
    """The last share of the run, which has no Mosaic or MixUp."""

    optimiser: Literal["adamw", "sgd"] = "adamw"
    rate: Positive = 1e-3
    momentum: Annotated[float, Meta(gt=0, lt=1)] = 0.9
    decay: Amount = 0.01
    schedule: Literal["cosine", "poly", "step"] = "cosine"
    warm_up: Share = 0.05
    frozen: Share = 0.0
    """The first share of the run, in which the backbone does not learn."""
    average: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    """If set, the result is a moving average of the weights with this decay."""
    sparsity: Amount = 0.0
    """Strength of the L1 penalty on batch-norm scales, which prepares for pruning."""
    precision: Precision = "auto"
    validations: Annotated[int, Meta(ge=0)] = 0
    """Scores to take along the way, for the curves."""

    def from_scratch(self) -> Self:
        """Without pretrained weights, and so with no layer held fixed."""
        options = {name: value for name, value in self.options.items() if name != "fixed_stem"}
        return self.replace(pretrained=False, options=options)

    def in_equal_steps(self, samples: int) -> Self:
        """For runs that are to be compared: with their length in steps, and no scores along the way."""
        if self.minutes:
            raise UsageError("Arms must train for equal steps: set steps, not minutes.")
        return self.replace(steps=self.replace().total_steps(samples), validations=0)

    def total_steps(self, samples: int, processes: int = 1) -> int | None:
        """None if the clock ends the run."""
        if self.steps or self.minutes:
            return self.steps
        return max(1, round(self.epochs * samples * self.crops / (self.batch * processes)))


@cache
def _presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))


def preset_names() -> list[str]:
    return list(_presets())


def preset(name: str, **changes: Any) -> Settings:
    """The settings of a preset, with changes.

    Another `model` drops the preset's options, and is pretrained if it is built in.
    """
    if name not in _presets():
        raise UsageError(f"There is no preset {name!r}. Choose among: {', '.join(_presets())}.")
    row = dict(_presets()[name])
    base = preset(row.pop("like")) if "like" in row else Settings()
    settings = base.replace(**row)
    if changes.get("model", settings.model) != settings.model:
        settings = settings.replace(options={}, pretrained=changes["model"] in NETWORKS)
    if not changes.get("pretrained", True):
        settings = settings.from_scratch()
    return settings.replace(**changes | {"options": settings.options | changes.get("options", {})})
