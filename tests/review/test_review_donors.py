"""The gallery of donors, and the mending of their cut-outs."""

import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

import maritime_data as md
from maritime_data.dataset import Object, open_dataset
from maritime_data.decisions import open_reviewed
from maritime_data.decisions.corrections import read_corrections
from maritime_data.geometry.stance import pixels_in
from maritime_data.review import apply_review
from maritime_data.review.desk import Desk

ONE = md.Runner(1)


def donors(root, **options):
    paste = md.CopyPaste(md.open_dataset(root), runner=ONE, **options)
    bank = paste.model.donors
    return {(crop := bank.crops[n]).donor.key: crop for n in bank.allowed(paste.corrections).nonzero()[0]}


def test_the_gallery_holds_every_donor_whatever_is_banned(reviewer, plain):
    one = reviewer(plain)
    tiles, everyone = one.items("donors"), set(donors(plain))
    assert {each.donor.key for tile in tiles for each in one.desk.gallery[tile["number"]]} == everyone
    assert one.client.get(tiles[0]["picture"]).headers["content-type"] == "image/jpeg"
    assert one.get("samples/0")["perspective"]["horizon"]
    one.post("decide", changes=[{"kind": "donor", "verdict": "banned", "donor": t["number"]} for t in tiles])
    later = reviewer(plain)
    assert len(later.items("donors", status="banned")) == len(tiles)
    later.decide("donor", "open", donor=0)
    assert set(donors(plain)) == {each.donor.key for each in later.desk.gallery[0]}


def test_accepted_donors_and_views_stay_accepted_and_lift_no_ban(reviewer, pasted, harbours, tmp_path):
    other = reviewer(shutil.copytree(harbours / "pasted", tmp_path / "other"))
    for one, verdict in ((reviewer(pasted), "accepted"), (other, "banned")):
        one.items("donors"), one.items("views")
        one.decide("donor", verdict, donor=0)
    other.decide("view", "accepted")
    for name, root in (("accepting", pasted), ("banning", tmp_path / "other")):
        apply_review(root, tmp_path / name, runner=ONE)
    assert len(reviewer(tmp_path / "accepting").items("donors", status="accepted")) == 1
    assert len(reviewer(tmp_path / "banning").items("views", status="accepted")) == 1
    banned = read_corrections(tmp_path / "banning").banned
    assert open_reviewed(tmp_path / "banning", corrections=[pasted]).corrections.banned == banned != set()


def test_a_pasted_dataset_lists_the_donors_of_its_pastes(reviewer, pasted):
    one = reviewer(pasted)
    listed = [each for tile in one.items("donors") for each in one.desk.gallery[tile["number"]]]
    used = [paste.donor.key for sample in open_dataset(pasted) for paste in sample.pastes]
    assert {each.donor.key: each.pastes for each in listed} == {key: used.count(key) for key in used}


def test_machine_cutouts_are_ordered_by_their_scores(reviewer, plain, edit_record):
    scores = iter(np.random.default_rng(0).uniform(0.6, 1, 99).round(2).tolist())

    def by_machine(record):
        for item in record["objects"]:
            item.update(origin="machine", attributes={"score": next(scores)})

    for number in range(3):
        edit_record(plain, number, by_machine)
    shown = [tile["subtitle"] for tile in reviewer(plain).items("donors")]
    scored = [text for text in shown if text.startswith("score")]
    assert len(scored) > 2 and shown[: len(scored)] == sorted(scored)


def mend_in_browser(one, root):
    """Click a part of the first donor out, and return its photograph's hash and its object."""
    one.press("Enter", "z", "x")
    sample = open_dataset(root)[open_dataset(root).positions[one.sample]]
    box = one.page.evaluate("fetch(`api/donors/${history.state.item}`).then((r) => r.json())")["box"]
    item = next(item for item in sample.objects if list(item.box) == box)
    rows, columns = item.mask.nonzero()
    x, y = columns[-1] + box[0] + 0.5, rows[-1] + box[1] + 0.5
    one.page.mouse.click(*one.on_screen(sample, x, y)[:2])
    one.press("Enter")
    assert one.toast.inner_text().startswith("Corrected the cut-out")
    return sample.source_hash, item


def test_a_mask_that_is_mended_in_the_browser_reaches_later_builds(visit, hosting, pasted, plain):
    image, item = mend_in_browser(visit(hosting(pasted)).tab("Donors"), pasted)
    (mend,) = read_corrections(pasted).masks.values()
    assert mend.rle != item.rle and not mend.points[0][2]
    crops = donors(plain, corrections=[pasted]).values()
    (crop,) = (crop for crop in crops if (crop.donor.image, crop.donor.object) == (image, item.id))
    assert np.array_equal(crop.packed.unpack().parts > 0, Object(1, "", mend.box, mend.rle).mask)


def test_the_network_follows_clicks(vision, reviewer, pasted):
    one = reviewer(pasted)
    tiles = [one.get(f"donors/{tile['number']}") for tile in one.items("donors")]
    tile = max(tiles, key=lambda tile: tile["box"][2] - tile["box"][0])
    x0, _, x1, y1 = tile["box"]

    def covered(*points):
        mend = one.client.post(f"api/donors/{tile['number']}/trial", json={"points": points}).json()["mend"]
        item = Object(1, "", mend["box"], mend["rle"])
        return [pixels_in((int(x), int(y), int(x) + 1, int(y) + 1), item).item() for x, y, _ in (hull, bow)]

    hull, bow = [(x0 + x1) / 2, y1 - 2, True], [x0 + (x1 - x0) / 8, y1 - 3, False]
    assert covered(hull) == [True, True] and covered(hull, bow) == [True, False]


@pytest.mark.parametrize(
    "mend", [{"box": [0, 0, 9999, 2], "rle": "0"}, {"box": [0, 0, 2, 2], "rle": "no mask"}]
)
def test_a_mend_must_be_a_mask_in_the_photograph(reviewer, pasted, mend):
    (one := reviewer(pasted)).items("donors")
    changes = [{"kind": "cutout", "verdict": "corrected", "donor": 0, "mend": mend}]
    assert one.post("decide", changes=changes).status_code == 400


def test_an_empty_gallery_advises_only_what_the_command_has(plain):
    desk = Desk(open_dataset(plain), paste=["water"])
    desk.prepare("donors").join()
    assert set(re.findall(r"--[\w-]+", desk.troubles["donors"])) == {"--paste", "--on"}


def test_a_mistyped_class_is_refused_before_any_url(plain):
    result = CliRunner().invoke(main, ["review", str(plain), "--port", "0", "--paste", "shpi"])
    assert result.exit_code == 1 and "no class 'shpi'" in result.stderr and not result.stdout
