"""Write small outputs in the formats of the real stages.  Usage: python stages/stub.py STAGE [ARGUMENT...]"""

import configparser
import json
import sys
from pathlib import Path


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def resolve_path(path):
    if not path.startswith("remote://"):
        return Path(path)
    remote_name, _, subdirectory = path.removeprefix("remote://").partition("/")
    config = configparser.ConfigParser()
    config.read([".dvc/config", ".dvc/config.local"])
    return Path(".dvc", config[f"'remote \"{remote_name}\"'"]["url"], subdirectory)


def preprocess_dataset(name, path):
    content = "".join(file.read_text() for file in sorted(resolve_path(path).iterdir()))
    write_file(f"data/processed/{name}/images.txt", content)
    write_file(f"data/processed/{name}.digest", content)
    write_file(f"reports/test_images/{name}.json", json.dumps({"fingerprints": ["0", "1"], "groups": []}))


def train_run(name, seed):
    write_file(f"models/{name}/model.safetensors", seed + Path("pixelproof.lock").read_text())
    write_file(f"models/{name}/training.json", json.dumps({"tied_to_machine_by": [], "environment": []}))


def evaluate_run(name):
    write_file(f"data/previews/run.{name}.preview.json", json.dumps(name))
    write_file(f"reports/training/{name}.json", Path(f"models/{name}/training.json").read_text())
    metrics = {"accuracy": 1.0, "loss": 0.1, "macro_f1": 1.0, "validation_accuracy": 0.5}
    write_file(f"reports/metrics/{name}.json", json.dumps(metrics))
    write_file(f"reports/per_class/{name}.json", json.dumps({"a": 1.0, "b": 1.0}))
    write_file(f"reports/predictions/{name}.csv", "image,actual,predicted,confidence\n0,a,a,1\n1,b,b,1\n")


def write_report():
    write_file("reports/summary.md", "Report\n")


if __name__ == "__main__":
    stages = {"preprocess": preprocess_dataset, "train": train_run, "evaluate": evaluate_run, "report": write_report}
    stages[sys.argv[1]](*sys.argv[2:])
