"""The digests of the result files that the report reads for one run.

dvc.yaml cannot list each run's files as dependencies of the one report stage, and their directories do not exist in a
project without runs. The report therefore depends on these digests, which evaluate writes under data/previews/.
"""

from collections.abc import Callable
from pathlib import Path

from pixelproof.core import paths
from pixelproof.core.files import compute_file_digest, read_json
from pixelproof.errors import InputError


def compute_result_digests(run_name: str, locate_file: Callable[[Path], Path]) -> dict[str, str]:
    """Return the SHA-256 of each result file by its path. `locate_file` maps that path to the file to read."""
    result_paths = [get_path(run_name) for get_path in (paths.metrics, paths.per_class, paths.predictions, paths.curve)]
    return {path.as_posix(): compute_file_digest(locate_file(path), "sha256") for path in result_paths}


def check_result_digests(run_name: str, locate_file: Callable[[Path], Path]) -> None:
    """Raise InputError unless the result files have the digests that evaluate recorded."""
    recorded_digests = read_json(locate_file(paths.result_digests(run_name)))
    for path, digest in compute_result_digests(run_name, locate_file).items():
        if digest != recorded_digests.get(path):
            raise InputError(f"{path} is not the file that evaluate@{run_name} wrote. Run `dvc repro`.")
