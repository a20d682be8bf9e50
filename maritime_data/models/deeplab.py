"""DeepLabV3+ on MobileNetV2 (Chen et al. 2018) and SDFB, its variant for landing drones at sea.

Equation and table numbers are those of the SDFB paper.
"""

import timm
import torch
from segmentation_models_pytorch.decoders.deeplabv3.decoder import ASPP, SeparableConv2d
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.mobilenetv2 import InvertedResidual

from .attention import CompactChannelAttention, CompactPositionAttention
from .base import Segmenter
from .layers import BatchNorm, Conv, allow_single_images, global_mean, relu

MOBILENET = "mobilenetv2_100.ra_in1k"
# Table 2, as expansion, width, blocks, first stride and dilation.
SLIM_SHALLOW = ((1, 6, 1, 1, 1), (6, 10, 2, 2, 1))
SLIM_DEEP = ((6, 20, 4, 2, 1), (6, 40, 4, 2, 1), (6, 80, 3, 1, 1), (6, 160, 3, 1, 2), (6, 320, 1, 1, 2))
SLIM_STEM_WIDTH = 3
MOBILENET_SHALLOW_WIDTH = 24
DEEP_WIDTH = 320
SKIP_WIDTH = 48
WIDTH = 256
ASPP_RATES = (6, 12, 18)
ASPP_DROPOUT = 0.1
REDUCTION = 4


def _inverted_residuals(inputs: int, rows: tuple[tuple[int, int, int, int, int], ...]) -> nn.Sequential:
    blocks = nn.Sequential()
    for expansion, width, depth, first_stride, dilation in rows:
        for stride in [first_stride] + [1] * (depth - 1):
            block = InvertedResidual(inputs, width, stride, expansion, norm_layer=BatchNorm)
            spatial = block.conv[-3][0]
            spatial.dilation = spatial.padding = (dilation, dilation)
            blocks.append(block)
            inputs = width
    return blocks


class SlimMobileNet(nn.Module):
    """The narrowed MobileNetV2 of table 2: features at strides 4 and 16."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv(3, SLIM_STEM_WIDTH, 3, 2, act=nn.ReLU6)
        self.shallow = _inverted_residuals(SLIM_STEM_WIDTH, SLIM_SHALLOW)
        self.deep = _inverted_residuals(SLIM_SHALLOW[-1][1], SLIM_DEEP)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        shallow = self.shallow(self.stem(images))
        return shallow, self.deep(shallow)


def _channel_weights(channels: int, *, norm: bool = True) -> nn.Module:
    """Equation 1; without the norm, the bracket of equation 13."""
    narrow = channels // REDUCTION
    return nn.Sequential(
        nn.Conv2d(channels, narrow, 1),
        LayerNorm2d(narrow) if norm else nn.Identity(),
        nn.PReLU(),
        nn.Conv2d(narrow, channels, 1),
    )


class LocalGlobalGate(nn.Module):
    """Weights between 0 and 1 from the scene's mean and a `local` view (equations 2–4 and 15–17)."""

    def __init__(self, channels: int, local: nn.Module) -> None:
        super().__init__()
        self.local = nn.Sequential(local, _channel_weights(channels))
        self.scene = _channel_weights(channels)

    def forward(self, x: Tensor) -> Tensor:
        return (self.local(x) + self.scene(global_mean(x))).sigmoid()


class ChannelScreening(nn.Module):
    """Equation 4."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = LocalGlobalGate(channels, nn.Conv2d(channels, channels, 3, padding=1, groups=channels))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class StripPooling(nn.Module):
    """Equations 9–13: weigh each position by the means of its row and its column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weights = _channel_weights(channels, norm=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(x.mean(3, keepdim=True) + x.mean(2, keepdim=True))


class StripFusion(nn.Module):
    """Equations 14–18: a gated average of the shallow and the deep features."""

    def __init__(self) -> None:
        super().__init__()
        self.widen = Conv(SKIP_WIDTH, WIDTH, 1)
        self.gate = LocalGlobalGate(WIDTH, StripPooling(WIDTH))

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        shallow = self.widen(shallow)
        return shallow + self.gate(shallow + deep) * (deep - shallow)


def _refine(inputs: int) -> nn.Module:
    return nn.Sequential(SeparableConv2d(inputs, WIDTH, 3, padding=1, bias=False), BatchNorm(WIDTH), relu())


class DeepLab(Segmenter):
    """SDFB; with its five modules off, DeepLabV3+.

    Args:
        pretrained: ImageNet weights for the standard MobileNetV2. The slim one has none.
        slim: The narrowed backbone of table 2 in place of the standard MobileNetV2.
        screening: Local and global screening of the deep channels.
        spatial_contour: Compact position attention on the shallow features.
        channel_contour: Compact channel attention beside ASPP.
        strip_fusion: Strip-pooling fusion in place of concatenation.
    """

    stride = 16

    def __init__(
        self,
        num_classes: int,
        *,
        pretrained: bool = False,
        slim: bool = True,
        screening: bool = True,
        spatial_contour: bool = True,
        channel_contour: bool = True,
        strip_fusion: bool = True,
    ) -> None:
        super().__init__(num_classes)
        if slim:
            self.backbone, shallow_width = SlimMobileNet(), SLIM_SHALLOW[-1][1]
        else:
            self.backbone = timm.create_model(
                MOBILENET, pretrained, features_only=True, out_indices=(1, 4), output_stride=self.stride
            )
            shallow_width = MOBILENET_SHALLOW_WIDTH
        self.skip = nn.Sequential(
            Conv(shallow_width, SKIP_WIDTH, 1),
            CompactPositionAttention(SKIP_WIDTH) if spatial_contour else nn.Identity(),
        )
        self.screening = ChannelScreening(DEEP_WIDTH) if screening else nn.Identity()
        self.aspp = nn.Sequential(ASPP(DEEP_WIDTH, WIDTH, ASPP_RATES, True, ASPP_DROPOUT), _refine(WIDTH))
        allow_single_images(self.aspp)
        self.contour = None
        if channel_contour:
            self.contour = nn.Sequential(CompactChannelAttention(DEEP_WIDTH), Conv(DEEP_WIDTH, WIDTH, 1))
        self.fusion = StripFusion() if strip_fusion else None
        self.head = nn.Sequential(
            _refine(WIDTH if strip_fusion else WIDTH + SKIP_WIDTH), nn.Conv2d(WIDTH, num_classes, 1)
        )

    def logits(self, padded: Tensor) -> Tensor:
        shallow, deep = self.backbone(padded)
        shallow, deep = self.skip(shallow), self.screening(deep)
        deep = self.aspp(deep) if self.contour is None else self.aspp(deep) + self.contour(deep)
        deep = F.interpolate(deep, scale_factor=4, mode="bilinear")
        if self.fusion is None:
            return self.head(torch.cat([deep, shallow], dim=1))
        return self.head(self.fusion(shallow, deep))
