"""Network slimming (Liu et al. 2017): train batch-norm scales towards zero, then remove their channels.

Add `sparsity_penalty` to the loss for a while, call `prune` or `prune_to`, and fine-tune with a new
optimiser. To prune in steps, repeat all three.
"""

import copy
import math
from typing import TypeVar

import torch
import torch_pruning
from torch import Tensor, nn

from ..dataset import UsageError
from .base import Network
from .measure import blank_images, count_macs, evaluating, weight_bytes

SPARSITY = 1e-4  # Mark-YOLO's, for 100 epochs; a short run needs more
FLOOR = 0.05
MULTIPLE = 8  # vector units run other widths no faster than the next multiple
TRACE_SIZE = (64, 64)
SEARCH_STEPS = 9
MOST = 0.999
NOTES_BYTES = 4096  # room in a checkpoint for its class table and notes

Net = TypeVar("Net", bound=Network)
Scores = dict[str, Tensor]


def sparsity_penalty(model: nn.Module, strength: float = SPARSITY) -> Tensor:
    """`strength` times the sum of the absolute batch-norm scales."""
    norms = (m for m in model.modules() if isinstance(m, nn.BatchNorm2d | nn.SyncBatchNorm) and m.affine)
    return strength * torch.cat([norm.weight for norm in norms]).abs().sum()


def prune(model: Net, ratio: float, *, floor: float = FLOOR, multiple: int = MULTIPLE) -> Net:
    """A copy without the channels whose scales are in the lowest `ratio` of the whole network.

    Channels that are added together go together, and count as their largest scale.

    Args:
        model: It is left as it is.
        ratio: Sets the global threshold. The two rules below spare some channels under it.
        floor: The share of its present channels that each layer keeps at least.
        multiple: Each layer's width is rounded up to a multiple of this.
    """
    if not 0 <= ratio < 1:
        raise UsageError(f"the pruning ratio must be at least 0 and under 1, not {ratio}")
    return _without_weakest(model, _channel_scores(model), ratio, floor, multiple)


def prune_to(
    model: Net,
    size: tuple[int, int],
    *,
    max_macs: float = math.inf,
    max_bytes: float = math.inf,
    floor: float = FLOOR,
    multiple: int = MULTIPLE,
) -> Net:
    """The copy that `prune` makes at the least ratio that fits both the MACs at `size` and the bytes."""

    def fits(candidate: Network) -> bool:
        return weight_bytes(candidate) + NOTES_BYTES <= max_bytes and count_macs(candidate, size) <= max_macs

    scores = _channel_scores(model)
    if fits(model):
        return copy.deepcopy(model)
    low, high = 0.0, MOST
    best = _without_weakest(model, scores, high, floor, multiple)
    if not fits(best):
        raise UsageError(
            f"pruned to its floor the network still has {count_macs(best, size):,} MACs and "
            f"{weight_bytes(best):,} bytes: allow more, lower the floor, or prune in several steps"
        )
    for _ in range(SEARCH_STEPS):
        ratio = (low + high) / 2
        candidate = _without_weakest(model, scores, ratio, floor, multiple)
        if fits(candidate):
            best, high = candidate, ratio
        else:
            low = ratio
    return best


def _traced_copy(model: Net) -> tuple[Net, torch_pruning.DependencyGraph]:
    """A copy, and the graph of which of its layers share channels."""
    model = copy.deepcopy(model).requires_grad_()  # the trace follows gradients
    model.zero_grad()
    with evaluating(model), torch.enable_grad():
        graph = torch_pruning.DependencyGraph().build_dependency(
            model, blank_images(model, TRACE_SIZE), forward_fn=_maps_of, verbose=False
        )
    return model, graph


def _maps_of(model: Network, images: Tensor) -> list[Tensor]:
    """The outputs of the biased convolutions, which predict. The trace must not follow their decoding."""
    maps: list[Tensor] = []
    predictors = (m for m in model.modules() if isinstance(m, nn.Conv2d) and m.bias is not None)
    hooks = [layer.register_forward_hook(lambda _, __, output: maps.append(output)) for layer in predictors]
    model(images)
    for hook in hooks:
        hook.remove()
    return maps


def _channel_scores(model: Network) -> Scores:
    """For one convolution of each set whose outputs are tied, the largest scale of each channel."""
    if not model.prunable:
        raise UsageError(
            "this network ties its channels in ways that pruning cannot follow: "
            "prune mark-yolo, yolov3-tiny, yolox-s or small"
        )
    model, graph = _traced_copy(model)
    names = {module: name for name, module in model.named_modules()}
    importance = torch_pruning.importance.BNScaleImportance(group_reduction="max", normalizer=None)
    groups = graph.get_all_groups(root_module_types=[nn.Conv2d])
    scores = {names[group[0].dep.target.module]: importance(group) for group in groups}
    return {name: score for name, score in scores.items() if score is not None}


def _without_weakest(model: Net, scores: Scores, ratio: float, floor: float, multiple: int) -> Net:
    if not 0 < floor <= 1 or multiple < 1:
        raise UsageError(
            f"floor must be over 0 and at most 1, and multiple at least 1: not {floor}, {multiple}"
        )
    ranked = torch.cat(list(scores.values())).sort().values
    threshold = ranked[int(ratio * len(ranked))]
    if ranked[0] == ranked[-1] and ratio > 0:
        raise UsageError("every batch-norm scale is the same: train the network before pruning it")
    pruned, graph = _traced_copy(model)
    for name, score in scores.items():
        keep = max(int((score >= threshold).sum()), math.ceil(floor * len(score)))
        weakest = score.argsort(descending=True, stable=True)[math.ceil(keep / multiple) * multiple :]
        if len(weakest):
            layer = pruned.get_submodule(name)
            graph.get_pruning_group(layer, torch_pruning.prune_conv_out_channels, weakest.tolist()).prune()
    for before, after in zip(model.parameters(), pruned.parameters(), strict=True):
        after.requires_grad_(before.requires_grad)
    return pruned
