"""Compare the five tutorial runs with their plain PyTorch scripts, and measure each stage's time and memory."""

import filecmp
from contextlib import contextmanager

from bench import BENCHMARK_DIRECTORY, create_argument_parser, create_temporary_project, record_result
from reference_tutorials import TUTORIALS


@contextmanager
def create_tutorial_project():
    """Yield a temporary project whose only runs are the tutorials."""
    with create_temporary_project("mnist", "cifar10") as project:
        with project.edit_params() as params:
            params["runs"] = {name: params["runs"][name] for name in TUTORIALS}
        yield project


def measure_dataset_stages(project):
    """Run the stages of each data set, and record the time and memory of preprocessing."""
    with project.edit_params() as params:
        dataset_names = list(params["datasets"])
    for name in dataset_names:
        preprocess = project.run_stage("preprocess", name)
        record_result(f"preprocess@{name}", seconds=preprocess.seconds, gigabytes=preprocess.peak_gigabytes)
        project.run_stage("samples", name)
        project.run_stage("audit", name)


def measure_tutorial(project, name):
    """Record the results of one tutorial. Return the `Measurement`s of its reference script and of its train stage."""
    reference = project.run_command("python", BENCHMARK_DIRECTORY / "reference_tutorials.py", name)
    exact = project.run_stage("train", name)
    native = project.train_native_copy(name)
    evaluate = project.run_stage("evaluate", name)
    render = project.run_stage("render", name)
    record_result(
        f"stock {name}", seconds=reference.training_seconds, accuracy=reference.accuracy, wall_time=reference.seconds
    )
    record_result(
        name,
        seconds=exact.training_seconds,
        accuracy=evaluate.accuracy,
        speedup=reference.training_seconds / exact.training_seconds,
        native=native.training_seconds,
        exact_to_native_ratio=exact.training_seconds / native.training_seconds,
        native_accuracy=100 * project.evaluate_run("native")["accuracy"],
        startup=exact.seconds - exact.training_seconds,
        evaluate=evaluate.seconds,
        render=render.seconds,
        gigabytes=max(measurement.peak_gigabytes for measurement in (exact, evaluate, render)),
    )
    return reference, exact


def measure_serial_build(project):
    """Run and record every stage in sequence. Return the total wall time of the reference scripts, in seconds."""
    measure_dataset_stages(project)
    pairs = [measure_tutorial(project, name) for name in TUTORIALS]
    reference_training_seconds = sum(reference.training_seconds for reference, _ in pairs)
    exact_training_seconds = sum(exact.training_seconds for _, exact in pairs)
    record_result("all five", speedup=reference_training_seconds / exact_training_seconds)
    with project.edit_params() as params:
        del params["runs"]["native"]
    for stage in ("fit_curve", "report"):
        measurement = project.run_stage(stage)
        record_result(stage, seconds=measurement.seconds, gigabytes=measurement.peak_gigabytes)
    return sum(reference.seconds for reference, _ in pairs)


def measure_parallel_build(serial_project, reference_seconds):
    """Record the time of `pixelproof repro -j 2`, and the outputs that differ from those of `serial_project`."""
    with create_tutorial_project() as project:
        seconds = project.run_command("pixelproof", "repro", "-j", "2").seconds
        output_paths = [
            path.relative_to(project.root)
            for directory in ("models", "reports")
            for path in (project.root / directory).rglob("*.*")
        ]
        _, different, missing = filecmp.cmpfiles(project.root, serial_project.root, output_paths, shallow=False)
        record_result(
            "repro -j 2",
            seconds=seconds,
            speedup=reference_seconds / seconds,
            files=len(output_paths),
            different=different + missing,
        )
        no_op_seconds = {tool: project.run_command(tool, "repro").seconds for tool in ("dvc", "pixelproof")}
        record_result("no-op repro", **no_op_seconds)


def measure_startup(project):
    """Record the time of each stage's `--help`, which runs its top-level imports. Torch is imported only later."""
    stages = ("validate", "download", "preprocess", "train", "evaluate", "render", "report", "fit_curve")
    commands = {stage: ["python", f"stages/{stage}.py", "--help"] for stage in stages}
    commands["torch"] = ["python", "-c", "import torch"]
    commands["pixelproof"] = ["pixelproof", "--help"]
    seconds = {name: project.measure_min_seconds(*command, repeat_count=2) for name, command in commands.items()}
    record_result("startup", **seconds)


def main():
    create_argument_parser(__doc__).parse_args()
    with create_tutorial_project() as project:
        reference_seconds = measure_serial_build(project)
        measure_parallel_build(project, reference_seconds)
        measure_startup(project)


if __name__ == "__main__":
    main()
