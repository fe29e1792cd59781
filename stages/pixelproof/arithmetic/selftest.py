"""Train a tiny network for a step. A machine whose kernels are not exact after all gives another hash."""

import hashlib
from functools import cache

import torch
from torch import nn

from pixelproof.arithmetic.mode import Exact
from pixelproof.arithmetic.updates import Muon

KNOWN = "353d0055a372b3d1"


def passes(device: torch.device) -> bool:
    return digest(device) == KNOWN


@cache
def digest(device: torch.device) -> str:
    with torch.random.fork_rng([]), Exact():
        torch.default_generator.manual_seed(0)
        # Libraries choose Winograd's method for 3x3 filters and batches of 16 or more.
        layers = nn.Conv2d(16, 16, 3), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten()
        network = nn.Sequential(*layers, nn.Linear(144, 1400), nn.Linear(1400, 3)).to(device)
        images = torch.rand(16, 16, 8, 8).to(device).requires_grad_()
        nn.functional.cross_entropy(network(images), torch.randint(3, [16]).to(device)).backward()
    filters, *others = network.parameters()
    groups = [{"params": [filters], "orthogonal": True}, {"params": others}]
    Muon(groups, lr=0.1, momentum=0.5, betas=(0.8, 0.9), eps=1e-8, weight_decay=0, renormalize=True).step()
    with torch.no_grad(), Exact(is_scoring=True):
        logits = network.eval()(images)
    results = logits, images.grad, *(weight.grad for weight in network.parameters()), *network.state_dict().values()
    content = b"".join((each + 0).numpy(force=True).tobytes() for each in results if each is not None)
    return hashlib.sha256(content).hexdigest()[:16]
