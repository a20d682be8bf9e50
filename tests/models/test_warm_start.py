"""Distilling a backbone, and the rewritings of layers that must change no output."""

import pytest
import torch
from network_cases import awaken, build, toy_batch
from torch.nn import functional as F

from maritime_data.dataset import UsageError
from maritime_data.models import distil, distillation, fold_norms, list_models
from maritime_data.models.layers import Conv
from maritime_data.models.stdc import STDCModule


def blotches(count, seed, size=(64, 64)):
    generator = torch.Generator().manual_seed(seed)
    layers = (torch.randn(count, 3, side, side, generator=generator) for side in (4, 12, 32))
    return sum(F.interpolate(layer, size, mode="bilinear") for layer in layers) / 1.5


def likeness(ours, theirs):
    """The mean over our channels of the best correlation with any of theirs."""
    ours, theirs = (x.transpose(0, 1).flatten(1) for x in (ours, theirs))
    return torch.cat([ours, theirs]).corrcoef()[: len(ours), len(ours) :].nan_to_num().amax(dim=1).mean()


@torch.no_grad()
def test_a_distilled_backbone_has_the_teachers_features_on_other_images():
    model, unseen = build("yolox-s"), blotches(8, 1)
    theirs = distillation._teacher_layers(unseen)[8][0]
    before = likeness(model.backbone.stage8[0](model.backbone.stem(unseen)), theirs)
    distil(model, blotches(16, 0))
    after = likeness(model.eval().backbone.stage8[0](model.backbone.stem(unseen)), theirs)
    assert after > before + 0.2


@pytest.mark.parametrize("name", ["mff-stdc", "sdfb", "ghost-dabisenetv2", "ship-yolox", "mark-yolo"])
def test_distilling_changes_the_backbone_alone_and_leaves_it_trainable(name):
    model = build(name)
    before = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    distil(model, blotches(2, 0, (45, 61)))
    changed = {key for key, tensor in model.state_dict().items() if not tensor.equal(before[key])}
    assert {key.partition(".")[0] for key in changed} == {"backbone"}
    sum(model(*toy_batch()).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_blank_images_leave_no_filter_dead():
    model = build("yolov3-tiny")
    distil(model, torch.zeros(2, 3, 32, 32))
    assert all(unit.conv.weight.flatten(1).norm(dim=1).min() > 1 for unit in model.backbone.units)
    with pytest.raises(UsageError, match="two or more"):
        distil(model, torch.zeros(1, 3, 32, 32))


@pytest.mark.parametrize("name", list_models())
@torch.no_grad()
def test_folding_removes_batch_norms_and_changes_no_output(name):
    model, images = awaken(build(name)), toy_batch(1, (45, 70))[0]
    folded = fold_norms(model)
    torch.testing.assert_close(folded(images), model(images), rtol=1e-3, atol=1e-3)
    norms = [key for key, module in folded.named_modules() if isinstance(module, torch.nn.BatchNorm2d)]
    assert {key for key in norms if not key.startswith("auxiliary")} <= {"context.scene.0"}


def test_paired_convolutions_and_the_shuffle_compute_what_stored_weights_expect():
    conv, x = Conv(16, 8, 3, 2, groups=8).conv, torch.randn(2, 16, 9, 9)
    torch.testing.assert_close(conv(x), F.conv2d(x, conv.weight, None, 2, 1, groups=8))
    module = STDCModule(16, 32, 1, grouped=True)
    shuffled, module.grouped = module(x), False
    assert shuffled.equal(torch.stack(module(x).chunk(4, dim=1), dim=2).flatten(1, 2))
