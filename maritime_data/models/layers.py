"""Convolution blocks that several networks share."""

from collections import OrderedDict
from collections.abc import Callable

from timm.layers.coord_attn import CoordAttn
from torch import Tensor, nn
from torch.nn import functional as F


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that uses its running statistics when a channel has one value, and so no variance.

    That happens after global pooling in a batch of one image, which `nn.BatchNorm2d` refuses to train on.
    """

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.numel() == x.shape[1]:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)


def allow_single_images(module: nn.Module) -> None:
    """Give the plain batch norms inside a library's module the behaviour of `BatchNorm`."""
    for child in module.modules():
        if type(child) is nn.BatchNorm2d and child.track_running_stats:
            child.__class__ = BatchNorm


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


class PairedConv(nn.Conv2d):
    """A convolution in which each output channel reads two inputs of its own.

    Torch has no fast kernel for such groups, so it runs depthwise and then adds the pairs.
    """

    def forward(self, x: Tensor) -> Tensor:
        kernels = self.weight.flatten(0, 1)[:, None]
        biases = None if self.bias is None else self.bias.repeat_interleave(2) / 2
        x = F.conv2d(x, kernels, biases, self.stride, self.padding, self.dilation, self.in_channels)
        return x[:, ::2] + x[:, 1::2]


class Conv(nn.Sequential):
    """Bias-free convolution, batch norm and activation (None for none), padded to keep the size."""

    conv: nn.Conv2d
    norm: nn.BatchNorm2d

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | tuple[int, int] = 3,
        stride: int = 1,
        *,
        dilation: int = 1,
        groups: int = 1,
        act: Callable[[], nn.Module] | None = relu,
    ) -> None:
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = (rows // 2 * dilation, columns // 2 * dilation)
        kind = PairedConv if inputs == 2 * outputs == 2 * groups > 2 else nn.Conv2d
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv=kind(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False),
            norm=BatchNorm(outputs),
        )
        if act is not None:
            layers["act"] = act()
        super().__init__(layers)


def depthwise(channels: int, stride: int = 1) -> Conv:
    """A 3×3 depthwise convolution with batch norm and no activation."""
    return Conv(channels, channels, 3, stride, groups=channels, act=None)


def segmentation_head(inputs: int, width: int, outputs: int, *, dropout: float, bias: bool) -> nn.Module:
    """A 3×3 `Conv` to `width`, dropout and a 1×1 classifier."""
    return nn.Sequential(Conv(inputs, width), nn.Dropout(dropout), nn.Conv2d(width, outputs, 1, bias=bias))


def residual_coordinate_attention(channels: int) -> nn.Module:
    """The input plus its coordinate attention (Hou et al. 2021): a gate per row times a gate per column."""
    return CoordAttn(channels, rd_channels=max(8, channels // 32), bias=True, has_skip=True)


def global_mean(x: Tensor) -> Tensor:
    """(N, C, H, W) to (N, C, 1, 1)."""
    return x.mean((2, 3), keepdim=True)


def enlarge(x: Tensor, factor: int = 2) -> Tensor:
    """Nearest-neighbour upsampling."""
    return F.interpolate(x, scale_factor=factor)


def scaled(channels: int, width: float) -> int:
    """A channel count times a width multiplier, as a multiple of 8."""
    return max(8, round(channels * width / 8) * 8)
