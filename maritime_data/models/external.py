"""Networks from elsewhere: segmentation-models-pytorch's, and a user's own."""

import inspect
import pkgutil
import re
from collections.abc import Mapping
from typing import Any

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from ..dataset import UsageError
from .base import Losses, Network, Segmenter, SegmentTargets
from .layers import allow_single_images

SMP_PREFIX = "smp:"
# No colon or slash in the encoder: timm would take it for a hub repository or a folder to load.
SMP_NAME = re.compile(SMP_PREFIX + r"(\w+)/([\w.-]+)")


class WrappedSegmenter(Segmenter):
    """Any module that maps images to logits, bare or under the key "out", trained with cross-entropy."""

    def __init__(self, module: nn.Module, num_classes: int) -> None:
        super().__init__(num_classes)
        allow_single_images(module)
        self.network = module

    @property
    def backbone(self) -> nn.Module:  # type: ignore[override]
        children = dict(self.network.named_children())
        return children.get("backbone", children.get("encoder", nn.Identity()))

    def logits(self, padded: Tensor) -> Tensor:
        output = self.network(padded)
        logits = output.get("out") if isinstance(output, Mapping) else output
        if not isinstance(logits, Tensor) or logits.ndim != 4 or logits.shape[1] != self.num_classes:
            found = tuple(logits.shape) if isinstance(logits, Tensor) else type(output).__name__
            raise UsageError(
                f"{type(self.network).__name__} must return logits (N, {self.num_classes}, h, w), not "
                f"{found}: for other outputs, subclass maritime_data.models.Segmenter or Detector"
            )
        return logits

    def loss(self, images: Tensor, targets: SegmentTargets) -> Losses:
        losses = super().loss(images, targets)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            # Many encoders keep layers that they never run, whose gradients the other ranks would wait for.
            losses["main"] = losses["main"] + 0 * sum(p.sum() for p in self.parameters() if p.requires_grad)
        return losses


def names_user_code(name: str) -> bool:
    """Whether building the network of this name imports a module that the name chooses."""
    return ":" in name and not name.startswith(SMP_PREFIX)


def smp_network(name: str, num_classes: int, pretrained: bool) -> Network:
    """Build "smp:ARCHITECTURE/ENCODER"."""
    match = SMP_NAME.fullmatch(name)
    if match is None:
        raise UsageError(f"{name!r} must look like smp:ARCHITECTURE/ENCODER, such as smp:Segformer/mit_b0")
    architecture, encoder = match.groups()
    weights: Any = None
    if pretrained:
        weights = True if encoder.startswith("tu-") else "imagenet"
    try:
        module = smp.create_model(architecture, encoder, weights, classes=num_classes)
    except (KeyError, RuntimeError, ValueError) as error:
        raise UsageError(f"segmentation-models-pytorch cannot build {name!r}: {error}") from error
    return WrappedSegmenter(module, num_classes)


def user_network(name: str, num_classes: int, pretrained: bool, options: dict[str, Any]) -> Network:
    """Call "package.module:factory" with `num_classes`, the options and, if it is set, `pretrained`."""
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {name!r} ({error}): install it or add it to PYTHONPATH") from error
    arguments = {"num_classes": num_classes, **options} | ({"pretrained": True} if pretrained else {})
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise UsageError(f"{name!r} must be callable with {', '.join(arguments)}: {error}") from error
    module = factory(**arguments)
    if not isinstance(module, nn.Module):
        raise UsageError(f"{name!r} must return a torch.nn.Module, not {type(module).__name__}")
    return module if isinstance(module, Network) else WrappedSegmenter(module, num_classes)
