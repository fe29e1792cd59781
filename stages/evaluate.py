"""Score one run on its test split.  Usage: python stages/evaluate.py RUN"""

import numpy as np

from pixelproof.core import paths
from pixelproof.core.files import get_temporary_path, read_json, write_json
from pixelproof.core.stage import Stage, run_stage
from pixelproof.errors import InputError
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import load_metadata
from pixelproof.formats.predictions import Predictions
from pixelproof.formats.result_digests import compute_result_digests
from pixelproof.scoring import results
from pixelproof.scoring.evaluation import compute_test_logits
from pixelproof.scoring.settings import Evaluate


def evaluate_run(stage: Stage, run_name: str) -> None:
    """Run the saved model of `run_name` on the test split, and write its metrics and predictions under reports/."""
    settings = stage.settings("evaluate", Evaluate)
    model_path = stage.input(paths.model(run_name))
    metadata = load_metadata(model_path)
    dataset = Dataset(stage.input(paths.tensors(stage.get_dataset_name(run_name))), metadata.preparation)
    if metadata.dataset_digest != dataset.metadata.digest:
        raise InputError(
            f"{model_path} was not trained on the current contents of {dataset.directory}. Retrain it with `dvc repro`."
        )
    test_split = dataset.splits["test"]

    with stage.publishing():
        logits, averaged_logits, portability_record = compute_test_logits(
            model_path, metadata, dataset, views=settings.views
        )
        if not np.isfinite(logits).all():
            raise InputError(
                f"{model_path}: the logits contain NaN or infinity. Lower runs.{run_name}.optimizer.lr, and retrain."
            )
        image_names = dataset.read_names("test")
        predictions = Predictions.from_logits(logits, image_names, test_split.labels.tolist(), metadata.classes)
        training_record = read_json(stage.input(paths.logged_training(run_name)))
        run_metrics = results.compute_run_metrics(predictions, logits, averaged_logits, dataset, training_record)

        write_json(stage.output(paths.metrics(run_name)), run_metrics)
        results.write_prediction_reports(stage, run_name, predictions, metadata.classes)
        results.write_training_reports(stage, run_name, test_split, portability_record)
        write_json(stage.output(paths.result_digests(run_name)), compute_result_digests(run_name, get_temporary_path))
    print(f"{run_name}: {run_metrics['accuracy']:.2%} of {len(test_split.labels):,} test images are correct")


if __name__ == "__main__":
    run_stage(evaluate_run)
