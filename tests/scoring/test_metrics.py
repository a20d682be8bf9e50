import cv2
import numpy as np
import pytest

from maritime_data.dataset import ClassTable, Object, Sample
from maritime_data.scoring import FOUND, OBJECT_AP, Boxes, Difference, Scores
from maritime_data.scoring.boxes import Frame
from maritime_data.scoring.counting import Counted
from maritime_data.scoring.curves import count_pixels, pixel_precision
from maritime_data.scoring.findings import verdict_of
from maritime_data.scoring.intervals import paired_difference, resampled_weights
from maritime_data.scoring.masks import count_mask
from maritime_data.scoring.sightings import MATCH_IOU, sight_boxes, sight_chances
from maritime_data.scoring.truth import objects_of

SEA = ClassTable.from_names(["obstacle", "water", "sky"])
OBSTACLE, WATER, SKY = range(3)


def finite(figures):
    return {name: values[0] for name, values in figures.items() if np.isfinite(values[0])}


def plain_counts(classes):
    zeros = np.zeros(len(classes), int)
    return {"maybe": zeros.astype(bool), "unchecked": zeros, "set aside": zeros}


def mask_figures(truths, predictions, classes, chances=None):
    rows = []
    for truth, predicted, chance in zip(truths, predictions, chances or [None] * len(truths), strict=True):
        sample = Sample.create(
            np.zeros((*truth.shape, 3), np.uint8), np.where(truth < 0, 255, truth).astype(np.uint8)
        )
        objects = objects_of(sample, classes, ["obstacle"])
        sightings = sight_chances(objects, truth, {} if chance is None else {OBSTACLE: chance}, classes)
        rows.append(Counted(plain_counts(classes) | count_mask(truth, predicted, classes), sightings, None))
    figures = Scores.of(classes, rows).figures(horizons=np.tile([80, 0, 200], (len(rows), 1)))
    return finite(figures.overall), finite(figures.classes)


def box_scores(frames, classes):
    return Scores.of(classes, [Counted(plain_counts(classes), sight_boxes(*f, classes), f) for f in frames])


def sea():
    mask = np.full((200, 200), WATER)
    mask[:80] = SKY
    return mask


@pytest.mark.parametrize("seed", range(3))
def test_pixel_metrics_match_torchmetrics(seed):
    torch = pytest.importorskip("torch")
    from torchmetrics.functional.classification import multiclass_accuracy, multiclass_jaccard_index

    rng = np.random.default_rng(seed)
    truth = rng.choice([-100, 0, 1, 2, 3], (4, 30, 40), p=[0.1, 0.5, 0.3, 0.07, 0.03])
    predicted = np.where(
        (rng.random(truth.shape) < 0.7) & (truth >= 0), truth, rng.integers(4, size=truth.shape)
    )
    overall, classes = mask_figures(truth, predicted, ClassTable.from_names("abcd"))
    pair = torch.tensor(predicted), torch.tensor(truth), 4
    ious = 100 * multiclass_jaccard_index(*pair, "none", ignore_index=-100)
    assert list(classes.values()) == pytest.approx(ious.tolist())
    assert overall["mIoU"] == pytest.approx(float(ious.mean()))
    assert overall["MPA"] == pytest.approx(
        100 * float(multiclass_accuracy(*pair, "macro", ignore_index=-100))
    )
    assert overall["PA"] == pytest.approx(100 * float(multiclass_accuracy(*pair, "micro", ignore_index=-100)))


def test_small_object_iou_leaves_large_objects_and_their_rims_out():
    truth, predicted = sea(), sea()
    truth[100:150, 100:150] = predicted[99:151, 99:140] = OBSTACLE
    truth[90:100, 10:20] = predicted[90:100, 15:25] = OBSTACLE
    assert mask_figures([truth], [predicted], SEA)[0]["small-object IoU"] == pytest.approx(100 / 3)


def test_obstacles_by_size_and_range_without_bow_or_mast_scraps():
    truth, predicted = sea(), sea()
    truth[76:82, 10:15] = OBSTACLE  # tiny, far, missed
    truth[82:92, 40:50] = predicted[82:92, 40:46] = OBSTACLE  # small, at middle range, found
    truth[120:150, 100:130] = predicted[120:150, 100:130] = OBSTACLE  # large, near, found
    truth[20:40, 60:62] = OBSTACLE  # a scrap of a mast
    truth[190:, 90:110] = OBSTACLE  # the bow
    predicted[170:175, 20:25] = predicted[110:115, 170:175] = predicted[160, 160] = OBSTACLE
    predicted[30:40, 150:160] = OBSTACLE  # in the sky, where it stops no boat
    overall, _ = mask_figures([truth, sea()], [predicted, sea()], SEA)
    found = {name.split()[0]: round(value) for name, value in overall.items() if name.endswith("found")}
    assert found == {"all": 67, "tiny": 0, "small": 50, "large": 100, "far": 0, "middle": 100, "near": 100}
    assert overall["false alarms per frame"] == 1


