"""Cityscapes and IDD."""

import numpy as np
import pytest
from PIL import Image
from source_files import HEIGHT, WIDTH, Converted, blocks, convert, frame_of, refusal

import maritime_data as md

TRAIN_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]


def official(root, sample, kind):
    return np.array(
        Image.open(root / f"gtFine/{sample.split}/{sample.id.split('_')[0]}/{sample.id}_gtFine_{kind}.png")
    )


def polygons(*entries):
    """A polygon file of (label, x0, y0, x1, y1) half-open boxes."""
    objects = [
        {"label": label, "polygon": [[x0, y0], [x1 - 1, y0], [x1 - 1, y1 - 1], [x0, y1 - 1]]}
        for label, x0, y0, x1, y1 in entries
    ]
    return {"imgWidth": WIDTH, "imgHeight": HEIGHT, "objects": objects}


def city(split="train", **files):
    stem = f"{split}/ulm/ulm_000001_000019"
    labels = {f"gtFine/{stem}_gtFine_{k}.{'json' if k == 'polygons' else 'png'}": v for k, v in files.items()}
    return {f"leftImg8bit/{stem}_leftImg8bit.png": None, **labels}


def drive(number, content, ending="gtFine_polygons.json"):
    return {
        f"leftImg8bit/train/{number}/frame1_leftImg8bit.jpg": None,
        f"gtFine/train/{number}/frame1_{ending}": content,
    }


def test_real_masks_and_instances_equal_the_official_pngs(shared_data, tmp_path):
    root = shared_data / "cityscapes"
    result = Converted(root, tmp_path / "out", images="link")
    table = np.full(256, 255, np.uint8)
    table[TRAIN_IDS] = range(19)
    assert result.summary.splits == {"train": 8, "val": 3}
    for sample in result:
        assert np.array_equal(sample.mask, table[official(root, sample, "labelIds")])
        instances = official(root, sample, "instanceIds")
        counts = np.bincount(instances.ravel())
        values = [v for v in counts.nonzero()[0] if (v if v < 1000 else v // 1000) in TRAIN_IDS[11:]]
        for value, item in zip(values, sample.objects, strict=True):
            x0, y0, x1, y1 = item.box
            assert np.array_equal(item.mask, instances[y0:y1, x0:x1] == value)
            assert (item.area, item.crowd) == (counts[value], value < 1000)
    camera = result["aachen_000001_000019"].calibration
    assert (camera.pitch, camera.height, camera.cy) == (0.038, 1.22, 513.137)
    assert [result.classes[name].kind for name in ("pole", "traffic sign", "road")] == [
        "thing",
        "thing",
        "stuff",
    ]


def test_real_polygons_come_close_to_the_official_pngs(shared_data, tmp_path):
    root = shared_data / "cityscapes"
    result = Converted(root, tmp_path / "out", images="link", polygons=True, full_ids=True)
    assert (result.counted("from polygons"), result.counted("from label PNGs")) == (8, 3)
    for sample in result:
        assert (sample.mask == official(root, sample, "labelIds")).mean() >= 0.994


def test_real_idd_lite_keeps_its_values_and_drives(shared_data, tmp_path):
    result = Converted(shared_data / "idd-lite", tmp_path / "out", images="link")
    names = "drivable, non-drivable, living thing, vehicle, roadside object, far object, sky"
    assert (", ".join(result.classes.names), result.summary.splits) == (names, {"train": 468, "val": 204})
    for sample in result.dataset[::40]:
        path = f"idd-lite/gtFine/{sample.split}/{sample.id.replace('_', '/', 1)}_label.png"
        assert np.array_equal(sample.mask, Image.open(shared_data / path))
        assert sample.id.startswith(f"{sample.group}_")


def test_pngs_are_preferred_and_16_bit_instances_stay_apart(tmp_path):
    instances = blocks((26000, 0, 0, 9, 9), (26001, 9, 0, 20, 9), (24, 30, 0, 33, 3), base=7, dtype=np.uint16)
    labels = blocks((26, 0, 0, 20, 9), (24, 30, 0, 33, 3), base=7)
    result = convert(tmp_path, city(labelIds=labels, instanceIds=instances, polygons=polygons()))
    found = [(item.label, item.area, item.crowd) for item in result[0].objects]
    assert found == [("person", 9, True), ("car", 81, False), ("car", 99, False)]
    assert (result.counted("from label PNGs"), result[0].id, result[0].group) == (
        1,
        "ulm_000001_000019",
        "ulm_000001",
    )


def test_polygons_follow_the_official_rules(tmp_path):
    document = polygons(
        ("bus", 2, 2, 4, 4),
        ("car", 0, 0, 20, 20),
        ("license plate", 5, 5, 9, 9),
        ("polegroup", 10, 0, 20, 20),
        ("persongroup", 30, 0, 40, 9),
        ("sky", 0, 0, WIDTH, HEIGHT),
    )
    document["objects"][-1]["deleted"] = 1
    result = convert(tmp_path, city(polygons=document))
    sample = result[0]
    assert np.array_equal(sample.mask, blocks((13, 0, 0, 10, 20), (11, 30, 0, 40, 9), base=255))
    assert [(item.label, item.crowd) for item in sample.objects] == [("car", False), ("person", True)]
    assert np.array_equal(frame_of(sample, sample.objects[0]), sample.mask == 13)
    assert (result.counted("wholly covered"), result.counted("deleted")) == (1, 1)


def test_a_frame_may_have_over_255_polygons(tmp_path):
    cars = [("car", x, y, x + 2, y + 2) for x in range(0, 60, 3) for y in range(0, 45, 3)]
    assert [item.box for item in convert(tmp_path, city(polygons=polygons(*cars)))[0].objects] == [
        c[1:] for c in cars
    ]


@pytest.mark.parametrize("full_ids", [False, True])
def test_public_test_frames_are_unlabelled(tmp_path, full_ids):
    files = city("test", labelIds=blocks((1, 0, 40, WIDTH, HEIGHT), base=3))
    sample = convert(tmp_path, files, full_ids=full_ids)[0]
    assert (sample.labels, (sample.mask == 255).all()) == ("none", True)


def test_test_frames_with_real_labels_keep_them(tmp_path):
    assert convert(tmp_path, city("test", labelIds=blocks(base=7)))[0].labels == "masks"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (city(polygons=polygons(("ship", 0, 0, 5, 5))), "objects[0]: 'ship' is no Cityscapes label"),
        (city(labelIds=blocks(base=99)), "the value 99"),
        (city(labelIds=blocks()[:9]), "for a 64×9 image"),
        (dict(list(city(labelIds=blocks()).items())[1:]), "_leftImg8bit is missing"),
    ],
)
def test_bad_frames_are_named(tmp_path, files, cause):
    assert cause in refusal(tmp_path, files)


