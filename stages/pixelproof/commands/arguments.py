"""The command line's subcommands and options. An option's `dest` is a parameter of the subcommand's function."""

import argparse
from collections.abc import Callable
from pathlib import Path

AddCommand = Callable[[str, str], argparse.ArgumentParser]


def build_parser(version_text: str) -> argparse.ArgumentParser:
    """Return the parser of the `pixelproof` command, whose `--version` prints `version_text`."""
    parser = argparse.ArgumentParser(
        "pixelproof", description="Reproducible image classification. Run these anywhere in a project, beside dvc."
    )
    parser.add_argument("--version", action="version", version=version_text)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    _add_project_commands(add_command)
    _add_pipeline_commands(add_command)
    _add_model_commands(add_command)
    return parser


def _add_project_commands(add_command: AddCommand) -> None:
    init = add_command("init", "write a new project")
    init.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")
    data_options = init.add_mutually_exclusive_group()
    data_options.add_argument("--demo", action="store_true", help="small runs on built-in digits, with no download")
    data_options.add_argument("--images", type=Path, metavar="PATH", help="a run on your own labeled images")
    add_command("upgrade", "update this project to the installed version of pixelproof")
    add_command("manual", "list the files of the manual")


def _add_pipeline_commands(add_command: AddCommand) -> None:
    repro = add_command("repro", "run `dvc repro`, with independent stages in parallel")
    repro.add_argument("runs", nargs="*", metavar="RUN", help="only these runs, and no report")

    check = add_command("check", "fail unless params.yaml is valid and the results are current; needs no data")
    check.add_argument("--prune", action="store_true", help="first delete the outputs of removed runs and data sets")

    verify = add_command("verify", "recompute the results in a temporary copy and compare them with the recorded ones")
    verify.add_argument("runs", nargs="*", metavar="RUN", help="default: all")
    for parser in (repro, verify):
        jobs_help = "maximum number of concurrent stages (default: the number of cores)"
        parser.add_argument("-j", "--jobs", type=_parse_positive_integer, metavar="N", help=jobs_help)

    compare = add_command("compare", "test whether results differ by more than noise")
    revision_help = (
        "a commit, branch, experiment or `workspace`; pool several with commas or a pattern such as 'seed-*'"
    )
    compare.add_argument("before", metavar="REV", help=revision_help)
    compare.add_argument("after", metavar="REV", nargs="?", default="workspace", help="default: workspace")
    compare.add_argument("--runs", nargs="+", metavar="RUN", help="one run, or two to compare with each other")
    compare.add_argument("--md", "--markdown", dest="markdown", action="store_true", help="print Markdown")


def _add_model_commands(add_command: AddCommand) -> None:
    predict = add_command("predict", "classify images, directories of images, or a table of pixels")
    score = add_command("score", "measure a model's accuracy on a labeled directory or table")
    export = add_command("export", "write a model as ONNX, with its normalization and class names")
    for parser in (predict, score, export):
        parser.add_argument("model", metavar="RUN|MODEL_FILE")

    predict.add_argument("inputs", nargs="+", type=Path, metavar="PATH")
    predict.add_argument("-o", "--output", type=Path, metavar="FILE.csv", help="write path, label and confidence")
    top_help = "number of classes to list for each image (default: 3, or 1 in a CSV)"
    predict.add_argument("--top", type=_parse_positive_integer, metavar="N", help=top_help)
    predict.add_argument(
        "--grid", type=Path, metavar="FILE.png", help="draw the model's input for the first 100 images"
    )

    score.add_argument("path", type=Path, metavar="PATH")
    score.add_argument("--file-column", metavar="NAME", help="the column with the file names, if it is not detected")
    score.add_argument("--label-column", metavar="NAME", help="the column with the labels, if it is not detected")
    score.add_argument("--group-column", metavar="NAME", help="the column with a group id, such as a patient id")
    for parser in (predict, score):
        parser.add_argument("--as-is", action="store_true", help="do not convert photos of digits to MNIST's format")
        parser.add_argument("--skip-unreadable", action="store_true", help="list unreadable files and continue")

    export.add_argument("-o", "--output", type=Path, metavar="FILE.onnx", required=True)


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)
