"""Paste ships, add fog, and take the pastes out again: python examples/paste_in_python.py DATASET"""

import sys

import numpy as np

import maritime_data as md
from maritime_data.augment import undo

dataset = md.open_dataset(sys.argv[1], split="train")
paste = md.CopyPaste(dataset, paste=["ship"], on=["water"], count=4, seed=0)

sample = dataset[0]
augmented = paste(sample, epoch=3)
for record in augmented.pastes:
    print(f"{record.label} from {record.donor.sample} at {record.foot}, scaled by {record.scale:.2f}")

foggy = md.fog(augmented, np.random.default_rng(0))
print("Objects in the fog:", [item.label for item in foggy.objects if item.pasted])
print("Undone exactly:", np.array_equal(undo(augmented).image, sample.image))
