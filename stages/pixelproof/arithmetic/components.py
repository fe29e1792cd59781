"""Principal components. LAPACK's differ by machine, and widely so where two variances are nearly equal."""

import math

import torch
from torch import Tensor

from pixelproof.arithmetic.rounding import fine_product, root, total
from pixelproof.arithmetic.unwatched import unwatched

ROUNDS = 12
SQUARINGS = 2  # each round then does the work of four


@unwatched
def whitening(samples: Tensor, count: int, floor: float) -> tuple[Tensor, Tensor]:
    """Weights and biases that give the rows' leading components, the weakest first, with unit variance.

    By orthogonal iteration, one direction after another. `floor` is added to each variance.
    """
    mean = total(samples, 0) / len(samples)
    centred = samples - mean
    covariance = fine_product(centred.T, centred) / len(samples)
    covariance.diagonal().add_(floor)
    starts = torch.randint(-1000, 1000, (count, len(mean)), generator=torch.Generator().manual_seed(0)).double()
    found = starts[:0]
    for direction in starts.split(1):
        power = _without(_without(covariance, found).T, found)
        for _ in range(SQUARINGS):
            power = fine_product(power / power.abs().max(), power / power.abs().max())
        for _ in range(ROUNDS):
            direction = fine_product(direction / direction.abs().max(), power)
        direction = _without(direction / direction.abs().max(), found)
        found = torch.cat([direction / math.sqrt(total(direction * direction)), found])
    weights = found / root(total(fine_product(found, covariance) * found, 1, keepdim=True))
    return weights, -total(weights * mean, 1)


def _without(rows: Tensor, directions: Tensor) -> Tensor:
    return rows - fine_product(fine_product(rows, directions.T), directions) if len(directions) else rows
