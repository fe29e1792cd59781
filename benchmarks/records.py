"""Measure the fast recipes and their peers over seeds that were not used for tuning.

SEEDS is the number of seeds, and defaults to 1. NAME is one of the following:

- A run or preset of params.yaml. With the prefix `native_`, it is trained in native arithmetic.
- `fashion`, which trains on Fashion-MNIST. The download that docs/own-images.md defines must be reachable.
- A peer: `train_mnist_fast` or `airbench93`.
- A tutorial in plain PyTorch, with the prefix `stock_`, such as `stock_cifar10_lenet`.
"""

import re
from copy import deepcopy
from statistics import fmean, median, stdev

from dvc.utils.serialize import parse_yaml

from bench import BENCHMARK_DIRECTORY, REPOSITORY, create_argument_parser, create_temporary_project, record_result

FIRST_SEED = 101  # The recipes were tuned with seeds below 100.
PEERS_SCRIPT = BENCHMARK_DIRECTORY / "peers.py"
TUTORIALS_SCRIPT = BENCHMARK_DIRECTORY / "reference_tutorials.py"


def summarize_accuracies(accuracies):
    """Return the mean, the sample standard deviation (None for one value) and the values of `accuracies`."""
    return {
        "accuracy": fmean(accuracies),
        "sd": stdev(accuracies) if len(accuracies) > 1 else None,
        "scores": accuracies,
    }


def summarize_metric(metrics_by_seed, key):
    """Return the summary of the metric `key` in percent, or None if it was not computed."""
    percentages = [round(100 * metrics[key], 2) for metrics in metrics_by_seed if key in metrics]
    return summarize_accuracies(percentages) if percentages else None


def read_run_settings(project, name):
    """Return the settings of the run or preset `name`. The prefix `native_` selects native arithmetic."""
    with project.edit_params() as params:
        settings = dict({**params["presets"], **params["runs"]}[name.removeprefix("native_")])
    if name.startswith("native_"):
        settings["arithmetic"] = "native"
    return settings


def measure_run(project, name, settings, seeds):
    """Train and evaluate `settings` as the run `name` with each of `seeds`, and record the summary."""
    with project.edit_params() as params:
        params["evaluate"] = {"views": settings["dataset"] == "cifar10"}
    if not (project.root / "data/processed" / settings["dataset"]).exists():
        project.run_stage("preprocess", settings["dataset"])
    measurements = []
    metrics_by_seed = []
    for seed in seeds:
        project.set_entry("runs", name, {**deepcopy(settings), "seed": seed})
        measurement = project.run_stage("train", name)
        metrics = project.evaluate_run(name)
        print(f"  seed {seed}: {measurement.training_seconds} s, {metrics}", flush=True)
        measurements.append(measurement)
        metrics_by_seed.append(metrics)
    record_result(
        name,
        seconds=median(measurement.training_seconds for measurement in measurements),
        **summarize_metric(metrics_by_seed, "accuracy"),
        with_views=summarize_metric(metrics_by_seed, "accuracy_with_views"),
        gigabytes=max(measurement.peak_gigabytes for measurement in measurements),
    )


def measure_train_mnist_fast(project, name, dataset_name, seeds):
    """Run the peer train_mnist_fast on `dataset_name` with each of `seeds`, and record the summary as `name`."""
    measurements = [
        project.run_command("python", PEERS_SCRIPT, "train_mnist_fast", dataset_name, seed) for seed in seeds
    ]
    record_result(
        name,
        seconds=median(measurement.training_seconds for measurement in measurements),
        **summarize_accuracies([measurement.accuracy for measurement in measurements]),
    )


def measure_fashion_mnist(project, seeds):
    """Measure the peer and both fast recipes, without tuning, on Fashion-MNIST as docs/own-images.md configures it."""
    yaml_blocks = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/own-images.md").read_text(), re.DOTALL)
    documented_params = next(parse_yaml(block, "own-images.md") for block in yaml_blocks if "fashion" in block)
    for section in ("downloads", "datasets"):
        project.set_entry(section, "fashion", documented_params[section]["fashion"])
    project.run_stage("download", "fashion")
    measure_train_mnist_fast(project, "fashion train_mnist_fast", "fashion", seeds)
    for run_name, run_seeds in (("mnist_fast", seeds), ("cifar10_fast", seeds[:1])):
        settings = read_run_settings(project, run_name) | {"dataset": "fashion"}
        measure_run(project, f"fashion_as_{run_name}", settings, run_seeds)


def measure_recipe(project, name, seeds):
    """Run the measurement that the command-line argument `name` selects."""
    if name == "fashion":
        measure_fashion_mnist(project, seeds)
    elif name == "train_mnist_fast":
        measure_train_mnist_fast(project, name, "mnist", seeds)
    elif name == "airbench93":
        measurement = project.run_command("python", PEERS_SCRIPT, name)
        record_result(name, seconds=measurement.training_seconds, accuracy=93.0)  # This is its published accuracy.
    elif name.startswith("stock_"):
        measurement = project.run_command("python", TUTORIALS_SCRIPT, name.removeprefix("stock_"))
        record_result(name, seconds=measurement.training_seconds, accuracy=measurement.accuracy)
    else:
        measure_run(project, name, read_run_settings(project, name), seeds)


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("recipes", nargs="+", metavar="NAME[:SEEDS]")
    arguments = parser.parse_args()
    with create_temporary_project("mnist", "cifar10") as project:
        for recipe in arguments.recipes:
            name, _, seed_count = recipe.partition(":")
            measure_recipe(project, name, range(FIRST_SEED, FIRST_SEED + int(seed_count or 1)))


if __name__ == "__main__":
    main()