@pytest.mark.parametrize(("top", "error"), [(80, 0), (83, 3), (79, 0), (75, 3), (200, 120)])
def test_water_edge_error(top, error):
    predicted = np.where(np.arange(200)[:, None] < top, SKY, np.full((200, 200), WATER))
    truth = sea()
    truth[78:80] = -100
    assert mask_figures([truth], [predicted], SEA)[0]["water-edge error (px)"] == error


def random_frames(seed):
    rng, frames = np.random.default_rng(seed), []
    for count in rng.integers(0, 9, 10):
        corners, labels = rng.integers(0, 300, (count, 2)), rng.integers(2, size=count)
        boxes = np.hstack([corners, corners + rng.integers(12, 150, (count, 1))])
        objects = [
            Object(1, "ab"[label], tuple(box), crowd=bool(rng.random() < 0.1))
            for box, label in zip(boxes.tolist(), labels, strict=True)
        ]
        picks = rng.integers(count or 1, size=2 * count)
        guesses = boxes[picks] + rng.uniform(-5, 5, (len(picks), 4))
        found = Boxes(guesses, rng.random(len(picks)), labels[picks])
        frames.append(Frame(objects, found))
    return frames


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_torchmetrics(seed):
    torch = pytest.importorskip("torch")
    from torchmetrics.detection import MeanAveragePrecision

    frames, classes = random_frames(seed), ClassTable.from_names("ab")
    truths = [
        {
            "boxes": torch.tensor([o.box for o in objects]).reshape(-1, 4).float(),
            "labels": torch.tensor([classes[o.label].id for o in objects]).long(),
            "iscrowd": torch.tensor([o.crowd for o in objects]).long(),
        }
        for objects, _ in frames
    ]
    claims = [{name: torch.tensor(part) for name, part in found._asdict().items()} for _, found in frames]
    expected = MeanAveragePrecision(rec_thresholds=np.linspace(0, 1, 101).tolist())(claims, truths)
    loose = MeanAveragePrecision(iou_thresholds=[MATCH_IOU], rec_thresholds=np.linspace(0, 1, 2001).tolist())
    ours = finite(box_scores(frames, classes).figures().overall)
    names = {"mAP@0.5": "map_50", "AP": "map", "AP small": "map_small", "AP large": "map_large"}
    for name, theirs in names.items():
        assert ours[name] == pytest.approx(100 * float(expected[theirs]), abs=1e-3)
    assert ours[OBJECT_AP] == pytest.approx(100 * float(loose(claims, truths)["map"]), abs=0.1)


def test_weighting_an_image_is_repeating_it():
    frames, classes = random_frames(5), ClassTable.from_names("ab")
    weights = np.array([0, 2, 1, 0, 3, 1, 0, 1, 1, 1])
    repeated = [frame for frame, times in zip(frames, weights, strict=True) for _ in range(times)]
    weighted = box_scores(frames, classes).figures(weights[None].astype(float))
    expected = box_scores(repeated, classes).figures()
    assert finite(weighted.classes) == pytest.approx(finite(expected.classes))
    assert finite(weighted.overall).items() and all(
        value == pytest.approx(expected.overall[name][0]) for name, value in finite(weighted.overall).items()
    )


def test_a_detector_that_finds_nothing_scores_zero():
    nothing, classes = Boxes(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int)), ClassTable.from_names("ab")
    figures = box_scores([Frame([Object(1, "a", (0, 0, 9, 9))], nothing)], classes).figures()
    assert finite(figures.classes) == {"a": 0}
    assert figures.overall[OBJECT_AP] == figures.overall[FOUND] == 0


@pytest.mark.parametrize("seed", range(3))
def test_objects_found_match_a_sweep_of_thresholds_and_ignore_calibration(seed):
    frames, classes = random_frames(seed), ClassTable.from_names("ab")
    scores = box_scores(frames, classes)
    truths, false, _ = next(scores.of_classes(["a"]))
    swept = [
        max(
            100 * np.mean(truths["score"] >= level)
            for level in [2, *truths["score"][truths["score"] > 0]]
            if np.sum(false["score"] >= level) <= budget * len(frames)
        )
        for budget in np.geomspace(0.1, 1, 9)
    ]
    assert scores.figures(pasted=["a"]).overall[FOUND] == pytest.approx(np.mean(swept))
    timid = [Frame(objects, found._replace(scores=found.scores / 50)) for objects, found in frames]
    assert finite(box_scores(timid, classes).figures().overall) == pytest.approx(
        finite(scores.figures().overall)
    )


