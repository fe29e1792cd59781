"""Write the outputs of a finished run: the model file, the logs and training.json."""

import logging

import torch
from torch import nn

from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage
from pixelproof.formats.dataset import DatasetMetadata
from pixelproof.formats.model import save_model
from pixelproof.formats.tensor_file import Arrays
from pixelproof.runtime.devices import build_portability_record
from pixelproof.training.log_files import write_log_files
from pixelproof.training.metrics_logger import MetricsLogger
from pixelproof.training.model_summary import build_model_metadata
from pixelproof.training.session import Session

logger = logging.getLogger(__name__)


def save_run(
    stage: Stage,
    run_name: str,
    network: nn.Module,
    curve: MetricsLogger,
    dataset_metadata: DatasetMetadata,
    session: Session,
) -> None:
    """Write all files of models/<run_name>/ as outputs of `stage`. Only rank 0 writes."""
    if session.world.rank != 0:
        return
    # The weights are copied first, because `build_model_metadata` calls `forward`, which can modify them.
    weights = extract_weights(network)
    model_metadata = build_model_metadata(network, session.run, dataset_metadata, curve.batches)
    save_model(stage.output(paths.model(run_name)), weights, model_metadata)
    curve_path = stage.output(paths.logged_curve(run_name))
    predictions_path = stage.output(paths.logged_test_predictions(run_name))
    write_log_files(curve_path, predictions_path, curve.build_log_rows())
    machine_dependencies = session.list_machine_dependencies()
    record = curve.build_summary() | build_portability_record(machine_dependencies, session.world.device)
    write_json(stage.output(paths.logged_training(run_name)), record)
    if session.exact_mode and machine_dependencies:
        logger.warning(
            "note: %s is machine-dependent, because exact arithmetic does not support: %s",
            run_name,
            ", ".join(machine_dependencies),
        )


def extract_weights(network: nn.Module) -> Arrays:
    """Return a copy of the network's `state_dict` as NumPy arrays, with bfloat16 converted to float32.

    Each -0.0 is replaced with 0.0, because the sign of a zero differs between kernels.
    """
    weights: Arrays = {}
    for name, tensor in network.state_dict().items():
        if tensor.dtype is torch.bfloat16:
            tensor = tensor.float()
        copied = tensor + 0 if tensor.is_floating_point() else tensor.clone()  # -0.0 + 0 is 0.0.
        weights[name] = copied.numpy(force=True)
    return weights
