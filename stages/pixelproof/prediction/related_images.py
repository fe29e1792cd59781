"""Find copies and near-duplicates among scored images, and between them and a model's training images."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixelproof.conversion.fingerprints import compute_fingerprint
from pixelproof.core import paths
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Dataset, Indices
from pixelproof.formats.image_lists import compute_group_ids
from pixelproof.formats.model import ModelMetadata
from pixelproof.formats.preprocessing import Pixels, Shape
from pixelproof.splitting.components import find_components
from pixelproof.splitting.duplicate_pairs import find_duplicate_pairs
from pixelproof.splitting.holdout import compute_validation_mask
from pixelproof.splitting.near_duplicates import compute_thumbnails

CHUNK_SIZE = 256  # This many training images are in memory at a time.


@dataclass(frozen=True)
class ImageSignatures:
    """The data that duplicate detection needs, with one item per image.

    Attributes:
        fingerprints: The hashes of the preprocessed pixels.
        thumbnails: The output of `compute_thumbnails`.
        labels: The true class names.
    """

    fingerprints: list[bytes]
    thumbnails: Pixels
    labels: list[str]


def find_image_groups(signatures: ImageSignatures, shape: Shape, group_keys: list[str | int] | None = None) -> Indices:
    """Return a group id for each image. Copies, near-duplicates and images with equal `group_keys` share an id.

    `shape` is that of the preprocessed images from which `signatures` was computed.
    """
    image_count = len(signatures.labels)
    indices = np.arange(image_count)
    first_copy_indices = compute_group_ids(signatures.fingerprints)
    areas = np.full(image_count, math.prod(shape[1:]))
    near_duplicate_pairs, _ = find_duplicate_pairs(
        signatures.thumbnails, np.unique(first_copy_indices), areas, compute_group_ids(signatures.labels)
    )
    pairs = [np.column_stack([indices, first_copy_indices]), near_duplicate_pairs]
    if group_keys:
        pairs.append(np.column_stack([indices, compute_group_ids(group_keys)]))
    return find_components(image_count, np.concatenate(pairs))


def find_training_overlap(
    metadata: ModelMetadata, signatures: ImageSignatures, project_root: Path
) -> NDArray[np.bool_] | None:
    """Return, for each image, whether the model was trained on it or on a near-duplicate of it.

    The result is None if the project does not contain the preprocessed data set that the model was trained on.
    """
    dataset = _find_training_dataset(metadata, project_root)
    if dataset is None:
        return None
    training_signatures = _compute_training_signatures(dataset, metadata)
    all_signatures = ImageSignatures(
        fingerprints=signatures.fingerprints + training_signatures.fingerprints,
        thumbnails=np.concatenate([signatures.thumbnails, training_signatures.thumbnails]),
        labels=signatures.labels + training_signatures.labels,
    )
    group_ids = find_image_groups(all_signatures, metadata.preparation.shape)
    image_count = len(signatures.labels)
    return np.isin(group_ids[:image_count], group_ids[image_count:])


def _find_training_dataset(metadata: ModelMetadata, project_root: Path) -> Dataset | None:
    for directory in (project_root / paths.tensors("")).glob("[!.]*"):
        with suppress(InputError):  # The entry is a corrupt data set or another file, such as a digest.
            dataset = Dataset(directory, metadata.preparation)
            if dataset.metadata.digest == metadata.dataset_digest:
                return dataset
    return None


def _compute_training_signatures(dataset: Dataset, metadata: ModelMetadata) -> ImageSignatures:
    """Return the signatures of the training split, without the images that the run held out for validation."""
    train_split = dataset.splits["train"]
    validation_fraction = metadata.recipe.get("validation", 0)  # A probe has no such setting.
    indices = np.flatnonzero(~compute_validation_mask(train_split, validation_fraction))
    fingerprints = []
    thumbnail_chunks = []
    for start in range(0, len(indices), CHUNK_SIZE):
        images = train_split.images.read_pixels(indices[start : start + CHUNK_SIZE])
        fingerprints += [compute_fingerprint(image.tobytes()) for image in images]
        thumbnail_chunks.append(compute_thumbnails(images))
    labels = [metadata.classes[label] for label in train_split.labels[indices]]
    return ImageSignatures(fingerprints, np.concatenate(thumbnail_chunks), labels)
