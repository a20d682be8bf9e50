"""YOLOX-S (Ge et al. 2021) and its variant for ships (Luo, Liu and He)."""

import math
from functools import partial
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from . import box_losses
from .base import Detector, DetectTargets, Losses
from .box_losses import Grid
from .layers import Conv, enlarge, residual_coordinate_attention, scaled
from .simota import simota

STRIDES = (8, 16, 32)
FULL_WIDTHS = (64, 128, 256, 512, 1024)  # at strides 2 to 32, before the width multiplier
SPP_KERNEL = 5  # three pools in a row cover 5, 9 and 13
PRIOR = 0.01
PAPER_SIZE = 640
NORM_EPSILON = 1e-3
NORM_MOMENTUM = 0.03

unit = partial(Conv, act=nn.SiLU)


class Bottleneck(nn.Module):
    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.path = nn.Sequential(unit(channels, channels, 1), unit(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.path(x) if self.residual else self.path(x)


class CrossStage(nn.Module):
    """CSP: half the channels pass through bottlenecks and half go round them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.through = nn.Sequential(
            unit(inputs, half, 1), *(Bottleneck(half, residual) for _ in range(depth))
        )
        self.around = unit(inputs, half, 1)
        self.merge = unit(2 * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.through(x), self.around(x)], dim=1))


class PyramidPooling(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = unit(channels, channels // 2, 1)
        self.merge = unit(2 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        pools = [self.reduce(x)]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], SPP_KERNEL, 1, SPP_KERNEL // 2))
        return self.merge(torch.cat(pools, dim=1))


class CSPDarknet(nn.Module):
    """Features at strides 8, 16 and 32, each after residual coordinate attention if `attention`."""

    def __init__(self, widths: list[int], attention: bool) -> None:
        super().__init__()
        w2, w4, w8, w16, w32 = widths
        enhance = residual_coordinate_attention if attention else nn.Identity
        self.stem = nn.Sequential(
            nn.PixelUnshuffle(2), unit(12, w2), unit(w2, w4, 3, 2), CrossStage(w4, w4, 1, True)
        )
        self.stage8 = nn.Sequential(unit(w4, w8, 3, 2), CrossStage(w8, w8, 3, True), enhance(w8))
        self.stage16 = nn.Sequential(unit(w8, w16, 3, 2), CrossStage(w16, w16, 3, True), enhance(w16))
        self.stage32 = nn.Sequential(
            unit(w16, w32, 3, 2), PyramidPooling(w32), CrossStage(w32, w32), enhance(w32)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x8 = self.stage8(self.stem(images))
        x16 = self.stage16(x8)
        return x8, x16, self.stage32(x16)


class AdaptiveWeights(nn.Module):
    """A learned weight for each channel and position of a map, stretched to other input sizes."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(1, channels, PAPER_SIZE // stride, PAPER_SIZE // stride))

    def forward(self, x: Tensor) -> Tensor:
        # Float32 weights: bfloat16 cannot tell 1 from 1.003.
        return (x * F.interpolate(self.weights, x.shape[-2:], mode="bilinear")).to(x.dtype)


class PathAggregation(nn.Module):
    """PAFPN: top-down, then bottom-up. With `adaptive`, deep features are weighed before they join."""

    def __init__(self, w8: int, w16: int, w32: int, adaptive: bool) -> None:
        super().__init__()
        weigh = AdaptiveWeights if adaptive else nn.Identity
        self.reduce32, self.weigh16, self.top16 = unit(w32, w16, 1), weigh(w16, 16), CrossStage(2 * w16, w16)
        self.reduce16, self.weigh8, self.out8 = unit(w16, w8, 1), weigh(w8, 8), CrossStage(2 * w8, w8)
        self.down8, self.out16 = unit(w8, w8, 3, 2), CrossStage(2 * w8, w16)
        self.down16, self.out32 = unit(w16, w16, 3, 2), CrossStage(2 * w16, w32)

    def forward(self, x8: Tensor, x16: Tensor, x32: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        top32 = self.reduce32(x32)
        top16 = self.reduce16(self.top16(torch.cat([self.weigh16(enlarge(top32)), x16], dim=1)))
        out8 = self.out8(torch.cat([self.weigh8(enlarge(top16)), x8], dim=1))
        out16 = self.out16(torch.cat([self.down8(out8), top16], dim=1))
        return out8, out16, self.out32(torch.cat([self.down16(out16), top32], dim=1))


class DecoupledHead(nn.Module):
    """One tower for box and objectness and one for classes, giving (N, 5 + classes, h, w)."""

    def __init__(self, inputs: int, width: int, num_classes: int) -> None:
        super().__init__()
        box, classes = nn.Conv2d(width, 5, 1), nn.Conv2d(width, num_classes, 1)
        assert box.bias is not None and classes.bias is not None
        for bias in (box.bias[4:], classes.bias):
            nn.init.constant_(bias, math.log(PRIOR / (1 - PRIOR)))
        self.stem = unit(inputs, width, 1)
        self.box = nn.Sequential(unit(width, width), unit(width, width), box)
        self.classes = nn.Sequential(unit(width, width), unit(width, width), classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        return torch.cat([self.box(x), self.classes(x)], dim=1)


class UncertaintyWeighting(nn.Module):
    """Kendall et al. 2018: weigh regression and classification by a learned log variance each."""

    REGRESSION = ("box", "l1")

    def __init__(self) -> None:
        super().__init__()
        self.log_variances = nn.Parameter(torch.zeros(2))

    def forward(self, losses: Losses, has_boxes: bool) -> Losses:
        regression, classification = self.log_variances
        weighted = {
            name: loss * ((-regression).exp() / 2 if name in self.REGRESSION else (-classification).exp())
            for name, loss in losses.items()
        }
        # A batch without boxes says nothing of their variance, and would push it down without end.
        return weighted | {"uncertainty": (regression * has_boxes + classification) / 2}


class YOLOX(Detector):
    """The ship detector; with its three modules off, YOLOX-S.

    Args:
        width: Channel multiplier: 0.5 is YOLOX-S, and 0.125 or 0.25 suits a CPU.
        attention: Residual coordinate attention after the last three stages.
        adaptive_fusion: Learned weights on the deep features before both top-down joins.
        uncertainty: Learned weights on the regression and classification losses.

    Attributes:
        use_l1: Set it for the last epochs, once Mosaic is off, to add an L1 loss on the raw box outputs.
    """

    use_l1 = False

    def __init__(
        self,
        num_classes: int,
        *,
        width: Annotated[float, Meta(gt=0, le=2)] = 0.5,
        attention: bool = True,
        adaptive_fusion: bool = True,
        uncertainty: bool = True,
    ) -> None:
        super().__init__(num_classes)
        widths = [scaled(channels, width) for channels in FULL_WIDTHS]
        w8, w16, w32 = widths[2:]
        self.prunable = not (attention or adaptive_fusion)
        self.backbone = CSPDarknet(widths, attention)
        self.neck = PathAggregation(w8, w16, w32, adaptive_fusion)
        self.heads = nn.ModuleList(DecoupledHead(inputs, w8, num_classes) for inputs in (w8, w16, w32))
        if uncertainty:
            self.auxiliary["uncertainty"] = UncertaintyWeighting()
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps, module.momentum = NORM_EPSILON, NORM_MOMENTUM

    def no_decay(self) -> set[str]:
        adaptive = (name for name, module in self.named_modules() if isinstance(module, AdaptiveWeights))
        return super().no_decay() | {f"{name}.weights" for name in adaptive}

    def _run(self, images: Tensor) -> tuple[Tensor, Tensor, Grid]:
        """The raw and the decoded points, both (N, points, 5 + classes), and their grid."""
        features = self.neck(*self.backbone(self.pad(images)))
        levels = [head(x) for head, x in zip(self.heads, features, strict=True)]
        raw, grid = box_losses.flatten_levels(levels, STRIDES)
        boxes = box_losses.corners((raw[..., :2] + grid.cells) * grid.strides, raw[..., 2:4], grid.strides)
        return raw, torch.cat([boxes, raw[..., 4:].sigmoid()], dim=-1), grid

    def predict(self, images: Tensor) -> Tensor:
        return self._run(images)[1]

    def loss(self, images: Tensor, targets: DetectTargets) -> Losses:
        raw, decoded, grid = self._run(images)
        truths = zip(decoded.detach(), box_losses.objects(targets), strict=True)
        matches = box_losses.join_matches([simota(points, grid, *truth) for points, truth in truths])
        positives = raw[matches.images, matches.points]
        overlaps = box_losses.paired_iou(decoded[matches.images, matches.points, :4], matches.boxes)
        sums = {
            "box": box_losses.BOX_WEIGHT * (1 - overlaps.square()).sum(),
            "object": box_losses.objectness_loss(raw, grid, matches, targets),
            "class": box_losses.class_loss(positives[:, 5:], matches.labels, overlaps.detach()[:, None]),
            "l1": raw.new_zeros(()),
        }
        if self.use_l1:
            centres, sizes = box_losses.centres_and_sizes(matches.boxes / grid.strides[matches.points])
            wanted = torch.cat([centres - grid.cells[matches.points], sizes.log()], dim=1)
            sums["l1"] = F.l1_loss(positives[:, :4], wanted, reduction="sum")
        losses = {name: total / max(len(positives), 1) for name, total in sums.items()}
        if "uncertainty" in self.auxiliary:
            return self.auxiliary["uncertainty"](losses, has_boxes=len(positives) > 0)
        return losses
