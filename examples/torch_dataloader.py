"""Our Dataset in your own training loop: `python examples/torch_dataloader.py DATASET`."""

import sys

import torch
from torch.utils.data import DataLoader

import maritime_data as md
from maritime_data.models import create_model
from maritime_data.training import TrainingSet, Views, collate


def main(folder: str, epochs: int = 2, workers: int = 2) -> list[float]:
    dataset = md.open_dataset(folder, split="train")
    paste = md.CopyPaste(dataset, count=8, seed=0)
    data = TrainingSet(dataset, paste, views=Views(size=(128, 128), scales=(0.75, 1.33), flip=0.5), seed=0)

    torch.manual_seed(0)
    loader = DataLoader(
        data, 4, shuffle=True, collate_fn=collate, num_workers=workers, persistent_workers=workers > 0
    )
    model = create_model("small", num_classes=len(data.classes))
    optimiser = torch.optim.AdamW(model.parameters())
    means = []
    for epoch in range(epochs):
        data.set_epoch(epoch)  # with a DistributedSampler, call its set_epoch too
        total = 0.0
        for images, targets in loader:
            # Any other network: cross_entropy(network(images), targets["mask"]), which ignores -100.
            loss = sum(model(images, targets).values())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        means.append(total / len(loader))
        print(f"epoch {epoch}: loss {means[-1]:.3f}")
    return means


if __name__ == "__main__":
    main(sys.argv[1])
