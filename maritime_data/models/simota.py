"""SimOTA, the label assignment of YOLOX (Ge et al. 2021)."""

import torch
from torch import Tensor
from torchvision.ops import box_iou

from .box_losses import Grid, centres_and_sizes

RADIUS = 1.5  # strides from an object's centre
BEST_OVERLAPS = 10
IOU_COST = 3.0
OUTSIDE_COST = 1e6
TINY = 1e-7


@torch.no_grad()
def simota(decoded: Tensor, grid: Grid, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Choose one image's positives among its decoded points (points, 5 + classes).

    Returns their indices (M,), and the box (M, 4) and label (M,) that each must learn.
    """
    offsets = grid.centres - centres_and_sizes(boxes)[0][:, None]
    near = (offsets.abs() < RADIUS * grid.strides).all(dim=-1)
    points = near.any(dim=0).nonzero()[:, 0]
    if not len(points):
        return points, boxes[:0], labels[:0]
    near, decoded = near[:, points], decoded[points]
    overlaps = box_iou(boxes, decoded[:, :4])
    scores = (decoded[:, 5:] * decoded[:, 4:5]).sqrt().clamp(TINY, 1 - TINY)
    # The cross-entropy against a one-hot row is that against zeros, less the logit of its class.
    class_cost = -(-scores).log1p().sum(dim=1) - scores.logit().T[labels]
    cost = class_cost - IOU_COST * (overlaps + TINY).log() + OUTSIDE_COST * ~near

    most = min(BEST_OVERLAPS, len(points))
    quota = overlaps.topk(most).values.sum(dim=1, keepdim=True).floor().clamp(min=1)
    cheapest = cost.topk(most, largest=False).indices
    chosen = torch.zeros_like(near).scatter(1, cheapest, torch.arange(most, device=cost.device) < quota)
    taken = chosen.any(dim=0)
    owners = cost.masked_fill(~chosen, torch.inf).argmin(dim=0)[taken]
    return points[taken], boxes[owners], labels[owners]
