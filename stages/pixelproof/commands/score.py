"""`pixelproof score`: print a model's accuracy on a labeled directory or table."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixelproof.comparison.significance import format_accuracy
from pixelproof.core.project import find_project_root
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import Predictions
from pixelproof.runtime.torch_import import import_torch
from pixelproof.scoring import metrics


def run_score(
    model: str,
    path: Path,
    file_column: str | None,
    label_column: str | None,
    group_column: str | None,
    as_is: bool,
    skip_unreadable: bool,
) -> None:
    """Print the accuracy of `model`, which is a run name or a model file, on all labeled images at `path`.

    Args:
        file_column, label_column: The column names in a table. Each is detected if it is None.
        group_column: The column whose equal values mark images that count as one observation.
        as_is: Disables the conversion of photos to MNIST's format.
        skip_unreadable: Lists unreadable files and continues, instead of raising InputError.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Specify a labeled directory or table.")
    import_torch(spin=False)  # Idle threads must not busy-wait, because other processes decode images on those cores.
    from pixelproof.prediction import Classifier
    from pixelproof.prediction.labeled_images import read_labeled_images, score_collection
    from pixelproof.prediction.related_images import find_training_overlap

    classifier = Classifier(model)
    collection = read_labeled_images(path, file_column, label_column, group_column)
    result = score_collection(classifier, collection, path, as_is=as_is, skip_unreadable=skip_unreadable)
    predictions = result.predictions
    correct = predictions.correct

    collection.summary.splits = "are all scored"
    print(collection.summary)
    for description in classifier.skipped:
        print(f"Skipped {description}")
    accuracy = format_accuracy(correct, result.group_ids)
    print(f"Accuracy: {accuracy}. Macro F1: {metrics.compute_macro_f1(predictions):.4f}.\n")
    print(_format_class_table(predictions, classifier.metadata.classes))
    training_mask = find_training_overlap(classifier.metadata, result.signatures, find_project_root() or Path())
    print(f"\n{_describe_training_overlap(training_mask, correct, result.group_ids)}")


def _format_class_table(predictions: Predictions, classes: list[str]) -> str:
    width = max(map(len, ["Class", *classes]))
    lines = [f"{'Class':{width}}  Images  Accuracy  Precision"]
    for score in metrics.compute_class_scores(predictions, classes):
        recall = _format_fraction(score.recall)
        precision = _format_fraction(score.precision)
        lines.append(f"{score.name:{width}}  {score.support:6,}  {recall:>8}  {precision:>9}")
    return "\n".join(lines)


def _format_fraction(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def _describe_training_overlap(
    training_mask: NDArray[np.bool_] | None, correct: NDArray[np.bool_], group_ids: Indices
) -> str:
    """Return the count of images in `training_mask`, and the accuracy on the others if there are some of each.

    `training_mask` is the result of `find_training_overlap`. All arrays have shape (image_count,).
    """
    if training_mask is None:
        return "The overlap with the model's training images is unknown, because they are not in this project."
    description = (
        f"The model was trained on {training_mask.sum():,} of these {len(training_mask):,} images, "
        "or on near-duplicates of them."
    )
    if training_mask.any() and not training_mask.all():
        accuracy = format_accuracy(correct[~training_mask], group_ids[~training_mask])
        description += f" Accuracy on the other images: {accuracy}."
    return description
