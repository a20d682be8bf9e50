"""Checkpoints, pruning and ONNX."""

import json
import logging
import sys

import onnxruntime
import pytest
import safetensors.torch
import torch
from network_cases import CLASSES, awaken, build, toy_batch

from maritime_data.dataset import ClassTable, DataError, UsageError
from maritime_data.models import (
    attention,
    count_macs,
    count_parameters,
    create_model,
    list_models,
    load_checkpoint,
    save_checkpoint,
)
from maritime_data.models.onnx import export_onnx
from maritime_data.models.prune import prune, prune_to, sparsity_penalty
from maritime_data.models.registry import NETWORKS

TABLE = ClassTable.from_names(["background", "ship", "浮标"])
PRUNABLE = ["mark-yolo", "yolov3-tiny", "yolox-s", "small", "small-detector"]
IMAGES = toy_batch(3, (45, 70))[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run" / "model.safetensors"


def norms(model):
    return [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]


@pytest.mark.parametrize("name", [*list_models(), "smp:Unet/resnet18"])
def test_a_checkpoint_gives_the_same_network_back(name, path):
    model = awaken(build(name))
    expected = model(IMAGES)
    save_checkpoint(model.to(memory_format=torch.channels_last), path, TABLE, {"step": 7})
    loaded = load_checkpoint(path)
    assert (loaded.classes, loaded.extra, loaded.model.spec) == (TABLE, {"step": 7}, model.spec)
    assert loaded.model(IMAGES).equal(expected)


def test_fitted_anchors_are_saved(path):
    model = build("mark-yolo")
    model.fit_anchors(torch.arange(1.0, 19).view(9, 2))
    save_checkpoint(model, path, TABLE)
    assert load_checkpoint(path).model.anchors.flatten().tolist() == list(range(1, 19))


def test_a_failed_save_keeps_the_last_checkpoint(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    save_checkpoint(build("yolov3-tiny"), path, TABLE, {"step": 1})
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        save_checkpoint(build("yolov3-tiny"), path, TABLE, {"step": 2})
    assert load_checkpoint(path).extra == {"step": 1}
    assert list(path.parent.iterdir()) == [path]


def test_a_users_code_is_imported_only_when_trusted(path, tmp_path, monkeypatch):
    source = "import torch\ndef make(num_classes): return torch.nn.Conv2d(3, num_classes, 1)"
    (tmp_path / "own_network.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    model = build("own_network:make")
    save_checkpoint(model, path, TABLE)
    del sys.modules["own_network"]
    with pytest.raises(DataError, match="trust_code"):
        load_checkpoint(path)
    assert "own_network" not in sys.modules
    assert load_checkpoint(path, trust_code=True).model(IMAGES).equal(model(IMAGES))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "cannot be read"),
        (lambda data: b"", "cannot be read"),
        (lambda data: safetensors.torch.save({"weight": torch.ones(1)}), "which network"),
        (lambda data: data.replace(b'version\\":1', b'version\\":2'), "Upgrade"),
        (lambda data: data.replace(b"anchors", b"anchor2"), "does not fit"),
        (lambda data: data.replace(b'width\\":0.125', b'width\\":125.0'), "does not fit"),
    ],
)
def test_a_bad_checkpoint_is_named_with_the_cause(damage, message, path):
    save_checkpoint(build("yolov3-tiny"), path, TABLE)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=f"model.safetensors: .*{message}"):
        load_checkpoint(path)


def test_sparsity_pulls_every_scale_towards_zero_alike():
    model = build("mark-yolo")
    norms(model)[0].weight.data[0] = -3
    sparsity_penalty(model, 0.5).backward()
    assert all(norm.weight.grad.equal(0.5 * norm.weight.sign()) for norm in norms(model))


@pytest.mark.parametrize("name", PRUNABLE)
def test_removing_dead_channels_changes_no_output(name):
    model = awaken(build(name))
    for norm in norms(model):
        # Layers of one width lose the same channels, so that those added together agree.
        dead = torch.randperm(norm.num_features, generator=torch.Generator().manual_seed(0))[::2]
        norm.weight.data[dead] = norm.bias.data[dead] = 0
    pruned = prune(model, 0.5, multiple=1)
    assert [norm.num_features for norm in norms(pruned)] == [norm.num_features // 2 for norm in norms(model)]
    torch.testing.assert_close(pruned(IMAGES), model(IMAGES), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", PRUNABLE)
def test_a_network_pruned_in_steps_loads_and_trains(name, path):
    model = awaken(build(name))
    once = prune(model, 0.5)
    twice = prune(once, 0.5)
    assert count_parameters(twice) < count_parameters(once) < count_parameters(model)
    save_checkpoint(twice, path, TABLE)
    loaded = load_checkpoint(path).model
    assert loaded(IMAGES).equal(twice(IMAGES))
    sum(loaded.train()(*toy_batch()).values()).backward()
    assert all(parameter.grad is not None for parameter in loaded.parameters())
    assert count_parameters(prune(loaded, 0.5)) < count_parameters(twice)


def test_the_floor_saves_a_layer_under_the_global_threshold():
    model = awaken(build("yolov3-tiny"))
    model.backbone.units[-1].norm.weight.data *= 1e-3
    assert prune(model, 0.5, floor=0.25).backbone.units[-1].conv.out_channels == 128 // 4


def test_mark_yolo_prunes_to_the_papers_size(path):
    pruned = prune_to(
        awaken(create_model("mark-yolo", CLASSES)), (416, 416), max_macs=0.933e9 / 2, max_bytes=2.49e6
    )
    save_checkpoint(pruned, path, TABLE)
    assert 2 * count_macs(pruned, (416, 416)) <= 0.933e9
    assert path.stat().st_size <= 2.49e6


def test_pruning_refuses_what_it_cannot_do():
    model = awaken(build("yolov3-tiny"))
    for call, message in [
        (lambda: prune(build("ship-yolox"), 0.5), "cannot follow"),
        (lambda: prune(build("yolov3-tiny"), 0.5), "train the network"),
        (lambda: prune(model, 1.0), "under 1"),
        (lambda: prune(model, 0.5, floor=0), "floor must"),
        (lambda: prune_to(model, (64, 64), max_bytes=100), "lower the floor"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()


@pytest.fixture
def no_trace_log():
    """pytest's log capture turns the exporter's trace on, which is slow."""
    logging.disable(logging.DEBUG)
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.usefixtures("no_trace_log")
@pytest.mark.parametrize("name", [name for name, (_, switched_off) in NETWORKS.items() if not switched_off])
def test_onnxruntime_agrees_with_torch(name, tmp_path, monkeypatch):
    """Exports are slow, so the baselines, which are these networks with fewer modules, are left out."""
    monkeypatch.setattr(attention, "SCORES_AT_ONCE", 5000)  # so that attention goes in blocks
    model = awaken(build(name))
    if name == "mark-yolo":
        model = prune(model, 0.3)
    export_onnx(model, tmp_path / "model.onnx", IMAGES.shape[-2:], TABLE)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", options)
    expected = model(IMAGES).detach()
    found = torch.from_numpy(session.run(None, {"images": IMAGES.numpy()})[0])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    assert (expected[0] - expected[1]).abs().max() > 0.02, "the output must depend on the image to prove much"
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == TABLE.names
    assert b"maritime_data/models" not in (tmp_path / "model.onnx").read_bytes()
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]
