"""Write the train stage's outputs for a probe. `pixelproof.probe` fits it in one step, without the training loop."""

from typing import TYPE_CHECKING

from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage
from pixelproof.errors import translate_memory_errors
from pixelproof.features.cache import build_backbone_portability_record
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import save_model
from pixelproof.training.log_files import METRIC_DECIMALS, LogRow, write_log_files
from pixelproof.training.model_summary import describe_model
from pixelproof.training.saving import extract_weights
from pixelproof.training.settings import Run

if TYPE_CHECKING:
    from pixelproof.probe.fitting import HeadFitResult


def train_probe(stage: Stage, name: str, run: Run, dataset: Dataset) -> None:
    """Fit the probe of the run `name` to `dataset`, and write its model file and its training logs."""
    # This imports SciPy's optimizers, which would slow the start of every other network's training.
    from pixelproof.probe.training import fit_probe, summarize_layers

    backbone = FrozenBackbone(**run.architecture)
    with stage.publishing(), translate_memory_errors(f"Decrease datasets.{run.dataset}.size in params.yaml."):
        probe, fit_result = fit_probe(dataset, backbone, run.seed, is_balanced=run.class_weights == "balanced")
        layers = summarize_layers(probe)
        parameter_count = sum(layer.parameters for layer in layers)
        metadata = describe_model(run, dataset.metadata, layers, parameter_count, flop_count=0)
        save_model(stage.output(paths.model(name)), extract_weights(probe), metadata)
        _write_training_logs(stage, name, fit_result)


def _write_training_logs(stage: Stage, name: str, fit_result: "HeadFitResult") -> None:
    """Write the files that the evaluate stage expects of every run: a curve of one step, and no test predictions."""
    validation_accuracy = round(fit_result.out_of_fold_accuracy, METRIC_DECIMALS)
    metrics = {
        "loss": fit_result.train_loss,
        "train_accuracy": fit_result.train_accuracy,
        "validation_accuracy": validation_accuracy,
    }
    curve_path = stage.output(paths.logged_curve(name))
    predictions_path = stage.output(paths.logged_test_predictions(name))
    write_log_files(curve_path, predictions_path, [LogRow(step=1, epoch=1, metrics=metrics)])
    summary = {"validation_accuracy": validation_accuracy, "c": fit_result.inverse_penalty}
    write_json(stage.output(paths.logged_training(name)), summary | build_backbone_portability_record())
