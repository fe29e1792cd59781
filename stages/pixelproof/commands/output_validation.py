"""Write a command's output file without replacing anything that the user made or edited."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from pixelproof.core import paths
from pixelproof.core.data_path import resolve_data_path
from pixelproof.core.files import compute_file_digest, replace_atomically
from pixelproof.core.project import find_project_root
from pixelproof.errors import InputError
from pixelproof.params import Params


def check_output(path: Path | None, suffix: str, inputs: Sequence[Path]) -> None:
    """Raise InputError unless `path` is None or is a `suffix` file that can be written without loss of data.

    The file must not be one of `inputs` or be inside a data set. A PNG file must not be inside an input directory
    either, because the next command would read it as an input.
    """
    if path is None:
        return
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"{path} is not the name of a {suffix} file. Specify a file name that ends in {suffix}.")
    resolved_path = path.resolve()
    for input_path in map(Path.resolve, inputs):
        is_image_in_input = suffix == ".png" and input_path in resolved_path.parents
        if is_image_in_input or resolved_path == input_path:
            raise InputError(f"{path} is among the inputs. Specify another output path.")
    for name, directory in _find_dataset_directories().items():
        if resolved_path.is_relative_to(directory):
            raise InputError(
                f"{path} would change the data set {name}, which is in {directory}. Specify another output path."
            )
    _check_replaceable(path)


@contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and record the digest of its content."""
    with replace_atomically(path) as temporary_path:
        yield temporary_path
        _check_replaceable(path)  # The file may have been edited while the command ran.
        digest = compute_file_digest(temporary_path, "sha256")
    for record_path in _list_record_paths(path):
        # A failure is safe to ignore: without a record, no later command overwrites `path`.
        with suppress(OSError), replace_atomically(record_path) as temporary_record_path:
            temporary_record_path.write_text(digest)


def _check_replaceable(path: Path) -> None:
    """Raise InputError unless `path` is absent, is empty, or is unchanged since `write_output` wrote it."""
    if not path.exists() or not path.stat().st_size:
        return
    recorded_digests = [record_path.read_text() for record_path in _list_record_paths(path) if record_path.exists()]
    if not recorded_digests:
        cause = "exists, and there is no record that this command wrote it"
    elif compute_file_digest(path, "sha256") not in recorded_digests:
        cause = "was edited after this command wrote it"
    else:
        return
    raise InputError(f"{path} {cause}. Choose another name, or remove the file first.")


def _list_record_paths(path: Path) -> list[Path]:
    """Return the files that store the digest of the content last written to `path`.

    There are two, because a project may be absent or read-only, and a container loses the user's cache.
    """
    directories = [user_cache_path("pixelproof")]
    project_root = find_project_root()
    if project_root:
        directories.append(project_root / paths.STATE_DIRECTORY)
    record_name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    return [directory / "outputs" / record_name for directory in directories]


def _find_dataset_directories() -> dict[str, Path]:
    """Return the resolved `path` of each data set in the current project's params.yaml, by data set name."""
    project_root = find_project_root()
    if not project_root:
        return {}
    try:
        entries = Params(project_root / "params.yaml").get_raw("datasets") or {}
    except InputError:
        return {}  # Prediction does not require a valid params.yaml.
    directories = {}
    for name, entry in entries.items():
        if isinstance(entry, dict):
            with suppress(InputError):  # A remote's directory may be absent on this machine.
                directories[name] = resolve_data_path(str(entry.get("path")), project_root).resolve()
    return directories
