"""A network's size and cost at inference. Sizes are (height, width) of one image."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from .base import Network
from .checkpoint import serialise

WARM_UP_RUNS = 2


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Put a network in eval mode, then give each of its modules its own mode back."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


def blank_images(model: nn.Module, size: tuple[int, int], count: int = 1) -> Tensor:
    """An input of the mean colour, on the network's device."""
    return next(model.parameters()).new_zeros(count, 3, *size)


def count_parameters(model: Network) -> int:
    """The learned numbers that prediction uses: training-only heads and running statistics are left out."""
    return sum(p.numel() for p in model.parameters()) - sum(p.numel() for p in model.auxiliary.parameters())


def count_macs(model: Network, size: tuple[int, int]) -> int:
    """Multiply-accumulates of the convolutions and matrix products, padding included.

    The segmentation papers call this number FLOPs. The YOLO papers' FLOPs are twice it.
    """
    with (
        evaluating(model),
        torch.no_grad(),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as flops,
    ):
        model(blank_images(model, size))
    return flops.get_total_flops() // 2


def weight_bytes(model: Network) -> int:
    """The size of its checkpoint file, less the class table and notes."""
    return len(serialise(model))


def measure_latency(model: Network, size: tuple[int, int], runs: int = 10) -> float:
    """Median seconds to predict one image, without NMS, on the network's device and torch's threads."""
    images = blank_images(model, size).normal_(generator=torch.Generator(next(model.parameters()).device))
    seconds = []
    with evaluating(model), torch.no_grad():
        for _ in range(WARM_UP_RUNS + runs):
            start = time.perf_counter()
            model(images)[0, 0, 0].sum().item()  # reading a value waits for an accelerator
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARM_UP_RUNS:])
