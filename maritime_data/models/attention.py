"""Position and channel attention (DANet, Fu et al. 2019) and their compact forms (DRANet, Fu et al. 2021).

Each block returns its input plus a learned multiple of the attended features, and starts as the identity.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Conv

SCORES_AT_ONCE = 2**23  # per image: 32 MB in float32
PYRAMID = (1, 2, 3, 6)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(queries · keys) · values for (N, Q, d), (N, K, d) and (N, K, v), giving (N, Q, v), with d ≤ v.

    Large Q × K scores never exist whole, so memory grows with Q + K. Training uses torch's fused kernel.
    Inference takes the queries in blocks, which keeps an exported graph as lean.
    """
    blocks = queries.split(max(1, SCORES_AT_ONCE // int(keys.shape[1])), dim=1)
    if len(blocks) == 1:
        return _attend_block(queries, keys, values)
    if not torch.is_grad_enabled():
        return torch.cat([_attend_block(block, keys, values) for block in blocks], dim=1)
    # The fused kernel needs one width throughout, and zeros change no score.
    width = values.shape[2]
    queries, keys, values = (F.pad(x, (0, width - x.shape[2])).contiguous() for x in (queries, keys, values))
    return F.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None], scale=1.0)[:, 0]


def _attend_block(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    # The scores are not scaled, so they can overflow float16 and lose their order in bfloat16.
    with nullcontext() if queries.is_meta else torch.autocast(queries.device.type, enabled=False):
        weights = (queries.float() @ keys.float().transpose(1, 2)).softmax(dim=-1)
    return weights.to(values.dtype) @ values


def _positions(x: Tensor) -> Tensor:
    """(N, C, H, W) to (N, H·W, C)."""
    return x.flatten(2).transpose(1, 2)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(1))

    def attended(self, x: Tensor) -> Tensor:
        """The attended features (N, C, H·W)."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.gain * self.attended(x)).reshape(x.shape).to(x.dtype)


class PositionAttention(_Attention):
    """PAM: every position attends to every other."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(channels, channels // 8, 1)
        self.key = nn.Conv2d(channels, channels // 8, 1)
        self.value = nn.Conv2d(channels, channels, 1)

    def attended(self, x: Tensor) -> Tensor:
        return attend(*(_positions(layer(x)) for layer in (self.query, self.key, self.value))).transpose(1, 2)


class ChannelAttention(_Attention):
    """CAM, with the sign of DANet's released code: a channel draws on those least like it."""

    def attended(self, x: Tensor) -> Tensor:
        channels = x.flatten(2)
        return attend(-channels, channels, channels)


class CompactPositionAttention(_Attention):
    """Every position attends to the 50 cells of a pooling pyramid."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(Conv(channels, channels, 1) for _ in PYRAMID)
        self.query = nn.Conv2d(channels, channels // 4, 1)
        self.key = nn.Linear(channels, channels // 4)
        self.value = nn.Linear(channels, channels)

    def attended(self, x: Tensor) -> Tensor:
        cells = [level(F.adaptive_avg_pool2d(x, n)) for level, n in zip(self.levels, PYRAMID, strict=True)]
        centres = torch.cat([_positions(level) for level in cells], dim=1)
        return attend(_positions(self.query(x)), self.key(centres), self.value(centres)).transpose(1, 2)


class CompactChannelAttention(_Attention):
    """Every channel attends to a sixteenth as many learned mixtures of channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.centres = Conv(channels, channels // 16, 1)

    def attended(self, x: Tensor) -> Tensor:
        centres = self.centres(x).flatten(2)
        return attend(x.flatten(2), centres, centres)
