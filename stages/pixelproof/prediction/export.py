"""Write a model as one ONNX file, and verify that onnxruntime computes the same probabilities as PyTorch."""

import importlib.util
import io
import json
import logging
import sys
import textwrap
import warnings
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.core import paths
from pixelproof.errors import InputError
from pixelproof.formats.model import ModelMetadata
from pixelproof.prediction.classifier import Classifier

if TYPE_CHECKING:
    from pixelproof.probe.network import Probe

PROBABILITY_TOLERANCE = 1e-4
OPSET_VERSION = 20


class ExportableModel(nn.Module):
    """A network with its input normalization and the softmax, so that the ONNX graph contains both."""

    def __init__(self, network: nn.Module, metadata: ModelMetadata) -> None:
        super().__init__()
        self.network = network
        self.is_probe = metadata.is_probe
        self.mean = nn.Buffer(torch.tensor(metadata.preparation.mean).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(metadata.preparation.std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return `(probabilities,)`, or `(probabilities, familiar, distance)` for a probe.

        `images` has shape (batch, channels, height, width) and values from 0 to 1.
        """
        images = (images - self.mean) / self.std
        if self.is_probe:
            outputs = cast("Probe", self.network).compute_outputs(images)
            return outputs.logits.softmax(1), outputs.is_familiar, outputs.distances
        return (self.network(images).softmax(1),)


def check_onnx_packages() -> None:
    """Raise InputError unless the packages that `export_onnx` imports are installed."""
    if all(importlib.util.find_spec(name) for name in ("onnxscript", "onnxruntime")):
        return
    if sys.version_info >= (3, 15):
        raise InputError(
            "Export checks its file with onnxruntime, which has no build for Python 3.15 or later. Export with Python "
            "3.14: remove .venv, and run `make install PYTHON=python3.14 EXTRAS=onnx`. The model needs no retraining."
        )
    raise InputError('Export needs the ONNX packages. Run `pip install ".[onnx]"` in the project.')


def export_onnx(classifier: Classifier, path: Path) -> float:
    """Write the model to `path`, and return the maximum difference between onnxruntime's and PyTorch's probabilities.

    Nothing is written if the conversion fails or that difference exceeds `PROBABILITY_TOLERANCE`.
    """
    metadata = classifier.metadata
    model = ExportableModel(classifier.network, metadata).eval()
    model.to(memory_format=torch.contiguous_format)
    # The model is traced with 2 images and checked with 5 and with 1, which tests that the batch size is dynamic.
    images = torch.rand(5, *metadata.preparation.shape, generator=torch.Generator().manual_seed(0))
    try:
        content = _convert_model(model, images[:2], _build_onnx_metadata(classifier))
        max_difference = _measure_difference(content, model, [images, images[:1]])
    except MemoryError:
        raise
    except Exception as error:  # The exporter and onnxruntime have no common exception type.
        raise InputError(
            f"{classifier.path} cannot be exported to ONNX: {_describe_export_error(error)}. Change "
            f"networks/{metadata.network}.py and retrain, or use `pixelproof predict` or `Classifier`."
        ) from None
    if not max_difference <= PROBABILITY_TOLERANCE:
        raise InputError(
            f"{classifier.path}: the probabilities of onnxruntime and PyTorch differ by {max_difference:.2g}, which "
            f"exceeds {PROBABILITY_TOLERANCE}, so nothing was written. Use `pixelproof predict` or `Classifier`."
        )
    path.write_bytes(content)
    return max_difference


def _build_onnx_metadata(classifier: Classifier) -> dict[str, str]:
    """Return the metadata properties of the ONNX file, which docs/prediction.md lists."""
    model_path = classifier.path.resolve()
    is_run_output = model_path.name == paths.model("").name
    return {
        "run": model_path.parent.name if is_run_output else model_path.stem,
        "dataset_digest": classifier.metadata.dataset_digest,
        "classes": json.dumps(classifier.metadata.classes),
        "preparation": classifier.metadata.preparation.model_dump_json(include={"shape", "fit", "levels"}),
    }


def _convert_model(model: ExportableModel, example_images: Tensor, metadata: dict[str, str]) -> bytes:
    """Return the serialized ONNX model. The exporter's log, with its partial graphs and tracebacks, is discarded."""
    output_names = ["probabilities"]
    if model.is_probe:
        output_names += ["familiar", "distance"]
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        program = torch.onnx.export(
            model,
            (example_images,),
            input_names=["images"],
            output_names=output_names,
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET_VERSION,
            verbose=False,
        )
    assert program is not None
    if (opset_version := program.model.opset_imports[""]) != OPSET_VERSION:
        raise ValueError(f"it needs opset {opset_version}, and pixelproof writes opset {OPSET_VERSION}")
    for node in program.model.graph:
        node.metadata_props.clear()  # These hold stack traces, with this machine's paths.
    program.model.metadata_props.update(metadata)
    return bytes(program.model_proto.SerializeToString())


def _measure_difference(content: bytes, model: ExportableModel, batches: list[Tensor]) -> float:
    """Return the maximum absolute difference between the probabilities of the ONNX `content` and of `model`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # This logs only fatal errors. The others are raised as exceptions.
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    differences = []
    for batch in batches:
        (actual,) = session.run(["probabilities"], {"images": batch.numpy()})
        expected, *_ = model(batch)
        differences.append(actual - expected.numpy(force=True))
    return float(np.abs(np.concatenate(differences)).max())


def _describe_export_error(error: BaseException) -> str:
    """Return the root cause of `error` in one line."""
    while error.__cause__:
        error = error.__cause__
    if "data-dependent" in str(error).lower():
        return "the network's Python control flow depends on the values of a tensor (`torch.where` avoids that)"
    first_line = str(error).strip().partition("\n")[0]
    return textwrap.shorten(first_line or type(error).__name__, 200).rstrip(".")
