"""Classify the images of a labeled directory or table, and match their labels to a model's classes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from pixelproof.conversion.fingerprints import compute_fingerprint
from pixelproof.errors import InputError, suggest_choice
from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import Predictions
from pixelproof.formats.preprocessing import Pixels, Preprocessing
from pixelproof.images.decoding import ImageDecodeError
from pixelproof.images.workers import decode_files
from pixelproof.params import validate_settings
from pixelproof.prediction.classifier import Classifier
from pixelproof.prediction.inputs import NamedImage, create_image_loader, resize_to_model_input
from pixelproof.prediction.related_images import ImageSignatures, find_image_groups
from pixelproof.sources import pixel_tables
from pixelproof.sources.collection import Collection
from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source
from pixelproof.sources.tables import TABLE_SUFFIXES
from pixelproof.splitting.near_duplicates import compute_thumbnails

_LABEL_TABLE_SUFFIXES = (*TABLE_SUFFIXES, ".json", ".jsonl", ".txt")


@dataclass(frozen=True)
class ScoreResult:
    """The predictions for the readable images of a collection, with one item per image in each attribute.

    Attributes:
        predictions: The true and the predicted classes.
        group_ids: Ids that are equal for images that count as one observation.
        signatures: The input for `find_training_overlap`.
    """

    predictions: Predictions
    group_ids: Indices
    signatures: ImageSignatures


def read_labeled_images(
    path: Path, file_column: str | None = None, label_column: str | None = None, group_column: str | None = None
) -> Collection:
    """List the labeled images in a directory, an array file, a pixel table or a table of file names.

    The file and label columns are detected if they are None. A group column is used only if it is specified.
    """
    columns = {"file": file_column, "label": label_column, "group": group_column or "none"}
    source = validate_settings(Source, {"path": str(path), "columns": columns}, "score")
    is_table = path.is_file() and path.suffix.lower() in _LABEL_TABLE_SUFFIXES
    if is_table and not pixel_tables.find_pixel_table(path, None, source.columns):
        # A table without pixel columns lists image files, which are searched for in the table's directory.
        source = source.model_copy(update={"path": str(path.parent), "table": path.name})
    return read_source(source)


def score_collection(
    classifier: Classifier, collection: Collection, path: Path, *, as_is: bool = False, skip_unreadable: bool = False
) -> ScoreResult:
    """Classify the images of all splits of `collection`, which was read from `path`, and group the related images.

    `as_is` and `skip_unreadable` have the same meaning as in `Classifier.predict`.
    """
    metadata = classifier.metadata
    class_names = match_labels_to_classes(collection, metadata.classes, path)
    images = _load_images(collection, metadata.preparation, as_is=as_is)
    readable_indices: list[int] = []

    def iterate_named_images() -> Iterator[NamedImage]:
        for index, (item, pixels) in enumerate(zip(collection.items, images, strict=True)):
            if not isinstance(pixels, ImageDecodeError):
                readable_indices.append(index)
            yield item.name, pixels

    image_names = []
    predicted = []
    confidences = []
    fingerprints = []
    thumbnails = []
    for prediction in classifier.classify_images(iterate_named_images(), top=1, skip_unreadable=skip_unreadable):
        image_names.append(prediction.path)
        predicted.append(prediction.label)
        confidences.append(prediction.confidence)
        fingerprints.append(compute_fingerprint(prediction.pixels.tobytes()))
        thumbnails.append(compute_thumbnails(prediction.pixels[None]))
    if not readable_indices:
        raise InputError(f"{path} contains no readable, labeled image.")

    actual = [class_names[index] for index in readable_indices]
    signatures = ImageSignatures(fingerprints, np.concatenate(thumbnails), actual)
    # An image without a group gets its index as a unique key.
    group_keys = [collection.items[index].group or index for index in readable_indices]
    return ScoreResult(
        predictions=Predictions(image_names, actual, predicted, confidences),
        group_ids=find_image_groups(signatures, metadata.preparation.shape, group_keys),
        signatures=signatures,
    )


def _load_images(
    collection: Collection, preprocessing: Preprocessing, *, as_is: bool
) -> Iterable[Pixels | ImageDecodeError]:
    if collection.files:
        return decode_files(collection.files(), create_image_loader(preprocessing, as_is=as_is))
    assert collection.arrays
    return (resize_to_model_input(image, preprocessing) for image in chain.from_iterable(collection.arrays()))


def match_labels_to_classes(collection: Collection, classes: list[str], path: Path) -> list[str]:
    """Return the element of `classes` that each item's label refers to.

    An exact match takes precedence over a case-insensitive match. Numeric labels can also refer to named classes.

    Raise InputError if a label matches no class. The message names `path`.
    """
    labels = [item.label for item in collection.items]
    if all(label.isdecimal() for label in labels) and not set(labels) <= set(classes):
        names_by_number = _map_numbers_to_names(set(labels), collection.numbered_classes, classes, path)
        labels = [names_by_number.get(label, label) for label in labels]

    classes_by_spelling = {name.casefold(): name for name in classes} | {name: name for name in classes}
    class_names = []
    for label in labels:
        class_name = classes_by_spelling.get(label) or classes_by_spelling.get(label.casefold())
        if class_name is None:
            raise InputError(
                f"{path} has the label {label}, which is not a class of the model. {suggest_choice(label, classes)}"
            )
        class_names.append(class_name)
    return class_names


def _map_numbers_to_names(
    numeric_labels: set[str], source_class_names: list[str], classes: list[str], path: Path
) -> dict[str, str]:
    """Return the class name for each numeric label, or an empty dict if the labels must match `classes` literally.

    `source_class_names` are the names that the source's format defines for the labels 0, 1 and so on, if any.
    """
    if source_class_names:
        return {str(index): name for index, name in enumerate(source_class_names)}
    if any(name.isdecimal() for name in classes):
        return {}
    if len(numeric_labels) != len(classes):
        raise InputError(
            f"{path} has {len(numeric_labels)} distinct numeric labels, but the model has {len(classes)} classes. "
            "Use class names as labels."
        )
    # The `classes` setting of a data set also assigns its names to the numbers in ascending order.
    return dict(zip(sorted(numeric_labels, key=int), classes, strict=True))
