"""Decisions take effect: the reviewed dataset against the plain one that it was made from."""

import shutil

import numpy as np
import pytest

import maritime_data as md
from maritime_data.augment import PasteOptions, augment_dataset
from maritime_data.dataset import open_dataset
from maritime_data.dataset.boxes import window
from maritime_data.dataset.images import decode_image
from maritime_data.decisions.corrections import read_corrections
from maritime_data.review import apply_review


def applied(root, **options):
    summary = apply_review(root, root.with_name("reviewed"), runner=md.Runner(1), **options)
    return open_dataset(root.with_name("reviewed")), summary


def test_rejecting_every_paste_restores_the_plain_sample(reviewer, pasted, harbours, tree_bytes):
    one, built = reviewer(pasted), open_dataset(pasted)[0]
    for paste in built.pastes:
        one.decide("paste", "rejected", sample=0, paste=paste.id, reason="bad mask")
    reviewed, summary = applied(pasted)
    original = open_dataset(harbours / "plain")[0]
    assert summary.counts["pastes removed, being rejected"] == len(built.pastes) > 0
    assert np.array_equal(reviewed[0].image, original.image)
    assert np.array_equal(reviewed[0].mask, original.mask)
    assert reviewed[0].objects == original.objects
    before, after = tree_bytes(pasted), tree_bytes(reviewed.root)
    others = [n for n in before if n.startswith(("images", "masks", "patches")) and built.id not in n]
    assert others and all(after[name] == before[name] for name in others)
    assert list(reviewed.records())[1:] == list(open_dataset(pasted).records())[1:]


def test_rejecting_one_paste_changes_nothing_beyond_it_and_the_page_shows_the_result(reviewer, pasted):
    one, built = reviewer(pasted), open_dataset(pasted)[0]
    one.decide("paste", "rejected", sample=0, paste=built.pastes[1].id, reason="other")
    result = applied(pasted)[0][0]
    assert result.pastes == (built.pastes[0], *built.pastes[2:])
    changed = (result.image != built.image).any(axis=2) | (result.mask != built.mask)
    assert changed.any()
    changed[window(built.patches[built.pastes[1].id].box)] = False
    assert not changed.any()
    shown = one.client.get("pictures/samples/0/after", params={"version": one.get("samples/0")["version"]})
    assert np.array_equal(decode_image(shown.content), result.image)


def test_a_ban_holds_everywhere_and_in_later_builds(reviewer, pasted, plain, tmp_path):
    one, built = reviewer(pasted), open_dataset(pasted)
    uses = [(p.donor.key, number, p.id) for number, sample in enumerate(built) for p in sample.pastes]
    key = max(uses, key=lambda use: sum(other[0] == use[0] for other in uses))[0]
    first, second, *_ = [use for use in uses if use[0] == key]
    one.decide("paste", "accepted", sample=second[1], paste=second[2])
    one.decide("donor", "banned", sample=first[1], paste=first[2])
    reviewed, summary = applied(pasted)
    assert summary.pastes == sum(use[0] != key for use in uses)
    for corrections in ([pasted], [reviewed.root]):
        out = tmp_path / "again"
        augment_dataset(plain, out, PasteOptions(count=4), corrections=corrections, runner=md.Runner(1))
        assert key not in {paste.donor.key for sample in open_dataset(out) for paste in sample.pastes}


def test_a_horizon_resizes_open_pastes_and_leaves_accepted_ones(reviewer, pasted):
    one, built = reviewer(pasted), open_dataset(pasted)[0]
    *_, early, late, unjudged = built.pastes
    one.decide("paste", "accepted", sample=0, paste=early.id)
    line, _ = one.raise_horizon(0, 5)
    one.decide("paste", "accepted", sample=0, paste=late.id, horizon=line)
    one.raise_horizon(0, 5)
    shown = {paste["id"]: paste["box"] for paste in one.get("samples/0")["pastes"]}
    result = applied(pasted)[0][0]
    pastes, old = {paste.id: paste for paste in result.pastes}, built.perspective.horizon
    assert pastes[early.id] == early
    for paste, pixels in ((late, 5), (unjudged, 10)):
        drop = paste.foot[1] - old.y_at(paste.foot[0])
        assert pastes[paste.id].scale == pytest.approx(paste.scale * (drop + pixels) / drop, abs=1e-3)
    box = next(item.box for item in result.objects if item.id == unjudged.parts[0].object)
    assert box == pytest.approx(shown[unjudged.id], abs=2)
    assert result.perspective.source == "review"
    assert result.perspective.horizon.y0 == pytest.approx(old.y0 - 10)


