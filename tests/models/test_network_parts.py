"""Losses, assignment and attention, against plain restatements and outside implementations."""

import math

import numpy as np
import pytest
import torch
from network_cases import build, toy_batch
from scipy import ndimage
from torch.nn import functional as F
from torchvision.ops import box_iou

from maritime_data.dataset import UsageError
from maritime_data.models import IGNORE, attention, box_losses, losses
from maritime_data.models.anchors import cluster_anchors
from maritime_data.models.base import suppress
from maritime_data.models.simota import simota
from maritime_data.models.stdc import STDCModule
from maritime_data.models.yolox import UncertaintyWeighting


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def grid_of(size, strides=(8, 16, 32)):
    return box_losses.flatten_levels([torch.zeros(1, 1, size // s, size // s) for s in strides], strides)[1]


def test_cross_entropy_is_torchs():
    logits, mask = torch.randn(2, 4, 9, 7), torch.randint(4, (2, 9, 7))
    mask[0, :4] = IGNORE
    torch.testing.assert_close(losses.cross_entropy(logits, mask), F.cross_entropy(logits, mask))


def test_background_may_be_any_class_that_its_source_does_not_label():
    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log()[None, :, None, None].expand(2, 4, 1, 3)
    mask = torch.tensor([[[0, 1, IGNORE]]] * 2)
    maybe = torch.tensor([[False, False, True, True], [False] * 4])
    likelihood = (-losses.pixel_losses(logits, mask, maybe)).exp()
    torch.testing.assert_close(likelihood[:, 0], torch.tensor([[0.8, 0.2, 1], [0.1, 0.2, 1]]))
    assert not maybe[:, 0].any()


@pytest.mark.parametrize(("hard", "expected"), [(8, [0.2]), (1, [0.2, 0.9])])
def test_ohem_takes_the_hard_pixels_or_the_hardest_sixteenth(hard, expected):
    right = torch.tensor([0.2] * hard + [0.9] + [0.99] * (31 - hard) + [0.01] * 32)
    mask = torch.tensor([0] * 32 + [IGNORE] * 32).view(1, 8, 8)
    loss = losses.ohem(torch.stack([right, 1 - right]).log().view(1, 2, 8, 8), mask)
    assert loss.item() == pytest.approx(-np.log(expected).mean())


def test_detail_target_is_a_pyramid_of_laplacians():
    ids = np.kron(np.random.default_rng(0).choice([0, 1, 2, 18, 255], (5, 5)), np.ones((5, 5), int))[:24, :24]
    edges = ndimage.convolve(ids, [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], mode="constant") > 0
    tenths = sum(w * np.kron(edges[::s, ::s], np.ones((s, s))) for s, w in ((1, 6), (2, 3), (4, 1)))
    with torch.autocast("cpu"):
        target = losses.detail_target(torch.tensor(np.where(ids == 255, IGNORE, ids))[None])[0, 0].numpy()
    inside = ndimage.binary_erosion(ids != 255, iterations=1, border_value=1, structure=np.ones((3, 3)))
    assert np.array_equal(target[inside], tenths[inside] > 1)


def test_detail_loss_skips_pixels_whose_boundaries_are_unknown():
    logits, mask = torch.zeros(1, 1, 1, 3, requires_grad=True), torch.tensor([[[0, 1, IGNORE]]])
    sum(losses.detail_losses(logits, mask, torch.tensor([[False, False, True]])).values()).backward()
    assert (logits.grad.flatten() != 0).tolist() == [False, True, False]


def test_dw_stdc_interleaves_its_channels_as_shufflenet_does():
    module, x = STDCModule(8, 32, 1, grouped=True).eval(), torch.randn(1, 8, 4, 4)
    shuffled = module(x)
    module.grouped = False
    assert shuffled.equal(F.channel_shuffle(module(x), 4))


def test_attention_without_the_whole_matrix_is_exact(monkeypatch):
    monkeypatch.setattr(attention, "SCORES_AT_ONCE", 200)
    inputs = [torch.randn(2, 30, width, requires_grad=True) for width in (4, 4, 8)]
    ours, theirs = attention.attend(*inputs), F.scaled_dot_product_attention(*inputs, scale=1.0)
    torch.testing.assert_close(ours, theirs)
    with torch.no_grad():
        torch.testing.assert_close(attention.attend(*inputs), theirs)
    gradients = [torch.autograd.grad(y.square().sum(), inputs) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_pam_keeps_little_for_the_backward_pass_at_720p():
    module, x = attention.PositionAttention(128), torch.randn(1, 128, 720 // 8, 1280 // 8)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        module(x)
    assert max(tensor.numel() for tensor in kept) <= x.numel()  # the scores would be 112 times that


def test_channel_attention_survives_float16_on_large_maps():
    with torch.autocast("cpu", torch.float16):
        assert attention.ChannelAttention()(torch.full((1, 4, 40, 40), 20.0).half()).isfinite().all()


def plain_simota(decoded, grid, boxes, labels):
    """Point to object, by loops."""
    near = [((grid.centres - (b[:2] + b[2:]) / 2).abs() < 1.5 * grid.strides).all(dim=1) for b in boxes]
    candidates = torch.stack(near).any(dim=0).nonzero()[:, 0].tolist()
    bids = []
    for index, (box, label) in enumerate(zip(boxes, labels, strict=True)):
        overlaps, costs = box_iou(box[None], decoded[:, :4])[0], []
        for point in candidates:
            scores = (decoded[point, 5:] * decoded[point, 4]).sqrt()
            cost = F.binary_cross_entropy(scores, F.one_hot(label, 3).float(), reduction="sum").item()
            costs.append(
                (cost - 3 * math.log(overlaps[point] + 1e-7) + 1e6 * (not near[index][point]), point)
            )
        quota = max(1, int(overlaps[candidates].topk(10).values.sum()))
        bids += [(cost, point, index) for cost, point in sorted(costs)[:quota]]
    return {point: index for _, point, index in sorted(bids, reverse=True)}


def test_simota_follows_its_definition():
    grid = grid_of(64)
    decoded = torch.cat(
        [box_losses.corners(grid.centres, 0.2 * torch.randn(84, 2), torch.tensor(24.0)), torch.rand(84, 4)], 1
    )
    boxes, labels = (
        torch.tensor([[8.0, 8, 34, 30], [12, 9, 37, 35], [50, 50, 53, 52]]),
        torch.tensor([0, 2, 1]),
    )
    points, _, wanted = simota(decoded, grid, boxes, labels)
    expected = plain_simota(decoded, grid, boxes, labels)
    assert dict(zip(points.tolist(), wanted.tolist(), strict=True)) == {
        p: labels[i] for p, i in expected.items()
    }
    assert set(wanted.tolist()) == {0, 1, 2}


def test_objectness_spares_crowds_and_unlabelled_classes():
    grid = grid_of(32, strides=(8,))
    none = box_losses.join_matches([(torch.zeros(0).long(), torch.zeros(0, 4), torch.zeros(0).long())])
    raw = torch.full((1, 16, 7), -30.0)
    raw[0, 5, 4:] = torch.tensor([0.9, 0.1, 0.3]).logit()  # the cell from 8 to 16 on both axes

    def loss(**targets):
        return box_losses.objectness_loss(raw, grid, none, targets).item()

    assert loss() == pytest.approx(-math.log(0.1))
    assert loss(maybe=torch.tensor([[False, True]])) == pytest.approx(-math.log(0.1 + 0.9 * 0.75), rel=1e-4)
    assert loss(ignore=[torch.tensor([[14.0, 14, 15, 15]])]) == pytest.approx(0, abs=1e-6)
    assert loss(ignore=[torch.tensor([[16.0, 0, 32, 32]])]) == loss(ignore=[torch.zeros(0, 4)]) == loss()


@pytest.mark.parametrize("name", ["yolox-s", "yolov3-tiny", "mark-yolo"])
def test_detectors_train_on_flat_tiny_and_repeated_boxes(name):
    model, (images, _) = build(name), toy_batch()
    model.use_l1 = True
    boxes = torch.tensor([[5.0, 5, 5, 20], [63, 63, 64, 64], [10, 10, 30, 30], [10, 10, 30, 30]])
    terms = model(
        images, {"boxes": [boxes, boxes[:0]], "labels": [torch.tensor([0, 1, 2, 2]), torch.zeros(0)]}
    )
    sum(terms.values()).backward()
    assert all(term > 0 for term in terms.values())
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_uncertainty_weighting_is_kendalls():
    weighting = UncertaintyWeighting()
    weighting.log_variances.data = torch.tensor([2.0, 4.0]).log()
    terms = {"box": torch.tensor(8.0), "class": torch.tensor(12.0)}
    assert sum(weighting(terms, True).values()).item() == pytest.approx(2 + 3 + math.log(8) / 2)
    sum(weighting(terms | {"box": torch.tensor(0.0)}, False).values()).backward()
    assert weighting.log_variances.grad[0] == 0


def test_suppression_clips_thresholds_and_keeps_classes_apart():
    points = torch.tensor(
        [
            [0, 0, 10, 10, 0.8, 1, 0],
            [0, 0, 10, 11, 0.9, 1, 0],
            [-5, 0, 10, 10, 0.7, 0, 1],
            [20, 20, 30, 30, 0.4, 0.5, 0],
            [41, 0, 50, 10, 1, 1, 0],  # in the padding
        ]
    )
    found = suppress(points, (30, 40), threshold=0.25, iou=0.65, limit=10)
    assert (found.boxes.tolist(), found.labels.tolist()) == ([[0, 0, 10, 11], [0, 0, 10, 10]], [0, 1])
    assert len(suppress(points, (30, 40), 0.25, 0.65, limit=1).boxes) == 1
    assert suppress(points, (30, 40), 0.95, 0.65, 10).boxes.shape == (0, 4)


def test_clustering_finds_the_shapes_in_the_data():
    shapes = torch.tensor([[8.0, 12], [60, 20], [90, 140]])
    sizes = shapes.repeat(50, 1) * (1 + 0.05 * torch.randn(150, 2))
    torch.testing.assert_close(cluster_anchors(sizes, 3), shapes, rtol=0.03, atol=0)
    assert cluster_anchors(shapes[:1], 9).equal(shapes[:1].expand(9, 2))
    with pytest.raises(UsageError, match="no boxes"):
        cluster_anchors(torch.zeros(2, 2), 9)
