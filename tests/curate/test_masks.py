import numpy as np

import maritime_data as md
from maritime_data.dataset import Object, Sample, without_machine_masks
from maritime_data.dataset.boxes import window


def test_an_outline_of_water_that_runs_across_a_boat_does_not_claim_it(make, tmp_path):
    image = np.full((120, 200, 3), (70, 100, 130), np.uint8)
    image[50:62, 30:90], image[42:50, 45:70] = 25, 250
    objects = [Object.from_mask(1, "water", np.ones((120, 200), bool)), Object(2, "ship", (29, 40, 92, 63))]
    sample = Sample.create(image, None, objects, id="a")
    dataset = make.dataset("in", ["background", "ship", "water"], [sample])
    md.add_masks(dataset, tmp_path / "out", runner=md.Runner(1))
    assert md.open_dataset(tmp_path / "out")[0].objects[1].origin == "machine"


def test_good_cut_outs_are_marked_and_empty_water_stays_a_box(make, command, tmp_path):
    image, box = np.full((120, 200, 3), (70, 100, 130), np.uint8), (29, 40, 92, 63)
    image[50:62, 30:90], image[42:50, 45:70] = 25, 250
    objects = [
        Object(1, "ship", box, attributes={"difficult": False}),
        Object(2, "ship", (140, 80, 180, 100)),
    ]
    mask = np.zeros(image.shape[:2], np.uint8)
    for item in objects:
        mask[window(item.box)] = 255
    dataset = make.dataset(
        "in", ["background", "ship"], [Sample.create(image, mask, objects, id="a", labels="boxes")]
    )
    assert command("masks", dataset.root, tmp_path / "out")[0] == 0
    sample = md.open_dataset(tmp_path / "out")[0]
    boat, nothing = sample.objects
    assert (
        boat.origin == "machine" and set(boat.attributes) == {"difficult", "score"} and nothing == objects[1]
    )
    assert ((sample.mask[window(boat.box)] == 1) == boat.mask).all() and (
        (sample.mask == 0) == (mask == 0)
    ).all()
    assert md.open_dataset(tmp_path / "out").manifest.history[-1].settings["segmenter"] == "GrabCut"
    labelled = without_machine_masks(sample, dataset.classes)
    assert boat.box != box and labelled.objects == tuple(objects) and labelled.labels == "boxes"
    assert (labelled.mask == mask).all()
    command("masks", dataset.root, tmp_path / "out", "--min-score", 1)
    assert md.open_dataset(tmp_path / "out")[0].objects == tuple(objects)
    assert command("masks", dataset.root, tmp_path / "out", "--class", "shop")[0] == 2
