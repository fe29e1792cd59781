"""Device selection. The GPU is simulated, so these tests run on any machine."""

import pytest
import torch

from pixelproof.arithmetic import selftest
from pixelproof.errors import InputError
from pixelproof.runtime import devices


@pytest.fixture(autouse=True)
def restore_torch_settings():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(False)


def simulate_gpus(monkeypatch, gpu_count, passes_self_test=True):
    monkeypatch.setattr(devices, "is_gpu_usable", lambda gpu: gpu.index < gpu_count)
    monkeypatch.setattr(devices, "_enable_deterministic_kernels", lambda gpu: None)
    monkeypatch.setattr(selftest, "passes", lambda device: passes_self_test)


@pytest.mark.parametrize(
    "gpu_count, passes_self_test, requested_device, is_exact, expected_type",
    [
        (0, True, "auto", False, "cpu"),
        (1, True, "cpu", False, "cpu"),
        (1, False, "auto", True, "cpu"),
        (1, True, "auto", True, "cuda"),
        (1, False, "auto", False, "cuda"),
        (1, False, "cuda", True, "cuda"),
    ],
)
def test_configure_device_selects_device(
    monkeypatch, gpu_count, passes_self_test, requested_device, is_exact, expected_type
):
    simulate_gpus(monkeypatch, gpu_count, passes_self_test)
    assert devices.configure_device(requested_device, 1, is_exact=is_exact).type == expected_type


@pytest.mark.parametrize("gpu_count, requested_device, index", [(0, "cuda", 0), (1, "auto", 1)])
def test_configure_device_rejects_missing_gpu(monkeypatch, gpu_count, requested_device, index):
    simulate_gpus(monkeypatch, gpu_count)
    with pytest.raises(InputError, match=f"needs {index + 1} CUDA device"):
        devices.configure_device(requested_device, 1, is_exact=False, index=index)


@pytest.mark.parametrize("is_exact, expected_thread_count", [(False, 1), (True, 3)])
def test_configure_device_uses_all_cores_only_for_exact_runs(monkeypatch, is_exact, expected_thread_count):
    monkeypatch.setattr(devices, "count_usable_cores", lambda: 3)
    devices.configure_device("cpu", 1, is_exact=is_exact)
    assert torch.get_num_threads() == expected_thread_count


def test_configure_device_keeps_denormals_for_exact_runs():
    devices.configure_device("cpu", 1, is_exact=False)
    devices.configure_device("cpu", 1, is_exact=True)
    assert (torch.tensor(1e-30) * 1e-10).item() > 0


def test_listed_gpu_that_cannot_run_kernels_is_not_usable(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 99)
    assert not devices.is_gpu_usable(torch.device("cuda", 98))


def test_portability_record_describes_only_machine_dependent_runs():
    cpu = torch.device("cpu")
    assert devices.build_portability_record([], cpu) == {"tied_to_machine_by": [], "environment": []}
    record = devices.build_portability_record(["exp"], cpu)
    assert record["tied_to_machine_by"] == ["exp"]
    assert {"torch", "device", "instructions", "bfloat16"} <= dict(record["environment"]).keys()
