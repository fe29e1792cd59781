"""Measure the time that `pixelproof repro` takes in addition to its stages, with 3 runs and with 30."""

import re

from bench import create_argument_parser, create_temporary_project, record_result

# This script replaces each stage and only writes the stage's outputs, so all measured time is overhead. The stages keep
# their real dependencies and parameters.
STUB_SCRIPT = """
import sys
from pathlib import Path

# `pixelproof repro` parses the files in these directories in order to print the accuracies.
CONTENTS = {"predictions": "image,actual,predicted,confidence\\na,x,x,1\\n", "test_images": '{"fingerprints": ["a"]}'}

for output_path in map(Path, sys.argv[2:]):
    file = output_path if output_path.suffix else output_path / "content"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(CONTENTS.get(file.parent.name, f'["{sys.argv[1]}"]'))
"""
# This matches a stage of dvc.yaml other than validate, from its command to the next empty line.
STAGE_PATTERN = re.compile(
    r'cmd: python stages/(?!validate)\w+\.py ?"?(?P<argument>[^"\n]*)"?\n(?P<body>.*?\n)(?=\n|\Z)', re.DOTALL
)


def build_stub_stage(match):
    """Return the text of the stage that `STAGE_PATTERN` matched, with the stub script as its command."""
    _, output_sections = re.split(r"\n +(?:outs|metrics|plots):", match["body"], maxsplit=1)
    output_paths = re.findall(r"- ([^\s:]+)", output_sections)
    return f'cmd: python -S stub.py "{match["argument"].strip()}" {" ".join(output_paths)}\n{match["body"]}'


def measure_overhead(run_count):
    """Record the overhead with `run_count` runs. Return the seconds of a `pixelproof repro` that runs no stage."""
    with create_temporary_project() as project:
        (project.root / "stub.py").write_text(STUB_SCRIPT)
        pipeline_path = project.root / "dvc.yaml"
        pipeline_path.write_text(STAGE_PATTERN.sub(build_stub_stage, pipeline_path.read_text()))
        with project.edit_params() as params:
            # The stub never reads the data set, so any existing directory works.
            params.update(downloads={}, presets={}, datasets={"notes": {"path": ".github"}})
            params["runs"] = {
                f"run{seed}": {"dataset": "notes", "network": "mlp", "seed": seed} for seed in range(run_count)
            }
        build = project.run_command("pixelproof", "repro", "-j", "1")
        stage_count = build.output.count("] started")
        no_op_seconds = {
            tool: project.measure_min_seconds(tool, "repro", repeat_count=3) for tool in ("pixelproof", "dvc")
        }
        record_result(f"{run_count} runs", seconds_per_stage=build.seconds / stage_count, **no_op_seconds)
        return no_op_seconds["pixelproof"]


def main():
    create_argument_parser(__doc__).parse_args()
    seconds_with_3_runs = measure_overhead(3)
    seconds_with_30_runs = measure_overhead(30)
    record_result("no-op repro, 30 runs over 3", ratio=seconds_with_30_runs / seconds_with_3_runs)


if __name__ == "__main__":
    main()
