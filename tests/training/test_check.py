import json

import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

from maritime_data import DataError, Runner, UsageError
from maritime_data.augment import PasteSettings
from maritime_data.decisions import Corrections, write_corrections
from maritime_data.training import Arm, TrainingSet, check, check_pair, preset, train
from maritime_data.training.checking import check_settings
from maritime_data.training.hardware import Hardware
from maritime_data.training.held_out import make_folds
from maritime_data.training.trainer import new_network
from maritime_data.training.trials import Trial

ALONE = Runner(1)


def test_the_command_runs_five_arms_and_remembers_them(harbour, tiny, tmp_path):
    arguments = [
        "check",
        str(harbour.root),
        "--model",
        tiny.model,
        "--size",
        "64",
        "--steps",
        "3",
        "--seeds",
        "2",
    ]
    first = CliRunner().invoke(main, [*arguments, "--json", "--workers", "2"], catch_exceptions=False)
    report = json.loads(first.stdout)
    assert report["verdict"] == "cannot tell" and "will take about" in first.stderr
    assert [(c["arm"], c["against"]) for c in report["comparisons"]] == [
        ("oversample", "none"),
        ("distractors", "none"),
        ("random", "none"),
        ("ours", "none"),
        ("ours", "oversample"),
        ("ours", "distractors"),
        ("ours", "random"),
    ]
    again = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path / "out")], catch_exceptions=False)
    assert "Verdict: cannot tell" in again.stdout and "will take" not in again.stderr
    kept = json.loads((tmp_path / "out" / "report.json").read_text())
    assert kept["runs_reused"] == 10 and kept["comparisons"] == report["comparisons"]
    assert (tmp_path / "out" / "differences.png").stat().st_size > 5000


def test_arms_are_paired_and_known_by_content(harbour, tiny):
    ids = [record.id for record in harbour.select("train").records()]
    options = {"scoring": harbour.subset(ids[7:]), "settings": tiny, "seeds": [4, 9], "runner": ALONE}
    arms = {"none": Arm(), "idle": Arm({"probability": 0.0, "settings": PasteSettings()})}
    report = check(harbour.subset(ids[:7]), arms, **options)
    assert report.runs_reused == 0 and report.scoring_images == 2
    assert report.comparison("idle", "none").figures["mIoU"].seeds == [0, 0]
    assert len(set(report.arms["none"].figures["mIoU"])) == 2
    assert (
        check(harbour.subset(ids[:7]), {"renamed": Arm(), "more": Arm({"count": 2})}, **options).runs_reused
        == 2
    )
    assert check(harbour.subset(ids[:6]), {"none": Arm()}, **options).runs_reused == 0


def test_wrong_labels_hurt_and_right_ones_help(harbour, rebuilt, tiny):
    swap = np.arange(256, dtype=np.uint8)
    swap[[4, 5]] = 5, 4
    samples = [s.replace(mask=swap[s.mask]) if s.split == "train" else s for s in harbour]
    wrong, options = rebuilt(harbour, samples), {"settings": tiny.replace(steps=40), "runner": ALONE}
    scoring = rebuilt(
        harbour, [s.replace(id=f"{s.id}-{n}") for s in harbour.select("val") for n in range(3)], "val"
    )
    assert check_pair(harbour, wrong, scoring=scoring, **options).verdict == "hurts"
    assert check_pair(wrong, harbour, scoring=scoring, **options).verdict == "helps"


