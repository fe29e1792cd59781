"""Two published training recipes, reimplemented from their descriptions. Both read data/raw.

train_mnist_fast is by Tuomas Oikarinen (tuomaso/train_mnist_fast), and airbench93 is by Keller Jordan.
"""

import argparse
import time

import torch
from torch import nn

from pixelproof.arithmetic.rounding import has_bfloat16
from reference_tutorials import compute_accuracy, read_raw_dataset

AIRBENCH_BATCH_SIZE = 1024


def load_mnist_batches(dataset_name, batch_size, *, train):
    """Return a list of `(images, labels)` batches, normalized with the mean and std of MNIST."""
    images, labels = map(torch.tensor, read_raw_dataset(dataset_name, train))
    images = (images[:, None] / 255 - 0.1307) / 0.3081
    return list(zip(images.split(batch_size), labels.long().split(batch_size), strict=True))


def run_train_mnist_fast(dataset_name, seed):
    """Train for one epoch on a data set in MNIST's format, and print the training time and the test accuracy."""
    train_batches = load_mnist_batches(dataset_name, 256, train=True)
    test_batches = load_mnist_batches(dataset_name, 500, train=False)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # This triggers lazy imports before the timer starts.

    start_time = time.perf_counter()
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Conv2d(1, 24, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(24, 32, 3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(800, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
    )
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.7, 0.9))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, len(train_batches), cycle_momentum=False)
    for images, labels in train_batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), labels).backward()
        optimizer.step()
        schedule.step()
    print(f"trained in {time.perf_counter() - start_time:.2f} s")
    print(f"{compute_accuracy(network, test_batches):.2%} of the test images")


def build_airbench93_network():
    """Return the airbench93 network in channels-last layout, with the weights of its stem frozen."""
    stem = nn.Conv2d(3, 24, 2)
    stem.weight.requires_grad_(False)
    layers = [stem, nn.GELU()]
    for input_channels, width in ((24, 64), (64, 128), (128, 128)):
        layers += [
            nn.Conv2d(input_channels, width, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(width),
            nn.GELU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.GELU(),
        ]
    network = nn.Sequential(*layers, nn.MaxPool2d(3), nn.Flatten(), nn.Linear(128, 10, bias=False))
    return network.to(memory_format=torch.channels_last)


def estimate_airbench93_time(timed_steps_per_phase=4):
    """Time a few steps of airbench93, and print the extrapolated time of its 11 epochs.

    Like pixelproof's recipes, it uses bfloat16 if the processor supports it. Its augmentation and weight averaging are
    omitted, so the estimate is too low.
    """
    network = build_airbench93_network()
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.85, nesterov=True)
    raw_images, raw_labels = read_raw_dataset("cifar10", train=True)
    images = torch.tensor(raw_images[:AIRBENCH_BATCH_SIZE]).permute(0, 3, 1, 2) / 64 - 2
    labels = torch.tensor(raw_labels[:AIRBENCH_BATCH_SIZE])

    def time_step():
        start_time = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, has_bfloat16(images.device)):
            loss = nn.functional.cross_entropy(network(images), labels.long(), label_smoothing=0.2)
        loss.backward()
        optimizer.step()
        return time.perf_counter() - start_time

    time_step()  # The warm-up step is not counted.
    steps_per_epoch = 50_000 // AIRBENCH_BATCH_SIZE
    total_seconds = 0
    for epoch_count, is_stem_bias_trained in ((3, True), (8, False)):
        network[0].bias.requires_grad_(is_stem_bias_trained)
        step_seconds = sum(time_step() for _ in range(timed_steps_per_phase)) / timed_steps_per_phase
        total_seconds += epoch_count * steps_per_epoch * step_seconds
    print(f"would have trained in {total_seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(dest="peer", required=True)
    mnist_parser = subparsers.add_parser("train_mnist_fast")
    mnist_parser.add_argument("dataset_name", help="a directory in data/raw")
    mnist_parser.add_argument("seed", type=int)
    subparsers.add_parser("airbench93")
    arguments = parser.parse_args()
    if arguments.peer == "train_mnist_fast":
        run_train_mnist_fast(arguments.dataset_name, arguments.seed)
    else:
        estimate_airbench93_time()


if __name__ == "__main__":
    main()
