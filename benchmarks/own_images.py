"""Benchmarks on directories of image files.

speed         Compare preprocessing and prediction time with torchvision.
duplicates    Compare the near-duplicates of CIFAR-10 with ciFAIR's list. The environment variable CIFAIR must be the
              path of meta/duplicates_cifar10.csv from cvjena/cifair.
digit_photos  Classify simulated photos of the MNIST test images.
handwriting   Classify scans of real handwriting. The environment variable BHMSDS must be the path of the directory
              symbols/ from wblachowski/bhmsds.
"""

import csv
import os
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

from bench import BENCHMARK_DIRECTORY, create_argument_parser, create_temporary_project, record_result
from pixelproof.formats.dataset import Dataset
from pixelproof.sources.cifar import CLASSES
from reference_tutorials import read_raw_dataset
from simulated_photos import save_as_photo


def write_cifar_pngs(directory, split):
    """Write CIFAR-10's `split` as `directory/split/CLASS/ROW.png`."""
    images, labels = read_raw_dataset("cifar10", train=split == "train")
    for label, class_name in enumerate(CLASSES):
        class_directory = directory / split / class_name
        class_directory.mkdir(parents=True)
        for row in np.flatnonzero(labels == label):
            Image.fromarray(images[row]).save(class_directory / f"{row:05}.png")


def write_large_jpegs(directory, count=96):
    """Write 12-megapixel JPEGs of about 3 MB, like a phone's, in two classes. Each is a noisy CIFAR-10 image."""
    noise = np.random.default_rng(0).integers(0, 14, (3000, 4000, 1), dtype=np.uint8)
    images, _ = read_raw_dataset("cifar10", train=False)
    for index, image in enumerate(images[:count]):
        class_directory = directory / str(index % 2)
        class_directory.mkdir(parents=True, exist_ok=True)
        upsampled = Image.fromarray(np.minimum(image, 240)).resize((4000, 3000), Image.Resampling.BILINEAR)
        Image.fromarray(np.asarray(upsampled) + noise).save(class_directory / f"{index}.jpg", quality=90)


def parse_row_index(file_name):
    """Return the row index of a file that this script has named after it."""
    return int(Path(file_name).stem)


def record_speedup(project, name, seconds, *reference_arguments):
    """Record `seconds` with the times of reference_torchvision.py without loader workers and with one per core."""
    script = BENCHMARK_DIRECTORY / "reference_torchvision.py"
    reference_seconds = [
        round(project.run_command("python", script, *reference_arguments, worker_count).seconds, 2)
        for worker_count in (0, os.cpu_count())
    ]
    record_result(name, seconds=seconds, torchvision=reference_seconds, speedup=min(reference_seconds) / seconds)


def record_prediction_latency(project, name, model_path, image_path):
    """Record how much longer `pixelproof predict` takes on one image than importing torch does."""
    predict_seconds = project.measure_min_seconds("pixelproof", "predict", model_path, image_path, repeat_count=3)
    import_seconds = project.measure_min_seconds("python", "-c", "import torch", repeat_count=3)
    record_result(name, seconds_excluding_torch_import=predict_seconds - import_seconds)


def compare_pngs_with_binary_files(project):
    """Record whether the PNG copy of CIFAR-10 is preprocessed to the same tensors as the binary files."""
    project.run_stage("preprocess", "cifar10")
    binary_dataset = Dataset(project.root / "data/processed/cifar10")
    png_dataset = Dataset(project.root / "data/processed/pngs")
    for split_name, png_split in png_dataset.splits.items():
        binary_split = binary_dataset.splits[split_name]
        rows = [parse_row_index(name) for name in png_dataset.read_names(split_name)]
        record_result(
            f"pngs {split_name}",
            same_pixels=np.array_equal(binary_split.images[rows], png_split.images),
            same_labels=np.array_equal(binary_split.labels[rows], png_split.labels),
        )


def predict_directory(project, model_path, directory):
    """Run `pixelproof predict` on `directory`. Return its CSV rows and its wall time in seconds."""
    output_path = project.root / f"{directory}.csv"
    command = ["pixelproof", "predict", model_path, directory, "-o", output_path.name, "--skip-unreadable"]
    seconds = project.run_command(*command).seconds
    with output_path.open() as file:
        return list(csv.DictReader(file)), seconds


