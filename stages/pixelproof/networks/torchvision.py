"""Any of torchvision's classifiers, trained from scratch."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models

from pixelproof.errors import InputError, suggest_choice
from pixelproof.params import Settings

# If a model rejects the images' own size, they are resized to the first of these sizes that it accepts.
FALLBACK_SIZES = (32, 64, 96, 224, 299, 384, 518)
# By default, these models also return auxiliary logits, and warn that `init_weights` is not set.
MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    name: {"aux_logits": False, "init_weights": True} for name in ("googlenet", "inception_v3")
}


class Architecture(Settings):
    """The `architecture` settings of a run. `name` is an entry of `torchvision.models.list_models()`."""

    name: str = "resnet18"


class ResizingClassifier(nn.Module):
    """The torchvision model `body`, with its inputs resized to `size` and expanded to three channels."""

    def __init__(self, body: nn.Module, size: tuple[int, int]) -> None:
        super().__init__()
        self.body = body
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != self.size:
            images = nn.functional.interpolate(images, self.size, mode="bilinear")
        logits: Tensor = self.body(images.expand(-1, 3, -1, -1))
        return logits


def build(shape: tuple[int, int, int], class_count: int, architecture: Architecture) -> nn.Module:
    """Return a network that maps images of `shape` (channels, height, width) to `class_count` logits."""
    name = architecture.name.lower()
    available_names = models.list_models(models)
    if name not in available_names:
        raise InputError(
            f"params.yaml: architecture.name is {name}, which is not a torchvision classifier. "
            f"{suggest_choice(name, available_names)}"
        )
    body = models.get_model(name, num_classes=class_count, **MODEL_OPTIONS.get(name, {}))
    for input_size in [shape[1:], *((size, size) for size in FALLBACK_SIZES)]:
        network = ResizingClassifier(body, input_size)
        try:
            with torch.no_grad():
                network.eval()(torch.zeros(1, *shape))
        except (RuntimeError, AssertionError):
            continue
        return network.train()
    raise InputError(
        f"params.yaml: architecture.name is {name}, which accepts neither images of {shape[1]}x{shape[2]} nor any of "
        f"the sizes {FALLBACK_SIZES}. Choose another model."
    )