def test_a_mask_is_judged_at_equal_false_alarms_by_size_and_range():
    truth, chance = sea(), np.zeros((200, 200), np.float32)
    truth[76:82, 10:15] = truth[120:132, 100:112] = truth[30:80, 120:200] = OBSTACLE  # far, near, and land
    chance[76:82, 10:15], chance[120:132, 100:112], chance[30:80, 120:200] = 0.2, 0.4, 1
    chance[170:180, 20:30] = chance[150:160, 150:160] = 0.3
    figures = mask_figures([truth], [truth], SEA, [chance])[0]
    assert figures[FOUND] == 50 and figures[OBJECT_AP] == pytest.approx(75)
    assert figures[f"{FOUND}, under 8 px"] == figures[f"{FOUND}, far"] == 0
    assert figures[f"{FOUND}, 8 to 16 px"] == figures[f"{FOUND}, near"] == figures[f"{OBJECT_AP}, far"] == 100


def crowded_street():
    classes, truth = ClassTable.from_names(["obstacle", "road", "sky"]), sea()
    for x in range(10, 200, 30):
        truth[78:92, x : x + 8] = OBSTACLE
    return classes, truth


def test_the_slopes_of_a_right_answer_are_no_false_alarms_on_land():
    classes, truth = crowded_street()
    blurred = cv2.GaussianBlur((truth == OBSTACLE).astype(np.float32), (0, 0), 6)
    figures = mask_figures([truth], [truth], classes, [blurred])[0]
    assert figures[FOUND] == figures[OBJECT_AP] == 100


def test_a_smear_along_a_street_finds_only_what_it_peaks_on():
    classes, truth = crowded_street()
    rows, columns = np.indices(truth.shape)
    smear = np.exp(-(((rows - 85) / 15) ** 2) - ((columns - 104) / 400) ** 2)
    assert mask_figures([truth], [truth], classes, [smear])[0][OBJECT_AP] == pytest.approx(100 / 7)


def test_flooding_a_mask_finds_next_to_nothing():
    truth = sea()
    truth[120:132, 100:112] = OBSTACLE
    figures = mask_figures([truth], [truth], SEA, [np.ones((200, 200), np.float32)])[0]
    assert figures[FOUND] < 2 and figures[OBJECT_AP] < 4


@pytest.mark.parametrize(
    ("seeds", "folds", "spreads"),
    [
        (3, 1, (1, 0, 0)),
        (3, 1, (0, 3, 0)),
        (3, 1, (1, 3, 0)),
        (3, 3, (2, 1, 0)),
        (3, 3, (1, 1, 3)),
        (1, 4, (2, 1, 1)),
    ],
)
def test_intervals_cover_the_truth(seeds, folds, spreads):
    rng, weights, covered = np.random.default_rng(0), resampled_weights(np.arange(24)), 0
    parts = weights.reshape(-1, folds, 24 // folds)
    for _ in range(150):
        shapes = (seeds, folds, 1), (folds, 24 // folds), (folds, 1)  # of runs, scenes and training sets
        gaps = sum(spread * rng.normal(size=shape) for spread, shape in zip(spreads, shapes, strict=True))
        drawn = np.einsum("sfi,dfi->sfd", gaps, parts) / parts.sum(axis=2).T.clip(1)
        covered += paired_difference(drawn, np.ones(folds), 24).sign == 0
    assert 134 <= covered < 150


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ((2, 0, 0), "helps"),
        ((2, 0, -2), "cannot tell"),
        ((2, -2, 0), "cannot tell"),
        ((0, 2, 2), "cannot tell"),
        ((0, 0, -2), "hurts"),
        ((-2, 0, 0), "hurts"),
    ],
)
def test_verdicts(gaps, verdict):
    names = OBJECT_AP, FOUND, "mIoU"
    figures = {name: Difference(gap, gap - 1, gap + 1, []) for name, gap in zip(names, gaps, strict=True)}
    assert verdict_of(figures) == verdict


@pytest.mark.parametrize("seed", range(3))
def test_pixel_ap_matches_torchmetrics(seed):
    torch = pytest.importorskip("torch")
    from torchmetrics.functional.classification import binary_average_precision

    rng = np.random.default_rng(seed)
    true = rng.random(5000) < 0.2
    chances = 1 / (1 + np.exp(-rng.normal(2 * true - 1, 1.5)))
    expected = 100 * binary_average_precision(torch.tensor(chances), torch.tensor(true)).item()
    assert pixel_precision(count_pixels(true, chances)[None])[0] == pytest.approx(expected, abs=1.5)
