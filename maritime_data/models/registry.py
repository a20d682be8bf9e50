"""Networks by name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from ..dataset import UsageError
from .base import Network, Spec, Task
from .bisenet import BiSeNet
from .deeplab import DeepLab
from .external import SMP_PREFIX, names_user_code, smp_network, user_network
from .small import SmallDetector, SmallSegmenter
from .stdc import STDCSegmenter
from .yolov3 import YOLOv3
from .yolox import YOLOX

# A baseline is its paper's network with the paper's modules switched off.
NETWORKS: dict[str, tuple[type[Network], tuple[str, ...]]] = {
    "small": (SmallSegmenter, ()),
    "small-detector": (SmallDetector, ()),
    "mff-stdc": (STDCSegmenter, ()),
    "stdc1": (STDCSegmenter, ("dw_stdc", "ham", "mic", "ca_ffm")),
    "sdfb": (DeepLab, ()),
    "deeplabv3plus": (DeepLab, ("slim", "screening", "spatial_contour", "channel_contour", "strip_fusion")),
    "ghost-dabisenetv2": (BiSeNet, ()),
    "bisenetv2": (BiSeNet, ("ghost", "pam", "ccam")),
    "ship-yolox": (YOLOX, ()),
    "yolox-s": (YOLOX, ("attention", "adaptive_fusion", "uncertainty")),
    "mark-yolo": (YOLOv3, ()),
    "yolov3-tiny": (YOLOv3, ("panet", "dense", "three_scales", "giou")),
}


def list_models(task: Task | None = None) -> list[str]:
    """The names of the built-in networks, for one task or both."""
    return [name for name, (network, _) in NETWORKS.items() if task in (None, network.task)]


def model_options(name: str) -> dict[str, Any]:
    """A built-in network's options with their defaults."""
    return {key: option.default for key, option in _keywords(name).items() if key != "pretrained"}


def is_distilled(name: str, options: dict[str, Any]) -> bool:
    """Whether this is a built-in network with no published weights, which `distil` must start instead."""
    if name not in NETWORKS:
        return False
    return "pretrained" not in _keywords(name) or _checked_options(name, options).get("slim", False)


def create_model(name: str, num_classes: int, pretrained: bool = False, **options: Any) -> Network:
    """Build a network, in training mode.

    Args:
        name: One of `list_models()`, "smp:ARCHITECTURE/ENCODER" or "package.module:factory".
        num_classes: A segmenter's count includes the background; a detector's does not.
        pretrained: Download ImageNet weights for the backbone. It is an error where none exist: see
            `distil` for those.
        options: Those of `model_options(name)`, or the keywords of a user's factory.

    Raises:
        UsageError: The name, an option or the weights do not exist.
    """
    if num_classes < 1:
        raise UsageError(f"num_classes must be at least 1, not {num_classes}")
    build: Callable[[], Network]
    if names_user_code(name):
        build = partial(user_network, name, num_classes, pretrained, options)
    elif name.startswith(SMP_PREFIX):
        if options:
            raise UsageError(f"{name} takes no options: to set any, name your own package.module:factory")
        build = partial(smp_network, name, num_classes, pretrained)
    else:
        options = _checked_options(name, options)
        if pretrained and is_distilled(name, options):
            raise UsageError(
                f"{name} has no pretrained weights for this backbone: create it without, and call "
                "maritime_data.models.distil(model, images), as `train` does"
            )
        build = partial(
            NETWORKS[name][0], num_classes, **options, **({"pretrained": True} if pretrained else {})
        )
    model = build()
    model.spec = Spec(name, num_classes, options)
    return model


def _keywords(name: str) -> dict[str, inspect.Parameter]:
    if name not in NETWORKS:
        raise UsageError(
            f"there is no network {name!r}: choose from {', '.join(NETWORKS)}, "
            "smp:ARCHITECTURE/ENCODER or package.module:factory"
        )
    network, switched_off = NETWORKS[name]
    parameters = inspect.signature(partial(network, **dict.fromkeys(switched_off, False))).parameters
    return {key: option for key, option in parameters.items() if option.kind is option.KEYWORD_ONLY}


def _checked_options(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Every option of the network, so that a checkpoint does not depend on defaults. Text is converted."""
    options = model_options(name)
    for key, value in given.items():
        if key not in options:
            raise UsageError(f"{name} has no option {key!r}; its options are: {', '.join(options) or 'none'}")
        try:
            options[key] = msgspec.convert(value, _keywords(name)[key].annotation, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"option {key}={value!r} of {name} is wrong: {error}") from error
    return options
