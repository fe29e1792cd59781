"""The loss function. It is ordinary Python that runs at every step, so it can be edited freely."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pixelproof.training.settings import Run
from pixelproof.training.subsets import Subsets


class Loss:
    """Cross entropy with the run's `label_smoothing` and `class_weights`."""

    def __init__(self, run: Run, data: Subsets) -> None:
        self.run = run
        # These weights give every class the same total weight. If no class is empty, their mean over the images is 1.
        class_sizes = np.bincount(data.train.labels, minlength=data.class_count)
        self.balancing_weights = torch.from_numpy(class_sizes.mean() / np.maximum(class_sizes, 1))

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the mean loss of `logits` of shape (image_count, class_count) and `labels` of shape (image_count,)."""
        smoothing = self.run.label_smoothing
        if self.run.class_weights == "equal":
            return functional.cross_entropy(logits, labels, label_smoothing=smoothing)
        # The `weight` argument would also weight the smoothing term, and bias every prediction toward the rarest class.
        losses = functional.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")
        return (losses * self.balancing_weights.to(losses)[labels]).mean()