def test_leaks_are_refused(harbour, paste, rebuilt, tiny):
    options, held_out = {"settings": tiny, "runner": ALONE}, harbour.select("val")[0]
    copied = rebuilt(harbour, [*harbour[:3], held_out.replace(id="copy", split="train")], "copied")
    with pytest.raises(DataError, match=f"val/{held_out.id}: .* trained on as train/copy"):
        check_pair(harbour, copied, **options)
    twin = held_out.replace(image=held_out.image[:, ::-1] // 2 * 2, id="twin", split="train", original=None)
    with pytest.raises(DataError, match="a copy of it is trained on as train/twin"):
        check_pair(harbour, rebuilt(harbour, [*harbour[:3], twin], "mirrored"), **options)
    ids, guest = [sample.id for sample in harbour[:9]], rebuilt(harbour, harbour[4:9], "guest")
    with pytest.raises(DataError, match="gives objects to paste"):
        check(
            harbour.subset(ids[:4]),
            {"donors": Arm({"donors": [guest]})},
            scoring=harbour.subset(ids[4:]),
            **options,
        )
    pasted = paste(harbour[0])
    donor = next(p.donor.sample for p in pasted.pastes if p.donor.sample != pasted.id)
    built = rebuilt(harbour, [pasted], "built")
    with pytest.raises(DataError, match=f"gave an object to train/{pasted.id}"):
        check(built, {"built": Arm()}, scoring=harbour.subset([donor]), **options)
    with pytest.raises(DataError, match="has pastes"):
        check(harbour.subset([harbour[1].id]), {"none": Arm()}, scoring=built, **options)
    with pytest.raises(DataError, match="maritime-data split"):
        check(copied, **options)


def test_near_duplicates_and_missing_weights_are_reported(harbour, rebuilt, tiny):
    samples = [s.replace(group="day") if k in (0, 9) else s for k, s in enumerate(harbour)]
    said = []
    dataset, settings = rebuilt(harbour, samples), tiny.replace(pretrained=True)
    report = check(dataset, {"none": Arm()}, settings=settings, seeds=1, runner=ALONE, notice=said.append)
    assert report.near_duplicates == [(harbour[9].id, harbour[0].id)]
    assert not report.settings.pretrained and "from scratch" in report.notes[1]
    assert said[:2] == report.notes[:2]


def test_a_killed_check_resumes(harbour, tiny):
    def kill(label, done, _):
        if label == "runs" and done == 2:
            raise KeyboardInterrupt

    options = {"arms": {"none": Arm()}, "settings": tiny.replace(steps=5)}
    with pytest.raises(KeyboardInterrupt):
        check(harbour, runner=Runner(1, progress=kill), **options)
    assert check(harbour, runner=ALONE, **options).runs_reused == 2


def test_detectors_are_checked_too(harbour):
    settings = preset("check-detect", options={"width": 0.125}, size=(64, 64), batch=2, steps=2)
    report = check(harbour, {"none": Arm(), "ours": Arm({})}, settings=settings, seeds=1, runner=ALONE)
    assert report.measure == "AP@0.5" and list(report.arms["ours"].classes) == ["buoy", "ship"]
    assert report.verdict == "cannot tell" and "two seeds" in report.reason


def test_folds_hold_out_whole_groups_and_never_train_on_val(harbour, rebuilt, tiny):
    dataset = rebuilt(harbour, [s.replace(group=f"day {k // 3}") for k, s in enumerate(harbour)])
    pairs = make_folds(dataset.select("train"), dataset.select("val"), 3, ALONE)
    assert sorted(id for _, held in pairs for id in held.positions) == sorted(dataset.positions)
    for training, held in pairs:
        assert training.splits == {"train": 6} and held.splits == {"train": 3, "val": 1}
        assert not {s.group for s in training} & {s.group for s in held}
    arms = {"none": Arm(), "ours": Arm({"paste": ["ship"]}, 0.5, negatives=0.25)}
    report = check(dataset, arms, settings=tiny.replace(steps=3), seeds=1, folds=3, runner=ALONE)
    assert (report.folds, report.scoring_images) == (3, 12)
    assert report.comparison("ours", "none").figures["mIoU"].low is not None
    with pytest.raises(UsageError, match="4 folds need as many scenes"):
        check(dataset, arms, settings=tiny, folds=4, runner=ALONE)


def erase_objects(sample, rng):
    return sample.replace(mask=np.where(np.isin(sample.mask, (1, 3)), 5, sample.mask).astype(np.uint8))


def test_an_arm_can_be_anyones_transform(harbour, tiny):
    arms = {
        "none": Arm(),
        "idle": Arm(transform=lambda sample, _: sample),
        "own": Arm(transform=erase_objects),
    }
    options = {"settings": tiny, "seeds": 1, "runner": ALONE}
    report = check(harbour, arms, **options)
    assert report.arms["idle"].figures == report.arms["none"].figures != report.arms["own"].figures
    assert check(harbour, arms, **options).runs_reused == 2  # a lambda cannot be recognised
    with pytest.raises(UsageError, match="must return a Sample"):
        check(harbour, {"wrong": Arm(transform=lambda sample, _: sample.image)}, **options)


def test_decisions_of_a_review_apply_and_are_counted(harbour, paste, rebuilt, tiny, tmp_path):
    built = rebuilt(harbour, [paste(sample) for sample in harbour])
    banned = {made.donor.key for record in built.records() for made in record.pastes}
    write_corrections(built.root, Corrections(banned=frozenset(banned)))
    assert not any(sample.pastes for sample in TrainingSet(built).dataset)
    counts = train(built, tmp_path / "run", tiny.replace(steps=1)).counts
    assert counts["pastes removed, their donor being banned"] >= len(banned) > 0


def test_arms_are_warmed_alike_and_on_their_own_folds_images_alone(harbour, tiny, monkeypatch):
    seen, stored = [], TrainingSet.stored
    monkeypatch.setattr(TrainingSet, "stored", lambda data, k: seen.append(stored(data, k)) or seen[-1])
    settings = tiny.replace(model="yolox-s", options={"width": 0.03125}, pretrained=True, steps=1)
    ids, arms = list(harbour.select("train").positions), {"none": Arm(), "ours": Arm({"paste": ["ship"]})}
    fold = harbour.subset(ids[:6]), harbour.subset(ids[6:])
    trial = Trial.plan([fold], arms, settings, [0], None, Hardware.choose("cpu", "fp32"), ALONE)
    initial = new_network(settings, len(trial.runs["none", 0, 0].classes))
    first, second = (run.trainer(initial).model.backbone.stem[1].conv.weight for run in trial.runs.values())
    assert first.equal(second) and not first.equal(initial.backbone.stem[1].conv.weight)
    assert seen and {sample.id for sample in seen} <= set(ids[:6])
    monkeypatch.setattr("maritime_data.training.warm_start.distil", None)  # the cache has it
    assert trial.runs["none", 0, 0].trainer(initial).model.backbone.stem[1].conv.weight.equal(first)


def test_a_seascape_gets_the_shallower_segmenter_unless_told_otherwise(harbour):
    assert check_settings(harbour).options == {"fixed_stem": True, "stages": 2}
    assert check_settings(harbour, options={"stages": 3}).options["stages"] == 3
    assert check_settings(harbour, model="stdc1").options == {}
