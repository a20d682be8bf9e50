"""Anchor shapes for the YOLOv3 family. Sizes are (count, 2) widths and heights in pixels."""

import torch
from torch import Tensor

from ..dataset import UsageError

MAX_ROUNDS = 100


def shape_iou(sizes: Tensor, anchors: Tensor) -> Tensor:
    """IoU (sizes, anchors) of boxes that share a centre."""
    overlap = torch.minimum(sizes[:, None], anchors).prod(dim=-1)
    return overlap / (sizes.prod(dim=1)[:, None] + anchors.prod(dim=1) - overlap)


def cluster_anchors(sizes: Tensor, count: int) -> Tensor:
    """K-means with distance 1 − IoU (Redmon and Farhadi 2017), giving `count` anchors by rising area.

    It starts from evenly spaced quantiles of area, so the result needs no seed.
    """
    sizes = sizes[(sizes > 0).all(dim=1)].float()
    if not len(sizes):
        raise UsageError("there are no boxes to fit anchors to: train on a split that has objects")
    quantiles = ((torch.arange(count) + 0.5) / count * len(sizes)).long()
    anchors = sizes[sizes.prod(dim=1).argsort(stable=True)[quantiles]]
    for _ in range(MAX_ROUNDS):
        nearest = shape_iou(sizes, anchors).argmax(dim=1)
        members = nearest.bincount(minlength=count)[:, None]
        totals = torch.zeros_like(anchors).index_add(0, nearest, sizes)
        anchors, before = torch.where(members > 0, totals / members, anchors), anchors
        if anchors.equal(before):
            break
    return anchors[anchors.prod(dim=1).argsort(stable=True)]
