import json

import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

import maritime_data as md
from maritime_data.recipes import load_recipe
from maritime_data.rendering import NEGATIVE_KINDS
from maritime_data.scoring import OBJECT_AP, Difference, Findings
from maritime_data.scoring.findings import ArmResult, Comparison
from maritime_data.training import TrainingSet, tuning
from maritime_data.training.aiming import Mistakes, Truth
from maritime_data.training.distractors import find_blobs, mine_distractors
from maritime_data.training.order import Order


def test_the_command_scores_train_alone_and_its_recipe_builds(harbour, rebuilt, tiny, tmp_path, monkeypatch):
    dataset = rebuilt(harbour, [s.replace(group=f"day {k // 3}") for k, s in enumerate(harbour)])
    monkeypatch.setattr(tuning, "choose", lambda _: (tuning.AIMED, 'It "wins".'))
    options = f"--model {tiny.model} --size 64 --steps 3 --seeds 1 --folds 2 --workers 1 --json".split()
    done = CliRunner().invoke(main, ["tune", str(dataset.root), str(tmp_path / "own.toml"), *options])
    findings = json.loads(done.stdout)["findings"]
    assert findings["scoring_images"] == dataset.splits["train"]
    assert list(findings["arms"]) == ["no pasting", "negatives alone", "defaults", "aimed"]
    low, high = load_recipe(tmp_path / "own.toml").augment.settings.pixels["ship"]
    arguments = [dataset.root, tmp_path / "out", "--recipe", tmp_path / "own.toml", "--workers", 1]
    assert CliRunner().invoke(main, ["augment", *map(str, arguments)]).exit_code == 0
    records = md.open_dataset(tmp_path / "out").records()
    sizes = [
        (o.width * o.height) ** 0.5 for r in records for o in r.objects if o.pasted and o.label == "ship"
    ]
    assert sizes and 0.7 * low < np.median(sizes) < high


def test_aim_follows_the_mistakes():
    far = [Truth("boat", "dusk", 6 + k % 3, 0.01, True) for k in range(12)]
    near = [Truth(label, "noon", 40, 0.2, False) for label in ("boat", "buoy") for _ in range(12)]
    aim = Mistakes(far + near, [True] * 9 + [False]).aim()
    assert aim["pixels"] == {"boat": (4.8, 10)} and aim["ranges"] == {"boat": (0.008, 0.0125)}
    assert list(aim["focus"]) == ["dusk"] and aim["weights"]["boat"] > 1 > aim["weights"]["buoy"]
    assert aim["negative_kinds"]["glitter"] > 1 > aim["negative_kinds"]["reflections"]
    assert aim["negative_kinds"].keys() < set(NEGATIVE_KINDS)
    assert Mistakes(far[:3] + near, [True]).aim() == {}


@pytest.mark.parametrize(
    ("level", "defaults", "aimed", "winner"),
    [
        (40, [2, 3], [4, 5], "aimed"),
        (40, [2, 3], [-1, 12], "defaults"),
        (40, [0.5, 0.7], [-3, -4], "no pasting"),
        (1, [2, 2], [2, 2], "no pasting"),
    ],
)
def test_a_recipe_must_lead_with_every_seed(level, defaults, aimed, winner):
    gaps = {"defaults": defaults, "aimed": aimed}
    contests = [
        Comparison(name, tuning.RIVAL, "cannot tell", {OBJECT_AP: Difference(np.mean(gap), -20, 20, gap)}, {})
        for name, gap in gaps.items()
    ]
    chosen, reason = choice_among(contests, level)
    assert chosen == winner and reason.startswith("Do not paste") == (winner == tuning.RIVAL)


def test_a_gain_that_is_turned_down_is_told_with_its_price():
    figures = {OBJECT_AP: Difference(6, 2, 10, [5, 7]), "mIoU": Difference(-0.7, -1.1, -0.2, [-0.6, -0.8])}
    chosen, reason = choice_among([Comparison("defaults", tuning.RIVAL, "cannot tell", figures, {})], 40)
    assert chosen == tuning.RIVAL and reason.endswith("but pays with mIoU -0.7 [-1.1, -0.2].")


def choice_among(contests, level):
    names = tuning.RIVAL, *(contest.arm for contest in contests)
    arms = dict.fromkeys(names, ArmResult({figure: [level] for figure in contests[0].figures}, {}))
    rest = {"verdict": "cannot tell", "reason": "", "measure": "IoU", "scoring_images": 9, "scenes": 3}
    return tuning.choose(Findings(pasted=["boat"], arms=arms, comparisons=contests, notes=[], **rest))


def test_distractors_are_blobs_on_open_water():
    classes = md.ClassTable.from_names(["sky", "water", "boat"])
    image, mask = np.full((120, 160, 3), 60, np.uint8), np.ones((120, 160), np.uint8)
    mask[:40], mask[60:66, 20:26] = 0, 2
    image[18:22, 80:84] = image[60:66, 20:26] = image[90:94, 100:104] = 250  # a star, a boat and a glint
    [(_, (x, y, _, _))] = find_blobs(md.Sample.create(image, mask), classes)
    assert 100 <= x < 104 and 90 <= y < 94


def test_crops_lie_over_pastes_and_negatives_and_fall_back_on_plain_ones(harbour, paste, tiny):
    settings = tiny.replace(batch=100, oversample=0.25, negatives=0.25, scales=(1, 1))
    pasted, plain = (TrainingSet(harbour, p, task="detect", views=settings) for p in (paste, None))
    draws = Order(pasted, settings, ["ship"], mine_distractors(pasted)).batch(0)
    aimed = [draw for draw in draws if draw.aim == "paste"]
    assert 18 < len(aimed) < 42 and 1 < sum(draw.aim == "negative" for draw in draws) < 16
    assert np.mean([any(item.pasted for item in pasted.view(draw)[0].objects) for draw in aimed]) > 0.8
    assert all(plain[draw][0].equal(plain[draw._replace(aim=None)][0]) for draw in draws if draw.aim)
