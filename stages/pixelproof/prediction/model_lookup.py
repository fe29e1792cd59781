"""Find the model file that a path or a run name refers to."""

import os
from pathlib import Path

from pixelproof.core import paths
from pixelproof.core.files import compute_file_digest
from pixelproof.core.lock_file import parse_lock
from pixelproof.core.project import find_project_root
from pixelproof.errors import InputError, suggest_choice


def find_model_file(model: str) -> Path:
    """Return the file for `model`: a model file, a directory that contains one, or a run of the current project.

    Outside a DVC stage, a run's file must have the hash that dvc.lock records. A file that is specified by its path is
    not checked.
    """
    if model.lower().endswith(".onnx"):
        raise InputError(
            f"{model} is an ONNX file, which is for onnxruntime. Specify a run name or a model.safetensors file."
        )
    if Path(model).is_file():
        return Path(model)
    project_root = find_project_root()
    relative_root = Path(os.path.relpath(project_root or "."))
    run_names = sorted(path.parent.name for path in relative_root.glob(str(paths.model("*"))))
    if model in run_names:
        # Inside a stage, DVC has already brought the dependencies up to date, and `verify` keeps no current dvc.lock.
        if project_root and "DVC_STAGE" not in os.environ:
            _check_model_hash(relative_root, model)
        return relative_root / paths.model(model)
    path_in_directory = Path(model, paths.model("").name)
    if path_in_directory.is_file():
        return path_in_directory
    hint = "Models are not stored in git. Run `dvc repro` or `dvc pull` in the project."
    if run_names:
        hint = suggest_choice(model, run_names)
    raise InputError(f"{model} is neither a model file nor a trained run. {hint}")


def _check_model_hash(project_root: Path, run_name: str) -> None:
    """Raise InputError unless the run's model has its recorded hash. Git does not restore models/ with dvc.lock."""
    recorded_hash = _read_recorded_hash(project_root / "dvc.lock", run_name)
    model_path = project_root / paths.model(run_name)
    if compute_file_digest(model_path, "md5") == recorded_hash:
        return
    if recorded_hash:
        message = (
            f"{model_path} is not the model that dvc.lock records, as happens after `git checkout`. Run "
            f"`dvc checkout train@{run_name}` or `pixelproof repro` to restore the recorded model."
        )
    else:
        message = f"dvc.lock records no model of {run_name}. Run `pixelproof repro` to record one."
    raise InputError(f"{message} To use the file without this check, specify its path: {model_path}")


def _read_recorded_hash(lock_path: Path, run_name: str) -> str | None:
    """Return the MD5 of the run's model in dvc.lock, or None if there is none."""
    if not lock_path.exists():
        return None
    stages = parse_lock(lock_path.read_text(encoding="utf-8"))["stages"]
    outputs = stages.get(f"train@{run_name}", {}).get("outs", [])
    hashes_by_path: dict[str, str | None] = {output["path"]: output.get("md5") for output in outputs}
    return hashes_by_path.get(paths.model(run_name).as_posix())
