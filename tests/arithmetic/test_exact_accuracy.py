"""The results of exact arithmetic are close to those of native float64 or float32 arithmetic."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from exact_cases import NETWORK_NAMES
from in_process import Training, preprocess_path
from pixelproof import networks
from pixelproof.arithmetic.components import whitening
from pixelproof.arithmetic.mode import Exact
from pixelproof.runtime.inference import compute_logits

# Each entry holds a function that creates the layer, and the shape of its input.
LAYERS = {
    "convolution": (partial(nn.Conv2d, 8, 16, 3, padding=1), (16, 8, 12, 12)),
    "strided_grouped": (partial(nn.Conv2d, 8, 16, (3, 5), 2, (1, 2), groups=2, bias=False), (16, 8, 12, 12)),
    "dilated": (partial(nn.Conv2d, 8, 16, 3, padding="same", dilation=2), (16, 8, 12, 12)),
    "many_channels": (partial(nn.Conv2d, 256, 256, 3), (4, 256, 5, 5)),
    "linear": (partial(nn.Linear, 300, 40), (32, 300)),
    "large_linear": (partial(nn.Linear, 900, 300), (2, 16, 900)),
    "batch_norm_2d": (partial(nn.BatchNorm2d, 8), (16, 8, 20, 20)),
    "batch_norm_1d": (partial(nn.BatchNorm1d, 8), (64, 8)),
    "global_average_pool": (partial(nn.AdaptiveAvgPool2d, 1), (4, 8, 5, 5)),
    "silu": (nn.SiLU, (4, 8, 5, 5)),
    "gelu": (nn.GELU, (4, 8, 5, 5)),
    "tanh": (nn.Tanh, (4, 8, 5, 5)),
    "sigmoid": (nn.Sigmoid, (4, 8, 5, 5)),
}


def compute_gradients(output, inputs, output_gradient):
    return torch.autograd.grad(output, inputs, output_gradient.to(output))


def assert_relative_errors_within(actual_tensors, expected_tensors, tolerance):
    for actual, expected in zip(actual_tensors, expected_tensors, strict=True):
        assert (actual - expected).double().norm() <= tolerance * expected.double().norm()


@pytest.mark.parametrize("name", LAYERS)
def test_layer_matches_float64(name):
    torch.manual_seed(0)
    create_layer, input_shape = LAYERS[name]
    layer = create_layer()
    inputs = torch.randn(input_shape, requires_grad=True)
    reference = copy.deepcopy(layer).double()
    reference_inputs = inputs.double()
    expected = reference(reference_inputs)
    output_gradient = torch.randn(expected.shape)
    expected_gradients = compute_gradients(expected, [reference_inputs, *reference.parameters()], output_gradient)

    with Exact() as exact:
        actual = layer(inputs)
    actual_gradients = compute_gradients(actual, [inputs, *layer.parameters()], output_gradient)

    assert not exact.uncovered
    assert_relative_errors_within([actual, *layer.buffers()], [expected, *reference.buffers()], 0.03)
    assert_relative_errors_within(actual_gradients, expected_gradients, 0.03)


@pytest.mark.parametrize(
    "options", [{}, {"label_smoothing": 0.2}, {"reduction": "none", "label_smoothing": 0.1}, {"reduction": "sum"}]
)
def test_cross_entropy_matches_float64(options):
    torch.manual_seed(0)
    logits = (torch.randn(50, 7) * torch.logspace(-1, 2, 50)[:, None]).requires_grad_()
    labels = torch.randint(7, [50])
    with Exact() as exact:
        actual = functional.cross_entropy(logits, labels, **options)
    reference_logits = logits.double()
    expected = functional.cross_entropy(reference_logits, labels, **options)
    output_gradient = torch.rand_like(actual)

    assert not exact.uncovered
    assert_relative_errors_within(
        [actual, *compute_gradients(actual, [logits], output_gradient)],
        [expected, *compute_gradients(expected, [reference_logits], output_gradient)],
        1e-3,
    )


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_scoring_is_independent_of_batch_and_matches_float32(name):
    torch.manual_seed(0)
    network = networks.build_network(name, {}, (3, 20, 20), 5)
    images = (torch.randn(9, 3, 20, 20) * torch.logspace(-2, 2, 9).view(-1, 1, 1, 1)).numpy()
    batch_logits = compute_logits(network, images, Exact(is_scoring=True))
    single_image_logits = [compute_logits(network, image[None], Exact(is_scoring=True)) for image in images]
    assert np.array_equal(batch_logits, np.concatenate(single_image_logits))
    native_logits = compute_logits(network, images)
    assert (np.abs(batch_logits - native_logits).max(1) < 1e-3 * np.abs(native_logits).max(1)).all()


def accumulate_bfloat16_in_place(features):
    values = features.bfloat16()
    values.cumsum_(0)
    return (values / 1e4).float()


EDGE_CASES = {
    "batch_norm_of_unequal_scales": lambda features, linear: nn.BatchNorm1d(2)(features),
    "empty_batch": lambda features, linear: linear(features[:0]).sum(),
    "boolean_sum_with_axis_keyword": lambda features, linear: (features > 0).sum(axis=1),
    "unsupported_in_place_operation": lambda features, linear: accumulate_bfloat16_in_place(features),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_edge_case_matches_native_arithmetic(name):
    torch.manual_seed(0)
    features = torch.randn(50, 2) * torch.tensor([1000, 1])
    linear = nn.Linear(2, 3)
    with Exact():
        actual = EDGE_CASES[name](features, linear)
    torch.testing.assert_close(actual, EDGE_CASES[name](features, linear), atol=0.03, rtol=0.01)


def test_whitening_returns_leading_components_with_unit_variance():
    torch.manual_seed(0)
    independent_samples = torch.randn(4000, 12) * torch.logspace(-1, 1, 12)
    rotation, _ = torch.linalg.qr(torch.randn(12, 12))
    samples = independent_samples @ rotation + 3
    weights, biases = whitening(samples, 8, 1e-6)
    components = samples.double() @ weights.T + biases
    torch.testing.assert_close(components.T @ components / 4000, torch.eye(8).double(), atol=0.01, rtol=0)
    leading_eigenvalues = torch.linalg.eigvalsh(samples.T.double().cov(correction=0))[-8:]
    torch.testing.assert_close(weights.square().sum(1) ** -1, leading_eigenvalues, atol=0, rtol=0.01)


@pytest.mark.parametrize("class_count", [100, 1000, 5000])
@pytest.mark.parametrize("head", ["small_linear", "large_linear", "convolution"])
def test_classifier_gradient_keeps_small_probabilities(head, class_count):
    torch.manual_seed(0)
    channel_count = 256 if head == "large_linear" else 8
    if head == "convolution":
        network = nn.Sequential(nn.Conv2d(channel_count, class_count, 1), nn.Flatten())
    else:
        network = nn.Sequential(nn.Flatten(), nn.Linear(channel_count, class_count))
    reference = copy.deepcopy(network).double()
    images = torch.rand(32, channel_count, 1, 1)
    labels = torch.randint(10, [32])
    functional.cross_entropy(reference(images.double()), labels).backward()
    with Exact(class_count=class_count) as exact:
        functional.cross_entropy(network(images), labels).backward()

    assert not exact.uncovered
    for actual, expected in zip(network.parameters(), reference.parameters(), strict=True):
        # Rows 10 and above belong to classes that are absent from the batch, so only small probabilities reach them.
        assert (actual.grad[10:] - expected.grad[10:]).norm() < 0.03 * expected.grad[10:].norm()
        assert (actual.grad - expected.grad).norm() < 0.03 * expected.grad.norm()


def test_training_with_many_classes_matches_native_arithmetic(tmp_path, capsys):
    generator = np.random.default_rng(0)
    labels = np.arange(6000) % 1000
    images = generator.normal(128, 40, (1000, 8, 8))[labels] + generator.normal(0, 30, (6000, 8, 8))
    np.savez(tmp_path / "data.npz", images=images.clip(0, 255).astype(np.uint8), labels=labels)
    dataset = preprocess_path(tmp_path / "data.npz")
    bias_updates = {}
    for arithmetic in ("exact", "native"):
        optimizer = {"name": "sgd", "lr": 0.1}
        training = Training(dataset, network="mlp", epochs=1, arithmetic=arithmetic, optimizer=optimizer)
        initial_bias = training.network[-1].bias.detach().clone()
        training.fit()
        if arithmetic == "exact":
            assert not training.session.list_machine_dependencies()
        bias_updates[arithmetic] = training.network[-1].bias.detach() - initial_bias
    assert (bias_updates["exact"] - bias_updates["native"]).norm() < 0.05 * bias_updates["native"].norm()
    assert "shortcut" not in capsys.readouterr().err
