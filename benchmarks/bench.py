"""The benchmark harness: a temporary project, timed commands and the results file. It needs Linux or macOS."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from dvc.utils.serialize import modify_yaml

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY = BENCHMARK_DIRECTORY.parent
RESULTS_PATH = BENCHMARK_DIRECTORY / "results.json"
BYTES_PER_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Measurement:
    """The wall time, peak resident memory and combined stdout and stderr of one command."""

    seconds: float
    peak_gigabytes: float
    output: str

    @property
    def training_seconds(self):
        """The training time that the command printed."""
        return float(re.search(r"trained in ([\d.]+) s", self.output)[1])

    @property
    def accuracy(self):
        """The test accuracy that the command printed, in percent."""
        return float(re.search(r"([\d.]+)% of", self.output)[1])


class BenchmarkProject:
    """A pixelproof project in the directory `root`, in which commands are run and measured."""

    def __init__(self, root):
        self.root = root

    def run_command(self, *command, **popen_options):
        """Run `command` and return its `Measurement`. Exit with the command's output if it fails."""
        arguments = [str(argument) for argument in command]
        start_time = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **popen_options
        )
        output = process.stdout.read()
        _, wait_status, usage = os.wait4(process.pid, 0)
        if wait_status:
            sys.exit(f"{' '.join(arguments)} failed:\n{output}")
        return Measurement(time.perf_counter() - start_time, usage.ru_maxrss * BYTES_PER_MAXRSS_UNIT / 1e9, output)

    def measure_min_seconds(self, *command, repeat_count):
        """Run `command` `repeat_count` times, and return the shortest wall time."""
        return min(self.run_command(*command).seconds for _ in range(repeat_count))

    def run_stage(self, stage, *arguments, **popen_options):
        """Run the script of `stage` without DVC, and return its `Measurement`."""
        return self.run_command("python", f"stages/{stage}.py", *arguments, **popen_options)

    def edit_params(self):
        """Return a context manager that yields the content of params.yaml, and saves it on exit."""
        return modify_yaml(self.root / "params.yaml")

    def set_entry(self, section, name, entry):
        """Set the key `section.name` of params.yaml to `entry`."""
        with self.edit_params() as params:
            params[section][name] = entry

    def preprocess_run_dataset(self, run_name):
        """Preprocess the data set that the run `run_name` trains on."""
        with self.edit_params() as params:
            dataset_name = params["runs"][run_name]["dataset"]
        self.run_stage("preprocess", dataset_name)

    def evaluate_run(self, run_name):
        """Run the evaluate stage for `run_name`, and return its metrics."""
        self.run_stage("evaluate", run_name)
        return json.loads((self.root / f"reports/metrics/{run_name}.json").read_text())

    def train_native_copy(self, run_name, **popen_options):
        """Train a copy of `run_name`, named "native", with `arithmetic: native`. `fast` then uses mixed precision."""
        with self.edit_params() as params:
            params["runs"]["native"] = {**deepcopy(params["runs"][run_name]), "arithmetic": "native"}
        return self.run_stage("train", "native", **popen_options)


@contextmanager
def create_temporary_project(*download_names):
    """Yield a new `BenchmarkProject` in which the downloads `download_names` are complete. Delete it afterwards."""
    with tempfile.TemporaryDirectory(prefix="pixelproof-benchmark-") as directory:
        project = BenchmarkProject(Path(directory))
        project.run_command("pixelproof", "init", ".")
        for name in download_names:
            project.run_command("dvc", "repro", f"download@{name}")
        yield project


def create_argument_parser(description):
    """Return a parser whose `--help` prints `description` without rewrapping it."""
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def record_result(name, **values):
    """Print `values`, and store them under `name` in the results file, which plot.py reads."""
    fields = [f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items()]
    print(name, *fields, flush=True)
    results = json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}
    RESULTS_PATH.write_text(json.dumps(results | {name: values}, indent=1))
