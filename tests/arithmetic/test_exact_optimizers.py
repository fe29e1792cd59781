"""The exact optimizers behave like those of torch.optim."""

import copy

import pytest
import torch
from torch import nn
from torch.optim.lr_scheduler import ExponentialLR

from pixelproof.arithmetic import updates


@pytest.mark.parametrize(
    "exact_class, reference_class, options",
    [
        (updates.Sgd, torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        (updates.Sgd, torch.optim.SGD, {"momentum": 0, "nesterov": False}),
        (updates.Adam, torch.optim.AdamW, {"betas": (0.8, 0.99), "eps": 1e-3}),
    ],
)
def test_optimizer_matches_pytorch(exact_class, reference_class, options):
    torch.manual_seed(0)
    actual_parameters = [nn.Parameter(torch.randn(size)) for size in (5, 200_000)]
    expected_parameters = copy.deepcopy(actual_parameters)
    optimizers = [
        exact_class(actual_parameters, lr=0.01, weight_decay=0.1, **options),
        reference_class(expected_parameters, lr=0.01, weight_decay=0.1, **options),
    ]
    schedulers = [ExponentialLR(optimizer, 0.98) for optimizer in optimizers]
    for _ in range(70):
        for actual, expected in zip(actual_parameters, expected_parameters, strict=True):
            actual.grad = torch.randn_like(actual)
            expected.grad = actual.grad.clone()
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            scheduler.step()
    torch.testing.assert_close(actual_parameters, expected_parameters, atol=1e-5, rtol=1e-5)


def test_optimizer_supports_closure_and_step_hooks():
    parameter = nn.Parameter(torch.ones(()))
    values_after_step = []
    optimizer = updates.Sgd([parameter], lr=0.25, momentum=0, weight_decay=0)
    optimizer.register_step_post_hook(lambda *_: values_after_step.append(parameter.item()))

    def compute_loss():
        parameter.backward()
        return 7

    assert optimizer.step(compute_loss) == 7
    assert values_after_step == [0.75]
