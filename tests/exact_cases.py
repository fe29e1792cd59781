"""Short runs that together use every feature of exact arithmetic. As a script, this file prints their hashes as JSON.

Usage: python exact_cases.py THREAD_COUNT
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import torch

from in_process import Training, preprocess_arrays
from pixelproof.arithmetic.mode import Exact
from pixelproof.runtime.inference import compute_logits
from pixelproof.training.saving import extract_weights
from projects import load_digit_arrays

TUTORIAL_NETWORK_NAMES = ["mlp", "cnn", "convnet", "lenet", "wide"]
NETWORK_NAMES = [*TUTORIAL_NETWORK_NAMES, "fast"]

ALL_AUGMENTATIONS = {"flip": True, "shift": 2, "rotate": 15, "scale": 0.2}
DEFAULT_SETTINGS = {"epochs": 1, "batch_size": 20}
SETTINGS_BY_NETWORK = {
    "mlp": {"batch_size": 1, "epochs": 1.5, "optimizer": {"weight_decay": 0.1}, "class_weights": "balanced"},
    "cnn": {"schedule": {"name": "cosine", "warmup": 0.2}, "label_smoothing": 0.1, "augment": ALL_AUGMENTATIONS},
    "lenet": {"batch_size": 4, "optimizer": {"name": "sgd", "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}},
    "wide": {"validation": 0.2, "keep": "best", "epochs": 2},
    "fast": {"epochs": 3, "skip_easy": 0.3, "resolution": {"start": 0.5}, "architecture": {"widths": [16, 32]}},
}


def compute_run_hash(dataset, network_name, thread_count):
    """Train and score one run, and return a hash of its weights, its test logits and its logged metrics."""
    training = Training(dataset, network=network_name, **(DEFAULT_SETTINGS | SETTINGS_BY_NETWORK[network_name]))
    torch.set_num_threads(thread_count)
    metrics_logger = training.fit()
    scoring_mode = Exact(is_scoring=True)
    logits = compute_logits(training.network, dataset.splits["test"].images, scoring_mode)
    assert not training.session.list_machine_dependencies()
    assert not scoring_mode.uncovered

    digest = hashlib.sha256()
    for array in extract_weights(training.network).values():
        digest.update(array.tobytes())
    digest.update((logits + 0).tobytes())  # Adding 0 turns -0.0 into 0.0.
    digest.update(json.dumps(metrics_logger.rows).encode())
    return digest.hexdigest()[:12]


def compute_run_hashes(thread_count):
    """Return the hash of each run in `SETTINGS_BY_NETWORK`, trained on 24x24 digits with `thread_count` threads."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        images, labels = load_digit_arrays(70)
        dataset = preprocess_arrays(Path(directory, "data"), images.repeat(3, 1).repeat(3, 2), labels)
        return {name: compute_run_hash(dataset, name, thread_count) for name in SETTINGS_BY_NETWORK}


if __name__ == "__main__":
    print(json.dumps(compute_run_hashes(int(sys.argv[1]))))
