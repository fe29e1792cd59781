"""A network file whose networks use common PyTorch idioms. `architecture: {idiom: NAME}` selects one of `IDIOMS`.

Every network takes images of shape (1, 8, 8) and returns 10 logits.
"""

import random

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from pixelproof.params import Settings


class Architecture(Settings):
    idiom: str


class BaseNetwork(nn.Module):
    """The layers and the state of the networks that define their own `forward`."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(create_convolution(), nn.ReLU(), nn.MaxPool2d(2), nn.Tanh())
        self.head = nn.Linear(96, 10)
        self.call_count = 0
        self.register_buffer("statistic", torch.zeros(()))
        self.register_buffer("non_persistent_offset", torch.zeros(()), persistent=False)

    def extract_features(self, images):
        return self.features(images).flatten(1)

    def classify_images(self, images):
        return self.head(self.extract_features(images))


class MaxNormConstraint(BaseNetwork):
    def forward(self, images):
        self.head.weight.data = torch.renorm(self.head.weight.data, 2, 0, 0.5)
        return self.classify_images(images)


class ReassignedBuffers(BaseNetwork):
    def forward(self, images):
        if self.training:
            self.statistic = 0.9 * self.statistic + 0.1 * images.mean()
            self.non_persistent_offset = self.non_persistent_offset + 0.01
        return self.classify_images(images - self.statistic + self.non_persistent_offset)


class FeatureBuffer(BaseNetwork):
    def forward(self, images):
        features = self.features(images)
        self.statistic = features.detach().amax()
        return self.head(features.flatten(1))


class CallCounter(BaseNetwork):
    def forward(self, images):
        if self.training:
            self.call_count += 1
        return self.classify_images(images) * min(1, self.call_count / 10)


class SlicedSequential(BaseNetwork):
    def forward(self, images):
        return self.head(self.features[:3](images).flatten(1))


class FlattenByView(BaseNetwork):
    def forward(self, images):
        return self.head(self.features(images).view(len(images), -1))


class LayerAttributeAccess(BaseNetwork):
    def forward(self, images):
        return self.head(self.features(images).view(-1, 16 * self.features[0].out_channels))


class DataDependentBranch(BaseNetwork):
    def forward(self, images):
        return self.classify_images(images if images[0, 0, 3, 3] > 0 else -images)


class PythonRandom(BaseNetwork):
    def forward(self, images):
        return self.classify_images(images + random.random() if self.training else images)


class NumpyRandom(BaseNetwork):
    def forward(self, images):
        return self.classify_images(images * np.random.beta(9, 1) if self.training else images)


class TorchRandom(BaseNetwork):
    def forward(self, images):
        return self.classify_images(images + torch.randn_like(images) / 9 if self.training else images)


class DoubleGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values.clone()

    @staticmethod
    def backward(context, gradient):
        return 2 * gradient


class SineGradient(DoubleGradient):
    @staticmethod
    def backward(context, gradient):
        return gradient.sin()


class CustomGradient(BaseNetwork):
    def forward(self, images):
        return self.head(DoubleGradient.apply(self.extract_features(images)))


class InexactCustomGradient(BaseNetwork):
    def forward(self, images):
        return self.head(SineGradient.apply(self.extract_features(images)))


class ActivationCheckpointing(BaseNetwork):
    def forward(self, images):
        return self.head(checkpoint(self.features, images, use_reentrant=False).flatten(1))


class UnusedParameters(BaseNetwork):
    def forward(self, images):
        return self.head(functional.pad(images.flatten(1), (0, 32)))


class LogSoftmaxOutput(BaseNetwork):
    def forward(self, images):
        return functional.log_softmax(self.classify_images(images), 1)


class CenteredConv2d(nn.Conv2d):
    def forward(self, images):
        return self._conv_forward(images, self.weight - self.weight.mean(), self.bias)


def create_convolution():
    return nn.Conv2d(1, 6, 3, padding=1)


def build_sequential(convolution, *middle_layers, head=None):
    """Return a sequence of `convolution`, ReLU, pooling, `middle_layers` and `head`, which defaults to `nn.Linear`."""
    return nn.Sequential(
        convolution, nn.ReLU(), nn.MaxPool2d(2), *middle_layers, nn.Flatten(), head or nn.Linear(96, 10)
    )


def build_with_forward_hook():
    convolution = create_convolution()
    convolution.register_forward_hook(lambda layer, inputs, output: 2 * output)
    return build_sequential(convolution)


def build_with_forward_pre_hook():
    convolution = create_convolution()
    convolution.register_forward_pre_hook(lambda layer, inputs: -inputs[0])
    return build_sequential(convolution)


def build_with_gradient_hook():
    convolution = create_convolution()
    convolution.weight.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    return build_sequential(convolution)


def build_with_patched_forward():
    convolution = create_convolution()
    convolution.forward = lambda images: 2 * nn.Conv2d.forward(convolution, images)
    return build_sequential(convolution)


def build_with_shared_layer():
    layer = nn.Linear(64, 64)
    return nn.Sequential(nn.Flatten(), layer, nn.ReLU(), layer, nn.ReLU(), nn.Linear(64, 10))


IDIOMS = {
    "sequential": lambda: build_sequential(create_convolution()),
    "max_norm": MaxNormConstraint,
    "reassigned_buffers": ReassignedBuffers,
    "feature_buffer": FeatureBuffer,
    "call_counter": CallCounter,
    "sliced_sequential": SlicedSequential,
    "flatten_by_view": FlattenByView,
    "layer_attribute_access": LayerAttributeAccess,
    "data_dependent_branch": DataDependentBranch,
    "python_random": PythonRandom,
    "numpy_random": NumpyRandom,
    "torch_random": TorchRandom,
    "custom_gradient": CustomGradient,
    "inexact_custom_gradient": InexactCustomGradient,
    "activation_checkpointing": ActivationCheckpointing,
    "unused_parameters": UnusedParameters,
    "log_softmax": LogSoftmaxOutput,
    "forward_hook": build_with_forward_hook,
    "forward_pre_hook": build_with_forward_pre_hook,
    "gradient_hook": build_with_gradient_hook,
    "patched_forward": build_with_patched_forward,
    "shared_layer": build_with_shared_layer,
    "spectral_norm": lambda: build_sequential(nn.utils.spectral_norm(create_convolution())),
    "weight_norm": lambda: build_sequential(parametrizations.weight_norm(create_convolution())),
    "frozen_layer": lambda: build_sequential(create_convolution().requires_grad_(False)),
    "layer_subclass": lambda: build_sequential(CenteredConv2d(1, 6, 3, padding=1)),
    "reflection_padding": lambda: build_sequential(nn.Conv2d(1, 6, 3, padding="same", padding_mode="reflect")),
    "lazy_layer": lambda: build_sequential(create_convolution(), head=nn.LazyLinear(10)),
    "in_place_dropout": lambda: build_sequential(create_convolution(), nn.Dropout(0.2, inplace=True)),
    "batch_norm": lambda: build_sequential(create_convolution(), nn.BatchNorm2d(6)),
    "group_norm": lambda: build_sequential(create_convolution(), nn.GroupNorm(2, 6)),
    "conv3d": lambda: build_sequential(create_convolution(), nn.Unflatten(1, (1, 6)), nn.Conv3d(1, 1, 3, padding=1)),
}


def build(shape, class_count, architecture):
    return IDIOMS[architecture.idiom]()
