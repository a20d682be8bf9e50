"""Names, options and published sizes."""

import subprocess
import sys

import pytest
import timm
import torch
from network_cases import CLASSES, build, toy_batch

from maritime_data.dataset import UsageError
from maritime_data.models import (
    count_macs,
    count_parameters,
    create_model,
    list_models,
    measure_latency,
    model_options,
    weight_bytes,
)

PAIRS = {
    "mff-stdc": "stdc1",
    "sdfb": "deeplabv3plus",
    "ghost-dabisenetv2": "bisenetv2",
    "ship-yolox": "yolox-s",
    "mark-yolo": "yolov3-tiny",
}
SWITCHES = [(name, key) for name in PAIRS for key, default in model_options(name).items() if default is True]


def weightless(name, classes=19, **options):
    with torch.device("meta"):
        return create_model(name, classes, **options)


def size(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


@pytest.mark.parametrize(
    ("name", "classes", "parameters", "image", "gmacs"),
    [
        ("stdc1", 19, 8_275_104, (512, 1024), 16.86),
        ("bisenetv2", 19, 3_358_627, (512, 1024), 24.60),
        ("deeplabv3plus", 19, 2_716_259, (512, 512), 4.55),
        ("yolox-s", 80, 8_968_255, (640, 640), 13.34),
        ("yolov3-tiny", 80, 8_852_366, (416, 416), 2.78),
    ],
)
def test_baselines_have_the_size_of_their_original_implementations(name, classes, parameters, image, gmacs):
    model = weightless(name, classes)
    assert count_parameters(model) == parameters
    assert round(count_macs(model, image) / 1e9, 2) == gmacs


def test_parts_have_the_size_of_their_original_implementations():
    stdc, mff, yolox = weightless("stdc1"), weightless("mff-stdc"), weightless("yolox-s", 80)
    assert (size(stdc.backbone), size(mff.backbone)) == (5_318_304, 2_102_112)
    assert [size(head) for head in stdc.auxiliary.values()] == [75_072, 75_072, 147_648]
    assert size(mff.fusion[1]) == 6_680
    assert (size(yolox.backbone), size(yolox.neck), size(yolox.heads)) == (4_212_672, 2_834_688, 1_920_895)
    assert count_parameters(weightless("yolox-s", 6)) == 8_939_617
    assert size(weightless("deeplabv3plus").backbone) == 1_811_712
    assert size(weightless("ghost-dabisenetv2").position) == 20_641
    bisenet = weightless("bisenetv2")
    assert size(bisenet.backbone.semantic, bisenet.context) == 1_159_504
    assert (size(bisenet.backbone.detail), size(bisenet.aggregation)) == (519_232, 478_720)


def test_dw_stdc_saves_what_its_paper_reports():
    plain, grouped = (count_macs(weightless("stdc1", dw_stdc=on), (512, 1024)) for on in (False, True))
    assert (plain - grouped) / 1e9 == pytest.approx(3.23, abs=0.03)


@pytest.mark.parametrize(("name", "switch"), SWITCHES)
def test_each_switch_changes_a_network_that_still_trains(name, switch):
    model = build(name, **{switch: False})
    images, targets = toy_batch()
    total = sum(model(images, targets).values())
    total.backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    if switch == "giou":
        assert total != sum(build(name)(images, targets).values())
    else:
        assert size(weightless(name, **{switch: False})) != size(weightless(name))


@pytest.mark.parametrize(("name", "baseline"), PAIRS.items())
def test_a_baseline_is_its_network_with_the_modules_off(name, baseline):
    assert str(weightless(name, **model_options(baseline))) == str(weightless(baseline))


def test_a_fixed_stem_stays_fixed_when_the_backbone_thaws():
    model = weightless("small", fixed_stem=True)
    model.freeze_backbone(False)
    trained = {name.split(".")[0] for name, p in model.backbone.named_parameters() if p.requires_grad}
    assert trained == {"layer2", "layer3"}


def test_lists_networks_by_task():
    assert set(list_models()) == {"small", "small-detector", *PAIRS, *PAIRS.values()}
    assert list_models("detect") == ["small-detector", "ship-yolox", "yolox-s", "mark-yolo", "yolov3-tiny"]


def test_options_may_be_text_from_a_command_line():
    options = weightless("ship-yolox", width="0.25", attention="false").spec.options
    assert options == {"width": 0.25, "attention": False, "adaptive_fusion": True, "uncertainty": True}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("stdc", {}, "choose from small, small-detector"),
        ("small", {"num_classes": 0}, "at least 1"),
        ("mff-stdc", {"pam": False}, "its options are: dw_stdc"),
        ("mff-stdc", {"ham": "perhaps"}, "Expected `bool`"),
        ("yolox-s", {"width": 0}, "> 0"),
        ("mff-stdc", {"pretrained": True}, "no pretrained weights"),
        ("sdfb", {"pretrained": True}, r"distil\(model, images\)"),
        ("smp:Unet", {}, "smp:ARCHITECTURE/ENCODER"),
        ("smp:Unet/tu-local-dir:weights", {}, "smp:ARCHITECTURE/ENCODER"),
        ("smp:Nonesuch/resnet18", {}, "Available options"),
        ("smp:Unet/resnet18", {"depth": 3}, "takes no options"),
        ("nonesuch:factory", {}, "PYTHONPATH"),
        (f"{__name__}:pixelwise", {"pretrained": True}, "pretrained"),
        (f"{__name__}:no_module", {}, "must return a torch.nn.Module"),
    ],
)
def test_refuses_with_the_remedy(name, arguments, message):
    with pytest.raises(UsageError, match=message):
        create_model(name, **{"num_classes": 2} | arguments)


@pytest.mark.parametrize("name", ["small", "deeplabv3plus"])
def test_pretrained_asks_timm_for_weights(name, monkeypatch):
    asked, create = [], timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda *given, **rest: asked.append(given[1]) or create(given[0], **rest)
    )
    create_model(name, 2)
    create_model(name, 2, pretrained=True)
    assert asked == [False, True]


def no_module(num_classes):
    return num_classes


def pixelwise(num_classes, stride=1, surplus=0):
    return torch.nn.Conv2d(3, num_classes + surplus, 1, stride)


def test_a_users_module_joins_the_contract():
    model = build(f"{__name__}:pixelwise", stride=2)
    images, targets = toy_batch(size=(45, 61))
    assert model(images).shape == (2, CLASSES, 45, 61)
    assert model(images, targets)["main"] > 0
    with pytest.raises(UsageError, match="no `backbone` or `encoder`"):
        model.freeze_backbone()
    with pytest.raises(UsageError, match=r"must return logits \(N, 3, h, w\)"):
        build(f"{__name__}:pixelwise", surplus=1)(images)


def test_measuring_leaves_a_network_as_it_was():
    model = build("yolox-s")
    model.backbone.eval()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    assert measure_latency(model, (32, 32), runs=1) > 0
    assert count_macs(model, (64, 64)) == 4 * count_macs(model, (32, 32))
    assert weight_bytes(model) > 4 * count_parameters(model)
    assert model.neck.training and not model.backbone.training
    torch.testing.assert_close(dict(model.state_dict()), before)


def test_importing_without_torch_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import maritime_data.models"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "MissingExtraError" in result.stderr
    assert "`train` extra" in result.stderr
