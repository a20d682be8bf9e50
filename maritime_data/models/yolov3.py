"""YOLOv3-tiny (Redmon and Farhadi 2018) and Mark-YOLO, its variant for landing marks (Han et al.)."""

import math
from functools import partial
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_iou, generalized_box_iou_loss

from . import box_losses
from .anchors import cluster_anchors, shape_iou
from .base import Detector, DetectTargets, Losses
from .box_losses import Grid, Matches
from .layers import Conv, enlarge, scaled

TRUNK_WIDTHS = (16, 32, 64, 128, 256, 512, 1024)
ANCHORS_PER_CELL = 3
# Darknet's anchors for COCO at 416×416. `fit_anchors` replaces them.
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))
NINE_ANCHORS = (
    (10, 13),
    (16, 30),
    (33, 23),
    (30, 61),
    (62, 45),
    (59, 119),
    (116, 90),
    (156, 198),
    (373, 326),
)
EXCUSED_IOU = 0.7
PRIOR = 0.001

unit = partial(Conv, act=partial(nn.LeakyReLU, 0.1, inplace=True))


class TinyDarknet(nn.Module):
    """The outputs of the seven convolutions, at strides 1, 2, 4, 8, 16, 32 and 32."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.units = nn.ModuleList(map(unit, [3, *widths[:-1]], widths))

    def forward(self, images: Tensor) -> list[Tensor]:
        first, *middle, last = self.units
        features = [first(images)]
        for layer in middle:
            features.append(layer(F.max_pool2d(features[-1], 2)))
        # Darknet's stride-1 pool looks right and down only.
        return [*features, last(F.max_pool2d(features[-1], 2, 1, 1)[..., 1:, 1:])]


class DenseFeatureBlock(nn.Module):
    """A wide and a tall convolution, after MatrixNet's layers per aspect ratio, densely connected."""

    def __init__(self, inputs: int, narrow: int, outputs: int) -> None:
        super().__init__()
        self.reduce = unit(inputs, narrow, 1)
        self.wide = unit(narrow, narrow, (1, 3))
        self.tall = unit(2 * narrow, narrow, (3, 1))
        self.merge = unit(3 * narrow, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        x = torch.cat([x, self.wide(x)], dim=1)
        return self.merge(torch.cat([x, self.tall(x)], dim=1))


class Lateral(nn.Module):
    """A feature block (a 1×1 bottleneck and a 3×3), plus a dense feature block if `dense`."""

    def __init__(self, inputs: int, outputs: int, dense: bool) -> None:
        super().__init__()
        narrow = scaled(outputs, 1 / 4)
        self.blocks = nn.ModuleList([nn.Sequential(unit(inputs, narrow, 1), unit(narrow, outputs))])
        if dense:
            self.blocks.append(DenseFeatureBlock(inputs, narrow, outputs))

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (block(x) for block in self.blocks)
        return sum(others, first)


class BottomUpPath(nn.Module):
    """PANet over the trunk's features at strides 2 to 32, giving new ones at 8, 16 and 32."""

    def __init__(self, widths: list[int], dense: bool) -> None:
        super().__init__()
        w2, w4, w8, w16, w32 = widths
        self.lateral8 = Lateral(w2 + w4 + w8, w8, dense)
        self.down8, self.lateral16 = unit(w8, w16, 3, 2), Lateral(w16, w16, dense)
        self.down16, self.lateral32 = unit(w16, w32, 3, 2), Lateral(w32, w32, dense)
        self.merge16, self.merge32 = unit(w16, w16, 1), unit(w32, w32, 1)

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        x2, x4, x8, x16, x32 = features
        out8 = self.lateral8(torch.cat([F.max_pool2d(x2, 4), F.max_pool2d(x4, 2), x8], dim=1))
        out16 = self.merge16(self.down8(out8) + self.lateral16(x16))
        return out8, out16, self.merge32(self.down16(out16) + self.lateral32(x32))


class YOLOv3(Detector):
    """Mark-YOLO; with its modules off, YOLOv3-tiny.

    Args:
        width: Channel multiplier; 1 is the published size.
        panet: The bottom-up path with its feature blocks.
        dense: Dense feature blocks beside the feature blocks of that path.
        three_scales: Predict at stride 8 as well as 16 and 32, with nine anchors in place of six.
        giou: The GIoU loss in place of Darknet's loss on coordinates.
    """

    anchors: Tensor
    prunable = True

    def __init__(
        self,
        num_classes: int,
        *,
        width: Annotated[float, Meta(gt=0, le=2)] = 1.0,
        panet: bool = True,
        dense: bool = True,
        three_scales: bool = True,
        giou: bool = True,
    ) -> None:
        super().__init__(num_classes)
        widths = [scaled(channels, width) for channels in TRUNK_WIDTHS]
        w4, w8, w16, w32, top = widths[2:]
        self.giou = giou
        self.strides = (8, 16, 32) if three_scales else (16, 32)
        self.register_buffer("anchors", torch.tensor(NINE_ANCHORS if three_scales else TINY_ANCHORS).float())
        self.backbone = TinyDarknet(widths)
        self.path = BottomUpPath(widths[1:-1], dense) if panet else None
        self.reduce = unit(top + w32 if panet else top, w16, 1)
        self.tower32 = unit(w16, w32)
        # From coarse to fine: the width passed up, and the width of the level that it joins.
        finer = [(w8, w16), (w4, w8)][: len(self.strides) - 1]
        self.lifts = nn.ModuleList(unit(w16, lifted, 1) for lifted, _ in finer)
        self.towers = nn.ModuleList(unit(lifted + level, level) for lifted, level in finer)
        self.predictors = nn.ModuleList(self._predictor(w) for w in (w32, w16, w8)[: len(self.strides)])

    def _predictor(self, inputs: int) -> nn.Module:
        layer = nn.Conv2d(inputs, ANCHORS_PER_CELL * (5 + self.num_classes), 1)
        assert layer.bias is not None
        nn.init.constant_(layer.bias.view(ANCHORS_PER_CELL, -1)[:, 4], math.log(PRIOR / (1 - PRIOR)))
        return layer

    def fit_anchors(self, sizes: Tensor) -> None:
        """Cluster the training boxes' widths and heights (K, 2), in input pixels, before training."""
        self.anchors.copy_(cluster_anchors(sizes.cpu(), len(self.anchors)))

    def _run(self, images: Tensor) -> tuple[Tensor, Tensor, Grid]:
        """The raw points (N, points, 5 + classes), their boxes (N, points, 4) and their grid."""
        _, *features, top = self.backbone(self.pad(images))
        x8, x16 = features[2:4]
        if self.path is not None:
            x8, x16, x32 = self.path(features)
            top = torch.cat([top, x32], dim=1)
        x = self.reduce(top)
        towers = [self.tower32(x)]
        for lift, tower, level in zip(self.lifts, self.towers, (x16, x8), strict=False):
            x = tower(torch.cat([enlarge(lift(x)), level], dim=1))
            towers.append(x)
        levels = [predictor(x) for predictor, x in zip(self.predictors, towers, strict=True)]
        raw, grid = box_losses.flatten_levels(levels[::-1], self.strides, ANCHORS_PER_CELL)
        centres = (raw[..., :2].sigmoid() + grid.cells) * grid.strides
        return raw, box_losses.corners(centres, raw[..., 2:4], self.anchors[self._anchor_ids(grid)]), grid

    def _anchor_ids(self, grid: Grid) -> Tensor:
        """The row of `anchors` that each point (points,) scales."""
        strides = grid.strides[:, 0]
        level = sum((strides > stride).long() for stride in self.strides[:-1])
        return level * ANCHORS_PER_CELL + torch.arange(len(strides), device=strides.device) % ANCHORS_PER_CELL

    def predict(self, images: Tensor) -> Tensor:
        raw, boxes, _ = self._run(images)
        return torch.cat([boxes, raw[..., 4:].sigmoid()], dim=-1)

    def _match(self, grid: Grid, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give each object its best anchor by shape, in the cell of its centre."""
        centres, sizes = box_losses.centres_and_sizes(boxes)
        best = shape_iou(sizes, self.anchors).argmax(dim=1)
        distances = (grid.centres - centres[:, None]).square().sum(dim=-1)
        points = distances.masked_fill(self._anchor_ids(grid) != best[:, None], torch.inf).argmin(dim=1)
        # A point can learn one box: of the objects that want it, the first keeps it.
        first = ~(points[:, None] == points).tril(-1).any(dim=1)
        return points[first], boxes[first], labels[first]

    def _coordinate_loss(self, positives: Tensor, grid: Grid, matches: Matches, area: int) -> Tensor:
        """Darknet's squared error of offsets and log sizes, up to twice as heavy for small boxes."""
        centres, sizes = box_losses.centres_and_sizes(matches.boxes)
        offsets = centres / grid.strides[matches.points] - grid.cells[matches.points]
        log_sizes = (sizes / self.anchors[self._anchor_ids(grid)[matches.points]]).log()
        errors = torch.cat([positives[:, :2].sigmoid() - offsets, positives[:, 2:4] - log_sizes], dim=1)
        return (errors.square().sum(dim=1) * (2 - sizes.prod(dim=1) / area).clamp(min=1)).sum()

    def loss(self, images: Tensor, targets: DetectTargets) -> Losses:
        raw, boxes, grid = self._run(images)
        truths = box_losses.objects(targets)
        matches = box_losses.join_matches([self._match(grid, *truth) for truth in truths])
        overlaps = (box_iou(found, truth) for found, (truth, _) in zip(boxes.detach(), truths, strict=True))
        excused = torch.stack([(overlap > EXCUSED_IOU).any(dim=1) for overlap in overlaps])
        positives = raw[matches.images, matches.points]
        if self.giou:
            found = boxes[matches.images, matches.points]
            box = box_losses.BOX_WEIGHT * generalized_box_iou_loss(found, matches.boxes, reduction="sum")
        else:
            box = self._coordinate_loss(positives, grid, matches, images.shape[2] * images.shape[3])
        sums = {
            "box": box,
            "object": box_losses.objectness_loss(raw, grid, matches, targets, excused),
            "class": box_losses.class_loss(positives[:, 5:], matches.labels),
        }
        return {name: total / max(len(positives), 1) for name, total in sums.items()}
