from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import maritime_data as md
from maritime_data.curate import SplitOptions, merge_datasets, split_dataset, validate_dataset
from maritime_data.dataset import Object, with_machine_masks
from maritime_data.jobs import Runner

NAMES = ["background", "ship", "buoy"]


def split(dataset, out, workers=1, **options):
    result = split_dataset(dataset, out, SplitOptions(**options), runner=Runner(workers))
    return result, md.open_dataset(out)


@pytest.fixture
def hundred(make):
    labels = [["buoy"] if k < 10 else ["ship"] * (k % 2) for k in range(100)]
    return make.dataset("in", NAMES, [make.sample(f"s{k}", k, NAMES, labels[k]) for k in range(100)])


def test_ratios_hold_for_images_and_for_a_rare_class(hundred, tmp_path):
    for seed in range(3):
        result, dataset = split(hundred, tmp_path / "out", val=0.2, test=0.1, seed=seed)
        assert dataset.splits == {"train": 70, "val": 20, "test": 10} and not result.warnings
        buoys = Counter(s.split for s in dataset if s.objects and s.objects[0].label == "buoy")
        assert buoys == {"train": 7, "val": 2, "test": 1}
    assert {r.id: (r.hash, r.objects) for r in dataset.records()} == {
        r.id: (r.hash, r.objects) for r in hundred.records()
    }


def test_only_the_seed_changes_the_result(hundred, tmp_path, tree_bytes, monkeypatch):
    _, first = split(hundred, tmp_path / "a")
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "empty cache"))
    split(hundred, tmp_path / "b", workers=2)
    _, other = split(hundred, tmp_path / "c", seed=1)
    assert tree_bytes(tmp_path / "a") == tree_bytes(tmp_path / "b")
    assert len(first.select("val").positions.keys() & other.select("val").positions.keys()) < 12


def test_groups_copies_and_videos_stay_together_and_are_recorded(make, tmp_path):
    samples = [make.sample(f"d{k}", k, NAMES, group=f"drive{k % 5}") for k in range(15)]
    samples += [make.sample(f"copy{k}", 100 + k % 5, NAMES) for k in range(15)]
    samples += [make.sample(f"clip{k % 5}_video-frame_{k:06d}", 200 + k, NAMES) for k in range(15)]
    _, dataset = split(make.dataset("in", NAMES, samples), tmp_path / "out")
    sides = defaultdict(list)
    for sample in dataset:
        sides[sample.group].append(sample.split)
    assert len(sides) == 15 and "drive0" in sides and dataset.splits == {"train": 36, "val": 9}
    assert all(found == found[:1] * 3 for found in sides.values())


def test_an_unreachable_ratio_is_reported(make, tmp_path):
    samples = [make.sample(f"s{k}", k, NAMES, group="long" if k else None) for k in range(30)]
    result, dataset = split(make.dataset("in", NAMES, samples), tmp_path / "out")
    assert dataset.splits == {"train": 29, "val": 1}
    assert any("val has 1 images, not 6" in warning for warning in result.warnings)


def test_one_video_is_refused_unless_it_may_be_cut(make, tmp_path):
    video = make.dataset("in", NAMES, [make.sample(f"s{k:02d}", k, NAMES, group="clip") for k in range(30)])
    with pytest.raises(md.DataError, match="--cut-sequences"):
        split(video, tmp_path / "out")
    result, dataset = split(video, tmp_path / "out", cut_sequences=True)
    numbers = sorted(int(id[1:]) for id in dataset.select("val").positions)
    assert numbers == list(range(numbers[0], numbers[0] + 6)) and "were cut" in result.warnings[-1]


def test_donors_stay_and_their_twins_train(make, tmp_path):
    samples = [make.sample(f"s{k}", k, NAMES) for k in range(10)]
    samples += [make.sample(f"d{k}", k, NAMES, split="donors") for k in range(8)]
    _, dataset = split(make.dataset("in", NAMES, samples), tmp_path / "out")
    assert set(dataset.select("val").positions) == {"s8", "s9"} and dataset.splits["donors"] == 8


