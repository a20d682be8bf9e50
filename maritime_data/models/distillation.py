"""A warm start for backbones that have no published weights: ResNet-18's features, by least squares.

One pass runs through the backbone. Just before each convolution runs, its filters are set to the ridge
regression from its input to what goes into some of ResNet-18's ReLUs at the same stride. Each layer thus
makes up for what the earlier ones could not copy, and nothing is trained by gradients.
"""

from collections import defaultdict
from contextlib import ExitStack
from functools import cache, partial

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import update_bn

from ..dataset import UsageError
from .base import Network
from .norms import norms_after
from .small import RESNET

POSITIONS = 8192
"""In one layer's regression, at most. A layer with groups has few unknowns, and takes a quarter."""
RIDGE = 0.03
"""As a share of the mean variance of a layer's inputs."""
DEAD = 0.1
"""A teacher's channel that varies less than this share of the median is not worth copying."""
TEACHER_BATCH = 16
COARSEST = 32


@cache
def teacher() -> nn.Module:
    """ResNet-18 with ImageNet weights, which are downloaded on first use."""
    with torch.random.fork_rng(devices=[]):
        resnet = timm.create_model(RESNET, True, features_only=True)
    return resnet.eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def distil(model: Network, images: Tensor, length: float = 4.0) -> None:
    """Give a new network's backbone the features of ResNet-18, as far as its layers can hold them.

    Args:
        model: On the CPU. Its backbone is changed in place.
        images: (N, 3, H, W), normalised, such as 128 training crops of 128². All are in memory at once.
        length: Of each filter. Its batch norm undoes that, so it only sets how slowly training changes the
            filter. The default suits AdamW at rates near 0.002, and 1 suits SGD.
    """
    if images.ndim != 4 or len(images) < 2:
        raise UsageError(f"distilling needs two or more images (N, 3, H, W), not {tuple(images.shape)}")
    images = F.pad(images, (0, -images.shape[3] % COARSEST, 0, -images.shape[2] % COARSEST))
    images = images.contiguous(memory_format=torch.channels_last)
    wanted, generator = _teacher_layers(images), torch.Generator().manual_seed(0)
    with ExitStack() as hooks:
        for stride, layers in _student_layers(model.backbone, images[:2]).items():
            targets = wanted[max(stride, min(wanted))]
            passed, dense = 0, sum(layer.groups == 1 for layer in layers)
            for layer in layers:
                depth = min(passed * len(targets) // max(dense, 1), len(targets) - 1)
                fit = partial(_fit, [*targets[depth:], *targets[:depth]], length, generator)
                hooks.enter_context(layer.register_forward_pre_hook(fit))
                passed += layer.groups == 1
        update_bn([images], model.backbone)


def _teacher_layers(images: Tensor) -> dict[int, list[Tensor]]:
    """By stride and in order, what goes into each of the teacher's ReLUs."""
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)
    with ExitStack() as hooks:
        for relu in (module for module in teacher().modules() if isinstance(module, nn.ReLU)):
            hooks.enter_context(relu.register_forward_pre_hook(lambda m, x: seen[m].append(x[0].clone())))
        for batch in images.split(TEACHER_BATCH):
            teacher()(batch)
    layers = defaultdict(list)
    for module in list(seen):
        maps = torch.cat(seen.pop(module))
        layers[images.shape[2] // maps.shape[2]].append(maps)
    return layers


def _student_layers(backbone: nn.Module, images: Tensor) -> dict[int, list[nn.Conv2d]]:
    """By stride and in order, the convolutions that make feature maps for a batch norm, and not gates."""
    layers = defaultdict(list)
    for conv, _, (height, width) in norms_after(backbone, images):
        if (stride := images.shape[2] // height) * width == images.shape[3] and stride <= COARSEST:
            layers[stride].append(conv)
    return layers


def _fit(
    targets: list[Tensor], length: float, generator: torch.Generator, conv: nn.Module, inputs: tuple[Tensor]
) -> None:
    """Make each group's filters copy those channels of the first of `targets` that it can explain best.

    A group with more filters than that has channels goes on to the later ones, and then to the opposites.
    """
    assert isinstance(conv, nn.Conv2d)
    count, _, height, width = targets[0].shape
    filters, most = conv.out_channels // conv.groups, POSITIONS if conv.groups == 1 else POSITIONS // 4
    chosen = torch.randperm(count * height * width, generator=generator)[:most]
    image, row, column = torch.unravel_index(chosen, (count, height, width))

    y = torch.cat([maps[image, :, row, column] for maps in targets[: 1 + filters // targets[0].shape[1]]], 1)
    spread = y.std(dim=0)
    alive = spread >= DEAD * spread.median()
    y = F.normalize((y - y.mean(dim=0))[:, alive], dim=0)

    patches = _patches(conv, inputs[0])
    finer = patches.shape[2] // height
    x = patches[image, :, finer * row, finer * column].reshape(len(chosen), conv.groups, -1)
    x = (x - x.mean(dim=0)).permute(1, 2, 0)
    gram, agreement = x @ x.mT, (x.flatten(0, 1) @ y).unflatten(0, (conv.groups, -1))
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += RIDGE * diagonal.mean(dim=1, keepdim=True) + 1e-3
    weights = torch.cholesky_solve(agreement, torch.linalg.cholesky(gram))

    ranked = (weights * agreement).sum(dim=1).argsort(dim=1, descending=True, stable=True)
    turn, place = torch.arange(filters) // y.shape[1], torch.arange(filters) % y.shape[1]
    fitted = weights.mT.take_along_dim(ranked[:, place, None], dim=1) * (-1) ** turn[:, None]
    fitted = F.normalize(fitted.flatten(0, 1), dim=1)
    # Where the input says nothing of the target, the random filter stays.
    random = F.normalize(conv.weight.flatten(1), dim=1)
    conv.weight.copy_(length * fitted.where(fitted.any(dim=1, keepdim=True), random).view(conv.weight.shape))


def _patches(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """A view (N, inputs, h, w, rows, columns) of what a convolution reads at each position."""
    x = F.pad(x, [int(side) for side in conv.padding[::-1] for _ in range(2)])
    for axis, (side, stride, gap) in enumerate(
        zip(conv.kernel_size, conv.stride, conv.dilation, strict=True)
    ):
        x = x.unfold(2 + axis, gap * (side - 1) + 1, stride)[..., ::gap]
    return x
