"""SGD, Adam and Muon, with one rounding to an operation. Machines differ in how `alpha=` and fused kernels round."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pixelproof.arithmetic.rounding import fine_product, root, scalar, total
from pixelproof.arithmetic.unwatched import unwatched

Group = dict[str, Any]
STEPS_BETWEEN_FLUSHES = 64
FEWEST_FOR_THREADS = 100_000  # weights; below that, NumPy's cheaper calls win
VANISHED = 2.0**-60  # an average that decays much further turns denormal, which is slow


class Rule(torch.optim.Optimizer):
    """torch.optim's interface, less the methods that import its compiler, which takes longer than a short run."""

    def __init__(self, weights: Iterable[Any], **defaults: Any) -> None:
        given = list(weights)
        groups = given if isinstance(given[0], dict) else [{"params": given}]
        self.defaults, self.state = defaults, defaultdict(dict)
        self._optimizer_step_pre_hooks, self._optimizer_step_post_hooks = OrderedDict(), OrderedDict()
        self.param_groups = [{**defaults, **group, "params": list(group["params"])} for group in groups]

    def update(self, weight: Tensor, gradient: Tensor, state: dict[str, Any], group: Group) -> None:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        for hook in self._optimizer_step_pre_hooks.values():
            hook(self, (self,), {})
        loss = closure() if closure else None
        self._update_all()
        for hook in self._optimizer_step_post_hooks.values():
            hook(self, (self,), {})
        return loss

    @unwatched
    def _update_all(self) -> None:
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    if (gradient := weight.grad) is not None:
                        state = self.state[weight]
                        state["step"] = state.get("step", 0) + 1
                        self.update(weight, gradient, state, group)
                        for average in state.values() if state["step"] % STEPS_BETWEEN_FLUSHES == 0 else ():
                            if isinstance(average, Tensor):
                                average.copy_(torch.hardshrink(average, VANISHED))

    @unwatched
    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight in self._weights():
            weight.grad = None if set_to_none or weight.grad is None else weight.grad.zero_()

    def state_dict(self) -> dict[str, Any]:
        places = {weight: place for place, weight in enumerate(self._weights())}
        return {
            "state": {places[weight]: state for weight, state in self.state.items()},
            "param_groups": [{**group, "params": [*map(places.get, group["params"])]} for group in self.param_groups],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        weights = self._weights()
        for place, state in state_dict["state"].items():
            self.state[weights[place]] = {
                key: torch.empty_like(weights[place]).copy_(value) if isinstance(value, Tensor) else value
                for key, value in state.items()
            }
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            group.update(saved, params=group["params"])

    def _weights(self) -> list[Tensor]:
        return [weight for group in self.param_groups for weight in group["params"]]


class Sgd(Rule):
    def update(self, weight: Tensor, gradient: Tensor, state: dict[str, Any], group: Group) -> None:
        if group["weight_decay"]:
            gradient = gradient + weight * scalar(group["weight_decay"])
        if group["momentum"]:
            keep = scalar(group["momentum"])
            velocity = _average(state, "velocity", weight).mul_(keep).add_(gradient)
            gradient = gradient + velocity * keep if group["nesterov"] else velocity
        weight.sub_(gradient * scalar(group["lr"]))


class Adam(Rule):
    """With decoupled weight decay, as in AdamW. The averages are kept as plain sums, which saves two passes."""

    def update(self, weight: Tensor, gradient: Tensor, state: dict[str, Any], group: Group) -> None:
        first, second = group["betas"]
        # What the sums would be for a gradient of one. This is the correction for bias, without `pow`.
        state["ones"] = state.get("ones", 0) * first + 1
        state["squared_ones"] = state.get("squared_ones", 0) * second + 1
        scale = math.sqrt(state["squared_ones"])
        rate, floor = group["lr"] * scale / state["ones"], group["eps"] * scale
        sums, squares = _average(state, "sums", weight), _average(state, "squares", weight)
        if group["weight_decay"]:
            weight.mul_(scalar(1 - group["lr"] * group["weight_decay"]))
        if weight.is_cpu and weight.numel() < FEWEST_FOR_THREADS:
            arrays = (each.numpy() for each in (weight.detach(), gradient, sums, squares))
            _adam(*arrays, first, second, rate, floor, np.sqrt)
        else:
            _adam(weight, gradient, sums, squares, first, second, rate, floor, root)


def _adam(*values: Any) -> None:
    """The same steps for arrays and for tensors."""
    weight, gradient, sums, squares, first, second, rate, floor, square_root = values
    sums *= first
    sums += gradient
    squares *= second
    squares += gradient * gradient
    spread = square_root(squares)
    spread += floor
    spread *= 1 / rate if rate else math.inf
    weight -= sums / spread


class Muon(Adam):
    """Orthogonalized Nesterov momentum for the groups that have `orthogonal`, and Adam for the others.

    Muon and its iteration's coefficients are by Keller Jordan and others (2024).
    """

    def update(self, weight: Tensor, gradient: Tensor, state: dict[str, Any], group: Group) -> None:
        if not group.get("orthogonal"):
            return super().update(weight, gradient, state, group)
        keep = scalar(group["momentum"])
        ahead = gradient + _average(state, "velocity", weight).mul_(keep).add_(gradient) * keep
        if group["renormalize"]:
            weight.mul_(math.sqrt(len(weight) / (total(weight * weight).item() or 1)))
        elif group["weight_decay"]:
            weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_((orthogonalized(ahead.flatten(1)) * group["lr"]).float().view(weight.shape))
        return None


def orthogonalized(matrix: Tensor) -> Tensor:
    """Push all singular values towards one, by three Newton-Schulz steps on the small side's Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T).T.contiguous()
    gram = fine_product(matrix, matrix.T)
    norm = math.sqrt(total(gram.diagonal()).item()) + 1e-7
    gram *= 1 / (norm * norm)
    transform = None
    for is_last in (False, False, True):
        factor = fine_product(gram, gram).mul_(2.0315).sub_(gram * 4.7750)
        factor.diagonal().add_(3.4445)
        transform = factor * (1 / norm) if transform is None else fine_product(factor, transform)
        gram = gram if is_last else fine_product(fine_product(factor, gram), factor)
    return fine_product(transform, matrix)  # type: ignore[arg-type]


def _average(state: dict[str, Any], name: str, weight: Tensor) -> Tensor:
    if name not in state:
        state[name] = torch.zeros_like(weight)
    return state[name]  # type: ignore[no-any-return]
