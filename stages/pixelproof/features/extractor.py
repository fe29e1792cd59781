"""Compute the features of images with a frozen pretrained backbone."""

import copy
import inspect
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.arithmetic.rounding import has_bfloat16
from pixelproof.core.cpu import count_usable_cores
from pixelproof.errors import InputError
from pixelproof.features import hub
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.preprocessing import Floats, Pixels, Shape

MIN_IMAGE_SIZE = 112  # An image with fewer pixels than a square of this size is upscaled to that area.
PACKING_BATCH_SIZE = 128  # oneDNN chooses the layout of packed weights for this number of input rows.


class FeatureExtractor(nn.Module):
    """A frozen backbone, together with the resizing and the normalization that its weights expect.

    `shape` is the (channels, height, width) of the images. If `with_weights` is false, nothing is downloaded and the
    weights are random until a state dict is loaded.
    """

    def __init__(self, backbone: FrozenBackbone, shape: Shape, *, with_weights: bool) -> None:
        super().__init__()
        _, height, width = shape
        scale = max(1, MIN_IMAGE_SIZE / math.sqrt(height * width))
        requested_size = (round(height * scale), round(width * scale))
        self.body, self.input_size = hub.create_backbone(backbone, 0, requested_size, with_weights=with_weights)
        self.uses_tokens = backbone.features == "auto" and _has_token_outputs(self.body)
        config = hub.get_pretrained_config(backbone)
        self.mean = nn.Buffer(torch.tensor(config.mean).view(3, 1, 1))
        self.std = nn.Buffer(torch.tensor(config.std).view(3, 1, 1))
        self.requires_grad_(False)
        self.eval()
        try:
            self.feature_count = int(self(torch.zeros(1, *shape)).shape[1])
        except (RuntimeError, AssertionError, IndexError):
            raise InputError(
                f"{backbone.name} cannot compute features for images of {self.input_size[0]}x{self.input_size[1]} "
                f"pixels. Set `size: {config.input_size[1]}` for the data set in params.yaml, or choose another "
                "backbone."
            ) from None

    def forward(self, images: Tensor) -> Tensor:
        """Map `images` of shape (batch, channels, height, width), from 0 to 1, to (batch, feature_count) in float32."""
        if images.shape[2:] != self.input_size:
            is_downscaling = images.shape[2] > self.input_size[0]
            images = nn.functional.interpolate(images, self.input_size, mode="bicubic", antialias=is_downscaling)
        body_dtype = next(self.body.parameters()).dtype
        images = ((images - self.mean) / self.std).to(body_dtype)
        if self.uses_tokens:
            return self._compute_token_features(images)
        pooled_features: Tensor = self.body.forward_head(self.body.forward_features(images), pre_logits=True)
        return pooled_features.float()

    def extract_features(self, images: Iterable[Pixels]) -> Iterator[Floats]:
        """Yield a vector of shape (feature_count,) for each uint8 image of shape (channels, height, width).

        Each image is a batch of its own and runs on one thread, so its features depend neither on the other images nor
        on the number of cores.
        """
        (inference_module,) = self._inference_modules
        original_thread_count = torch.get_num_threads()

        def compute_image_features(pixels: Pixels) -> Floats:
            with torch.inference_mode():
                batch = torch.from_numpy(pixels[None].astype(np.float32) / 255)
                features: Floats = inference_module(batch)[0].numpy()
                return features

        pool = ThreadPoolExecutor(count_usable_cores(), initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield from pool.map(compute_image_features, images)
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(original_thread_count)

    def _compute_token_features(self, images: Tensor) -> Tensor:
        """Concatenate the class token and the mean and std of the patch tokens, for the last and an earlier block.

        The earlier block and the std retain information about texture that the last class token has lost.
        """
        last_block = len(self.body.blocks) - 1
        block_outputs = self.body.forward_intermediates(
            images,
            [last_block * 2 // 3, last_block],
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        features = []
        for patch_tokens, prefix_tokens in reversed(block_outputs):
            class_token = prefix_tokens[:, 0]
            features += [class_token.float(), patch_tokens.float().mean(1), patch_tokens.float().std(1)]
        return torch.cat(features, 1)

    @cached_property
    def _inference_modules(self) -> tuple[nn.Module]:
        """A bfloat16 copy of this module if the CPU supports that dtype, and otherwise this module.

        The tuple prevents nn.Module from treating the copy as a submodule, which would add it to the state dict.
        """
        if not has_bfloat16(torch.device("cpu")):
            return (self,)
        bfloat16_copy = copy.deepcopy(self)
        bfloat16_copy.body.bfloat16()
        for parent in list(bfloat16_copy.body.modules()):
            for name, layer in parent.named_children():
                if type(layer) is nn.Linear:
                    setattr(parent, name, _PackedLinear(layer))
        return (bfloat16_copy,)


def _has_token_outputs(body: Any) -> bool:
    """Return whether `body` is a transformer that outputs a class token and patch tokens for any of its blocks."""
    if not getattr(body, "num_prefix_tokens", 0) or not hasattr(body, "forward_intermediates"):
        return False
    return "return_prefix_tokens" in inspect.signature(body.forward_intermediates).parameters


class _PackedLinear(nn.Module):
    """A linear layer whose weight is converted to oneDNN's memory layout once, instead of in every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight
        self.bias = layer.bias
        self.packed_weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, PACKING_BATCH_SIZE)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.packed_weight, self.bias, "none", [], "")
        return outputs
