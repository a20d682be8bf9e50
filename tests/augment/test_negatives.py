import numpy as np
import pytest

import maritime_data as md
from maritime_data.augment import PasteOptions, PasteSettings, augment_dataset, redraw, undo
from maritime_data.curate import validate_dataset
from maritime_data.dataset import Horizon, Perspective, UsageError
from maritime_data.dataset.boxes import window
from maritime_data.rendering import NEGATIVE_KINDS, Sea, mine_distractors
from maritime_data.rendering.negatives.mirror import mirrored
from maritime_data.rendering.negatives.patterns import Field, glitter

NAMES = ["sky", "water", "ship"]


def engine(dataset, count=2, **settings):
    return md.CopyPaste(dataset, "ship", count=count, settings=PasteSettings(**settings), runner=md.Runner(1))


def only(kind):
    return {"negatives": 8, "negative_kinds": {other: float(other == kind) for other in NEGATIVE_KINDS}}


def with_glints(sketch, id, places):
    sample = sketch(NAMES).add("ship", (20, 50, 50, 62)).sample(id)
    for x, y in places:
        sample.image[y : y + 2, x : x + 3] = 255
    return sample


@pytest.mark.parametrize("kind", ["glitter", "whitecaps", "foam", "reflections"])
def test_each_kind_changes_water_alone_and_no_label(sea, kind):
    paste = engine(sea, 0, **only(kind))
    for sample in sea.select("train"):
        result = paste(sample)
        changed, boxed = (result.image != sample.image).any(axis=2), np.zeros(sample.mask.shape, bool)
        for negative in result.negatives:
            boxed[window(negative.box)] = True
        assert {negative.kind for negative in result.negatives} == {kind} and changed.any()
        assert (sample.mask[changed] == 1).all() and boxed[changed].all()
        assert (result.mask == sample.mask).all() and result.objects == sample.objects
        assert (undo(result).image == sample.image).all() and not undo(result).augmented


def test_they_are_on_by_default_and_leave_the_pastes_as_they_were(sea):
    default, without = engine(sea), engine(sea, negatives=0)
    results = [(default(sample), without(sample)) for sample in sea]
    assert any(a.negatives for a, _ in results) and all(a.pastes == b.pastes for a, b in results)
    assert not any(b.negatives or (a.split == "val" and a.augmented) for a, b in results)
    assert not any(engine(sea, 0)(sample).augmented for sample in sea)


def test_stored_ones_undo_and_stay_while_any_paste_does(sea, tmp_path):
    options = PasteOptions(paste=("ship",), count=2, settings=PasteSettings(negatives=4))
    augment_dataset(sea, tmp_path / "out", options, runner=md.Runner(1))
    built = md.open_dataset(tmp_path / "out")
    assert not validate_dataset(built, runner=md.Runner(1)).faults
    for before, after in zip(sea.select("train"), built.select("train"), strict=True):
        assert (redraw(after, after.pastes, built.classes).image == after.image).all()
        fewer = redraw(after, after.pastes[:1], built.classes)
        assert fewer.negatives == after.negatives != () and (undo(fewer).image == before.image).all()
        assert (redraw(after, [], built.classes).image == before.image).all()


def test_glints_grow_towards_the_camera():
    dashes = glitter(Field(400, 160, 100, 900), np.random.default_rng(0))
    assert np.median(dashes.width[dashes.y > 110]) > 1.5 * np.median(dashes.width[dashes.y < 40])


@pytest.mark.parametrize("seed", range(4))
def test_a_mirror_shows_the_shore_upside_down_and_not_the_sky(seed):
    image, mask = np.full((128, 256, 3), 200, np.uint8), np.zeros((128, 256), np.uint8)
    image[48:], mask[48:] = 150, 1
    image[28:48, 60:200], mask[28:48, 60:200] = 90, 2
    image[28:38, 60:200] = 10
    classes = md.ClassTable.from_names(["sky", "water", "obstacle"])
    sea = Sea(md.Sample.create(image, mask), classes, None, Perspective("ground", Horizon(48)))
    change = mirrored(sea, (0, 48, 256, 128), np.random.default_rng(seed))[..., 0].astype(int) - 128
    assert change[13:17, 90:170].mean() < change[3:7, 90:170].mean() - 20 < -40
    assert not change[:, :40].any() and not change[36:].any()


def test_glints_in_company_are_mined_but_a_lone_speck_may_be_a_boat(sketch):
    crowd = [(x, y) for x in range(100, 200, 16) for y in (90, 110)]
    for places, expected in ((crowd, True), (crowd[:1], False)):
        sample = with_glints(sketch, "a", places)
        sea = Sea(sample, sketch(NAMES).classes, None, Perspective("ground", Horizon(40)))
        assert bool(mine_distractors(sea, np.random.default_rng(0))) == expected


def test_distractors_come_from_train_alone(sketch, store):
    crowd = [(x, y) for x in range(100, 200, 16) for y in (90, 110)]
    samples = [with_glints(sketch, f"s{n}", crowd[n:]) for n in range(3)]
    held_out = sketch(NAMES, 100).sample("v", "val")
    dataset = store([*samples, held_out], sketch(NAMES).classes)
    paste, train = engine(dataset, 0, **only("distractors")), dataset.select("train")
    sources = {negative.source for sample in train for negative in paste(sample).negatives}
    assert sources and sources <= {sample.hash for sample in train}


def test_an_unknown_kind_is_named():
    with pytest.raises(UsageError, match=r"'gliter'.*glitter"):
        PasteSettings(negative_kinds={"gliter": 2})
