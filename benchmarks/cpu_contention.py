"""Measure the training time of `fast` at batch size 32, on an idle machine and with one busy loop for each core."""

import subprocess
import sys

from bench import create_argument_parser, create_temporary_project, record_result
from pixelproof.core.cpu import count_usable_cores


def main():
    create_argument_parser(__doc__).parse_args()
    with create_temporary_project("cifar10") as project:
        project.run_stage("preprocess", "cifar10")
        project.set_entry("runs", "small", {"dataset": "cifar10", "network": "fast", "batch_size": 32, "epochs": 0.25})
        idle_seconds = project.run_stage("train", "small").training_seconds
        busy_loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count_usable_cores())]
        try:
            loaded_seconds = project.run_stage("train", "small").training_seconds
        finally:
            for process in busy_loops:
                process.kill()
        record_result("CPU contention", idle=idle_seconds, loaded=loaded_seconds, ratio=loaded_seconds / idle_seconds)


if __name__ == "__main__":
    main()
