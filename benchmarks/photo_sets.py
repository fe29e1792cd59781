"""Measure the whole pipeline on directories of real photos. Compare with fastai and cleanlab if they are installed.

Pass three or more directories. To measure an incremental rebuild, 30 photos are added to a copy of the last one.
"""

import importlib.util
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from bench import BENCHMARK_DIRECTORY, BenchmarkProject, create_argument_parser, record_result
from pixelproof.audit.label_issues import compute_label_issue_scores
from pixelproof.core import paths
from pixelproof.features.cache import load_features
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import load_model
from pixelproof.formats.predictions import Predictions
from pixelproof.probe.head import Head

LABEL_NOISE_SEEDS = range(101, 106)
LABEL_NOISE_FRACTION = 0.05


def compute_calibration_error(confidence, is_correct):
    """Return the expected calibration error over ten confidence bins of equal width."""
    bin_indices = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bin_indices, confidence - is_correct)).sum() / len(bin_indices)


def build_project(image_directory, root):
    """Create and reproduce a project for `image_directory` in `root`. Record its results, and return it."""
    root.mkdir()
    project = BenchmarkProject(root)
    init_seconds = project.run_command("pixelproof", "init", ".", "--images", image_directory).seconds
    repro_seconds = project.run_command("pixelproof", "repro").seconds
    predictions = Predictions.load(root / paths.predictions("photos"))
    tensor_directory = root / paths.tensors("photos")
    record_result(
        f"probe {image_directory.name}",
        seconds=init_seconds + repro_seconds,
        accuracy=100 * predictions.correct.mean(),
        calibration_error=compute_calibration_error(np.array(predictions.confidence), predictions.correct),
        megabytes=sum(file.stat().st_size for file in tensor_directory.iterdir()) / 1e6,
    )
    if importlib.util.find_spec("fastai"):
        script = BENCHMARK_DIRECTORY / "reference_fastai.py"
        fastai = project.run_command("python", script, image_directory, tensor_directory)
        record_result(f"fastai {image_directory.name}", seconds=fastai.seconds, accuracy=fastai.accuracy)
    return project


def rank_with_cleanlab(features, labels):
    """Return the row indices in ascending order of cleanlab's label quality score."""
    from cleanlab.rank import get_label_quality_scores

    probabilities = cross_val_predict(LogisticRegression(alpha=1000), features, labels, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, probabilities))


def record_label_issue_precision(name, dataset, train_features):
    """Corrupt n training labels, and record the fraction of them that are among the n highest-ranked label issues."""
    labels = dataset.splits["train"].labels
    features = scale(train_features.astype(float))
    class_count = len(dataset.metadata.classes)
    corrupted_count = round(LABEL_NOISE_FRACTION * len(labels))
    precisions = []
    cleanlab_precisions = []
    for seed in LABEL_NOISE_SEEDS:
        generator = np.random.default_rng(seed)
        corrupted_rows = generator.choice(len(labels), corrupted_count, replace=False)
        label_offsets = generator.integers(1, class_count, corrupted_count)
        noisy_labels = labels.copy()
        noisy_labels[corrupted_rows] = (labels[corrupted_rows] + label_offsets) % class_count
        issue_scores, _ = compute_label_issue_scores(features, noisy_labels, len(features), class_count)
        precisions.append(np.isin(np.argsort(-issue_scores)[:corrupted_count], corrupted_rows).mean())
        if importlib.util.find_spec("cleanlab"):
            ranking = rank_with_cleanlab(features, noisy_labels)
            cleanlab_precisions.append(np.isin(ranking[:corrupted_count], corrupted_rows).mean())
    record_result(
        f"label issues {name}",
        pixelproof=np.mean(precisions),
        cleanlab=np.mean(cleanlab_precisions) if cleanlab_precisions else None,
    )


def record_familiar_rates(name, head, test_features):
    """Record the fraction of each set's test images that the probe of the set `name` accepts as familiar."""
    rates = {
        other: (head.compute_distances(features) <= head.limit).mean() for other, features in test_features.items()
    }
    record_result(f"familiar {name}", **rates)


def measure_incremental_rebuild(project, image_directory):
    """Commit `project`, add 30 flipped photos to `image_directory`, and record the time of `pixelproof repro`."""
    project.run_command("git", "add", "--all")
    project.run_command("git", "-c", "user.name=benchmark", "-c", "user.email=", "commit", "--message=Record")
    for path in sorted(image_directory.rglob("*.jpg"))[::20][:30]:
        ImageOps.flip(Image.open(path)).save(path.with_stem(f"{path.stem} flipped"))
    record_result("30 more photos", seconds=project.run_command("pixelproof", "repro").seconds)
    print(project.run_command("pixelproof", "compare", "HEAD").output)


def measure_photo_sets(image_directories, work_directory):
    """Run all measurements, with one project for each of `image_directories` under `work_directory`."""
    *unmodified_directories, last_directory = image_directories
    modified_directory = shutil.copytree(last_directory, work_directory / "images" / last_directory.name)
    projects = {
        directory.name: build_project(directory, work_directory / directory.name)
        for directory in [*unmodified_directories, modified_directory]
    }
    test_features = {}
    for name, project in projects.items():
        with chdir(project.root):
            dataset = Dataset(paths.tensors("photos"))
            features = load_features(dataset, FrozenBackbone())
            record_label_issue_precision(name, dataset, features["train"])
        test_features[name] = features["test"]
    for name, project in projects.items():
        weights, _ = load_model(project.root / paths.model("photos"))
        record_familiar_rates(name, Head.from_weights(weights), test_features)
    measure_incremental_rebuild(projects[modified_directory.name], modified_directory)


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("image_directories", nargs="+", type=Path, metavar="DIRECTORY")
    image_directories = [directory.resolve() for directory in parser.parse_args().image_directories]
    with tempfile.TemporaryDirectory(prefix="pixelproof-benchmark-") as work_directory:
        measure_photo_sets(image_directories, Path(work_directory))


if __name__ == "__main__":
    main()
