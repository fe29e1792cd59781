"""A timm network that is fine-tuned from pretrained weights. The weights come from Hugging Face, pinned by hash."""

from statistics import fmean
from typing import Any, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from pixelproof.features import hub
from pixelproof.formats.backbone import PINNED_WEIGHTS, Backbone, BackboneName
from pixelproof.formats.preprocessing import Preprocessing

SMALLEST_SIDE = 1
LOGIT_SCALE = 10  # This makes the new classifier layer learn faster than the pretrained layers.


class Architecture(Backbone):
    """The `architecture` settings of a run."""

    name: BackboneName = PINNED_WEIGHTS["resnet18"].repository
    enlarge_to: int = Field(192, ge=32, le=1024)  # Smaller images are upsampled until their longer side has this size.
    frozen: float = Field(0.5, ge=0, le=1)  # This fraction of the parameter tensors, from the input on, is not trained.
    # If true, a transformer's position embeddings are resized instead of the images. `recipe` turns this on.
    fit_positions: bool = False


class InputResize(nn.Module):
    """Resize images to `size` and expand them to three channels. Pretrained filters expect large RGB images."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != self.size:
            images = nn.functional.interpolate(images, self.size, mode="bicubic")
        return images.expand(-1, 3, -1, -1)


class PretrainedClassifier(nn.Module):
    """The timm model `body`, with resized inputs and scaled logits."""

    def __init__(self, input_size: tuple[int, int], body: nn.Module, architecture: Architecture) -> None:
        super().__init__()
        self.enlarge = InputResize(input_size)
        self.body = body
        self.architecture = architecture

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.body(self.enlarge(images))
        return logits * LOGIT_SCALE

    def train(self, mode: bool = True) -> Self:
        """Set the mode, but keep batch norm in evaluation mode, because a few images estimate its statistics badly."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        return self


def build(shape: tuple[int, int, int], class_count: int, architecture: Architecture) -> nn.Module:
    """Return a network for images of `shape` (channels, height, width). `initialize` loads its pretrained weights."""
    _, height, width = shape
    config = hub.get_pretrained_config(architecture)
    if config.fixed_input_size and not architecture.fit_positions:
        requested_size = tuple(config.input_size[1:])
    else:
        scale = max(1, architecture.enlarge_to / max(height, width))
        requested_size = (round(height * scale), round(width * scale))
    body, input_size = hub.create_backbone(architecture, class_count, requested_size, with_weights=False)
    body.to(memory_format=torch.channels_last)

    parameters = list(body.parameters())
    # The last two parameters are the classifier's weight and bias, which are always trained.
    frozen_count = min(int(architecture.frozen * len(parameters)), len(parameters) - 2)
    for parameter in parameters[:frozen_count]:
        parameter.requires_grad_(False)
    return PretrainedClassifier(input_size, body, architecture)


def preparation(stored: Preprocessing, architecture: Architecture) -> Preprocessing:
    """Return `stored` with the mean and std of the pretrained weights, averaged over the channels for grayscale."""
    config = hub.get_pretrained_config(architecture)
    if stored.shape[0] == 3:
        return stored.model_copy(update={"mean": tuple(config.mean), "std": tuple(config.std)})
    return stored.model_copy(update={"mean": (fmean(config.mean),), "std": (fmean(config.std),)})


@torch.no_grad()
def initialize(network: PretrainedClassifier, sample: Tensor) -> None:
    """Load the pretrained weights, and zero the classifier. Only training calls this, so prediction works offline."""
    body: Any = network.body
    source, _ = hub.create_backbone(network.architecture, body.num_classes, network.enlarge.size, with_weights=True)
    body.load_state_dict(source.state_dict())
    classifier_names = body.pretrained_cfg["classifier"]
    if isinstance(classifier_names, str):
        classifier_names = [classifier_names]
    for name in classifier_names:
        for parameter in body.get_submodule(name).parameters():
            parameter.zero_()


def recipe(shape: tuple[int, int, int], image_count: int) -> dict[str, Any]:
    """Return the default run settings for `image_count` training images of `shape`."""
    return {
        "architecture": {"fit_positions": True},
        # Training processes about 4,000 images in total, within the limits of 3 and 30 epochs.
        "epochs": min(max(round(4000 / image_count), 3), 30),
        "batch_size": 16,
        "optimizer": {"name": "adam", "lr": 0.0007},
        "schedule": {"name": "cosine", "warmup": 0.15},
        "label_smoothing": 0.1,
        "augment": {"shift": max(shape[1:]) // 8, "scale": 0.15},
        "mixed_precision": True,
    }
