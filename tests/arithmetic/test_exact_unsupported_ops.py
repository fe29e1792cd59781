"""Exact arithmetic records each operation that it cannot compute exactly, and rejects those that would be wrong."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from pixelproof.arithmetic.mode import Exact
from pixelproof.errors import InputError


def differentiate_bfloat16_sum(weight):
    values = weight.bfloat16()
    return torch.autograd.grad(values.sum(), values)


@pytest.mark.parametrize(
    "operation, expected_name",
    [
        (lambda inputs, weight: inputs.exp(), "exp"),
        (lambda inputs, weight: inputs * weight[:1], "mul"),
        (lambda inputs, weight: torch.add(inputs, weight, alpha=0.3), "add"),
        (lambda inputs, weight: weight[torch.tensor([0, 0])], "getitem"),
        (lambda inputs, weight: weight[np.array([0, 0])], "getitem"),
        (lambda inputs, weight: inputs.__setitem__([0, 0], inputs[:2] + 1), "setitem"),
        (lambda inputs, weight: torch.rand(2, device="meta"), "rand"),
        (
            lambda inputs, weight: functional.cross_entropy(weight.flatten(1), torch.tensor([0, 1, 2, -100])),
            "cross_entropy",
        ),
        (lambda inputs, weight: inputs.index_add_(0, torch.arange(4), weight.bfloat16()), "index_add"),
        (lambda inputs, weight: differentiate_bfloat16_sum(weight), "grad"),
        (lambda inputs, weight: weight[:1].expand(4, -1, -1, -1), "expand"),
        (lambda inputs, weight: functional.max_pool2d(weight, 3, 2), "max_pool2d"),
        (lambda inputs, weight: functional.pad(weight, (1, 1, 1, 1), "reflect"), "pad"),
        (lambda inputs, weight: inputs @ weight, "matmul"),
        (lambda inputs, weight: torch.randn(3), "randn"),
        (lambda inputs, weight: torch.arange(0, 1, 0.1), "arange"),
        (lambda inputs, weight: inputs.numpy(), "numpy"),
        (lambda inputs, weight: inputs.norm(), "norm"),
    ],
)
def test_unsupported_operation_is_recorded_by_name(operation, expected_name):
    inputs = torch.rand(4, 3, 6, 6)
    weight = torch.rand(4, 3, 6, 6, requires_grad=True)
    with Exact() as exact:
        operation(inputs, weight)
    assert exact.uncovered == {expected_name}


def test_second_order_gradient_is_rejected():
    layer = nn.Conv2d(2, 3, 3)
    images = torch.rand(4, 2, 5, 5, requires_grad=True)
    with Exact(), pytest.raises(InputError, match="gradient of a gradient"):
        torch.autograd.grad(layer(images).sum(), images, create_graph=True)


def test_write_through_view_of_convolution_output_is_rejected():
    layer = nn.Conv2d(2, 3, 3)
    images = torch.rand(4, 2, 5, 5, requires_grad=True)
    with Exact():
        features = layer(images)
        features.view(4, -1).mul_(0)
        with pytest.raises(InputError, match="write through a `view`"):
            features.sum().backward()
