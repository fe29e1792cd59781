"""Like `torch.autocast`: inside `with Exact():` a plain module computes exactly, and what cannot is noted."""

import re
from typing import Any, Self

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pixelproof.arithmetic.functions import replacements
from pixelproof.arithmetic.harmless import is_harmless
from pixelproof.arithmetic.layers import MAX_COARSE_CLASS_COUNT
from pixelproof.errors import InputError

IN_PLACE = re.compile(r"[^_].*[^_]_$|__i(?!n)|__setitem__")
USE_NATIVE = "Give the run `arithmetic: native` in params.yaml."


class Exact(TorchFunctionMode):
    def __init__(self, *, is_scoring: bool = False, class_count: int = 0) -> None:
        """For training, `class_count` identifies the layers that output logits: those with that many outputs."""
        self.classifier_width = class_count if class_count > MAX_COARSE_CLASS_COUNT else None
        functions = replacements(is_scoring=is_scoring, classifier_width=self.classifier_width)
        self.replacements: dict[Any, Any] = functions | {
            Tensor.backward: self._backward,
            Tensor.view: self._view,
        }
        self._copies: list[tuple[Tensor, int]] = []
        self.uncovered: set[str] = set()  # operations that ran as in stock PyTorch, and so tie a result to its machine

    def __enter__(self) -> Self:
        # These libraries may convolve by Winograd's method or by FFT, and neither is exact.
        self._flags = torch.backends.nnpack.set_flags(False)[0], torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = False
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        torch.backends.nnpack.set_flags(self._flags[0])
        torch.backends.cudnn.enabled = self._flags[1]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if replacement := self.replacements.get(function):
            if (result := replacement(*args, **kwargs)) is not NotImplemented:
                return result
        elif is_harmless(name, args, kwargs):
            return function(*args, **kwargs)
        if kwargs.get("create_graph"):
            raise InputError(f"Exact arithmetic gives no gradient of a gradient (create_graph). {USE_NATIVE}")
        self.uncovered.add(name.strip("_"))
        if name in ("grad", "backward") or name.startswith(("register_", "retain_")):
            return function(*args, **kwargs)  # these are about the very tensors that they get
        is_in_place = bool(args and (kwargs.get("inplace") or IN_PLACE.match(name)))
        if is_in_place and getattr(args[0], "dtype", None) is torch.bfloat16:
            wide = args[0].float()
            self.__torch_function__(function, types, (wide, *args[1:]), kwargs)
            return args[0].copy_(wide)
        args = (*args[:is_in_place], *_widened(args[is_in_place:]))
        return function(*args, **dict(zip(kwargs, _widened(tuple(kwargs.values())), strict=True)))

    def _view(self, tensor: Tensor, *shape: Any, **options: Any) -> Tensor:
        """Convolutions here give channels-last tensors, which `view` refuses to flatten. A copy serves for reading."""
        try:
            return tensor.view(*shape, **options)
        except RuntimeError:
            copy = tensor.reshape(*shape or options.values())
        if torch.is_grad_enabled():
            self._copies += [(each, each._version) for each in (tensor, copy)]
        return copy

    def _backward(self, loss: Tensor, **options: Any) -> Any:
        """With this mode on, so that it sees hooks, custom gradients and recomputed layers too."""
        copies, self._copies = self._copies, []
        if any(tensor._version != version for tensor, version in copies):
            raise InputError(f"Exact arithmetic cannot write through a `view` of a convolution's result. {USE_NATIVE}")
        if any(option is not None and option is not False for option in options.values()) or loss.dim():
            return NotImplemented
        start = torch.ones_like(loss)
        torch._C._push_on_torch_function_stack(self)
        try:
            engine = torch.autograd.Variable._execution_engine
            return engine.run_backward((loss,), (start,), False, False, (), True, True)
        finally:
            torch._C._pop_torch_function_stack()


def _widened(values: Any) -> Any:
    """A stock operation gets float32, as it would outside this mode."""
    if type(values) in (list, tuple):
        return type(values)(map(_widened, values))
    return values.float() if isinstance(values, Tensor) and values.dtype is torch.bfloat16 else values
