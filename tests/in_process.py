"""Preprocess and train in the test's own process, for tests that do not need DVC."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from pixelproof.conversion.convert import convert_collection
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import save_model
from pixelproof.runtime.checkpoints import CheckpointStore
from pixelproof.runtime.distributed import DistributedContext
from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source
from pixelproof.training import run_setup
from pixelproof.training.batches import Batches
from pixelproof.training.loop import fit
from pixelproof.training.model_summary import build_model_metadata
from pixelproof.training.saving import extract_weights
from pixelproof.training.session import Session
from pixelproof.training.settings import Run
from pixelproof.training.subsets import choose_subsets
from projects import build_idx_files

DEFAULT_TEST_COUNT = 10


def preprocess_path(path, **settings):
    """Preprocess the source at `path` into a new sibling directory, and return the Dataset."""
    source = Source(path=str(path), **settings)
    output_directory = Path(tempfile.mkdtemp(dir=path.parent)) / "tensors"
    convert_collection(read_source(source), source, "datasets.mine", output_directory)
    return Dataset(output_directory)


def preprocess_arrays(directory, images, labels, test=DEFAULT_TEST_COUNT, **settings):
    """Write the arrays to `directory` as IDX files, and preprocess them. The last `test` images are the test split."""
    directory.mkdir()
    for name, content in build_idx_files(images, labels, test).items():
        (directory / name).write_bytes(content)
    return preprocess_path(directory, **settings)


def create_noise_dataset(directory, train_count, image_size, **settings):
    """Return a Dataset of square grayscale images of uniform noise, in 10 classes."""
    image_count = train_count + DEFAULT_TEST_COUNT
    images = np.random.default_rng(0).integers(256, size=(image_count, image_size, image_size))
    return preprocess_arrays(directory, images, np.arange(image_count) % 10, **settings)


def list_dataset_contents(dataset):
    """Return the split name, class name and pixel bytes of each image, sorted so that the row order is irrelevant."""
    metadata = dataset.metadata
    return sorted(
        (split_name, metadata.classes[label], metadata.preparation.denormalize(image).tobytes())
        for split_name, split in dataset.splits.items()
        for image, label in zip(split.images, split.labels, strict=True)
    )


class Training:
    """The steps of stages/train.py. Setup and `fit` are separate, so that a test can access the untrained network.

    Two instances with the same data set and settings share a checkpoint, which is not deleted after `fit`.
    """

    def __init__(self, dataset, **settings):
        torch.set_num_threads(1)
        self.run = run_setup.resolve_run_settings(Run(dataset="mine", **settings), dataset.metadata, "runs.mine")
        checkpoints = CheckpointStore(
            dataset.directory / "checkpoint", self.run.model_dump_json(), **self.run.checkpoint.model_dump()
        )
        world = DistributedContext(torch.device("cpu"))
        self.session = Session(self.run, world, checkpoints, len(dataset.metadata.classes))
        self.data = choose_subsets(dataset, self.run)
        with self.session.use_arithmetic():
            self.network = run_setup.create_network(self.run, dataset.metadata, "runs.mine")
            run_setup.initialize_network(self.network, self.run, self.data.train)

    def create_batches(self):
        """Return the batches that `fit` trains on."""
        return Batches(self.data.train, self.run, self.session.world, self.network)

    def fit(self):
        """Train `self.network`, and return the MetricsLogger."""
        with self.session.use_arithmetic():
            return fit(self.network, self.run, self.data, self.session)


def save_trained_model(training, dataset, path):
    """Run `training`, write its model file to `path`, and return `path`."""
    curve = training.fit()
    metadata = build_model_metadata(training.network, training.run, dataset.metadata, curve.batches)
    save_model(path, extract_weights(training.network), metadata)
    return path
