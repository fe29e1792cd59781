"""Run a plain stack of known layers as one autograd node. It gives the bytes of `Exact`, with far fewer calls.

Pooling also goes before ReLU and is rounded before it is undone, which leaves both a quarter of the values.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pixelproof.arithmetic.functions import pair
from pixelproof.arithmetic.layers import ClassifierLayer, Convolution, Dense
from pixelproof.arithmetic.unwatched import kept_by, unwatched

Forward = Callable[[Tensor], Tensor]
CHECKED_STEPS = 3
HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")


@dataclass(slots=True)
class _Block:
    """A convolution or a dense layer, with what follows it."""

    module: Any
    layer: Convolution | Dense | ClassifierLayer
    relu: bool = False
    pool: bool = False


def with_shortcut(network: nn.Module, classifier_width: int | None = None) -> Forward:
    """`network`, or a faster equal of it. For use under an `Exact` that has the same `classifier_width`."""
    blocks = _blocks(network)
    for block in blocks:
        if block.module.weight.shape[0] == classifier_width:
            if not isinstance(block.layer, Dense):
                return network
            block.layer = ClassifierLayer(block.layer)
    return _Shortcut(network, blocks) if blocks else network


class _Shortcut:
    def __init__(self, network: nn.Module, blocks: list[_Block]) -> None:
        self.network, self.blocks, self.steps, self.is_sound = network, blocks, 0, True
        self.layers = list(network._modules.values())
        self.hooks = [getattr(module, f"_{kind}") for module in network.modules() for kind in HOOKS]
        self.hooks += [getattr(nn.modules.module, f"_global_{kind}") for kind in HOOKS]

    def __call__(self, images: Tensor) -> Tensor:
        if self.is_sound and not any(self.hooks) and self.layers == list(self.network._modules.values()):
            self.steps += 1
            if self.steps > CHECKED_STEPS or self._agrees(images):
                return self._forward(images)
            self.is_sound = False
            print("note: the shortcut differs from the plain path on this machine, so it is off", file=sys.stderr)
        return self.network(images)  # type: ignore[no-any-return]

    @unwatched
    def _forward(self, images: Tensor) -> Tensor:
        weights = [block.module._parameters[name] for block in self.blocks for name in ("weight", "bias")]
        return _Stack.apply(self.blocks, images, *weights)  # type: ignore[no-any-return]

    def _agrees(self, images: Tensor) -> bool:
        return _are_equal(self.network, self.network(images), self._forward(images))


@unwatched
def _are_equal(network: nn.Module, *logits: Tensor) -> bool:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    plain, short = ([each, *torch.autograd.grad((each * (logits[0].detach() + 1)).sum(), weights)] for each in logits)
    return all(torch.equal(a.nan_to_num(), b.nan_to_num()) for a, b in zip(plain, short, strict=True))


def _blocks(network: nn.Module) -> list[_Block]:
    """Nothing, unless each layer is one of PyTorch's own, unchanged and in an order that is known here."""
    blocks: list[_Block] = []
    is_flat = False
    if type(network) is not nn.Sequential or any("forward" in vars(module) for module in network.modules()):
        return []
    for module in network:
        last = blocks[-1] if blocks else None
        if (
            type(module) is nn.Conv2d
            and not is_flat
            and module.padding_mode == "zeros"
            and type(module.padding) is tuple
        ):
            blocks.append(_Block(module, Convolution(module.stride, module.padding, module.dilation, module.groups)))
        elif type(module) is nn.Linear and is_flat:
            blocks.append(_Block(module, Dense()))
        elif type(module) is nn.ReLU and last:
            last.relu = True
        elif type(module) is nn.MaxPool2d and last and not last.pool and not is_flat and _halves(module):
            last.pool = True
        elif type(module) is nn.Flatten and (module.start_dim, module.end_dim) == (1, -1):
            is_flat = True
        else:
            return []
    is_shared = len({id(block.module.weight) for block in blocks}) < len(blocks)
    return blocks if blocks and isinstance(blocks[-1].layer, Dense) and not is_shared else []


def _halves(pool: nn.MaxPool2d) -> bool:
    geometry = [pair(each) for each in (pool.kernel_size, pool.stride, pool.padding, pool.dilation)]
    return geometry == [(2, 2), (2, 2), (0, 0), (1, 1)] and not pool.ceil_mode and not pool.return_indices


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, blocks: list[_Block], features: Tensor, *weights: Tensor) -> Tensor:
        context.blocks, context.shape, context.kept = blocks, features.shape, []
        for place, block in enumerate(blocks):
            given = features if type(block.layer) is Convolution else features.flatten(1)
            unpooled, kept = block.layer.forward(given, *weights[2 * place : 2 * place + 2])
            features, winners = _pool(unpooled, 2) if block.pool else (unpooled, None)
            context.kept.append((kept, unpooled, winners, features.relu_() if block.relu else features))
        return features.detach()

    @staticmethod
    @unwatched
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        wanted, trail, found = context.needs_input_grad[1:], kept_by(context), list[Tensor | None]()
        for place in reversed(range(len(context.blocks))):
            block, (kept, unpooled, winners, result) = context.blocks[place], trail[place]
            if not any(wanted[: 2 * place + 3]):
                found += [None, None]
                continue
            if type(block.layer) is Convolution:
                gradient = gradient.view(result.shape).to(result.dtype, memory_format=torch.channels_last)
            gradient = _relu_backward(gradient, result, 0) if block.relu else gradient
            unpool: Any = partial(_unpool, unpooled, winners) if block.pool else None
            needs = any(wanted[: 2 * place + 1]), *wanted[2 * place + 1 : 2 * place + 3]
            gradient, to_weight, to_bias = block.layer.backward(kept, gradient, needs, unpool)
            found += [to_bias, to_weight]
        return None, gradient.reshape(context.shape) if wanted[0] else None, *reversed(found)


def _unpool(unpooled: Tensor, winners: Tensor, gradient: Tensor) -> Tensor:
    kernel = torch.ops.aten.max_pool2d_with_indices_backward.default
    return kernel(gradient, unpooled, (2, 2), (2, 2), (0, 0), (1, 1), False, winners)  # type: ignore[no-any-return]


_pool = torch._C._nn.max_pool2d_with_indices
_relu_backward = torch.ops.aten.threshold_backward.default
