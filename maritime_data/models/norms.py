"""The batch norms that follow convolutions: finding them, and folding them in for prediction."""

import copy
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from .base import Network
from .measure import blank_images, evaluating
from .registry import NETWORKS

TRACE_SIZE = (64, 64)

Net = TypeVar("Net", bound=Network)


class Normed(NamedTuple):
    conv: nn.Conv2d
    norm: nn.BatchNorm2d
    size: torch.Size
    """(H, W) of the maps between them."""


@torch.no_grad()
def norms_after(module: nn.Module, images: Tensor) -> list[Normed]:
    """Each convolution whose output goes straight into a batch norm, in the order in which they run."""
    makers: dict[Tensor, nn.Conv2d] = {}
    found = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            makers[output] = layer
        elif isinstance(layer, nn.BatchNorm2d) and inputs[0] in makers:
            found.append(Normed(makers[inputs[0]], layer, output.shape[2:]))

    with ExitStack() as hooks, evaluating(module):
        for layer in module.modules():
            hooks.enter_context(layer.register_forward_hook(note))
        module(images)
    return found


def fold_norms(model: Net) -> Net:
    """A copy for prediction alone, whose convolutions do the work of their batch norms.

    Other networks than the built-in ones come back as they are: they may read a map both before and after.
    """
    if model.spec.name not in NETWORKS:
        return model
    model = copy.deepcopy(model).eval()
    names = {module: name for name, module in model.named_modules()}
    for conv, norm, _ in norms_after(model, blank_images(model, TRACE_SIZE)):
        assert norm.running_mean is not None and norm.running_var is not None
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        model.set_submodule(names[norm], norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity())
    return model
