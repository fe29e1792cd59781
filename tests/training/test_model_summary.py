"""Test the FLOP count and the weights that are stored in a model file."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from in_process import Training, create_noise_dataset
from pixelproof import networks
from pixelproof.training.model_summary import build_model_metadata, trace_layers
from pixelproof.training.saving import extract_weights


@pytest.mark.parametrize("name", ["lenet", "fast"])
def test_flop_count_matches_pytorch_flop_counter(name):
    network = networks.build_network(name, {}, (1, 16, 16), 10).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, 16, 16)).sum().backward()
    assert trace_layers(network, (1, 16, 16)).flop_count == counter.get_total_flops()


@pytest.mark.parametrize(
    "settings, image_counts_by_size",
    [
        ({"network": "lenet"}, {16: 100}),
        # Batch norm pads each epoch from 50 to 64 images.
        ({"network": "fast", "resolution": {"start": 0.5, "until": 0.25}}, {8: 32, 16: 96}),
    ],
)
def test_training_flops_sum_over_all_images_at_their_sizes(tmp_path, settings, image_counts_by_size):
    dataset = create_noise_dataset(tmp_path / "data", 50, 16)
    training = Training(dataset, epochs=2, batch_size=16, **settings)
    metadata = build_model_metadata(training.network, training.run, dataset.metadata, training.create_batches())
    assert metadata.training_flops == sum(
        image_count * trace_layers(training.network, (1, size, size)).flop_count
        for size, image_count in image_counts_by_size.items()
    )


def test_extract_weights_returns_copies_without_negative_zero():
    layer = nn.Linear(1, 1)
    nn.init.constant_(layer.weight, -0.0)
    weights = extract_weights(layer)
    nn.init.ones_(layer.weight)
    assert weights["weight"].tobytes() == np.float32(0).tobytes()
