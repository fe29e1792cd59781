"""Convert a collection to a stored data set, in passes that each keep only a few images in memory."""

import hashlib
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pixelproof.conversion.classes import assign_class_indices
from pixelproof.conversion.high_resolution import choose_high_resolution, write_high_resolution
from pixelproof.conversion.image_statistics import choose_training_levels, derive_preprocessing
from pixelproof.conversion.splits import assign_splits, find_duplicate_links
from pixelproof.conversion.spool import DEFAULT_SIZE, Spool, find_native_size
from pixelproof.core.files import write_json
from pixelproof.errors import InputError
from pixelproof.formats.dataset import (
    HIGH_RESOLUTION_DIRECTORY,
    DatasetMetadata,
    Fingerprints,
    Indices,
    RelatedPair,
    get_array_path,
    write_images,
    write_metadata,
)
from pixelproof.formats.preprocessing import FULL_16_BIT_RANGE, Preprocessing, Shape
from pixelproof.sources.collection import Collection
from pixelproof.sources.settings import Source
from pixelproof.splitting.assignment import compute_group_keys
from pixelproof.splitting.leakage import find_related_pairs


@dataclass(frozen=True)
class SplitColumns:
    """One entry for each image of a split, in the stored order. The fingerprints are those that `Spool` describes."""

    names: list[str]
    labels: Indices
    group_keys: Fingerprints
    fingerprints: Fingerprints
    content_fingerprints: Fingerprints


@dataclass(frozen=True)
class ConversionResult:
    """What the reports need from a converted data set.

    It maps no file, because Windows cannot rename a directory that contains a memory-mapped file.
    """

    metadata: DatasetMetadata
    splits: dict[str, SplitColumns]
    related_pairs: list[RelatedPair]


def convert_collection(
    collection: Collection, source: Source, settings_key: str, output_directory: Path
) -> ConversionResult:
    """Decode, split and normalize the images of `collection`, and write the data set.

    Args:
        collection: The images and their labels.
        source: The data set's settings.
        settings_key: The key of `source` in params.yaml, such as `datasets.mnist`, for error messages.
        output_directory: The directory to create. Its parent must exist.
    """
    # Invalid labels are rejected before the slow decoding. The check is repeated for the readable images.
    assign_class_indices(collection.items, source, collection.numbered_classes)
    image_size = source.size or find_native_size(collection)
    spool = _create_spool(collection, source, image_size, settings_key, output_directory)
    class_names, labels = assign_class_indices(spool.items, source, collection.numbered_classes)

    links = find_duplicate_links(spool, labels, source, collection.summary)
    group_names = [item.group for item in spool.items]
    original_sizes = spool.original_areas * 2**32 + spool.file_sizes  # The file size breaks ties between equal areas.
    group_keys = compute_group_keys(group_names, spool.content_fingerprints, original_sizes, links)
    rows_by_split = assign_splits(spool.items, labels, group_keys, source, collection.summary)

    levels = FULL_16_BIT_RANGE
    if any(spool.value_ranges):
        levels = choose_training_levels(spool.value_ranges, rows_by_split["train"])
        spool.apply_levels(levels)
    preprocessing = derive_preprocessing(spool, rows_by_split["train"], levels, source, settings_key)

    splits = {split: _select_columns(spool, labels, group_keys, rows) for split, rows in rows_by_split.items()}
    for split, rows in rows_by_split.items():
        _write_split_images(output_directory, split, spool, rows, preprocessing, source.dtype)
        _write_split_columns(output_directory, split, splits[split])
    digest = hashlib.sha256(_serialize_training_inputs(preprocessing, class_names, splits))

    high_resolution = None if image_size else choose_high_resolution(preprocessing, spool.original_areas, source)
    if high_resolution:
        _check_disk_space(len(spool), high_resolution.shape, 1, settings_key, output_directory)
        copy_directory = output_directory / HIGH_RESOLUTION_DIRECTORY
        fingerprints_by_split = write_high_resolution(copy_directory, high_resolution, spool, rows_by_split)
        digest.update(_serialize_high_resolution_inputs(high_resolution, fingerprints_by_split))

    metadata = DatasetMetadata(
        classes=class_names,
        preparation=preprocessing,
        counts={split: np.bincount(splits[split].labels, minlength=len(class_names)).tolist() for split in splits},
        digest=digest.hexdigest(),
        reading=str(collection.summary),
        high_resolution=high_resolution,
    )
    related_pairs = find_related_pairs(rows_by_split, labels, spool.fingerprints, group_names, links)
    write_metadata(output_directory, metadata, related_pairs)
    spool.delete_files()
    return ConversionResult(metadata, splits, related_pairs)


