"""STDC1-Seg (Fan et al. 2021) and MFF-STDC, which rebuilds four of its parts for small objects."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .base import Losses, Segmenter, SegmentTargets
from .layers import Conv, depthwise, enlarge, global_mean, residual_coordinate_attention, segmentation_head
from .losses import allowance_of, detail_losses, ohem

STAGE_WIDTHS = (256, 512, 1024)  # at strides 8, 16 and 32
STDC1_DEPTHS = (2, 2, 2)
DW_STDC_DEPTHS = (4, 5, 3)
CONTEXT_WIDTH = 128
FUSED_WIDTH = 256
AUXILIARY_WIDTH = 64
SHUFFLE_GROUPS = 4
MIC_DILATIONS = (1, 3, 5)


class STDCModule(nn.Module):
    """Four chained convolutions of shrinking width, whose outputs are concatenated.

    With `grouped` it is DW-STDC: each 3×3 has a group per output channel, and the result is shuffled.
    """

    def __init__(self, inputs: int, outputs: int, stride: int, grouped: bool) -> None:
        super().__init__()
        half, quarter, eighth = outputs // 2, outputs // 4, outputs // 8
        self.grouped = grouped
        self.first = Conv(inputs, half, 1)
        self.shrink = depthwise(half, 2) if stride == 2 else nn.Identity()
        self.skip = nn.AvgPool2d(3, 2, 1) if stride == 2 else nn.Identity()
        self.chain = nn.ModuleList(
            Conv(wide, narrow, groups=narrow if grouped else 1)
            for wide, narrow in ((half, quarter), (quarter, eighth), (eighth, eighth))
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        parts, x = [self.skip(x)], self.shrink(x)
        for layer in self.chain:
            x = layer(x)
            parts.append(x)
        x = torch.cat(parts, dim=1)
        return F.channel_shuffle(x, SHUFFLE_GROUPS) if self.grouped else x


class STDCTrunk(nn.Module):
    """Features at strides 8, 16 and 32."""

    def __init__(self, depths: tuple[int, int, int], grouped: bool) -> None:
        super().__init__()
        self.stem = nn.Sequential(Conv(3, 32, 3, 2), Conv(32, 64, 3, 2))
        self.stages = nn.ModuleList(
            nn.Sequential(
                STDCModule(inputs, width, 2, grouped),
                *(STDCModule(width, width, 1, grouped) for _ in range(depth - 1)),
            )
            for inputs, width, depth in zip((64, *STAGE_WIDTHS[:-1]), STAGE_WIDTHS, depths, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class AttentionRefinement(nn.Module):
    """ARM: gate a stage's channels, then add the coarser context."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = Conv(inputs, CONTEXT_WIDTH)
        self.gate = Conv(CONTEXT_WIDTH, CONTEXT_WIDTH, 1, act=nn.Sigmoid)

    def forward(self, stage: Tensor, context: Tensor) -> Tensor:
        stage = self.reduce(stage)
        return stage * self.gate(global_mean(stage)) + context


