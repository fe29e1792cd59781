"""Saving and loading of model files."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from pixelproof.errors import InputError
from pixelproof.formats import tensor_file
from pixelproof.formats.model import FORMAT_VERSION, LayerSummary, ModelMetadata, load_metadata, load_model, save_model
from pixelproof.formats.preprocessing import Preprocessing

WEIGHTS = {"weight": np.arange(12, dtype=np.float32).reshape(3, 4).T, "step_count": np.array(7, np.int64)}
METADATA = ModelMetadata(
    network="mlp",
    architecture={},
    classes=["cat", "dog"],
    preparation=Preprocessing(shape=(1, 2, 2), fit="pad", mean=(0.5,), std=(0.25,)),
    dataset_digest="0123",
    recipe={"seed": 1, "arithmetic": "exact"},
    layers=[LayerSummary(kind="Linear", output=[2], parameters=12)],
    parameters=12,
    training_flops=100,
)


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.safetensors"
    save_model(path, WEIGHTS, METADATA)
    return path


def test_load_model_returns_saved_weights_and_metadata(model_path):
    weights, metadata = load_model(model_path)
    np.testing.assert_equal(weights, WEIGHTS)
    assert metadata == METADATA
    assert load_metadata(model_path) == METADATA


def test_load_model_rejects_bit_flip_at_every_offset(model_path):
    content = model_path.read_bytes()
    for offset in range(len(content)):
        corrupt_content = bytearray(content)
        corrupt_content[offset] ^= 1
        model_path.write_bytes(corrupt_content)
        # A flip in the format version can produce a newer version.
        with pytest.raises(InputError, match=r"corrupt or not a model|Upgrade pixelproof"):
            load_model(model_path)


def test_load_model_rejects_truncated_file_and_pickle(model_path):
    content = model_path.read_bytes()
    for corrupt_content in (b"", content[:100], content[:-1], b"\x80\x04pickle"):
        model_path.write_bytes(corrupt_content)
        with pytest.raises(InputError, match="corrupt or not a model"):
            load_model(model_path)


def test_load_model_rejects_safetensors_file_of_another_program(model_path):
    save_file({"weight": np.zeros(1)}, model_path)
    with pytest.raises(InputError, match="pixelproof did not write it"):
        load_model(model_path)


@pytest.mark.parametrize(
    "header, expected_message",
    [
        ({"format_version": FORMAT_VERSION + 1}, "Upgrade pixelproof"),
        ({"format_version": FORMAT_VERSION}, "its metadata is incomplete"),
        ({"format_version": 1}, "its metadata is incomplete"),
        ({}, "its metadata is incomplete"),
    ],
)
def test_load_model_rejects_newer_format_and_incomplete_metadata(model_path, header, expected_message):
    tensor_file.write_arrays(model_path, {}, header)
    with pytest.raises(InputError, match=expected_message):
        load_model(model_path)
