"""A segmenter that learns from a few hundred steps on a CPU: the default of `check`."""

import timm
from torch import Tensor, nn
from torch.nn import functional as F

from .base import Segmenter
from .layers import Conv

RESNET = "resnet18.a1_in1k"
STAGE_WIDTHS = (64, 128, 256)  # at strides 4, 8 and 16
WIDTH = 48


class SmallSegmenter(Segmenter):
    """The first three stages of ResNet-18 under a narrow feature pyramid, predicting at stride 4.

    Args:
        pretrained: ImageNet weights for the ResNet.
        fixed_stem: Never train the stem and the first stage, which spares the backward pass its largest
            maps. Use it with `pretrained`.
    """

    stride = 16
    prunable = True

    def __init__(self, num_classes: int, *, pretrained: bool = False, fixed_stem: bool = False) -> None:
        super().__init__(num_classes)
        self.backbone = timm.create_model(RESNET, pretrained, features_only=True, out_indices=(1, 2, 3))
        self.laterals = nn.ModuleList(Conv(inputs, WIDTH, 1) for inputs in STAGE_WIDTHS)
        self.head = nn.Sequential(Conv(WIDTH, WIDTH), nn.Conv2d(WIDTH, num_classes, 1))
        self.fixed = ("conv1", "bn1", "layer1") if fixed_stem else ()
        self.freeze_backbone(False)

    def freeze_backbone(self, frozen: bool = True) -> None:
        super().freeze_backbone(frozen)
        for name in self.fixed:
            self.backbone.get_submodule(name).requires_grad_(False)

    def logits(self, padded: Tensor) -> Tensor:
        levels = [lateral(x) for lateral, x in zip(self.laterals, self.backbone(padded), strict=True)]
        x = levels.pop()
        while levels:
            x = levels.pop() + F.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(x)
