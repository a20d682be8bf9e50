import numpy as np
import pytest
import torch
from torchmetrics.detection import MeanAveragePrecision
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_jaccard_index

from maritime_data.dataset import ClassTable, Object
from maritime_data.models import Detections
from maritime_data.training.box_metrics import Frame, match_boxes
from maritime_data.training.evaluation import finite
from maritime_data.training.intervals import Difference, paired_difference, resampled_weights
from maritime_data.training.mask_metrics import count_mask
from maritime_data.training.report import verdict_of
from maritime_data.training.scores import PASTED, Scores

SEA = ClassTable.from_names(["obstacle", "water", "sky"])
OBSTACLE, WATER, SKY = range(3)


def mask_figures(truths, predictions, classes):
    rows = [count_mask(*pair, classes) for pair in zip(truths, predictions, strict=True)]
    figures = Scores(classes, {name: np.stack([row[name] for row in rows]) for name in rows[0]}).figures()
    return finite(figures.overall), finite(figures.classes)


def sea():
    mask = np.full((200, 200), WATER)
    mask[:80] = SKY
    return mask


@pytest.mark.parametrize("seed", range(3))
def test_pixel_metrics_match_torchmetrics(seed):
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
        found = Detections(*map(torch.tensor, (guesses, rng.random(len(picks)), labels[picks])))
        frames.append(Frame(objects, found))
    return frames


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_torchmetrics(seed):
    frames, classes = random_frames(seed), ClassTable.from_names("ab")
    truths = [
        {
            "boxes": torch.tensor([o.box for o in objects]).reshape(-1, 4).float(),
            "labels": torch.tensor([classes[o.label].id for o in objects]).long(),
            "iscrowd": torch.tensor([o.crowd for o in objects]).long(),
        }
        for objects, _ in frames
    ]
    expected = MeanAveragePrecision(rec_thresholds=np.linspace(0, 1, 101).tolist())(
        [found._asdict() for _, found in frames], truths
    )
    ours = finite(Scores(classes, match_boxes(frames, classes)).figures().overall)
    names = {"mAP@0.5": "map_50", "AP": "map", "AP small": "map_small", "AP large": "map_large"}
    for name, theirs in names.items():
        assert ours[name] == pytest.approx(100 * float(expected[theirs]), abs=1e-3)


def test_weighting_an_image_is_repeating_it():
    frames, classes = random_frames(5), ClassTable.from_names("ab")
    weights = np.array([0, 2, 1, 0, 3, 1, 0, 1, 1, 1])
    repeated = [frame for frame, times in zip(frames, weights, strict=True) for _ in range(times)]
    weighted = Scores(classes, match_boxes(frames, classes)).figures(weights[None].astype(float))
    assert finite(weighted.classes) == pytest.approx(
        finite(Scores(classes, match_boxes(repeated, classes)).figures().classes)
    )


def test_a_detector_that_finds_nothing_scores_zero():
    nothing = Detections(torch.zeros(0, 4), torch.zeros(0), torch.zeros(0).long())
    classes = ClassTable.from_names("ab")
    counts = match_boxes([Frame([Object(1, "a", (0, 0, 9, 9))], nothing)], classes)
    assert finite(Scores(classes, counts).figures().classes) == {"a": 0}


@pytest.mark.parametrize(("seed_spread", "scene_spread"), [(1, 0), (0, 3), (1, 3)])
def test_intervals_cover_the_truth(seed_spread, scene_spread):
    rng, weights = np.random.default_rng(0), resampled_weights(np.arange(10))
    covered = 0
    for _ in range(200):
        gaps = seed_spread * rng.normal(size=(3, 1)) + scene_spread * rng.normal(size=10)
        covered += paired_difference(gaps @ weights.T / 10, 10).sign == 0
    assert 182 <= covered < 200


@pytest.mark.parametrize(
    ("pasted", "overall", "verdict"),
    [(2, 0, "helps"), (2, -2, "cannot tell"), (0, 2, "cannot tell"), (0, -2, "hurts"), (-2, 0, "hurts")],
)
def test_verdicts(pasted, overall, verdict):
    figures = {
        name: Difference(gap, gap - 1, gap + 1, []) for name, gap in (("mIoU", overall), (PASTED, pasted))
    }
    assert verdict_of(figures) == verdict
