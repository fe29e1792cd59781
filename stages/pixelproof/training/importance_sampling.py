"""The `skip_easy` setting: omit from each epoch some of the images that the network classifies most confidently."""

import numpy as np
import torch
from torch import Tensor

from pixelproof.arithmetic.entropy import softmax
from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Floats
from pixelproof.runtime.distributed import DistributedContext

# The sampling weight decreases linearly from 1 to MIN_WEIGHT between these two quantiles of the scores.
HARD_QUANTILE = 0.35
EASY_QUANTILE = 0.8
MIN_WEIGHT = 0.2  # Every image keeps a nonzero probability, so that the network is still trained on the easiest ones.
UNSEEN_SCORE = -1  # This is below every probability, so an image without a forward pass ranks as the hardest.


class ImportanceSampler:
    """Samples the images of an epoch by score: the probability of an image's label in its latest forward pass."""

    def __init__(self, image_count: int, world: DistributedContext) -> None:
        self.world = world
        self.scores = np.full(image_count, UNSEEN_SCORE, np.float32)
        # A run that resumes within an epoch needs these to sample the same rows again.
        self.epoch_start_scores = self.scores.copy()

    def update_scores(self, rows: Indices, logits: Floats, labels: Indices, *, is_epoch_end: bool) -> None:
        """Store the scores of one batch. `rows` covers all ranks, and `logits` and `labels` cover only this rank."""
        probabilities = softmax(logits)[0]
        batch_scores = np.zeros(len(rows))
        batch_scores[self.world.rank :: self.world.size] = probabilities[np.arange(len(labels)), labels]
        self.scores[rows] = self.world.all_reduce(batch_scores)
        if is_epoch_end:
            self.epoch_start_scores[:] = self.scores

    def sample_rows(self, shuffled_rows: Indices, count: int, rng: np.random.Generator) -> Indices:
        """Return `count` of `shuffled_rows` in random order. A row with a lower score is more likely to be selected.

        The input must be shuffled, so that equal scores are ordered at random.
        """
        # The argsort of an argsort is each row's index in the order of increasing score.
        quantiles = self.epoch_start_scores[shuffled_rows].argsort(kind="stable").argsort() / len(shuffled_rows)
        easiness = ((quantiles - HARD_QUANTILE) / (EASY_QUANTILE - HARD_QUANTILE)).clip(0, 1)
        weights = 1 - (1 - MIN_WEIGHT) * easiness
        selected = (rng.random(len(shuffled_rows)) / weights).argsort(kind="stable")[:count]
        return rng.permutation(shuffled_rows[selected])

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state to checkpoint."""
        return {
            "scores": torch.from_numpy(self.scores),
            "epoch_start_scores": torch.from_numpy(self.epoch_start_scores),
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Restore the result of `state_dict`."""
        self.scores = state["scores"].numpy()
        self.epoch_start_scores = state["epoch_start_scores"].numpy()
