"""Pasting before torchvision's v2 transforms: `python examples/torch_transforms.py DATASET`."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import maritime_data as md


class Scenes(torch.utils.data.Dataset):
    """A loader that knows only files and arrays."""

    def __init__(self, folder: Path, paste: md.CopyPaste) -> None:
        self.images = sorted((folder / "images" / "train").iterdir())
        self.masks = folder / "masks" / "train"
        self.paste = paste
        self.epoch = torch.tensor(0).share_memory_()  # shared, so that persistent workers see it change
        self.transforms = v2.Compose(
            [
                v2.RandomCrop(128, pad_if_needed=True, fill={tv_tensors.Mask: 255, "others": 0}),
                v2.RandomHorizontalFlip(),
                v2.ColorJitter(brightness=0.2, contrast=0.2),
                v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64}, scale=True),
            ]
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        path = self.images[index]
        image = np.array(Image.open(path).convert("RGB"))
        mask = np.array(Image.open(self.masks / f"{path.stem}.png"))
        # Paste first: a crop or a flip would hide the perspective that sizes the pastes.
        pasted = self.paste.on_arrays(image, mask, key=path.stem, epoch=int(self.epoch))
        return self.transforms(v2.functional.to_image(pasted.image), tv_tensors.Mask(pasted.mask))


def main(folder: str) -> tuple[torch.Tensor, torch.Tensor]:
    scenes = Scenes(Path(folder), md.CopyPaste(md.open_dataset(folder), count=8, seed=0))
    for epoch in range(2):
        scenes.epoch.fill_(epoch)
        for images, masks in torch.utils.data.DataLoader(scenes, batch_size=4, shuffle=True):
            print(f"epoch {epoch}: images {tuple(images.shape)}, masks {tuple(masks.shape)}")
    return images, masks


if __name__ == "__main__":
    main(sys.argv[1])