def _create_spool(
    collection: Collection, source: Source, image_size: tuple[int, int] | None, settings_key: str, directory: Path
) -> Spool:
    """Check the free disk space, create `directory`, and decode the images at `image_size` or at DEFAULT_SIZE."""
    channel_count = source.choose_channel_count(collection.shape[0] if collection.shape else 3)
    height, width = image_size or (DEFAULT_SIZE, DEFAULT_SIZE)
    shape = (channel_count, height, width)
    bytes_per_value = 1 + np.dtype(source.dtype).itemsize  # The spool needs one byte in addition to the stored value.
    _check_disk_space(len(collection.items), shape, bytes_per_value, settings_key, directory.parent)
    directory.mkdir()
    return Spool(collection, source, shape, directory)


def _check_disk_space(image_count: int, shape: Shape, bytes_per_value: int, settings_key: str, directory: Path) -> None:
    """Raise InputError if the file system of `directory` has too little free space for the images."""
    required_bytes = bytes_per_value * image_count * math.prod(shape)
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise InputError(
            f"{image_count:,} images of {'x'.join(map(str, shape))} need {required_bytes / 1e9:.1f} GB in "
            f"{directory}, which has {free_bytes / 1e9:.1f} GB free. "
            f"Set a lower {settings_key}.size in params.yaml, set its dtype to uint8, "
            "or free disk space (`dvc gc --workspace` deletes old results)."
        )


def _select_columns(spool: Spool, labels: Indices, group_keys: Fingerprints, rows: Indices) -> SplitColumns:
    return SplitColumns(
        names=[spool.items[row].name for row in rows],
        labels=labels[rows].astype("<i8"),
        group_keys=group_keys[rows],
        fingerprints=spool.fingerprints[rows],
        content_fingerprints=spool.content_fingerprints[rows],
    )


def _write_split_images(
    output_directory: Path, split: str, spool: Spool, rows: Indices, preprocessing: Preprocessing, dtype: str
) -> None:
    """Write the images at `rows`. They are normalized unless `dtype` is uint8."""
    pixel_chunks = spool.iterate_chunks(rows, channel_count=preprocessing.shape[0])
    stored_chunks = pixel_chunks if dtype == "uint8" else map(preprocessing.normalize, pixel_chunks)
    path = get_array_path(output_directory, split, "images")
    write_images(path, (len(rows), *preprocessing.shape), dtype, stored_chunks)


def _write_split_columns(output_directory: Path, split: str, columns: SplitColumns) -> None:
    write_json(output_directory / f"{split}_names.json", columns.names)
    np.save(get_array_path(output_directory, split, "labels"), columns.labels)
    np.save(get_array_path(output_directory, split, "fingerprints"), columns.fingerprints)
    np.save(get_array_path(output_directory, split, "groups"), columns.group_keys)


def _serialize_training_inputs(
    preprocessing: Preprocessing, class_names: list[str], splits: dict[str, SplitColumns]
) -> bytes:
    """Return bytes that identify everything that training may read. A model is retrained if their digest changes.

    They omit the images' names, and the labels, groups and order of the test images.
    """
    parts = [repr((preprocessing.model_dump_json(), class_names)).encode()]
    for split, columns in splits.items():
        parts.append(split.encode())
        if split == "test":
            parts.append(np.sort(columns.fingerprints).tobytes())
        else:
            parts += [columns.labels.tobytes(), columns.fingerprints.tobytes(), columns.group_keys.tobytes()]
    return b"".join(parts)


def _serialize_high_resolution_inputs(
    preprocessing: Preprocessing, fingerprints_by_split: dict[str, Fingerprints]
) -> bytes:
    """Return bytes that identify the high-resolution copy. They omit the order of the test images."""
    parts = [preprocessing.model_dump_json().encode()]
    for split, fingerprints in fingerprints_by_split.items():
        parts.append((np.sort(fingerprints) if split == "test" else fingerprints).tobytes())
    return b"".join(parts)