def _hourglass(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, channels // 4, 1, bias=False),
        nn.ReLU(),
        nn.Conv2d(channels // 4, channels, 1, bias=False),
    )


class DoubleLayerPerception(nn.Module):
    """DLPRM: gate channels by their mean and their maximum, through one two-layer perceptron."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.perceptron = _hourglass(channels)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.perceptron(global_mean(x)) + self.perceptron(x.amax((2, 3), keepdim=True))
        return x * scores.sigmoid()


class HierarchicalAttention(nn.Module):
    """HAM: a DLPRM on each of two levels, then a sum with learned weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.stage = nn.Sequential(Conv(inputs, CONTEXT_WIDTH), DoubleLayerPerception(CONTEXT_WIDTH))
        self.context = DoubleLayerPerception(CONTEXT_WIDTH)
        self.balance = nn.Parameter(torch.zeros(2))

    def forward(self, stage: Tensor, context: Tensor) -> Tensor:
        weights = 2 * self.balance.softmax(dim=0)
        return weights[0] * self.stage(stage) + weights[1] * self.context(context)


class MultiScaleCombination(nn.Module):
    """MIC: three branches of growing depth and dilation, merged and added to the input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = channels // 8
        self.branches = nn.ModuleList(
            nn.Sequential(
                Conv(channels, width, 1),
                *(Conv(width, width) for _ in range(depth)),
                Conv(width, width, dilation=dilation),
            )
            for depth, dilation in enumerate(MIC_DILATIONS)
        )
        self.merge = Conv(len(MIC_DILATIONS) * width, channels, 1, act=None)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.merge(torch.cat([branch(x) for branch in self.branches], dim=1))).relu()


class FusionGate(nn.Module):
    """The gate of the original FFM, which CA-FFM replaces with coordinate attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.perceptron = _hourglass(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + x * self.perceptron(global_mean(x)).sigmoid()


class STDCSegmenter(Segmenter):
    """MFF-STDC; with its four modules off, STDC1-Seg.

    Args:
        dw_stdc: Grouped, shuffled modules at depths 4/5/3 in place of plain ones at 2/2/2.
        ham: HAM in place of ARM on the context path.
        mic: MIC on the spatial path.
        ca_ffm: Coordinate attention in the fusion module.
        detail: The training-only detail head and its loss.
    """

    align_corners = True

    def __init__(
        self,
        num_classes: int,
        *,
        dw_stdc: bool = True,
        ham: bool = True,
        mic: bool = True,
        ca_ffm: bool = True,
        detail: bool = True,
    ) -> None:
        super().__init__(num_classes)
        width8, width16, width32 = STAGE_WIDTHS
        join = HierarchicalAttention if ham else AttentionRefinement
        gate = residual_coordinate_attention if ca_ffm else FusionGate
        self.backbone = STDCTrunk(DW_STDC_DEPTHS if dw_stdc else STDC1_DEPTHS, dw_stdc)
        self.scene = Conv(width32, CONTEXT_WIDTH, 1)
        self.join32, self.smooth16 = join(width32), Conv(CONTEXT_WIDTH, CONTEXT_WIDTH)
        self.join16, self.smooth8 = join(width16), Conv(CONTEXT_WIDTH, CONTEXT_WIDTH)
        self.spatial = MultiScaleCombination(width8) if mic else nn.Identity()
        self.fusion = nn.Sequential(Conv(width8 + CONTEXT_WIDTH, FUSED_WIDTH, 1), gate(FUSED_WIDTH))
        self.head = _head(FUSED_WIDTH, FUSED_WIDTH, num_classes)
        for name in ("context8", "context16"):
            self.auxiliary[name] = _head(CONTEXT_WIDTH, AUXILIARY_WIDTH, num_classes)
        if detail:
            self.auxiliary["detail"] = _head(width8, AUXILIARY_WIDTH, 1)

    def _run(self, padded: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The main logits, and the features that the auxiliary heads read."""
        stage8, stage16, stage32 = self.backbone(padded)
        context16 = self.smooth16(enlarge(self.join32(stage32, self.scene(global_mean(stage32)))))
        context8 = self.smooth8(enlarge(self.join16(stage16, context16)))
        logits = self.head(self.fusion(torch.cat([self.spatial(stage8), context8], dim=1)))
        return logits, {"context8": context8, "context16": context16, "detail": stage8}

    def logits(self, padded: Tensor) -> Tensor:
        return self._run(padded)[0]

    def loss(self, images: Tensor, targets: SegmentTargets) -> Losses:
        labels = targets["mask"], allowance_of(targets)
        logits, features = self._run(self.pad(images))
        losses = {"main": ohem(self.full_size(logits, images), *labels)}
        for name, head in self.auxiliary.items():
            logits = self.full_size(head(features[name]), images)
            losses |= detail_losses(logits, *labels) if name == "detail" else {name: ohem(logits, *labels)}
        return losses


def _head(inputs: int, width: int, outputs: int) -> nn.Module:
    return segmentation_head(inputs, width, outputs, dropout=0.0, bias=False)