def test_pastes_and_bad_shares_are_refused(make, command, tmp_path):
    plain = make.dataset("plain", NAMES, [make.sample(f"s{k}", k, NAMES, ["ship"]) for k in range(2)])
    pasted = make.dataset("pasted", NAMES, [plain[0], make.pasted(plain[1], plain[0], "ship", 1)])
    status, result = command("split", pasted.root, tmp_path / "out")
    assert status == 1 and "has pastes" in result["error"]
    assert command("split", plain.root, tmp_path / "out", "--val", 0.6, "--test", 0.5)[0] == 2
    assert command("split", plain.root, tmp_path / "out")[1]["splits"] == {"train": 1, "val": 1}


def test_no_burst_of_the_boats_is_parted(shared_data, tmp_path):
    md.convert(shared_data / "boats", tmp_path / "in", images="link", runner=Runner(1))
    result, dataset = split(md.open_dataset(tmp_path / "in", "val"), tmp_path / "out", afresh=True)
    sides = defaultdict(set)
    for record in dataset.records():
        sides[record.id[:-3]].add(record.split)  # a burst lies within one minute
    assert all(len(found) == 1 for found in sides.values()) and len(sides) > 30
    assert abs(dataset.splits["val"] / len(dataset) - 0.2) < 0.02 and result.largest_group < 40


def sides(dataset):
    return {record.id: record.split for record in dataset.records()}


def test_splitting_again_keeps_old_images_where_they_are_unless_asked(make, tmp_path):
    old = make.dataset("old", NAMES, [make.sample(f"s{k}", k, NAMES, ["ship"]) for k in range(20)])
    _, first = split(old, tmp_path / "first", val=0.2, test=0.1)
    before = sides(first)
    assert sides(split(first, tmp_path / "same", seed=5)[1]) == before

    twin = next(sample for sample in first if sample.split == "test").image[:, ::-1].copy()
    new = [make.sample(f"n{k}", 50 + k, NAMES, ["ship"]) for k in range(19)]
    new = make.dataset("new", NAMES, [*new, make.sample("twin", 0, NAMES, image=twin)])
    merge_datasets([first, new], tmp_path / "both", runner=Runner(1))
    _, grown = split(md.open_dataset(tmp_path / "both"), tmp_path / "grown", val=0.2, test=0.1, seed=1)
    assert sides(grown).items() >= {**before, "twin": "test"}.items()
    assert grown.splits == {"train": 28, "val": 8, "test": 4}

    result, _ = split(grown, tmp_path / "less", val=0.05)
    assert any("--afresh" in warning for warning in result.warnings)
    _, fresh = split(grown, tmp_path / "fresh", seed=2, afresh=True)
    assert fresh.splits == {"train": 32, "val": 8}


def test_a_split_that_leaks_throughout_is_not_mended_by_emptying_train(make, tmp_path):
    samples = [
        make.sample(f"s{k}", k, NAMES, group=f"video{k % 5}", split="val" if k < 4 else "train")
        for k in range(20)
    ]
    dataset = make.dataset("in", NAMES, samples)
    with pytest.raises(md.DataError, match="--afresh"):
        split(dataset, tmp_path / "out")
    assert split(dataset, tmp_path / "out", afresh=True)[1].splits == {"train": 16, "val": 4}


def test_a_donor_that_copies_a_held_out_image_is_set_aside(make, tmp_path):
    samples = [make.sample(f"s{k}", k, NAMES, split="train" if k else "val") for k in range(5)]
    samples.append(make.sample("donor", 0, NAMES, image=make.texture(0)[::-1].copy(), split="donors"))
    _, dataset = split(make.dataset("in", NAMES, samples), tmp_path / "out")
    assert (sides(dataset)["s0"], sides(dataset)["donor"]) == ("val", "aside")
    assert not validate_dataset(dataset, runner=Runner(1)).faults
    assert sides(split(dataset, tmp_path / "again")[1]) == sides(dataset)


