"""Which of PyTorch's own functions give the same bytes on any machine, forward and backward."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These compute nothing, or only select and compare. An underscore at the end makes no difference.
ALWAYS = _names("""
    __get__ __set__ __len__ __repr__ __format__ __hash__ __bool__ __int__ __float__ __index__ __deepcopy__ __dir__
    dim size numel nelement stride is_contiguous is_floating_point is_complex item tolist data_ptr element_size
    requires_grad detach
    register_hook retain_grad device _set_grad_enabled _has_compatible_shallow_copy_type _parse_to tensor
    as_tensor empty zeros ones full empty_like zeros_like ones_like full_like new_zeros new_ones new_full eye zero
    fill constant one_hot to cpu cuda float double long int bool bfloat16 type_as clone
    contiguous reshape reshape_as view_as flatten unflatten squeeze unsqueeze permute transpose t movedim narrow
    select split chunk unbind cat concat stack flip roll relu neg __neg__ abs __abs__ sign argmax argmin isfinite
    isnan all any equal eq ne lt le gt ge __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __and__ __or__ __invert__
""")
# One rounding for each value. But the gradient of an operand that is repeated or broadcast is a sum.
POINTWISE = _names("""
    add sub mul div __add__ __radd__ __iadd__ __sub__ __rsub__ __isub__ __mul__ __rmul__ __imul__ __truediv__
    __itruediv__ true_divide square leaky_relu relu6 hardtanh clamp clip where masked_fill maximum minimum copy
""")
# Harmless where no gradient flows back through them.
FORWARD_ONLY = _names("""
    expand expand_as repeat index_select gather unfold pad max min amax amin floor round
""")


def is_harmless(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    name = name if name.endswith("__") else name.rstrip("_")
    if name in ("rand", "randint", "randperm"):  # a GPU has another generator
        return str(kwargs.get("device") or "cpu") == "cpu"
    if name in ALWAYS:
        return True
    tensors = list(tensors_in((*args, *kwargs.values())))
    learning = [each for each in tensors if each.requires_grad] if torch.is_grad_enabled() else []
    if name in POINTWISE:
        is_broadcast = any(_is_broadcast(each, other) for each in learning for other in tensors)
        # CUDA divides by a number as a product with its inverse.
        return not is_broadcast and kwargs.get("alpha", 1) == 1 and not ("div" in name and tensors[0].is_cuda)
    if name in ("__getitem__", "__setitem__"):
        # An index that names a place twice makes threads race to add to it, or to write it.
        may_repeat = not all(map(_names_each_place_once, _as_tuple(args[1])))
        return not may_repeat or (not learning and (name == "__getitem__" or not isinstance(args[2], Tensor)))
    if name == "pad" and kwargs.get("mode", "constant") == "constant" and len(args) < 3:
        return True
    if name in FORWARD_ONLY:
        return not learning
    # Whole numbers in and out, as in `arange`, are exact. A float that is made from no tensor may not be.
    return name in ("arange", "__floordiv__", "__mod__", "remainder", "bincount") and not any(
        isinstance(each, float) or (isinstance(each, Tensor) and each.is_floating_point()) for each in args
    )


def tensors_in(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def _names_each_place_once(index: Any) -> bool:
    is_mask = isinstance(index, Tensor) and index.dtype is torch.bool
    return is_mask or index is None or index is Ellipsis or isinstance(index, int | slice)


def _as_tuple(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_broadcast(tensor: Tensor, other: Tensor) -> bool:
    sizes = zip_longest(reversed(tensor.shape), reversed(other.shape), fillvalue=1)
    return any(size < other_size for size, other_size in sizes)
