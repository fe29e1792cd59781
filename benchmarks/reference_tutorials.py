"""Train one of the five tutorials in plain PyTorch, as a reference for accuracy and time.

Like the tutorials, it loads one PIL image at a time through a DataLoader, and uses the default optimizers and memory
layout. It reads data/raw, and shares no code with the pipeline.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn, optim
from torch.utils.data import DataLoader, Dataset, Subset
from torchvision import transforms


def build_network(channel_counts, feature_counts, padding=0):
    """Return 5x5 convolution blocks between `channel_counts`, followed by linear layers between `feature_counts`."""
    layers = []
    for input_count, output_count in pairwise(channel_counts):
        layers += [nn.Conv2d(input_count, output_count, 5, padding=padding), nn.ReLU(), nn.MaxPool2d(2)]
    layers.append(nn.Flatten())
    for input_count, output_count in pairwise(feature_counts):
        layers += [nn.Linear(input_count, output_count), nn.ReLU()]
    return nn.Sequential(*layers[:-1])  # The logits have no ReLU.


@dataclass
class Tutorial:
    """The recipe of one tutorial. An interval is in steps, and 0 disables it."""

    data: str  # This is the name of a directory in data/raw.
    mean: float
    std: float
    network: Callable
    optimizer: Callable
    batch_size: int
    epochs: int
    evaluation_interval: int = 0
    evaluation_image_count: int = 10_000
    checkpoint_interval: int = 0


TUTORIALS = {
    "mnist_cnn": Tutorial(
        data="mnist",
        mean=0,
        std=1,
        network=partial(build_network, [1, 16, 32], [1568, 10], padding=2),
        optimizer=optim.Adam,
        batch_size=50,
        epochs=1,
        evaluation_interval=100,
        evaluation_image_count=2000,
    ),
    "mnist_mlp": Tutorial(
        data="mnist",
        mean=0.1307,
        std=0.3081,
        network=partial(build_network, [], [784, 28, 10]),
        optimizer=optim.Adam,
        batch_size=1,
        epochs=1,
        checkpoint_interval=1000,
    ),
    "mnist_convnet": Tutorial(
        data="mnist",
        mean=0.1307,
        std=0.3081,
        network=partial(build_network, [1, 10, 20], [320, 10]),
        optimizer=partial(optim.SGD, lr=0.01, momentum=0.5),
        batch_size=64,
        epochs=10,
        evaluation_interval=938,
    ),
    "cifar10_lenet": Tutorial(
        data="cifar10",
        mean=0.5,
        std=0.5,
        network=partial(build_network, [3, 6, 16], [400, 120, 84, 10]),
        optimizer=partial(optim.SGD, lr=0.001, momentum=0.9),
        batch_size=4,
        epochs=3,
    ),
    "mnist_wide": Tutorial(
        data="mnist",
        mean=0.5,
        std=0.5,
        network=partial(build_network, [1, 28, 56], [896, 1024, 10]),
        optimizer=optim.Adam,
        batch_size=32,
        epochs=3,
    ),
}


def read_raw_dataset(name, train):
    """Return uint8 images of shape (image_count, height, width[, channels]) and their labels, from data/raw/`name`."""
    directory = Path("data/raw", name)
    if name == "cifar10":
        paths = sorted(directory.glob("data_batch_*.bin" if train else "test_batch.bin"))
        records = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, 3073)
        return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
    prefix = "train" if train else "t10k"
    images = np.fromfile(directory / f"{prefix}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 28, 28)
    labels = np.fromfile(directory / f"{prefix}-labels-idx1-ubyte", np.uint8, offset=8)
    return images, labels


class TutorialDataset(Dataset):
    """One split of a tutorial's data. Like torchvision's data sets, it converts each image through PIL."""

    def __init__(self, tutorial, train):
        self.images, self.labels = read_raw_dataset(tutorial.data, train)
        steps = [transforms.ToTensor()]
        if tutorial.mean:
            steps.append(transforms.Normalize(tutorial.mean, tutorial.std))
        self.transform = transforms.Compose(steps)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


@torch.no_grad()
def compute_accuracy(network, batches):
    """Return the accuracy of `network` on `(images, labels)` batches, from 0 to 1."""
    is_correct = torch.cat([network(images).argmax(1) == labels for images, labels in batches])
    return is_correct.double().mean().item()


def train_tutorial(name):
    """Train the tutorial `name`, and print its training time and its test accuracy."""
    tutorial = TUTORIALS[name]
    train_dataset = TutorialDataset(tutorial, train=True)
    test_dataset = TutorialDataset(tutorial, train=False)
    evaluation_batches = DataLoader(Subset(test_dataset, range(tutorial.evaluation_image_count)), 100)
    if tutorial.evaluation_image_count < len(test_dataset):
        evaluation_batches = list(evaluation_batches)  # The tutorial that evaluates a subset preloads it as a tensor.

    start_time = time.perf_counter()
    torch.manual_seed(1)
    network = tutorial.network()
    optimizer = tutorial.optimizer(network.parameters())
    step = 0
    # The running loss, the evaluations and the checkpoints are unused. They are part of the tutorials' training time.
    running_loss = 0.0
    for _ in range(tutorial.epochs):
        for images, labels in DataLoader(train_dataset, tutorial.batch_size, shuffle=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(images), labels)
            loss.backward()
            optimizer.step()
            step += 1
            running_loss += loss.item()
            if tutorial.evaluation_interval and step % tutorial.evaluation_interval == 0:
                compute_accuracy(network, evaluation_batches)
            if tutorial.checkpoint_interval and step % tutorial.checkpoint_interval == 0:
                with tempfile.TemporaryFile() as file:
                    torch.save([network.state_dict(), optimizer.state_dict()], file)
    print(f"{name}: trained in {time.perf_counter() - start_time:.2f} s")
    accuracy = compute_accuracy(network, DataLoader(test_dataset, 100))
    print(f"{name}: {accuracy:.2%} of {len(test_dataset):,} test images are correct")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TUTORIALS)
    train_tutorial(parser.parse_args().name)


if __name__ == "__main__":
    main()
