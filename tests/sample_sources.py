"""Sample data and helpers that the tests of the readers share."""

import numpy as np

from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source
from projects import generate_scene, save_image

# This data set has 12 training images and 6 test images of shape (12, 12, 3). Tests store it in different layouts.
CLASSES = ["elm", "fir", "oak"]
SAMPLES = [(index, CLASSES[index % 3], "train" if index < 12 else "test") for index in range(18)]
IMAGES = np.array([generate_scene(index, 12) for index in range(len(SAMPLES))])
EXPECTED_CONTENTS = sorted(
    (split, label, IMAGES[index].transpose(2, 0, 1).tobytes()) for index, label, split in SAMPLES
)

CIFAR_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
NOISE_IMAGES = np.random.default_rng(0).integers(256, size=(30, 3, 32, 32), dtype=np.uint8)


def read_collection(path, **settings):
    """Return the collection at `path`, without decoding any image."""
    return read_source(Source(path=str(path), **settings))


def write_cifar_files(directory):
    """Write NOISE_IMAGES as two CIFAR-10 training batches and one test batch of 10 images. Return `directory`."""
    directory.mkdir()
    records = [bytes([index % 10]) + image.tobytes() for index, image in enumerate(NOISE_IMAGES)]
    for start, name in [(0, "data_batch_1.bin"), (10, "data_batch_2.bin"), (20, "test_batch.bin")]:
        (directory / name).write_bytes(b"".join(records[start : start + 10]))
    return directory


def write_image_files(root, *names):
    """Write a different 32x32 grayscale PNG to each relative path in `names`, whatever its extension. Return `root`."""
    for index, name in enumerate(names):
        save_image(root / name, NOISE_IMAGES[index, 0], format="png")
    return root
