"""Build the metadata of a trained network: its layers, its parameter count and the FLOPs of its training."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pixelproof.formats.dataset import DatasetMetadata
from pixelproof.formats.model import LayerSummary, ModelMetadata
from pixelproof.formats.preprocessing import Shape
from pixelproof.training.batches import Batches
from pixelproof.training.settings import Run


class NetworkTrace(NamedTuple):
    """The layers in call order, and the FLOPs of the forward and backward pass for one image."""

    layers: list[LayerSummary]
    flop_count: int


def build_model_metadata(
    network: nn.Module, run: Run, dataset_metadata: DatasetMetadata, batches: Batches
) -> ModelMetadata:
    """Return the metadata for the model file. This runs `network`, and leaves it in evaluation mode."""
    shape = dataset_metadata.preparation.shape
    channel_count = shape[0]
    layers = trace_layers(network, shape).layers
    parameter_count = _count_parameters(network)
    flop_count = sum(
        image_count * trace_layers(network, (channel_count, height, width)).flop_count
        for (height, width), image_count in _count_images_by_size(batches).items()
    )
    return describe_model(run, dataset_metadata, layers, parameter_count, flop_count)


def describe_model(
    run: Run, dataset_metadata: DatasetMetadata, layers: list[LayerSummary], parameter_count: int, flop_count: int
) -> ModelMetadata:
    """Return the metadata of a model that `run` trained with `flop_count` floating-point operations."""
    return ModelMetadata(
        network=run.network,
        architecture=run.architecture,
        classes=dataset_metadata.classes,
        preparation=dataset_metadata.preparation,
        dataset_digest=dataset_metadata.digest,
        recipe=run.dump_effective_settings(),
        layers=layers,
        parameters=parameter_count,
        training_flops=flop_count,
    )


def trace_layers(network: nn.Module, shape: Shape) -> NetworkTrace:
    """Run `network` on one image of `shape`, which is (channels, height, width), and leave it in evaluation mode.

    The FLOP count covers only direct convolutions and linear layers.

    torch.utils.flop_counter.FlopCounterMode gives the same count for the small built-in networks. It is not used
    because it imports torch._dynamo, which takes 1.4 s, and because it overcounts the backward pass of a grouped
    convolution.
    """
    layers: list[LayerSummary] = []
    flop_count = 0

    def record_layer(layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        nonlocal flop_count
        if isinstance(output, Tensor) and not isinstance(layer, nn.Identity):
            output_shape = list(output.shape[1:])
            layers.append(
                LayerSummary(kind=type(layer).__name__, output=output_shape, parameters=_count_parameters(layer))
            )
        if isinstance(layer, nn.modules.conv._ConvNd | nn.Linear) and inputs:
            # The weight gradient and the input gradient each cost as much as the forward pass.
            pass_count = 1 + int(layer.weight.requires_grad) + int(inputs[0].requires_grad)
            weights_per_output = layer.weight[0].numel()
            multiply_add_count = output.numel() * weights_per_output
            flop_count += 2 * multiply_add_count * pass_count

    hooks = [layer.register_forward_hook(record_layer) for layer in _list_leaf_modules(network)]
    network.eval()
    network(torch.zeros(1, *shape, device=next(network.parameters()).device))
    for hook in hooks:
        hook.remove()
    return NetworkTrace(layers, flop_count)


def _count_images_by_size(batches: Batches) -> dict[tuple[int, int], int]:
    """Return the number of images that the run trains on at each (height, width)."""
    has_constant_size = batches.run.resolution.start == 1
    if has_constant_size:
        return {batches.compute_image_size(0): batches.count_images_before(batches.step_count)}
    image_counts: Counter[tuple[int, int]] = Counter()
    for step in range(batches.step_count):
        batch_size = batches.count_images_before(step + 1) - batches.count_images_before(step)
        image_counts[batches.compute_image_size(step)] += batch_size
    return image_counts


def _list_leaf_modules(module: nn.Module) -> list[nn.Module]:
    """Return the distinct modules without children. A parametrization, such as `weight_norm`, is not a child."""
    children = [child for name, child in module.named_children() if name != "parametrizations"]
    if not children:
        return [module]
    return list(dict.fromkeys(leaf for child in children for leaf in _list_leaf_modules(child)))


def _count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
