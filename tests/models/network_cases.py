"""Small networks and a toy task that the tests of the networks share."""

import torch

from maritime_data.models import create_model, model_options

CLASSES = 3
NARROW = 0.125


def build(name, **options):
    """A seeded network for `CLASSES` classes, narrow where it can be."""
    torch.manual_seed(0)
    if ":" not in name and "width" in model_options(name):
        options = {"width": NARROW} | options
    return create_model(name, CLASSES, **options)


def toy_batch(count=2, size=(64, 64)):
    """Noise with one green (class 1) or blue (class 2) rectangle each, and targets for either task."""
    generator = torch.Generator().manual_seed(0)
    images = 0.3 * torch.randn(count, 3, *size, generator=generator)
    mask = torch.zeros(count, *size, dtype=torch.int64)
    boxes, labels = [], []
    for index in range(count):
        label, x, y = 1 + index % 2, 6 + 18 * (index % 2), 20 - 5 * index
        images[index, label, y : y + 24, x : x + 30] += 2
        mask[index, y : y + 24, x : x + 30] = label
        boxes.append(torch.tensor([[x, y, x + 30.0, y + 24.0]]))
        labels.append(torch.tensor([label]))
    return images, {"mask": mask, "boxes": boxes, "labels": labels}


def awaken(model):
    """Give a new network a trained one's traits: varied scales, open gates, statistics that fit its input."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.3 * torch.rand(parameter.shape, generator=generator)
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 0.7
        for _ in range(3):
            model.train()(toy_batch(4)[0])
    return model.eval()