def test_a_pattern_holds_out_whole_cameras(make, command, tmp_path):
    samples = [make.sample(f"cam{k % 5}_day{k % 4}_{k}x", k, NAMES) for k in range(20)]
    root = make.dataset("in", NAMES, samples).root
    for pattern, part, share in ((r"^cam\d", 0, 0.2), (r"_(day\d)_", 1, 0.25)):
        assert command("split", root, tmp_path / "out", "--group-by", pattern, "--val", share)[0] == 0
        val = list(md.open_dataset(tmp_path / "out", "val"))
        assert len(val) == 20 * share and {s.id.split("_")[part] for s in val} == {val[0].group}
    for pattern, status, words in (("(", 2, "no regular"), ("boat", 2, "finds nothing"), ("cam", 1, "finer")):
        found = command("split", root, tmp_path / "bad", "--group-by", pattern)
        assert found[0] == status and words in found[1]["error"]


@pytest.mark.parametrize("videos", [0, 5])
def test_held_out_images_are_labelled(make, tmp_path, videos):
    samples = [
        make.sample(f"s{k}x", k, NAMES, group=f"v{k % videos}" if videos else None).replace(
            labels="masks" if k < 10 else "none"
        )
        for k in range(30)
    ]
    _, dataset = split(make.dataset("in", NAMES, samples), tmp_path / "out")
    assert [record.labels for record in dataset.select("val").records()] == ["masks"] * 2
    assert dataset.splits.get("aside", 0) == (4 if videos else 0) and len(dataset) == 30


def test_machine_masks_that_are_held_out_are_boxes_again(make, command, tmp_path):
    classes, box, samples = md.ClassTable.from_names(NAMES), Object(1, "ship", (2, 2, 20, 20)), []
    made = box.replace(origin="machine", drawn=box.box).with_mask(np.ones((8, 8), bool), 5, 5)
    for k in range(5):
        plain = md.Sample.create(make.texture(k), None, [box], id=f"s{k}", source="own")
        samples.append(with_machine_masks(plain, [made], classes))
    root = make.dataset("in", NAMES, samples).root
    command("split", root, tmp_path / "split")
    command("merge", root, tmp_path / "remapped", "--remap", "train=val")
    for name in ("split", "remapped"):
        for sample in md.open_dataset(tmp_path / name):
            held_out = sample.split == "val"
            assert sample.objects == ((box,) if held_out else (made,))
            assert (sample.mask == 1).any() != held_out and (sample.labels == "boxes") == held_out


def test_two_videos_of_one_name_stay_whole_and_apart(make, command, tmp_path):
    for number, (card, frames) in enumerate({"a": 4, "b": 8}.items()):
        (tmp_path / card).mkdir()
        video = tmp_path / card / "DJI_0001.mp4"
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 1, (96, 64))
        for k in range(frames):
            writer.write(make.texture(100 * number + k))
        writer.release()
        command("frames", video, tmp_path / f"{card}-frames")
        for frame in (tmp_path / f"{card}-frames").glob("*.jpg"):
            frame.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2")
        (tmp_path / f"{card}-frames/classes.txt").write_text("ship")
        command("convert", tmp_path / f"{card}-frames", tmp_path / f"{card}-set")
    assert {record.group for record in md.open_dataset(tmp_path / "a-set").records()} == {"DJI_0001"}
    command("merge", tmp_path / "a-set", tmp_path / "b-set", tmp_path / "both")
    _, dataset = split(md.open_dataset(tmp_path / "both"), tmp_path / "out", val=0.3)
    assert Counter((r.source, r.split) for r in dataset.records()) == {
        ("a-frames", "val"): 4,
        ("b-frames", "train"): 8,
    }


def test_bursts_that_exif_turned_upright_stay_together(make, command, tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "classes.txt").write_text("ship")
    for k in range(15):
        tags = Image.Exif()
        tags[ExifTags.Base.Orientation] = 6
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2020:05:01 1{k % 5}:00:{k:02d}"
        Image.fromarray(make.texture(k)).save(source / f"{k}.jpg", exif=tags)
        (source / f"{k}.txt").write_text("0 0.5 0.5 0.2 0.2")
    command("convert", source, tmp_path / "in")
    result, dataset = split(md.open_dataset(tmp_path / "in"), tmp_path / "out")
    assert result.groups == 5 and len({int(id) % 5 for id in dataset.select("val").positions}) == 1
