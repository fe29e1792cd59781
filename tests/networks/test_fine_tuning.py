"""Fine-tuning of the `pretrained` network, with a mock of the Hugging Face download."""

import re

import numpy as np
import pytest
from safetensors.numpy import save_file

from in_process import Training, preprocess_arrays, save_trained_model
from pixelproof.errors import InputError
from pixelproof.prediction import Classifier
from projects import load_digit_arrays, save_image


@pytest.fixture
def hub_weights(tmp_path, monkeypatch):
    """Mock Hugging Face so that it serves the random weights of a tiny timm network, and return those weights."""
    import huggingface_hub
    import timm

    weights = {name: tensor.numpy() for name, tensor in timm.create_model("test_resnet").state_dict().items()}
    save_file(weights, tmp_path / "weights")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "weights")
    return weights


def test_fine_tuning_starts_from_pinned_weights_and_predicts_offline(hub_weights, tmp_path, monkeypatch):
    architecture = {"name": "timm/test_resnet.r160_in1k", "enlarge_to": 32}
    images, labels = load_digit_arrays(40)
    dataset = preprocess_arrays(tmp_path / "digits", images, labels)
    with pytest.raises(InputError, match="is not pinned") as unpinned_error:
        Training(dataset, network="pretrained", architecture=architecture)
    with pytest.raises(InputError, match="not the pinned"):
        Training(dataset, network="pretrained", architecture=architecture | {"sha256": "0" * 64})

    architecture["sha256"] = re.search("[0-9a-f]{64}", str(unpinned_error.value))[0]
    training = Training(dataset, network="pretrained", architecture=architecture, epochs=2)
    last_block_key = "layer4.0.bn2.weight"
    assert np.array_equal(training.network.body.state_dict()[last_block_key], hub_weights[last_block_key])
    training.fit()
    trained_weights = training.network.body.state_dict()
    changed_keys = {key for key, tensor in trained_weights.items() if not np.array_equal(tensor, hub_weights[key])}
    assert last_block_key in changed_keys
    assert "conv1.0.weight" not in changed_keys
    assert not any("running" in key for key in changed_keys)

    training = Training(dataset, network="pretrained", architecture=architecture, epochs=1)
    model_path = save_trained_model(training, dataset, tmp_path / "model")
    monkeypatch.delattr("pixelproof.features.hub.download_verified_weights")
    assert len(Classifier(model_path).predict(save_image(tmp_path / "digit.png", images[0]))) == 1
