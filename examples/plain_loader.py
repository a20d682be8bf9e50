"""Read a dataset folder with Pillow alone: python examples/plain_loader.py DATASET"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

root = Path(sys.argv[1])
names = {entry["id"]: entry["name"] for entry in json.loads((root / "dataset.json").read_bytes())["classes"]}
for path in sorted((root / "images/train").iterdir()):
    image = np.asarray(Image.open(path).convert("RGB"))
    mask = np.asarray(Image.open(root / "masks/train" / f"{path.stem}.png"))  # the palette index is the id
    print(path.stem, image.shape, [names.get(id, "ignore") for id in np.unique(mask)])
