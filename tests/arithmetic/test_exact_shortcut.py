"""The fused training path of `arithmetic.shortcut` gives the same bytes as the layer-by-layer path."""

import pytest
import torch

from exact_cases import TUTORIAL_NETWORK_NAMES
from in_process import Training, preprocess_arrays
from pixelproof.arithmetic import shortcut
from projects import load_digit_arrays


@pytest.mark.parametrize("name", TUTORIAL_NETWORK_NAMES)
def test_shortcut_matches_unfused_path(tmp_path, name, monkeypatch, capsys):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(110), size=[27, 30])
    fused = Training(dataset, network=name, epochs=3, batch_size=24)
    unfused = Training(dataset, network=name, epochs=3, batch_size=24)
    assert shortcut.with_shortcut(fused.network) is not fused.network
    fused.fit()
    monkeypatch.setattr(shortcut, "_blocks", lambda network: [])
    unfused.fit()
    assert all(map(torch.equal, fused.network.parameters(), unfused.network.parameters()))
    assert "shortcut" not in capsys.readouterr().err


def test_faulty_shortcut_is_detected_and_disabled(tmp_path, monkeypatch, capsys):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(60))
    reference = Training(dataset, network="cnn", epochs=2, batch_size=10)
    faulty = Training(dataset, network="cnn", epochs=2, batch_size=10)
    reference.fit()
    monkeypatch.setattr(shortcut, "_relu_backward", lambda gradient, *_: gradient)
    faulty.fit()
    assert "shortcut differs" in capsys.readouterr().err
    assert all(map(torch.equal, faulty.network.parameters(), reference.network.parameters()))
