"""The path of each output, relative to the project's root.

dvc.yaml declares the same paths, except for those in `STATE_DIRECTORY`, which DVC does not track. Each function is
named for the output whose path it returns, so that a call reads `paths.model(run_name)`.
"""

from pathlib import Path

STATE_DIRECTORY = Path(".pixelproof")
FEATURE_CACHE = STATE_DIRECTORY / "features"
CURVE_FIT = Path("reports/curve_fit.json")
CURVE_FIT_PLOT = Path("reports/curve_fit.png")
MARKDOWN_REPORT = Path("reports/summary.md")
HTML_REPORT = Path("reports/index.html")
PREVIEWS = Path("data/previews")
PREVIEW_SUFFIX = ".preview.json"  # .dvcignore hides every other file in that directory.


def raw(download_name: str) -> Path:
    """The directory of a download's verified files."""
    return Path("data/raw", download_name)


def tensors(dataset_name: str) -> Path:
    """The directory of a data set's stored arrays."""
    return Path("data/processed", dataset_name)


def digest(dataset_name: str) -> Path:
    """The digest of everything that training reads from a data set."""
    return Path("data/processed", f"{dataset_name}.digest")


def duplicates(dataset_name: str) -> Path:
    """The table of related images that cross a split or differ in label."""
    return Path("reports/duplicates", f"{dataset_name}.csv")


def audit(dataset_name: str) -> Path:
    """The table of the audit's findings."""
    return Path("reports/audit", f"{dataset_name}.csv")


def audit_summary(dataset_name: str) -> Path:
    """The count of each type of audit finding."""
    return Path("reports/audit", f"{dataset_name}.json")


def audit_preview(dataset_name: str) -> Path:
    """The audit's thumbnails for the HTML report."""
    return PREVIEWS / f"audit.{dataset_name}{PREVIEW_SUFFIX}"


def test_images(dataset_name: str) -> Path:
    """The fingerprints and groups of the test images."""
    return Path("reports/test_images", f"{dataset_name}.json")


def train_images(dataset_name: str) -> Path:
    """The fingerprints of the training images, by class."""
    return Path("reports/train_images", f"{dataset_name}.json")


def samples(dataset_name: str) -> Path:
    """The grid of training samples."""
    return Path("reports/samples", f"{dataset_name}.png")


def dataset_preview(dataset_name: str) -> Path:
    """A data set's metadata and thumbnails for the HTML report."""
    return PREVIEWS / f"dataset.{dataset_name}{PREVIEW_SUFFIX}"


def run_preview(run_name: str) -> Path:
    """A run's metadata and thumbnails for the HTML report."""
    return PREVIEWS / f"run.{run_name}{PREVIEW_SUFFIX}"


def result_digests(run_name: str) -> Path:
    """The digests of the run's result files that the report reads."""
    return PREVIEWS / f"results.{run_name}{PREVIEW_SUFFIX}"


def model(run_name: str) -> Path:
    """The model file."""
    return Path("models", run_name, "model.safetensors")


def logged_curve(run_name: str) -> Path:
    """The learning curve as training logged it, without test accuracies."""
    return Path("models", run_name, "curve.csv")


def logged_training(run_name: str) -> Path:
    """The training record as training wrote it."""
    return Path("models", run_name, "training.json")


def logged_test_predictions(run_name: str) -> Path:
    """The test predictions that training logged for `log.test_every`."""
    return Path("models", run_name, "test_answers.npy")


def checkpoint(run_name: str) -> Path:
    """The checkpoint of an unfinished run."""
    return STATE_DIRECTORY / "checkpoints" / f"{run_name}.safetensors"


def curve(run_name: str) -> Path:
    """The learning curve, with test accuracies."""
    return Path("reports/curves", f"{run_name}.csv")


def training(run_name: str) -> Path:
    """The training record: the validation accuracy, and whether the run is portable."""
    return Path("reports/training", f"{run_name}.json")


def metrics(run_name: str) -> Path:
    """The overall test metrics."""
    return Path("reports/metrics", f"{run_name}.json")


def per_class(run_name: str) -> Path:
    """The test accuracy of each class."""
    return Path("reports/per_class", f"{run_name}.json")


def class_scores(run_name: str) -> Path:
    """The precision, recall and F1 score of each class."""
    return Path("reports/class_scores", f"{run_name}.csv")


def predictions(run_name: str) -> Path:
    """The prediction for each test image."""
    return Path("reports/predictions", f"{run_name}.csv")


def mistakes(run_name: str) -> Path:
    """The incorrect predictions, the most confident first."""
    return Path("reports/mistakes", f"{run_name}.csv")


def grid(run_name: str) -> Path:
    """The grid of test images with their predictions."""
    return Path("reports/grids", f"{run_name}.png")
