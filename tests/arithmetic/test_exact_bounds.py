"""Every sum of products that exact arithmetic passes to a kernel fits in the significand, so no kernel rounds it."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from exact_cases import NETWORK_NAMES
from in_process import Training, preprocess_arrays
from pixelproof.arithmetic.mode import Exact
from pixelproof.runtime.inference import compute_logits
from projects import load_digit_arrays


def compute_scale(values):
    """Return the largest power of two of which all `values` are integer multiples."""
    mantissas, exponents = np.frexp(values[values != 0].numpy(force=True))
    integers = (mantissas * 2**53).astype(np.int64)
    lowest_set_bits = integers & -integers
    return np.ldexp(lowest_set_bits.astype(float), exponents - 53).min(initial=2.0**60)


def compute_max_forward_sum(sums, inputs, filters, bias=None):
    """Return the maximum of `sums` in multiples of the scale of their terms. `filters` has one row per output channel.

    Each output channel is measured separately, because scoring gives each filter its own scale.
    """
    filter_scales = torch.tensor([compute_scale(weights) for weights in filters])
    term_scale = compute_scale(inputs)
    if bias is not None:
        term_scale = min(term_scale, (compute_scale(bias) / filter_scales).min())
    channel_shape = [-1] + [1] * (sums.dim() - 2)
    return (sums / filter_scales.view(channel_shape)).max() / term_scale


def compute_max_backward_sum(gradients, output_gradient, inputs, filters, output_mask):
    """Return the maximum of the `gradients` that `output_mask` requests, in multiples of the scale of their terms."""
    gradient_scale = compute_scale(output_gradient)
    # The gradients are those of the inputs, the filters and the bias.
    term_scales = [gradient_scale * compute_scale(filters), gradient_scale * compute_scale(inputs), gradient_scale]
    return max(
        gradient.max() / term_scale
        for gradient, term_scale, is_requested in zip(gradients, term_scales, output_mask, strict=True)
        if is_requested
    )


class SumBoundChecker(TorchDispatchMode):
    """Assert for each matrix product and convolution that the sum of its absolute terms is exactly representable."""

    checked_kernel_count = 0

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        name = kernel.overloadpacket.__name__
        if name in ("mm", "convolution", "convolution_backward"):
            operands = [value.double().abs() if isinstance(value, torch.Tensor) else value for value in args]
            sums = kernel(*operands)
            if name == "mm":
                left, right = operands
                max_sum = compute_max_forward_sum(sums, left, right.T)
            elif name == "convolution":
                max_sum = compute_max_forward_sum(sums, *operands[:3])
            else:
                max_sum = compute_max_backward_sum(sums, *operands[:3], output_mask=operands[-1])
            max_exact_integer = 2**53 if args[0].dtype == torch.float64 else 2**24
            assert max_sum <= max_exact_integer, name
            self.checked_kernel_count += 1
        return kernel(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "create_layer, input_shape",
    [
        (partial(nn.Conv2d, 300, 300, 3, padding=1), (3, 300, 4, 4)),
        (partial(nn.Conv2d, 2, 3, 3), (70, 2, 9, 9)),
        (partial(nn.Conv2d, 2, 3, 3), (2, 2, 60, 60)),
        (partial(nn.Linear, 3000, 3), (600, 3000)),
        (partial(nn.Linear, 600, 600), (600, 600)),
    ],
    ids=["many_channels", "large_batch", "large_images", "many_features", "square_linear"],
)
@pytest.mark.parametrize("bias", [1, 1e9])
def test_sums_stay_within_bound_when_all_terms_are_large(create_layer, input_shape, bias):
    torch.manual_seed(0)
    layer = create_layer()
    inputs = torch.empty(input_shape).uniform_(0.9, 0.99).requires_grad_()
    nn.init.uniform_(layer.weight, 0.9, 0.99)
    nn.init.constant_(layer.bias, bias)
    leaves = [inputs, *layer.parameters()]
    expected_output = layer(inputs)
    output_gradient = torch.empty_like(expected_output).uniform_(0.9, 0.99)
    expected_gradients = torch.autograd.grad(expected_output, leaves, output_gradient)

    with SumBoundChecker() as checker:
        with Exact():
            output = layer(inputs)
        gradients = torch.autograd.grad(output, leaves, output_gradient.to(output))

    assert checker.checked_kernel_count > 0
    for actual, expected in zip([output, *gradients], [expected_output, *expected_gradients], strict=True):
        assert (actual - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_sums_stay_within_bound_in_training_and_scoring(tmp_path, name):
    dataset = preprocess_arrays(tmp_path / "data", *load_digit_arrays(110), size=28)
    training = Training(dataset, network=name, epochs=1, batch_size=50)
    with SumBoundChecker() as checker:
        training.fit()
        compute_logits(training.network, dataset.splits["test"].images[:1], Exact(is_scoring=True))
    assert checker.checked_kernel_count > 5
