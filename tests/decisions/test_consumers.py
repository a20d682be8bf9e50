"""Decisions reach every command that reads a dataset, with no flag, and travel on in what it writes."""

import json
import pickle
import shutil

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

import maritime_data as md
from maritime_data.dataset import open_dataset as as_built
from maritime_data.dataset.images import encode_mask
from maritime_data.decisions import Corrections, open_reviewed
from maritime_data.decisions.ledger import Decision, paste_key, sample_key
from maritime_data.decisions.outcome import CorrectedLabels, outcome_of
from maritime_data.decisions.store import Store
from maritime_data.synthetic import write_harbour, write_street

ONE = md.Runner(1)
PASTING = ["--paste", "ship", "--paste", "buoy", "--count", "4"]


def run(*arguments, status=0):
    done = CliRunner().invoke(
        main, [*map(str, arguments), "--workers", "1", "--json"], catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    write_harbour(root / "source", 8, size=(448, 252), val_share=0.25, runner=ONE)
    run("convert", root / "source", root / "plain")
    run("augment", root / "plain", root / "pasted", *PASTING)
    return root


@pytest.fixture
def plain(built, tmp_path):
    return shutil.copytree(built / "plain", tmp_path / "plain")


@pytest.fixture
def pasted(built, tmp_path):
    return shutil.copytree(built / "pasted", tmp_path / "pasted")


def decide(root, *decisions, home=None):
    with Store(root, home).deciding("first") as action:
        action.extend(decisions)


def pastes(root, opener=as_built):
    return [(sample, paste) for sample in opener(root) for paste in sample.pastes]


def judge(root, verdict, chosen, home=None):
    decide(root, *(Decision("paste", paste_key(*pair), verdict) for pair in chosen), home=home)


def donors(root):
    return {paste.donor.key for _, paste in pastes(root)}


def ban_half(root, built):
    keys = set(sorted(donors(built / "pasted"))[::2])
    decide(root, *(Decision("donor", key, "banned") for key in keys))
    return keys


def add_buoy(root):
    """Correct the first sample's labels with a buoy in its corner."""
    dataset = as_built(root)
    sample = outcome_of(dataset[0], Store(root).ledger).bare(dataset[0])
    mask = sample.mask.copy()
    mask[2:12, 2:22] = dataset.classes["buoy"].id
    buoy = md.Object.from_mask(900, "buoy", np.ones((10, 20), bool), 2, 2)
    labels = msgspec.json.encode(CorrectedLabels(encode_mask(mask), (*sample.objects, buoy), "masks"))
    decide(root, Decision("labels", sample_key(dataset[0]), "corrected", content=labels))
    return sample.id


def has_buoy(root, id):
    sample = next(sample for sample in as_built(root) if sample.id == id)
    return (2, 2, 22, 12) in [item.box for item in sample.objects]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_rejected_pastes_are_not_exported_or_merged(pasted, built, tmp_path, elsewhere):
    everything = pastes(pasted)
    judge(pasted, "rejected", everything, tmp_path / "store" if elsewhere else None)
    exported = run("export", pasted, tmp_path / "coco", "--format", "coco")
    merged = run("merge", pasted, tmp_path / "merged")
    for result in (exported, merged):
        assert result["counts"]["pastes removed, being rejected"] == len(everything) > 0
    for result in (
        md.open_dataset(tmp_path / "coco"),
        as_built(tmp_path / "merged"),
        md.open_dataset(pasted),
    ):
        for sample, original in zip(result, as_built(built / "plain"), strict=True):
            assert np.array_equal(sample.image, original.image)
            assert len(sample.objects) == len(original.objects)


@pytest.mark.parametrize(
    "step", [["split"], ["merge", "--keep", "buoy", "--keep", "ship", "--keep", "water"], ["masks"]]
)
def test_bans_horizons_and_labels_travel_through_curating(plain, built, tmp_path, step):
    banned, id, first = ban_half(plain, built), add_buoy(plain), as_built(plain)[1]
    decide(plain, Decision("horizon", first.source_hash, "corrected", y0=77.0, slope=0.0))
    if step == ["masks"]:  # which needs a box to cut out
        records = plain / "samples" / "train.jsonl"
        *others, last = map(json.loads, records.read_text().splitlines())
        last["objects"].append({"id": 800, "label": "ship", "box": [300, 200, 340, 220]})
        records.write_text("".join(f"{json.dumps(record)}\n" for record in (*others, last)))
    assert run(step[0], plain, tmp_path / "next", *step[1:])["counts"]["donors banned"] == len(banned)
    assert run("augment", tmp_path / "next", tmp_path / "out", *PASTING)["counts"]["donors banned"] == len(
        banned
    )
    assert donors(tmp_path / "out") and not donors(tmp_path / "out") & banned
    assert has_buoy(tmp_path / "out", id)
    assert open_reviewed(tmp_path / "out").corrections.horizons[first.source_hash].y0 == 77


def test_bans_hold_in_a_dataset_that_only_gives_donors(plain, built, tmp_path):
    banned = ban_half(plain, built)
    write_harbour(tmp_path / "source", 4, seed=7, size=(448, 252), runner=ONE)
    run("convert", tmp_path / "source", tmp_path / "other")
    run("augment", tmp_path / "other", tmp_path / "out", "--donors", plain, *PASTING)
    theirs = {sample.source_hash for sample in as_built(plain)}
    assert any(paste.donor.image in theirs for _, paste in pastes(tmp_path / "out"))
    assert not donors(tmp_path / "out") & banned


def test_a_rebuild_keeps_every_verdict_and_changes_nothing_else(plain, pasted, tmp_path):
    rejected, *accepted = before = pastes(pasted)
    judge(pasted, "rejected", [rejected])
    judge(pasted, "accepted", accepted)
    run("augment", plain, tmp_path / "again", "--corrections", pasted, *PASTING)
    assert [p.matrix for _, p in pastes(tmp_path / "again")] == [p.matrix for _, p in before[1:]]
    ledger = Store(tmp_path / "again").ledger
    assert {ledger.verdict("paste", paste_key(*pair)) for pair in pastes(tmp_path / "again")} == {"accepted"}


def test_corrected_labels_reach_a_rebuild_from_the_plain_dataset(plain, pasted, tmp_path):
    id = add_buoy(pasted)
    result = run("augment", plain, tmp_path / "again", "--corrections", pasted, *PASTING)
    assert has_buoy(tmp_path / "again", id) and result["counts"]["samples with corrected labels"] == 1


def test_acceptances_and_flags_survive_applying(pasted, tmp_path):
    first, second, *_ = pastes(pasted)
    judge(pasted, "accepted", [first])
    judge(pasted, "rejected", [second])
    decide(pasted, Decision("sample", sample_key(as_built(pasted)[1]), "flagged", comment="look again"))
    run("apply-review", pasted, tmp_path / "out")
    out, ledger = as_built(tmp_path / "out"), Store(tmp_path / "out").ledger
    assert [fate.status for fate in outcome_of(out[0], ledger).fates][:2] == ["accepted", "open"]
    assert outcome_of(out[1], ledger).review.comment == "look again"


@pytest.mark.parametrize("tail", ["", "review", "review/corrections.json", "review/decisions.sqlite"])
def test_corrections_are_found_by_any_of_their_paths(plain, pasted, tmp_path, tail):
    key = min(donors(pasted))
    decide(pasted, Decision("donor", key, "banned"), home=tmp_path / "store")
    assert open_reviewed(plain, corrections=[tmp_path / "store" / tail]).corrections.banned == {key}
    assert open_reviewed(plain, corrections=[pasted]).corrections.banned == {key}
    md.CopyPaste(md.open_dataset(plain), runner=ONE).save(file := tmp_path / "ships.paste")
    assert md.CopyPaste.load(file, corrections=[tmp_path / "store" / tail]).corrections.banned == {key}


def test_a_folder_without_decisions_is_refused(plain, pasted, tmp_path):
    for folder in (pasted, tmp_path / "nowhere"):
        with pytest.raises(md.DataError, match=r"no review decisions|does not exist"):
            open_reviewed(plain, corrections=[folder])
        with pytest.raises(md.DataError, match=r"no review decisions|does not exist"):
            md.CopyPaste(list(as_built(plain)), classes=as_built(plain).classes, corrections=[folder])


def test_an_inherited_ban_is_lifted_from_a_store_elsewhere(plain, built, tmp_path):
    lifted, *kept = ban_half(plain, built)
    run("merge", plain, tmp_path / "next")
    decide(tmp_path / "next", Decision("donor", lifted, "open"), home=tmp_path / "store")
    assert open_reviewed(tmp_path / "next").corrections.banned == set(kept)
    assert open_reviewed(plain, corrections=[tmp_path / "store"]).corrections.banned == set(kept)


def test_a_ban_covers_all_that_travels_with_the_cutout(tmp_path):
    write_street(tmp_path / "source", 6, size=(512, 288), runner=ONE)
    run("convert", tmp_path / "source", tmp_path / "plain")

    def used(labels):
        train = md.open_dataset(tmp_path / "plain", "train")
        paste = md.CopyPaste(train, paste=labels, count=8, runner=ONE)
        return {p.donor.key for epoch in range(4) for sample in train for p in paste(sample, epoch).pastes}

    riders = used(["rider"])
    assert riders & used(["bicycle"])
    decide(tmp_path / "plain", *(Decision("donor", key, "banned") for key in riders))
    assert not riders & used(["bicycle", "car"])


def test_a_ban_holds_when_the_outline_is_drawn_again():
    corrections = Corrections(frozenset({"photograph:100,100,140,160"}))
    for box in [(100, 100, 140, 160), (101, 99, 141, 158), (105, 100, 135, 140)]:
        assert corrections.bans("photograph", box) and not corrections.bans("another", box)
    for box in [(130, 100, 170, 160), (110, 110, 118, 116), (0, 0, 400, 300)]:
        assert not corrections.bans("photograph", box)


def test_an_open_dataset_pickles_and_outlives_the_cache(pasted, tmp_path, monkeypatch):
    judge(pasted, "rejected", pastes(pasted)[:1])
    dataset = md.open_dataset(pasted, "train")
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "empty"))
    copy = pickle.loads(pickle.dumps(dataset))
    assert copy[0].pastes == as_built(pasted)[0].pastes[1:] and np.array_equal(
        copy[0].image, dataset[0].image
    )
    assert dataset.fingerprint() != as_built(pasted, "train").fingerprint()


def test_a_mask_that_is_edited_after_a_review_shows_at_the_next_opening(pasted):
    judge(pasted, "rejected", pastes(pasted)[:1])
    sample = pastes(pasted)[0][0]
    mask = sample.mask.copy()
    assert md.open_dataset(pasted)[0].mask[0, 0] == mask[0, 0] != 255
    mask[0, 0] = 255
    sample.mask_from.write_bytes(encode_mask(mask))
    assert md.open_dataset(pasted)[0].mask[0, 0] == 255


def test_decisions_made_after_opening_still_apply(pasted, tmp_path):
    dataset = md.open_dataset(pasted)
    judge(pasted, "rejected", pastes(pasted))
    md.export(dataset, tmp_path / "out", format="masks", runner=ONE)
    assert np.array_equal(md.open_dataset(tmp_path / "out")[0].image, md.open_dataset(pasted)[0].image)
