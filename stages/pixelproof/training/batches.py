"""Random access to the training batches.

A batch is a function of the seed and the step and, with `skip_easy`, of the importance sampler's scores. A resumed run
therefore gets the same batches as an uninterrupted run.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.arithmetic.unwatched import unwatched
from pixelproof.formats.dataset import Indices
from pixelproof.formats.preprocessing import Floats
from pixelproof.runtime.distributed import DistributedContext
from pixelproof.training import augment
from pixelproof.training.importance_sampling import ImportanceSampler
from pixelproof.training.run_setup import has_batch_norm
from pixelproof.training.settings import Run
from pixelproof.training.subsets import Subset

# Each value is combined with the run's seed to give an independent random stream.
SHUFFLE_STREAM = 0
AUGMENT_STREAM = 1
FLIP_STREAM = 2

UPLOAD_CHUNK_SIZE = 4096  # This is the number of images in one copy to the GPU.


class Batches:
    """The shuffled and augmented batches of a run. `batches[step]` is this rank's part of the batch of that step.

    Attributes:
        step_count: The number of steps in the run.
        rank_weight: The size of this rank's part of the latest batch, relative to an even division among the ranks.
            It is 0 if the batch has no image for this rank.
    """

    def __init__(self, train: Subset, run: Run, world: DistributedContext, network: nn.Module) -> None:
        self.train = train
        self.run = run
        self.world = world
        self.batch_size = min(run.batch_size, len(train.rows))
        self.images_per_epoch = max(self.batch_size, round((1 - run.skip_easy) * len(train.rows)))
        self.steps_per_epoch = math.ceil(self.images_per_epoch / self.batch_size)
        self.step_count = max(1, round(run.epochs * self.steps_per_epoch))
        self.rank_weight = 1.0
        # A small batch gives poor batch norm statistics, so an epoch's last batch is padded with its first images.
        self._pads_last_batch = has_batch_norm(network)
        self._is_augmented = any(run.augment.model_dump().values()) or run.resolution.start < 1
        split_size = len(train.split.labels)
        self._sampler = ImportanceSampler(split_size, world) if run.skip_easy else None
        # Each image has a 0 or a 1, which selects whether it is flipped in the odd or in the even epochs.
        self._flip_parities = np.random.default_rng([run.seed, FLIP_STREAM]).integers(2, size=split_size, dtype="i1")
        self._cached_epoch = -1
        self._cached_rows = train.rows
        self._gpu_images = self._upload_images() if world.device.type == "cuda" else None

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """Return images of shape (image_count, channel_count, height, width), and labels of shape (image_count,)."""
        rows = self.get_rows(step)
        # If the batch has fewer images than there are ranks, an idle rank must still take part in the all-reduce.
        # It gets one image, with weight 0.
        is_idle = self.world.rank >= len(rows)
        shard = slice(1) if is_idle else slice(self.world.rank, None, self.world.size)
        images, labels = self._load_rows(rows[shard])
        if self._is_augmented:
            rng = np.random.default_rng([self.run.seed, AUGMENT_STREAM, step])
            # Each image is flipped in every other epoch, which covers both orientations better than random flips.
            flip_mask = (self._flip_parities[rows] + step // self.steps_per_epoch % 2) % 2 == 1
            transforms = augment.sample_transforms(self.run.augment, rng, flip_mask)
            images = augment.warp_images(images, transforms[shard], self.compute_image_size(step))
        self.rank_weight = 0 if is_idle else len(labels) * self.world.size / len(rows)
        return images, labels

    def get_rows(self, step: int) -> Indices:
        """Return the rows of the training split that form the batch of `step`, for all ranks together."""
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        if epoch != self._cached_epoch:
            self._cached_rows = self._sample_epoch_rows(epoch)
            self._cached_epoch = epoch
        return self._cached_rows[batch_index * self.batch_size : (batch_index + 1) * self.batch_size]

    def record_scores(self, step: int, logits: Tensor, labels: Tensor) -> None:
        """Pass this rank's results for `step` to the importance sampler. Do nothing without `skip_easy`."""
        if self._sampler:
            self._update_sampler(self._sampler, step, logits, labels)

    def count_images_before(self, step: int) -> int:
        """Return the total number of images in the batches before `step`, for all ranks together."""
        if self._pads_last_batch:
            return step * self.batch_size
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        return epoch * self.images_per_epoch + batch_index * self.batch_size

    def compute_image_size(self, step: int) -> tuple[int, int]:
        """Return the (height, width) of the images in the batch of `step`."""
        full_size = self.train.split.images.shape[2:]
        return augment.compute_progressive_size(self.run.resolution, step / self.step_count, full_size)

    def state_dict(self) -> dict[str, Any]:
        """Return the state to checkpoint. Only the importance sampler has any."""
        return self._sampler.state_dict() if self._sampler else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        if self._sampler:
            self._sampler.load_state_dict(state)

    @unwatched  # Exact mode would report the array conversions and the all-reduce as unsupported operations.
    def _update_sampler(self, sampler: ImportanceSampler, step: int, logits: Tensor, labels: Tensor) -> None:
        logit_array, class_indices = convert_to_arrays(logits, labels)
        is_epoch_end = (step + 1) % self.steps_per_epoch == 0
        sampler.update_scores(self.get_rows(step), logit_array, class_indices, is_epoch_end=is_epoch_end)

    def _sample_epoch_rows(self, epoch: int) -> Indices:
        rng = np.random.default_rng([self.run.seed, SHUFFLE_STREAM, epoch])
        rows = rng.permutation(self.train.rows)
        if self._sampler:
            rows = self._sampler.sample_rows(rows, self.images_per_epoch, rng)
        if self._pads_last_batch:
            rows = np.resize(rows, self.steps_per_epoch * self.batch_size)
        return rows

    def _load_rows(self, rows: Indices) -> tuple[Tensor, Tensor]:
        labels = self.world.move_to_device(self.train.split.labels[rows])
        if self._gpu_images is not None:
            return self._gpu_images[self.world.move_to_device(rows)], labels
        return self.world.move_to_device(self.train.split.images[rows]), labels

    def _upload_images(self) -> Tensor | None:
        """Copy the training split to the GPU. Return None if it needs more than half of the free GPU memory."""
        images = self.train.split.images
        free_bytes, _ = torch.cuda.mem_get_info(self.world.device)
        if torch.float32.itemsize * math.prod(images.shape) > free_bytes / 2:
            return None
        gpu_images = torch.empty(images.shape, device=self.world.device)
        for start in range(0, len(images), UPLOAD_CHUNK_SIZE):
            chunk = slice(start, start + UPLOAD_CHUNK_SIZE)
            gpu_images[chunk] = torch.tensor(images[chunk])
        return gpu_images


def convert_to_arrays(logits: Tensor, labels: Tensor) -> tuple[Floats, Indices]:
    """Return float32 logits of shape (image_count, class_count), and class indices of shape (image_count,).

    An edited loop can pass soft labels, as in mixup. Each is reduced to its most probable class.
    """
    label_array = labels.numpy(force=True)
    class_indices = label_array.argmax(1) if label_array.ndim > 1 else label_array
    return logits.detach().float().numpy(force=True), class_indices