def test_other_classes_may_use_the_layout(tmp_path):
    files = city(labelIds=blocks((2, 0, 0, 9, 9)), instanceIds=blocks((2000, 0, 0, 9, 9), dtype=np.uint16))
    result = convert(
        tmp_path, files | {"label_colors.txt": "0 0 0 background\n0 0 9 water\n9 0 0 cargo ship\n"}
    )
    assert (result[0].objects[0].label, result[0].mask[0, 0]) == ("cargo ship", 2)


@pytest.mark.parametrize(
    ("options", "count", "rickshaw", "void"),
    [
        ({}, 26, 8, 255),
        ({"level": 1}, 7, 3, 255),
        ({"level": 2}, 16, 7, 255),
        ({"level": 4}, 30, 10, 255),
        ({"full_ids": True}, 40, 11, 39),
    ],
)
def test_idd_polygons_at_each_level(tmp_path, options, count, rickshaw, void):
    document = polygons(
        ("road", 0, 0, WIDTH, HEIGHT),
        ("autorickshaw", 5, 5, 20, 20),
        ("license plate", 8, 8, 10, 10),
        ("ufo", 0, 0, 9, 9),
    )
    result = convert(tmp_path, drive(7, document) | drive(12, document), **options)
    assert (len(result.classes), sorted(result.splits)) == (count, ["12_frame1", "7_frame1"])
    assert np.array_equal(result[0].mask, blocks((rickshaw, 5, 5, 20, 20), (void, 8, 8, 10, 10)))
    assert (result[0].objects[0].area, result.counted("unknown label")) == (221, 2)


def test_idd_pngs_give_coarser_levels_but_not_finer(tmp_path):
    files = drive(7, blocks((9, 0, 0, 5, 5), (255, 9, 9, 12, 12)), "gtFine_labellevel3Ids.png")
    assert "no PNG that gives level4Id" in refusal(tmp_path, files, level=4)
    assert np.array_equal(
        convert(tmp_path, files, level=1)[0].mask, blocks((3, 0, 0, 5, 5), (255, 9, 9, 12, 12))
    )


def test_an_option_of_another_format_is_refused(tmp_path):
    with pytest.raises(md.UsageError, match="--level is for idd"):
        convert(tmp_path, city(labelIds=blocks()), level=2)


def test_a_list_of_train_classes_does_not_change_what_label_ids_mean(tmp_path):
    result = convert(tmp_path, city(labelIds=blocks(base=7)) | {"classes.txt": "road\nsidewalk"})
    assert (len(result.classes), result[0].mask.max()) == (19, 0)


def test_idd_is_told_by_its_labels_where_drives_were_renamed(tmp_path):
    result = convert(tmp_path, drive("monday", polygons(("autorickshaw", 5, 5, 20, 20))))
    assert (result.source.format, result[0].id) == ("idd", "monday_frame1")
