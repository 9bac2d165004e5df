"""A convolutional network that passes 90% test accuracy on Fashion-MNIST.

    python fashion_cnn.py FOLDER

FOLDER holds the data set's four idx files, gzipped or not. Debian's dataset-fashion-mnist puts them in
/usr/share/datasets/fashion-mnist. The data set is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando.
"""

import argparse
import gzip
import math
import sys
import zlib
from pathlib import Path

import numpy as np

import tapegrad as tg
from tapegrad import nn
from tapegrad.utils.data import DataLoader, TensorDataset


def read_idx(folder: Path, name: str, rank: int) -> tg.Tensor:
    """An idx file is 0, 0, 8 (for bytes), the rank, the big-endian sizes, and then the values."""
    path = folder / name if (folder / name).exists() else folder / f"{name}.gz"
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        sys.exit(f"cannot read {path}: {error}")
    shape = [int.from_bytes(content[4 * i : 4 * i + 4], "big") for i in range(1, rank + 1)]
    values = content[4 + 4 * rank :]
    if content[:4] != bytes([0, 0, 8, rank]) or len(values) != math.prod(shape):
        sys.exit(f"{path} is not a whole idx file of bytes in {rank} dimensions")
    return tg.tensor(np.frombuffer(values, np.uint8).reshape(shape))


def read_split(folder: Path, split: str) -> TensorDataset:
    images, labels = (
        read_idx(folder, f"{split}-images-idx3-ubyte", 3),
        read_idx(folder, f"{split}-labels-idx1-ubyte", 1),
    )
    return TensorDataset(images[:, None] / 255, labels.long())


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d(2), nn.ReLU())


@tg.no_grad()
def accuracy(model: nn.Module, data: TensorDataset) -> float:
    model.eval()
    right = sum((model(images).argmax(1) == labels).sum().item() for images, labels in DataLoader(data, 256))
    return right / len(data)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    train, test = (read_split(arguments.folder, split) for split in ("train", "t10k"))

    tg.manual_seed(0)
    model = nn.Sequential(
        block(1, 32),
        block(32, 64),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(128, 10),
    )
    batches = DataLoader(train, batch_size=64, shuffle=True)
    optimizer = tg.optim.AdamW(model.parameters())
    schedule = tg.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=arguments.epochs * len(batches))
    for epoch in range(1, arguments.epochs + 1):
        model.train()
        for images, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: test accuracy {accuracy(model, test):.2%}")


if __name__ == "__main__":
    main()
