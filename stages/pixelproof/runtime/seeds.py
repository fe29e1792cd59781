"""Seed every random number generator that a network or a loss can use: those of PyTorch, NumPy and Python."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seed_generators(*seed_components: int, device: torch.device | None = None) -> None:
    """Seed the global CPU generators, and the generator of `device` if it is a GPU.

    A single component is the seed itself. Several, such as `(seed, step, rank)`, are hashed to 32 bits. The hash of a
    tuple of integers does not depend on PYTHONHASHSEED.
    """
    seed = hash(seed_components) % 2**32 if len(seed_components) > 1 else seed_components[0]
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    if device is not None and device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def use_temporary_seed(seed: int) -> Iterator[None]:
    """Seed the global CPU generators for the block, and restore their states afterwards.

    Library code that runs inside a user's program must not change that program's random sequences.
    """
    torch_state = torch.get_rng_state()
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    seed_generators(seed)
    try:
        yield
    finally:
        torch.set_rng_state(torch_state)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
