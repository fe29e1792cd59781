"""A family of convolutional networks that converge in very few epochs.

The frozen whitening stem, the identity initialization of the filters and the batch norm without a learned scale follow
Keller Jordan's "94% on CIFAR-10 in 3.29 Seconds on a Single GPU" (arXiv 2404.00498).
"""

import math
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from pixelproof.arithmetic.components import whitening
from pixelproof.errors import InputError
from pixelproof.params import Settings

SMALLEST_SIDE = 4
ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU}


class Stem(Settings):
    """The settings of the first convolution, which whitens image patches and is not trained."""

    kernel: int = Field(2, ge=1, le=16)
    stride: int = Field(1, ge=1, le=16)
    width: int = Field(24, ge=2, le=1024, multiple_of=2)  # This is the maximum number of output channels.


class Architecture(Settings):
    """The `architecture` settings of a run. Each entry of `widths` is the channel count of one block."""

    stem: Stem = Stem()
    widths: list[Annotated[int, Field(ge=1, le=2048)]] = Field([32, 64, 128], min_length=1, max_length=8)
    # Each entry is the number of convolutions in one block. The last entry also applies to all later blocks.
    depth: list[Annotated[int, Field(ge=1, le=8)]] = Field([2], min_length=1)
    pools: int = Field(3, ge=0)  # The first `pools` blocks halve the resolution.
    trim: bool = False  # If true, the first convolution after the stem has no padding.
    activation: Literal["relu", "gelu", "silu"] = "silu"
    head: Literal["max", "flat"] = "max"  # This is the `mode` of `Head`.
    gain: float = Field(4, gt=0)  # The linear layer's input is multiplied by `gain / sqrt(widths[-1])`.


class MaxPool2x2(nn.Module):
    """2x2 max pooling. An odd last row or column is dropped, unless the height or the width is below 4."""

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.max_pool2d(features, 2, ceil_mode=min(features.shape[2:]) < 4)


class Head(nn.Module):
    """Flatten the features and multiply them by `scale`. If `mode` is "max", global max pooling comes first."""

    def __init__(self, mode: str, scale: float) -> None:
        super().__init__()
        self.mode = mode
        self.scale = scale

    def forward(self, features: Tensor) -> Tensor:
        if self.mode == "max":  # AdaptiveMaxPool2d is not used, because its gradient is nondeterministic on CUDA.
            features = nn.functional.max_pool2d(features, features.shape[2:])
        return features.flatten(1) * self.scale


def build(shape: tuple[int, int, int], class_count: int, architecture: Architecture) -> nn.Module:
    """Return a network that maps images of `shape` (channels, height, width) to `class_count` logits."""
    activation_class = ACTIVATIONS[architecture.activation]
    stem = _build_stem(shape, architecture)
    network = nn.Sequential(stem, activation_class())
    channels = stem.out_channels
    for block_index, block_width in enumerate(architecture.widths):
        block_depth = architecture.depth[min(block_index, len(architecture.depth) - 1)]
        for layer_index in range(block_depth):
            is_unpadded = architecture.trim and block_index == 0 and layer_index == 0
            convolution = nn.Conv2d(channels, block_width, 3, padding=0 if is_unpadded else 1, bias=False)
            # The first `channels` filters start as the identity, and any others remain random.
            nn.init.dirac_(convolution.weight[:channels])
            network.append(convolution)
            if layer_index == 0 and block_index < architecture.pools:
                network.append(MaxPool2x2())
            batch_norm = nn.BatchNorm2d(block_width, momentum=0.4)
            batch_norm.weight.requires_grad_(False)
            network.extend([batch_norm, activation_class()])
            channels = block_width
    network.append(Head(architecture.head, architecture.gain / math.sqrt(channels)))

    feature_count = channels
    if architecture.head == "flat":
        with torch.no_grad():
            feature_count = network.eval()(torch.zeros(1, *shape)).numel()
    network.append(nn.Linear(feature_count, class_count))
    return network.train().to(memory_format=torch.channels_last)


def _build_stem(shape: tuple[int, int, int], architecture: Architecture) -> nn.Conv2d:
    """Return the frozen first convolution. `initialize` sets its weights."""
    channels, height, width = shape
    stem = architecture.stem
    # With `trim`, the stem must output at least 3x3 values for the unpadded convolution.
    min_size = stem.kernel + 2 * stem.stride if architecture.trim else stem.kernel
    if min(height, width) < min_size:
        raise InputError(
            f"params.yaml: images of {height}x{width} are too small for this architecture.stem, which needs "
            f"{min_size}x{min_size}. Decrease its `kernel` and `stride`, or increase the data set's `size`."
        )
    # A patch has one principal component for each of its values, and each component is used with both signs.
    output_channels = min(stem.width, 2 * channels * stem.kernel**2)
    overlap = max(0, stem.kernel - stem.stride)
    padding = math.ceil(overlap / 2) if stem.stride > 1 else overlap // 2
    return nn.Conv2d(channels, output_channels, stem.kernel, stem.stride, padding).requires_grad_(False)


@torch.no_grad()
def initialize(network: nn.Sequential, sample: Tensor) -> None:
    """Set the stem to the leading principal components of the patches of `sample`, each with both signs.

    `sample` holds normalized training images, and has shape (image_count, channels, height, width).
    """
    stem = network[0]
    assert isinstance(stem, nn.Conv2d) and stem.bias is not None
    patch_height, patch_width = stem.kernel_size
    patches = sample.unfold(2, patch_height, patch_height).unfold(3, patch_width, patch_width)
    # The shape is (patch_count, channels * patch_height * patch_width). The patches do not overlap.
    patch_vectors = patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(0, 2)
    filters, biases = whitening(patch_vectors, stem.out_channels // 2, floor=5e-4)
    stem.weight.copy_(torch.cat([filters, -filters]).view(stem.weight.shape))
    stem.bias.copy_(torch.cat([biases, -biases]))


def recipe(shape: tuple[int, int, int], image_count: int) -> dict[str, Any]:
    """Return the default run settings for `image_count` training images of `shape`.

    The stem's stride reduces large images to about 32x32. Smaller data sets get more epochs and smaller batches.
    """
    longer_side = max(shape[1:])
    stride = min(max(1, round(longer_side / 32)), min(shape[1:]) // 2, 16)
    stem = {"kernel": 2, "width": 24} if stride == 1 else {"kernel": min(2 * stride, 16), "width": 48}
    is_tiny = longer_side < 16
    max_epochs = 15 if is_tiny else 60
    return {
        "architecture": {"stem": {**stem, "stride": stride}, "widths": [32, 64] if is_tiny else [32, 96, 192]},
        # 50,000 images get 4 epochs.
        "epochs": round(min(max(4 * (50_000 / image_count) ** 0.6, 2), max_epochs)),
        # This is sqrt(image_count), rounded to a power of two from 32 to 256.
        "batch_size": min(max(2 ** round(math.log2(math.sqrt(image_count))), 32), 256),
        "optimizer": {
            "name": "muon",
            "lr": 0.11,
            "momentum": 0.6,
            "renormalize": True,
            "adam_lr": 0.02,
            "betas": [0.8, 0.99],
        },
        "schedule": {"name": "linear"},
        "label_smoothing": 0.1,
        "augment": {"shift": longer_side // 16},
        "mixed_precision": not is_tiny,
    }
