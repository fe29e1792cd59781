"""Write the image lists and the duplicates table of a converted data set, and summarize it as text."""

from pathlib import Path

from pixelproof.conversion.convert import ConversionResult
from pixelproof.core.files import write_csv
from pixelproof.formats.dataset import Fingerprints
from pixelproof.formats.image_lists import write_test_images, write_train_images
from pixelproof.formats.preprocessing import Shape
from pixelproof.sources.collection import format_names

DUPLICATES_COLUMNS = ["path", "split", "label", "relation", "other_path", "other_split", "other_label"]
LISTED_FINGERPRINT_BYTES = 6


def write_test_image_list(path: Path, result: ConversionResult) -> None:
    """Write the content fingerprints and the groups of the test images."""
    columns = result.splits["test"]
    class_counts = dict(zip(result.metadata.classes, result.metadata.counts["test"], strict=True))
    fingerprints = _format_fingerprints(columns.content_fingerprints)
    write_test_images(path, fingerprints, columns.group_keys.tolist(), class_counts)


def write_train_image_list(path: Path, result: ConversionResult) -> None:
    """Write the content fingerprints of each class's training images."""
    columns = result.splits["train"]
    fingerprints = _format_fingerprints(columns.content_fingerprints)
    write_train_images(path, fingerprints, columns.labels, result.metadata.classes)


def write_duplicates_table(path: Path, result: ConversionResult) -> None:
    """Write a CSV file with one row for each of `result.related_pairs`, whose images differ in split or label."""

    def describe_image(split: str, row: int) -> list[str]:
        columns = result.splits[split]
        return [columns.names[row], split, result.metadata.classes[columns.labels[row]]]

    rows = [
        [*describe_image(pair.split, pair.row), pair.relation, *describe_image(pair.other_split, pair.other_row)]
        for pair in result.related_pairs
    ]
    write_csv(path, DUPLICATES_COLUMNS, rows)


def format_summary_lines(result: ConversionResult, duplicates_path: Path) -> list[str]:
    """Return the data set's sizes, the origin of its labels and splits, and any warnings, as lines for the user."""
    metadata = result.metadata
    split_sizes = ", ".join(f"{sum(counts):,} {split}" for split, counts in metadata.counts.items())
    lines = [f"{split_sizes} images of {_format_shape(metadata.preparation.shape)} in {len(metadata.classes)} classes"]
    if metadata.high_resolution:
        lines.append(f"pretrained networks read a copy of {_format_shape(metadata.high_resolution.shape)}")
    lines.append(metadata.reading)
    test_counts = zip(metadata.classes, metadata.counts["test"], strict=True)
    untested_classes = [class_name for class_name, count in test_counts if count == 0]
    if untested_classes:
        lines.append(
            f"the test split has no image of {format_names(untested_classes)}, so the accuracy does not cover every "
            "class. Add images."
        )
    if result.related_pairs:
        pair_count = len(result.related_pairs)
        lines.append(f"{pair_count:,} related images cross the split or differ in label; see {duplicates_path}")
    return lines


def _format_fingerprints(fingerprints: Fingerprints) -> list[str]:
    """Return the first LISTED_FINGERPRINT_BYTES bytes of each fingerprint in hexadecimal."""
    return [value.to_bytes(8, "little")[:LISTED_FINGERPRINT_BYTES].hex() for value in fingerprints.tolist()]


def _format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))
