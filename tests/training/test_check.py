import json

import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

from maritime_data import DataError, Runner
from maritime_data.augment import PasteSettings
from maritime_data.training import Arm, check, check_pair, preset

ALONE = Runner(1)


def test_the_command_runs_four_arms_and_remembers_them(harbour, tiny, tmp_path):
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
        ("random", "none"),
        ("ours", "none"),
        ("ours", "oversample"),
        ("ours", "random"),
    ]
    again = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path / "out")], catch_exceptions=False)
    assert "Verdict: cannot tell" in again.stdout and "will take" not in again.stderr
    kept = json.loads((tmp_path / "out" / "report.json").read_text())
    assert kept["runs_reused"] == 8 and kept["comparisons"] == report["comparisons"]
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
    ids, lender = [sample.id for sample in harbour[:9]], rebuilt(harbour, harbour[4:9], "lender")
    with pytest.raises(DataError, match="gives objects to paste"):
        check(
            harbour.subset(ids[:4]),
            {"lent": Arm({"donors": [lender]})},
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
    twin = harbour[0].replace(image=harbour[0].image // 2 * 2, id="twin", split="val", original=None)
    said = []
    dataset, settings = rebuilt(harbour, [*harbour, twin]), tiny.replace(pretrained=True)
    report = check(dataset, {"none": Arm()}, settings=settings, seeds=1, runner=ALONE, notice=said.append)
    assert report.near_duplicates == [("twin", harbour[0].id)]
    assert not report.settings.pretrained and "from scratch" in report.notes[1]
    assert said[:2] == report.notes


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
