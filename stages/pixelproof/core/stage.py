"""Run a stage script in one process at a time, and publish its outputs only if its inputs did not change meanwhile.

DVC hashes a stage's inputs after the stage ends. Without these checks, it would record an input that was edited while
the stage ran together with the result of the old input.
"""

import gc
import hashlib
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixelproof.core import IMPORTED_AT_NS, paths
from pixelproof.core.dvcignore import iterate_visible_files
from pixelproof.core.files import compute_file_digest, replace_atomically
from pixelproof.core.import_check import check_imports_declared
from pixelproof.core.library_pin import LOCK_PATH
from pixelproof.core.stage_dependencies import find_stage_dependencies
from pixelproof.errors import InputError, report_errors
from pixelproof.params import Params, Settings


class Stage:
    """Provides a stage's settings, input paths and output paths, and records each one in order to detect changes.

    Args:
        title: The stage's name in DVC, such as `train@mnist_cnn`.
        script: The stage's script. Without it, the imports and the code files are not checked.
        entry_name: The stage's `foreach` key, such as `mnist_cnn`.

    Attributes:
        params: The content of params.yaml. Values that are read from it directly are not checked for changes.
        code: The SHA-256 of each declared code file, by path. Contents are compared, and not modification times, so
            that a checkpoint stays valid after an edit is undone.
    """

    def __init__(self, title: str, script: Path | None = None, entry_name: str | None = None) -> None:
        self.title = title
        self.params = Params()
        self._raw_settings: dict[str, Any] = {}
        self._input_signatures: dict[Path, bytes] = {}
        self._params_signature = b""
        self._pending_outputs = ExitStack()
        self._dependencies = find_stage_dependencies(script, entry_name, self.params.tree) if script else None
        self.code = self._compute_code_digests()
        now = time.time_ns()
        for path in self.code:
            if IMPORTED_AT_NS < os.stat(path).st_mtime_ns < now:
                self.code[path] = "unknown"  # The process may have imported the earlier content.

    def settings[S: Settings](self, key: str, settings_type: type[S]) -> S:
        """Return the value of `key`, such as `render` or `runs.NAME`, validated as `settings_type`."""
        self._raw_settings[key] = self.params.get_raw(key)
        return self.params.parse_settings(key, settings_type)

    def list_names(self, section: str) -> list[str]:
        """Return the names of the entries in `section`, such as `runs`."""
        self._raw_settings[section] = self.params.get_raw(section)
        return self.params.list_names(section)

    def get_dataset_name(self, run_name: str) -> str:
        """Return `runs.<run_name>.dataset`, without validating the run's other settings."""
        entry = self.params.get_raw(f"runs.{run_name}")
        if not isinstance(entry, dict) or not entry.get("dataset"):
            raise InputError(f"params.yaml: runs.{run_name}.dataset is missing. Add it.")
        return str(entry["dataset"])

    def input(self, path: Path) -> Path:
        """Register the file or directory `path` as an input, and return it."""
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path, or run `dvc repro` to build it.")
        self._input_signatures.setdefault(path, _compute_stat_signature(path))
        return path

    def output(self, path: Path) -> Path:
        """Return a temporary path that replaces `path` when the enclosing `publishing` block succeeds."""
        return self._pending_outputs.enter_context(replace_atomically(path))

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Wrap the block that writes outputs. They are published if the block succeeds and no input has changed."""
        self.check_imports()
        with self._acquire_lock(), self._pending_outputs:
            yield
            self.check_imports()
            self._params_signature = b""  # This forces a comparison of the content of params.yaml.
            self.check_inputs()

    def check_inputs(self) -> None:
        """Raise InputError if a setting, code file or input has changed. Long computations call this periodically."""
        changed_names = self._find_changed_settings()
        current_code = self._compute_code_digests()
        changed_names += [path for path in self.code | current_code if self.code.get(path) != current_code.get(path)]
        for path, signature in self._input_signatures.items():
            if _compute_stat_signature(path) != signature:
                changed_names.append(str(path))
        if changed_names:
            raise InputError(
                f"{', '.join(changed_names)} changed while {self.title} ran, so it stopped without a result. Run it "
                "again. If you undo the change first, training resumes from its checkpoint."
            )

    def check_imports(self) -> None:
        """Raise InputError if the process has imported code that dvc.yaml does not declare for this stage."""
        if self._dependencies:
            check_imports_declared(self._dependencies)

    def _compute_code_digests(self) -> dict[str, str]:
        """Return the SHA-256 by path of the declared .py files, the declared files in stages/, and pixelproof.lock.

        pixelproof.lock is included only if the stage declares a component of the library.
        """
        if not self._dependencies:
            return {}
        code_paths = [
            path for path in self._dependencies.paths if path.suffix == ".py" or path.is_relative_to("stages")
        ]
        if self._dependencies.library_components:
            code_paths.append(LOCK_PATH)
        files = [Path(file) for path in code_paths for file in iterate_visible_files(path)]
        return {file.as_posix(): compute_file_digest(file, "sha256") for file in files if file.exists()}

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        lock = FileLock(paths.STATE_DIRECTORY / "locks" / self.title)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.title} is already running in this project. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            lock.release()

    def _find_changed_settings(self) -> list[str]:
        """Return the changed keys among those that were read, or none if params.yaml is as at the previous call."""
        signature = _compute_stat_signature(Path("params.yaml"))
        if signature == self._params_signature:
            return []
        self._params_signature = signature
        current_params = Params()
        return [
            f"params.yaml: {key}"
            for key, value in self._raw_settings.items()
            if not _has_value(current_params, key, value)
        ]


def run_stage(stage_function: Callable[..., None]) -> None:
    """The entry point of a stage script: call `stage_function(stage)` or `stage_function(stage, entry_name)`.

    `entry_name` comes from the command line. The script's docstring is its usage message.
    """
    script, *arguments = sys.argv
    usage = inspect.getdoc(sys.modules["__main__"])
    if {"-h", "--help"} & set(arguments):
        print(usage)
        return
    if len(arguments) != len(inspect.signature(stage_function).parameters) - 1:
        sys.exit(usage)
    with report_errors():
        title = "@".join([Path(script).stem, *arguments])
        stage_function(Stage(title, Path(script), *arguments[:1]), *arguments)
    gc.freeze()  # This skips a slow garbage collection at exit.


def _has_value(params: Params, key: str, expected_value: Any) -> bool:
    try:
        return bool(params.get_raw(key) == expected_value)
    except InputError:
        return False


def _compute_stat_signature(path: Path) -> bytes:
    """Hash the names, sizes and modification times of the files at `path`. Hashing their content would be slow."""
    signature = hashlib.sha256()
    for file in iterate_visible_files(path):
        try:
            status = os.stat(file)
        except OSError:
            continue  # The file was just deleted, and its absence changes the signature.
        signature.update(os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns}"))
    return signature.digest()