def test_pastes_above_a_corrected_horizon_are_removed(reviewer, pasted):
    one = reviewer(pasted)
    one.decide("horizon", "corrected", sample=0, horizon={"y0": 400, "slope": 0})
    assert {item["sample"] for item in one.items("pastes", status="displaced")} == {0}
    assert not applied(pasted)[0][0].pastes


def test_a_second_round_starts_from_the_first_ones_corrections(reviewer, pasted, tmp_path):
    one = reviewer(pasted)
    one.raise_horizon(0, 5)
    one.decide("donor", "banned", sample=1, paste=1)
    first, _ = applied(pasted)
    two = reviewer(first.root)
    action = two.decide("donor", "banned", sample=2, paste=first[2].pastes[0].id)["action"]
    assert len(read_corrections(first.root).banned) == 2
    two.post("undo", action=action).raise_for_status()
    assert read_corrections(first.root) == read_corrections(pasted)
    apply_review(first.root, tmp_path / "second", runner=md.Runner(1))
    assert list(open_dataset(tmp_path / "second").records()) == list(first.records())


def test_accepted_only_drops_what_no_one_judged(reviewer, pasted):
    reviewer(pasted).decide("paste", "accepted", sample=1, paste=2)
    reviewed, summary = applied(pasted, accepted_only=True)
    assert summary.pastes == 1 and reviewed[1].pastes[0].id == 2


def test_decisions_never_pass_to_another_build(reviewer, pasted, plain, tmp_path):
    reviewer(pasted).decide("paste", "rejected", sample=0, paste=1, reason="other")
    with pytest.raises(md.DataError, match="would lose"):
        augment_dataset(plain, pasted, PasteOptions(count=4), seed=1, runner=md.Runner(1))
    other = tmp_path / "other"
    augment_dataset(plain, other, PasteOptions(count=4), seed=1, runner=md.Runner(1))
    shutil.copytree(pasted / "review", other / "review")
    two = reviewer(other)
    assert not two.items("pastes", status="rejected")
    with pytest.raises(md.DataError, match="another build"):
        applied(other)
    two.decide("paste", "accepted", sample=1, paste=1)
    assert applied(other)[1].counts["decisions left out, being on another build"] == 1


def test_a_running_server_notices_a_rebuild(reviewer, pasted, plain):
    one = reviewer(pasted)
    one.items("pastes")
    shutil.rmtree(pasted)
    augment_dataset(plain, pasted, PasteOptions(count=4), seed=1, runner=md.Runner(1))
    response = one.post("decide", changes=[{"kind": "paste", "verdict": "accepted", "paste": 1}])
    assert response.status_code == 409 and not (pasted / "review").exists()


def test_a_dataset_without_decisions_is_not_passed_off_as_reviewed(pasted):
    with pytest.raises(md.DataError, match="no review decisions"):
        applied(pasted)


def test_a_paste_that_shrinks_to_nothing_is_removed_and_marks_fit_the_rest(reviewer, pasted):
    one, built = reviewer(pasted), open_dataset(pasted)[0]
    horizon = built.perspective.horizon
    least = min(horizon.below(*paste.foot) for paste in built.pastes)
    counts = set()
    for share in (0.7, 0.78, 0.84, 0.9):
        one.decide("horizon", "corrected", horizon={"y0": horizon.y0 + share * least, "slope": horizon.slope})
        shown = [paste for paste in one.get("samples/0")["pastes"] if paste["status"] == "open"]
        result = md.open_dataset(pasted)[0]
        objects = [item for item in result.objects if item.pasted]
        assert [tuple(paste["box"]) for paste in shown] == [item.box for item in objects]
        assert all(item.area >= 12 for item in objects)
        counts.add(len(shown))
    assert counts - {0, len(built.pastes)}