def measure_speed(project):
    """Record the preprocessing and prediction times on many small PNGs and on a few large JPEGs."""
    for split in ("train", "test"):
        write_cifar_pngs(project.root / "pngs", split)
    write_large_jpegs(project.root / "photos")
    project.set_entry("datasets", "pngs", {"path": "pngs", "mean": 0.5, "std": 0.5})
    project.set_entry("datasets", "photos", {"path": "photos", "size": 64})
    for name, image_size in (("pngs", 32), ("photos", 64)):
        seconds = project.run_stage("preprocess", name).seconds
        record_speedup(project, f"preprocess {name}", seconds, "read", name, image_size)
    compare_pngs_with_binary_files(project)

    project.set_entry("runs", "lenet", {"dataset": "cifar10", "network": "lenet", "epochs": 0.1})
    project.run_stage("train", "lenet")
    for directory in ("pngs/test", "pngs", "photos"):
        seconds = project.run_command("pixelproof", "predict", "models/lenet", directory, "-o", "out.csv").seconds
        record_speedup(project, f"predict {directory}", seconds, "predict", directory, 32)
    record_prediction_latency(project, "predict one", "models/lenet", "photos/0/0.jpg")


def measure_duplicate_detection(project):
    """Record the recall and precision of near-duplicate detection, with ciFAIR's list as the ground truth."""
    project.run_stage("preprocess", "cifar10")
    detected_rows = set(Dataset(project.root / "data/processed/cifar10").find_leaked_test_rows())
    with open(os.environ["CIFAIR"]) as file:
        listed_rows = {int(row["TestID"]) for row in csv.DictReader(file) if int(row["Judgment"]) < 2}
    # The thresholds were tuned on the even rows, so the odd rows are also reported separately.
    for name, rows in (("all", range(10_000)), ("odd", range(1, 10_000, 2))):
        detected = detected_rows.intersection(rows)
        listed = listed_rows.intersection(rows)
        true_positive_count = len(detected & listed)
        record_result(
            f"duplicates, {name}",
            detected=len(detected),
            recall=true_positive_count / len(listed),
            precision=true_positive_count / len(detected),
        )


def measure_digit_photo_accuracy(project):
    """Record the accuracy of `mnist_fast` on simulated photos of the MNIST test images, and on the originals."""
    (project.root / "digits").mkdir()
    images, labels = read_raw_dataset("mnist", train=False)
    generator = np.random.default_rng(0)
    for index, image in enumerate(images):
        save_as_photo(image, project.root / f"digits/{index:05}.jpg", generator)
    project.preprocess_run_dataset("mnist_fast")
    project.run_stage("train", "mnist_fast")
    predictions, seconds = predict_directory(project, "models/mnist_fast", "digits")
    correct_count = sum(int(row["label"]) == labels[parse_row_index(row["path"])] for row in predictions)
    record_result(
        "digit photos",
        accuracy=100 * correct_count / len(labels),
        originals=100 * project.evaluate_run("mnist_fast")["accuracy"],
        seconds=seconds,
    )
    record_prediction_latency(project, "predict one digit", "models/mnist_fast", "digits/00000.jpg")


def measure_handwriting_accuracy(project):
    """Record the accuracy of `mnist_fast` on the scanned digits of BHMSDS, whose file names start with the label."""
    project.run_stage("preprocess", "mnist_standard")
    project.run_stage("train", "mnist_fast")
    scan_paths = sorted(Path(os.environ["BHMSDS"]).glob("[0-9]-*"))
    (project.root / "scans").mkdir()
    for path in scan_paths:
        (project.root / "scans" / path.name).symlink_to(path)
    predictions, _ = predict_directory(project, "models/mnist_fast", "scans")
    correct_count = sum(row["label"] == Path(row["path"]).name[0] for row in predictions)
    record_result("handwriting", images=len(scan_paths), accuracy=100 * correct_count / len(scan_paths))


BENCHMARKS = {
    "speed": measure_speed,
    "duplicates": measure_duplicate_detection,
    "digit_photos": measure_digit_photo_accuracy,
    "handwriting": measure_handwriting_accuracy,
}


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    arguments = parser.parse_args()
    with create_temporary_project("mnist", "cifar10") as project, chdir(project.root):
        for name in arguments.names:
            BENCHMARKS[name](project)


if __name__ == "__main__":
    main()
