"""The operations that differ between NumPy arrays and torch tensors. This module does not import torch.

A probe's head is computed on arrays for fitting, evaluation and prediction, and on tensors for ONNX export. Apart from
these operations, both libraries have the same interface, so the head needs only one implementation.
"""

from typing import Any

import numpy as np

ArrayOrTensor = Any  # The two classes have no common base type.


def convert_to_float32(values: ArrayOrTensor) -> ArrayOrTensor:
    """Return `values` with the dtype float32."""
    if isinstance(values, np.ndarray):
        return values.astype(np.float32)
    return values.float()


def convert_to_accumulation_dtype(values: ArrayOrTensor) -> ArrayOrTensor:
    """Return an array as float64, and a tensor unchanged.

    In float32, the rounding of a matrix product depends on the number of rows, so an image's result would depend on its
    batch. A tensor stays in float32, because some ONNX runtimes do not support float64.
    """
    if isinstance(values, np.ndarray):
        return values.astype(np.float64)
    return values


def select_largest(values: ArrayOrTensor, count: int) -> ArrayOrTensor:
    """Return the `count` largest values in each row of the matrix `values`, with shape (row_count, count)."""
    if isinstance(values, np.ndarray):
        # `partition` returns them in an unspecified order, which would change the rounding of their sum.
        return np.sort(np.partition(values, -count)[:, -count:])
    return values.topk(count).values
