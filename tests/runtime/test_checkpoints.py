"""The checkpoint file and its schedule, without a training loop."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from pixelproof.core.files import get_temporary_path
from pixelproof.runtime import checkpoints
from pixelproof.runtime.checkpoints import CheckpointStore, ModuleState


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


def create_checkpoints(path, fingerprint="fingerprint", steps=None, seconds=10):
    return CheckpointStore(path, fingerprint, steps, seconds)


def test_load_restores_containers_and_keys(path):
    states = {"nested": {0: [1, 2.5, None], ("layer", "name"): (True, "text")}}
    create_checkpoints(path).save(7, states)
    assert create_checkpoints(path).load() == (7, states)


def test_load_restores_dtypes_and_strides(path):
    tensors = {
        "bfloat16": torch.rand(3).bfloat16(),
        "channels_last": torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "scalar": torch.tensor(3),
    }
    expanded = torch.rand(1, 3).expand(4, 3)
    create_checkpoints(path).save(1, tensors | {"expanded": expanded})
    _, loaded = create_checkpoints(path).load()
    assert torch.equal(loaded.pop("expanded"), expanded)
    torch.testing.assert_close(loaded, tensors, rtol=0, atol=0, check_stride=True)


def test_load_ignores_other_fingerprint(path, caplog):
    create_checkpoints(path, "old").save(7, {"value": 1})
    assert create_checkpoints(path, "new").load() == (0, {})
    assert "was saved with other parameters" in caplog.text


def test_load_ignores_truncated_file(path, caplog):
    create_checkpoints(path).save(7, {"value": torch.ones(10)})
    path.write_bytes(path.read_bytes()[:-1])
    assert create_checkpoints(path).load() == (0, {})
    assert "is corrupt" in caplog.text


def test_discard_deletes_temporary_file(path):
    path.touch()
    get_temporary_path(path).touch()
    create_checkpoints(path).discard()
    assert not list(path.parent.iterdir())


def test_step_interval_overrides_time_interval(path):
    store = create_checkpoints(path, steps=3, seconds=0)
    assert [step_count for step_count in range(1, 8) if store.is_due(step_count)] == [3, 6]


@pytest.mark.parametrize("save_seconds, expected_interval", [(0.01, 10), (2, 200)])
def test_time_interval_grows_if_saving_is_slow(path, monkeypatch, save_seconds, expected_interval):
    # The clock is read once by the constructor, twice by `save` and once by each call of `is_due`.
    times = iter([0, 0, save_seconds, expected_interval - 1, expected_interval + 1])
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: next(times)))
    store = create_checkpoints(path, seconds=10)
    store.save(1, {})
    assert not store.is_due(2)
    assert store.is_due(3)


def test_module_state_restores_tensor_attributes():
    source = nn.Linear(1, 1)
    source.same_shape = torch.ones(2)
    source.resized = torch.ones(3)
    target = nn.Linear(1, 1)
    original_tensor = torch.zeros(2)
    target.same_shape = original_tensor
    target.resized = torch.zeros(1)

    ModuleState(target).load_state_dict(ModuleState(source).state_dict())

    assert target.same_shape is original_tensor
    assert torch.equal(target.same_shape, source.same_shape)
    assert torch.equal(target.resized, source.resized)
