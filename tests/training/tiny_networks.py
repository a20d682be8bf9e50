"""Networks that train in milliseconds, or need no training."""

import cv2
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from maritime_data.models import Detector, Segmenter


class Tiny(Segmenter):
    stride = 4

    def __init__(self, num_classes, pretrained=False):
        super().__init__(num_classes)
        if pretrained:
            raise ConnectionError("the hub is out of reach")
        self.backbone = nn.Sequential(nn.Conv2d(3, 16, 5, 4, 2), nn.BatchNorm2d(16), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout2d(0.05), nn.Conv2d(16, num_classes, 1))

    def logits(self, padded):
        return self.head(self.backbone(padded))


class BrightSpots(Detector):
    """Finds every bright region that is at least 4 pixels wide in its input."""

    def __init__(self, num_classes):
        super().__init__(num_classes)
        self.backbone = nn.Conv2d(1, 1, 1)

    def predict(self, images):
        stats = cv2.connectedComponentsWithStats((images[0, 0] > 0).byte().numpy())[2][1:].tolist()
        rows = [[x, y, x + w, y + h, 1, 0.9] for x, y, w, h, _ in stats if w >= 4]
        return torch.tensor(rows).reshape(1, -1, 6)


class Plain(Segmenter):
    """Without batch norm or dropout, and with a plain mean for a loss, so that a batch can be split."""

    def __init__(self, num_classes):
        super().__init__(num_classes)
        self.backbone = nn.Conv2d(3, 8, 4, 4)
        self.head = nn.Conv2d(8, num_classes, 1)

    def logits(self, padded):
        return self.head(self.backbone(padded).tanh())

    def loss(self, images, targets):
        return {"main": cross_entropy(self.predict(images), targets["mask"], reduction="none").mean()}
