"""Test how a run's settings are resolved and validated, and how its network is built."""

import pytest
import torch

from in_process import Training, create_noise_dataset
from pixelproof import networks
from pixelproof.errors import InputError


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"network": "torchvision", "architecture": {"name": "resnet19"}}, "Did you mean resnet18"),
        ({"network": "mlp", "optimizer": {"name": "sparseadam"}}, "does not support dense gradients"),
        ({"network": "lenet"}, "runs.mine.network is lenet, which needs images of at least 16 pixels"),
        ({"network": "fast", "batch_size": 1}, "Set it to 2 or more"),
        ({"network": "mlp", "keep": "best"}, "needs a validation split"),
        ({"network": "mlp", "optimizer": {"momentum": 0.9}}, "adam does not take momentum"),
        (
            {"network": "fast", "architecture": {"width": [8]}},
            "architecture.width is not a setting. Did you mean widths",
        ),
        ({"network": "mlp", "architecture": {"widths": [8]}}, "architecture.widths is not a setting"),
        ({"network": "fast", "architecture": {"stem": {"kernel": 13}}}, "too small for this architecture.stem"),
        ({"network": "fast", "architecture": {"stem": {"stride": 6}, "trim": True}}, "too small for this"),
        ({"network": "mlp", "resolution": {"start": 0.5}}, "mlp network does not accept images of 8x8"),
        ({"network": "fast", "architecture": {"head": "flat", "pools": 0}, "resolution": {"start": 0.5}}, "of 8x8"),
    ],
)
def test_invalid_run_is_rejected_before_training(tmp_path, settings, message):
    dataset = create_noise_dataset(tmp_path / "data", 40, 12)
    with pytest.raises(InputError, match=message):
        Training(dataset, **settings)


def test_run_settings_override_the_network_defaults_by_key(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 40, 8)

    def resolve_settings(**settings):
        return Training(dataset, network="fast", **settings).run

    defaults = resolve_settings()
    assert defaults.optimizer.name == "muon"
    assert not defaults.augment.flip
    assert resolve_settings(optimizer={"lr": 0.5}).optimizer == defaults.optimizer.model_copy(update={"lr": 0.5})
    assert resolve_settings(optimizer={"name": "muon"}) == defaults
    assert resolve_settings(architecture={"widths": None}) == defaults
    assert resolve_settings(optimizer={"name": "sgd"}).optimizer.lr == 0.001


@pytest.mark.parametrize("shape", [(1, 4, 4), (3, 5, 300), (3, 47, 47), (1, 64, 48), (3, 224, 224), (3, 600, 9)])
def test_default_fast_recipe_supports_any_image_shape(shape):
    fast = networks.import_network_module("fast")
    network = networks.build_network("fast", fast.recipe(shape, 500)["architecture"], shape, 3)
    fast.initialize(network, torch.randn(4, *shape))
    assert network(torch.randn(2, *shape)).isfinite().all()


@pytest.mark.parametrize("name", ["mlp", "cnn", "convnet", "lenet", "wide", "fast"])
def test_network_adapts_to_the_image_shape_and_class_count(name):
    min_size = networks.import_network_module(name).SMALLEST_SIDE
    for shape in [(1, min_size, min_size), (3, min_size + 3, 37), (3, 42, min_size + 1)]:
        assert networks.build_network(name, {}, shape, 7)(torch.zeros(2, *shape)).shape == (2, 7)
