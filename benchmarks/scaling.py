"""Measure ten copies of CIFAR-10 under a memory limit, and one run with several processes or threads."""

import resource
import shutil

import numpy as np

from bench import create_argument_parser, create_temporary_project, record_result

MEMORY_LIMIT_BYTES = 3_000_000_000
CIFAR_RECORD_BYTES = 3073  # A record is one label byte and 3 * 32 * 32 pixel bytes.


def limit_memory():
    """Limit the memory that this process allocates. RLIMIT_DATA does not count files that are mapped read-only."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def write_cifar_copies(source_directory, output_directory, copy_count):
    """Write each CIFAR-10 file `copy_count` times over. Each copy is one level brighter, so that all images differ."""
    output_directory.mkdir()
    for source_path in sorted(source_directory.iterdir()):
        records = np.fromfile(source_path, np.uint8).reshape(-1, CIFAR_RECORD_BYTES)
        with (output_directory / source_path.name).open("wb") as file:
            for _ in range(copy_count):
                records.tofile(file)
                records[:, 1:] += 1


def measure_dataset_scaling(project):
    """Record the stage times for one and for ten copies of CIFAR-10, and the ratio of their times per image."""
    run = {"dataset": "big", "network": "lenet", "epochs": 1, "batch_size": 64, "threads": 2}
    project.set_entry("datasets", "big", {"path": "big"})
    project.set_entry("runs", "big", run)
    seconds_per_copy = {}
    for copy_count in (1, 10):
        write_cifar_copies(project.root / "data/raw/cifar10", project.root / "big", copy_count)
        measurements = {
            stage: project.run_stage(stage, "big", preexec_fn=limit_memory)
            for stage in ("preprocess", "train", "evaluate")
        }
        stage_seconds = {stage: measurement.seconds for stage, measurement in measurements.items()}
        seconds_per_copy[copy_count] = sum(stage_seconds.values()) / copy_count
        record_result(f"{60_000 * copy_count} images", **stage_seconds, training=measurements["train"].training_seconds)
        shutil.rmtree(project.root / "big")
    record_result("time per image", ratio=seconds_per_copy[10] / seconds_per_copy[1])


def measure_process_scaling(project):
    """Record the training time with one thread, with two threads and with two processes."""
    project.run_stage("preprocess", "cifar10")
    # The arithmetic is native, because an exact run ignores `threads`.
    run = {"dataset": "cifar10", "network": "fast", "epochs": 0.25, "arithmetic": "native"}
    for process_count, thread_count in ((1, 1), (1, 2), (2, 1)):
        project.set_entry("runs", "parallel", run | {"processes": process_count, "threads": thread_count})
        seconds = project.run_stage("train", "parallel").training_seconds
        record_result(f"{process_count} process(es) of {thread_count} thread(s)", seconds=seconds)


def main():
    create_argument_parser(__doc__).parse_args()
    with create_temporary_project("cifar10") as project:
        measure_dataset_scaling(project)
        measure_process_scaling(project)


if __name__ == "__main__":
    main()
