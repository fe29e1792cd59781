"""Read or classify a directory of images with torchvision's ImageFolder and a DataLoader, as a timing reference."""

import argparse

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from reference_tutorials import TUTORIALS


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["read", "predict"])
    parser.add_argument("directory")
    parser.add_argument("image_size", type=int)
    parser.add_argument("worker_count", type=int)
    arguments = parser.parse_args()

    resize = transforms.Resize((arguments.image_size, arguments.image_size))
    transform = transforms.Compose([resize, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    network = TUTORIALS["cifar10_lenet"].network().eval()  # It is untrained, because weights do not affect its speed.
    batch_size = 16 if "photos" in arguments.directory else 256
    dataset = datasets.ImageFolder(arguments.directory, transform)
    for images, _ in DataLoader(dataset, batch_size, num_workers=arguments.worker_count):
        if arguments.task == "predict":
            confidences, labels = network(images).softmax(1).max(1)
            for label, confidence in zip(labels.tolist(), confidences.tolist(), strict=True):
                print(label, confidence)


if __name__ == "__main__":
    main()
