"""What every network promises the trainer."""

import pytest
import torch
from network_cases import CLASSES, build, toy_batch
from torch.nn.parallel import DistributedDataParallel
from torchvision.ops import box_iou

from maritime_data.models import IGNORE, list_models

NAMES = [*list_models(), "smp:Segformer/mit_b0"]


@pytest.fixture(scope="module", params=NAMES)
def shared_model(request):
    return build(request.param)


@pytest.fixture
def model(shared_model):
    shared_model.zero_grad()
    return shared_model.train()


def backward(model, losses):
    assert all(loss.shape == () and loss.dtype == torch.float32 for loss in losses.values())
    total = sum(losses.values())
    total.backward()
    assert total.isfinite()
    assert [n for n, p in model.named_parameters() if p.grad is None or not p.grad.sum().isfinite()] == []
    return total.item()


@pytest.mark.parametrize("size", [(45, 70), (1, 1)])
def test_predicts_at_any_size(model, size):
    with torch.no_grad():
        output = model.eval()(torch.randn(2, 3, *size))
    assert output.dtype == torch.float32
    assert output.isfinite().all()
    if model.task == "segment":
        assert output.shape == (2, CLASSES, *size)
    else:
        assert output.shape[::2] == (2, 5 + CLASSES)
        assert (output[..., 2:4] > output[..., :2]).all()
        assert 0 <= output[..., 4:].min() <= output[..., 4:].max() <= 1


def test_padding_does_not_move_the_output(model):
    images = torch.randn(1, 3, 50, 61)
    with torch.no_grad():
        output, padded = model.eval()(images), model(torch.nn.functional.pad(images, (0, 3, 0, 14)))
    torch.testing.assert_close(output, padded[..., :50, :61] if model.task == "segment" else padded)


def test_trains_on_one_odd_sized_image_with_partial_labels(model):
    images, targets = toy_batch(1, (45, 61))
    targets |= {"maybe": torch.tensor([[False, False, True]]), "ignore": [torch.tensor([[40.0, 0, 60, 15]])]}
    assert backward(model, model(images, targets)) > 0


def test_trains_on_a_batch_without_labels(model):
    images, labelled = toy_batch()
    nothing = {
        "mask": torch.full_like(labelled["mask"], IGNORE),
        "boxes": [torch.zeros(0, 4)] * 2,
        "labels": [torch.zeros(0, dtype=torch.int64)] * 2,
    }
    losses = model(images, nothing)
    total = backward(model, losses)
    assert total == 0 if model.task == "segment" else losses["box"] == 0 < losses["object"]
    with torch.no_grad():
        assert losses.keys() == model(images, labelled).keys()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_and_channels_last_give_the_same_loss(model, dtype):
    images, targets = toy_batch()
    model.eval()  # no dropout
    with torch.no_grad():
        exact = sum(model(images, targets).values()).item()
    model.to(memory_format=torch.channels_last)
    # CPUs without native float16 take minutes over its backward pass.
    with torch.autocast("cpu", dtype), torch.set_grad_enabled(dtype == torch.bfloat16):
        losses = model(images.contiguous(memory_format=torch.channels_last), targets)
    total = backward(model, losses) if dtype == torch.bfloat16 else sum(losses.values()).item()
    model.to(memory_format=torch.contiguous_format)
    assert total == pytest.approx(exact, rel=0.03)


def test_freezing_stops_the_backbone_alone(model):
    trainable = {p for p in model.parameters() if p.requires_grad}
    model.freeze_backbone()
    left = {p for p in model.parameters() if p.requires_grad}
    model.freeze_backbone(False)
    assert left == trainable - set(model.backbone.parameters()) not in (set(), trainable)
    assert trainable == {p for p in model.parameters() if p.requires_grad}


def test_only_weight_matrices_decay(model):
    layers = (torch.nn.Conv2d, torch.nn.Linear)
    matrices = {f"{name}.weight" for name, module in model.named_modules() if isinstance(module, layers)}
    assert dict(model.named_parameters()).keys() - model.no_decay() == matrices


@pytest.mark.parametrize("name", ["mff-stdc", "ship-yolox", "smp:PSPNet/resnet18"])
def test_distributed_training_finds_no_unused_parameter(name):
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        model = DistributedDataParallel(build(name))
        totals = [backward(model, model(*toy_batch())) for _ in range(2)]  # the second step would complain
    finally:
        torch.distributed.destroy_process_group()
    assert min(totals) > 0


@pytest.mark.parametrize("name", list_models())
def test_learns_a_tiny_set(name):
    model = build(name)
    images, targets = toy_batch(4 if model.task == "detect" else 2)
    steps = 120 if model.task == "detect" else 20
    optimiser = torch.optim.Adam(model.parameters(), 5e-3 if model.task == "detect" else 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        sum(model(images, targets).values()).backward()
        optimiser.step()
        schedule.step()
    torch.optim.swa_utils.update_bn([images.repeat(8, 1, 1, 1)], model)
    model.eval()
    if model.task == "segment":
        found = model(images).argmax(dim=1)
        for label in range(CLASSES):
            predicted, true = found == label, targets["mask"] == label
            assert (predicted & true).sum() / (predicted | true).sum() > 0.75
    else:
        for found, box, label in zip(model.detect(images), targets["boxes"], targets["labels"], strict=True):
            assert found.labels[:1].equal(label)
            assert box_iou(found.boxes[:1], box) > 0.7
