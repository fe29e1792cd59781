"""Exact arithmetic gives the same bytes with any kernels and thread count, and detects kernels that do not."""

import json

import pytest
import torch

from in_process import Training, preprocess_arrays
from pixelproof.arithmetic import activations, selftest
from projects import AVX2, REPOSITORY, SSE4, Project, load_digit_arrays

EXPECTED_HASHES = {
    "mlp": "0dc084bc8f03",
    "cnn": "120e067cc7c4",
    "lenet": "a9b84e37671b",
    "wide": "2de07159e5d8",
    "fast": "1862cc3d8487",
}


@pytest.mark.parametrize(
    "kernel_environment, thread_count", [({}, 1), (AVX2, 3), (SSE4, 2)], ids=["default", "avx2", "sse4"]
)
def test_exact_runs_match_expected_hashes(kernel_environment, thread_count):
    test_directory = Project(REPOSITORY / "tests")
    test_directory.environment |= kernel_environment
    output = test_directory.run("python", "exact_cases.py", thread_count)
    assert json.loads(output.splitlines()[-1]) == EXPECTED_HASHES


def test_activation_tables_tolerate_float64_rounding_errors():
    inputs = activations._every_value().double()
    inputs = inputs[inputs.isfinite()]
    relative_error = 2.0**-49
    for function, derivative, *_ in activations.DEFINITIONS.values():
        for derivative_order, outputs in enumerate((function(inputs), derivative(inputs))):
            upper_table = activations.rounded(outputs * (1 + relative_error), derivative_order)
            lower_table = activations.rounded(outputs * (1 - relative_error), derivative_order)
            assert torch.equal(upper_table, lower_table)


def test_failed_self_test_makes_run_machine_dependent(tmp_path, monkeypatch):
    monkeypatch.setattr(selftest, "KNOWN", "a different hash")
    training = Training(preprocess_arrays(tmp_path / "data", *load_digit_arrays(30)), network="mlp")
    assert training.session.list_machine_dependencies() == ["kernels that fail the self-test"]
