"""Seeding of the global random number generators."""

import random

import numpy as np
import torch

from pixelproof.runtime.seeds import seed_generators, use_temporary_seed


def sample_each_generator():
    return [torch.rand(()).item(), random.random(), np.random.random()]


def test_seed_generators_uses_every_component():
    samples = []
    for components in [(1, 2, 3), (0, 2, 3), (1, 0, 3), (1, 2, 0)]:
        seed_generators(*components)
        samples += sample_each_generator()
    assert len(set(samples)) == len(samples)


def test_temporary_seed_applies_only_inside_block():
    seed_generators(5)
    expected_inside = sample_each_generator()
    seed_generators(1)
    expected_after = sample_each_generator()

    seed_generators(1)
    with use_temporary_seed(5):
        assert sample_each_generator() == expected_inside
    assert sample_each_generator() == expected_after
