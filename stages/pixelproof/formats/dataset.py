"""The file format of a preprocessed data set: dataset.json, and for each split .npy files that can be memory-mapped."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from pixelproof.core.files import read_json, write_json
from pixelproof.errors import InputError
from pixelproof.formats.preprocessing import Floats, Pixels, Preprocessing

Indices = NDArray[np.int64]
Fingerprints = NDArray[np.uint64]

# These are the values of `RelatedPair.relation`.
IDENTICAL = "identical"
NEAR_DUPLICATE = "near-duplicate"
SAME_GROUP = "same group"

HIGH_RESOLUTION_DIRECTORY = "high_resolution"


class DatasetMetadata(BaseModel, frozen=True):
    """The content of dataset.json.

    Attributes:
        classes: The class names. A label is an index into this list.
        preparation: The shape and normalization of the stored images.
        counts: For each split, the number of images in each class.
        digest: The hash of all data that training may read. It excludes the image names and the test labels.
        reading: Text that states the source of the labels, splits and groups.
        high_resolution: The shape and normalization of a second, larger copy of the images. That copy exists only if
            photos were downscaled to the default size.
    """

    classes: list[str]
    preparation: Preprocessing
    counts: dict[str, list[int]]
    digest: str
    reading: str = ""
    high_resolution: Preprocessing | None = None

    def select_largest_copy(self) -> "DatasetMetadata":
        """Return metadata whose `preparation` is that of the largest stored copy of the images."""
        return self.model_copy(update={"preparation": self.high_resolution or self.preparation})


class RelatedPair(NamedTuple):
    """Two related images that are in different splits or have different labels. A row is an index into its split."""

    relation: str
    split: str
    row: int
    other_split: str
    other_row: int


class ImageArray:
    """A read-only array of shape (image_count, channels, height, width) whose items are normalized float32 images.

    Args:
        stored: The stored images, either as uint8 pixels or as normalized float32 values.
        stored_preprocessing: The normalization that stored float32 values have.
        requested_preprocessing: The normalization that indexing returns. It is applied on each read if the stored
            images are uint8 or have another normalization.
    """

    def __init__(
        self, stored: NDArray[Any], stored_preprocessing: Preprocessing, requested_preprocessing: Preprocessing
    ) -> None:
        self.stored = stored
        self.shape = stored.shape
        self._stored_preprocessing = stored_preprocessing
        self._requested_preprocessing = requested_preprocessing
        self._needs_normalization = stored.dtype == np.uint8 or requested_preprocessing != stored_preprocessing

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, indices: Any) -> Floats:
        if self._needs_normalization:
            return self._requested_preprocessing.normalize(self.read_pixels(indices))
        images: Floats = self.stored[indices]
        return images

    def read_pixels(self, indices: Any) -> Pixels:
        """Return the images at `indices` as uint8 pixels."""
        images: NDArray[Any] = self.stored[indices]
        return images if images.dtype == np.uint8 else self._stored_preprocessing.denormalize(images)


@dataclass(frozen=True)
class Split:
    """The arrays of one split. Each has one item per image, and a row is the index of an image in them.

    Attributes:
        images: The normalized images, of shape (image_count, channels, height, width).
        labels: The class indices.
        fingerprints: 64-bit hashes that are equal for identical images.
        groups: Keys that are equal for images that must not be separated by a holdout or a fold.
    """

    images: ImageArray
    labels: Indices
    fingerprints: Fingerprints
    groups: Fingerprints

    def select_display_rows(self, count: int) -> Indices:
        """Return up to `count` indices: evenly spaced ones if the images are ordered by class, otherwise the first."""
        count = min(count, len(self.labels))
        # If each class is contiguous, the label changes one time fewer than there are classes.
        is_ordered_by_class = np.count_nonzero(np.diff(self.labels)) < len(np.unique(self.labels))
        if is_ordered_by_class:
            return np.arange(count) * len(self.labels) // count
        return np.arange(count)

    def sample_rows(self, count: int | None) -> Indices:
        """Return the indices of a pseudorandom sample of `count` images, or of all images if `count` is None.

        The sample and its order depend only on the images' content, not on their names or labels.
        """
        return np.argsort(self.fingerprints, kind="stable")[:count]


class Dataset:
    """A preprocessed data set, with its arrays memory-mapped.

    Args:
        directory: The output directory of the preprocess stage.
        preprocessing: Selects the stored copy of the images that has its shape, and sets their normalization. The
            default is the `preparation` in dataset.json.
    """

    def __init__(self, directory: Path, preprocessing: Preprocessing | None = None) -> None:
        self.directory = directory
        try:
            stored_metadata = DatasetMetadata.model_validate(read_json(directory / "dataset.json"))
            preprocessing = preprocessing or stored_metadata.preparation
            self.metadata = stored_metadata.model_copy(update={"preparation": preprocessing})
            self.splits = {name: self._open_split(name, stored_metadata) for name in stored_metadata.counts}
        except (OSError, ValueError, EOFError):
            raise InputError(
                f"{directory} is incomplete or corrupt. "
                f"Rebuild it with `dvc repro --force preprocess@{directory.name}`."
            ) from None

    def read_names(self, split: str) -> list[str]:
        """Return the name of each image in `split`."""
        return list(read_json(self.directory / f"{split}_names.json"))

    @cached_property
    def pairs(self) -> list[RelatedPair]:
        """The pairs of related images that are in different splits or have different labels."""
        return [RelatedPair(*fields) for fields in read_json(self.directory / "pairs.json")]

    def find_leaked_test_rows(self) -> list[int]:
        """Return the sorted indices of the test images that have a related image in another split."""
        return sorted({pair.row for pair in self.pairs if pair.split == "test" and pair.other_split != "test"})

    def _open_split(self, split: str, stored_metadata: DatasetMetadata) -> Split:
        def load_array(directory: Path, name: str) -> NDArray[Any]:
            return np.asarray(np.load(get_array_path(directory, split, name), mmap_mode="r"))

        requested_preprocessing = self.metadata.preparation
        image_directory = self.directory
        stored_preprocessing = stored_metadata.preparation
        if stored_metadata.high_resolution and requested_preprocessing.shape == stored_metadata.high_resolution.shape:
            image_directory = self.directory / HIGH_RESOLUTION_DIRECTORY
            stored_preprocessing = stored_metadata.high_resolution
        return Split(
            images=ImageArray(load_array(image_directory, "images"), stored_preprocessing, requested_preprocessing),
            labels=load_array(self.directory, "labels"),
            fingerprints=load_array(image_directory, "fingerprints"),
            groups=load_array(self.directory, "groups"),
        )


def get_array_path(directory: Path, split: str, name: str) -> Path:
    """Return the path of a split's array. `name` is a field name of `Split`."""
    return directory / f"{split}_{name}.npy"


def write_images(path: Path, shape: tuple[int, ...], dtype: str, chunks: Iterable[Floats | Pixels]) -> None:
    """Write the concatenation of `chunks` as one .npy array of `shape`, with only one chunk in memory at a time."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk, dtype).data)


def write_metadata(directory: Path, metadata: DatasetMetadata, pairs: list[RelatedPair]) -> None:
    """Write dataset.json and pairs.json to `directory`."""
    write_json(directory / "dataset.json", metadata.model_dump())
    write_json(directory / "pairs.json", pairs)
