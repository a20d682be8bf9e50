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
    """

    stride = 16
    prunable = True

    def __init__(self, num_classes: int, *, pretrained: bool = False) -> None:
        super().__init__(num_classes)
        self.backbone = timm.create_model(RESNET, pretrained, features_only=True, out_indices=(1, 2, 3))
        self.laterals = nn.ModuleList(Conv(inputs, WIDTH, 1) for inputs in STAGE_WIDTHS)
        self.head = nn.Sequential(Conv(WIDTH, WIDTH), nn.Conv2d(WIDTH, num_classes, 1))

    def logits(self, padded: Tensor) -> Tensor:
        levels = [lateral(x) for lateral, x in zip(self.laterals, self.backbone(padded), strict=True)]
        x = levels.pop()
        while levels:
            x = levels.pop() + F.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(x)
