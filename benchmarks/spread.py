"""Measure how much the results of native runs change with other kernels. The tolerances of `verify` must allow that."""

import math
import os

from bench import create_argument_parser, create_temporary_project, record_result

# These variables make an AVX-512 machine compute like an AVX2 machine: with other kernels and without bfloat16.
AVX2_ENVIRONMENT = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
TEST_IMAGE_COUNT = 10_000


def measure_kernel_sensitivity(project, run_name):
    """Train `run_name` with the default kernels and with AVX2 kernels, and record the difference of the metrics."""
    project.preprocess_run_dataset(run_name)
    project.train_native_copy(run_name)
    default_metrics = project.evaluate_run("native")
    project.train_native_copy(run_name, env=os.environ | AVX2_ENVIRONMENT)
    avx2_metrics = project.evaluate_run("native")

    accuracy = default_metrics["accuracy"]
    difference = avx2_metrics["accuracy"] - accuracy
    standard_error = math.sqrt(accuracy * (1 - accuracy) / TEST_IMAGE_COUNT)
    record_result(
        f"kernel sensitivity {run_name}",
        points=100 * difference,
        standard_errors=difference / standard_error,
        loss_ratio=avx2_metrics["loss"] / default_metrics["loss"],
    )


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("run_names", nargs="+", metavar="RUN")
    arguments = parser.parse_args()
    with create_temporary_project("mnist", "cifar10") as project:
        for run_name in arguments.run_names:
            measure_kernel_sensitivity(project, run_name)


if __name__ == "__main__":
    main()
