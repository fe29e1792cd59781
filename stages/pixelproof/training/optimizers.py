"""Create a run's optimizer: a class of torch.optim, or SGD, Adam or Muon in exact arithmetic."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from pixelproof.arithmetic import updates
from pixelproof.errors import InputError, suggest_choice
from pixelproof.training import settings


class LBFGS(torch.optim.LBFGS):
    """L-BFGS without a closure: one iteration for each batch, with the gradient that the training loop computed."""

    def __init__(self, params: Any, lr: float = 1, history_size: int = 100) -> None:
        super().__init__(params, lr, max_iter=1, history_size=history_size)

    def step(self, closure: Any = None) -> Any:
        """Update the parameters from their current gradients. `closure` is ignored."""
        super().step(lambda: torch.zeros(()))  # type: ignore[no-untyped-call]


# The keys are the values of `optimizer.name` in params.yaml. Add your own optimizer class here.
OPTIMIZERS: dict[str, type[Optimizer]] = {
    **{name.lower(): getattr(torch.optim, name) for name in torch.optim.__all__ if name[0].isupper()},
    "adam": torch.optim.AdamW,  # Weight decay is decoupled. Without weight decay, AdamW is identical to Adam.
    "lbfgs": LBFGS,
}
del OPTIMIZERS["optimizer"]


def make_optimizer(network: nn.Module, run: settings.Run) -> Optimizer:
    """Return the optimizer that `run.optimizer` specifies, for the trainable parameters of `network`."""
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    name = run.optimizer.name
    arguments = run.optimizer.build_arguments()
    if name == "muon":
        return _create_muon(parameters, arguments)
    if run.arithmetic == "exact" and not run.optimizer.options:
        if name == "sgd":
            return updates.Sgd(parameters, **arguments)
        if name == "adam":
            return updates.Adam(parameters, eps=1e-8, **arguments)
    return _create_registered_optimizer(parameters, run.optimizer, "the run's optimizer")


def check_optimizer(options: settings.Optimizer, key: str) -> None:
    """Run one step on a dummy parameter, so that an invalid name or value raises InputError before training starts.

    `key` is the location of `options` in params.yaml, for the error message.
    """
    parameter = nn.Parameter(torch.ones(2, 2))
    parameter.grad = torch.ones(2, 2)
    _create_registered_optimizer([parameter], options, key, run_step=True)


def _create_registered_optimizer(
    parameters: list[Any], options: settings.Optimizer, key: str, *, run_step: bool = False
) -> Optimizer:
    """Instantiate the class that `OPTIMIZERS` has for `options.name`. Raise InputError if `options` are invalid."""
    if options.name not in OPTIMIZERS:
        raise InputError(f"params.yaml: {key}.name is {options.name}. {suggest_choice(options.name, OPTIMIZERS)}")
    _check_argument_names(options, key)
    arguments = options.build_arguments()
    if options.name == "sgd" and not arguments["momentum"]:
        arguments["nesterov"] = False  # It has no effect without momentum, and PyTorch rejects the combination.
    try:
        optimizer = OPTIMIZERS[options.name](parameters, **arguments)
        if run_step:
            optimizer.step()
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"params.yaml: {key} is invalid: {str(error).rstrip('.')}. Change it.") from None
    return optimizer


def _check_argument_names(options: settings.Optimizer, key: str) -> None:
    """Raise InputError if the optimizer's constructor does not accept one of the arguments in `options`."""
    accepted = inspect.signature(OPTIMIZERS[options.name]).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        return
    unknown_names = options.build_arguments().keys() - accepted.keys()
    if unknown_names:
        name = min(unknown_names)
        hint = suggest_choice(name, list(accepted)[1:])  # The first argument is `params`.
        raise InputError(f"params.yaml: {key}.{name} is not a setting of {options.name}. {hint}")


def _create_muon(parameters: list[Any], arguments: dict[str, Any]) -> Optimizer:
    """Return an optimizer that applies Muon to the hidden weights, and Adam to all other `parameters`.

    The hidden weights are the parameters with two or more dimensions, except the last, which is the classifier's.
    """
    hidden_weights: list[Tensor] = [parameter for parameter in parameters if parameter.dim() > 1][:-1]
    hidden_ids = {id(weight) for weight in hidden_weights}
    adam_parameters = [parameter for parameter in parameters if id(parameter) not in hidden_ids]
    groups = [
        {"params": hidden_weights, "orthogonal": True},
        {"params": adam_parameters, "lr": arguments.pop("adam_lr")},
    ]
    return updates.Muon(groups, eps=1e-8, **arguments)
