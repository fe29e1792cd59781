"""The files that `init` and `upgrade` write into a project, and their record in pixelproof.lock."""

import hashlib
import json
import tomllib
from pathlib import Path
from string import Template
from typing import Any

from pydantic import BaseModel, ValidationError

from pixelproof.core.library_pin import build_invalid_lock_error, compute_library_digests
from pixelproof.core.project import EDITABLE_MODULES, LIBRARY_DIRECTORY
from pixelproof.project_setup.pipeline_file import dump_pipeline, parse_pipeline, pin_library_dependencies
from pixelproof.project_setup.versions import read_version
from pixelproof.project_setup.wheel import DATA_PACKAGE, build_wheel

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
TUTORIAL_STAGES = ("download", "fit_curve")


class ProjectLock(BaseModel):
    """The part of pixelproof.lock that `upgrade` reads."""

    version: str
    library: dict[str, Any] = {}  # the digests of the library's components, which 0.3 added
    tutorials: bool = True  # whether the project has TUTORIAL_STAGES
    files: dict[str, str]  # the git blob id of each file as pixelproof wrote it, by path
    originals: dict[str, str]  # pixelproof's version of each edited file, which git's history may not have


def find_data_directory() -> Path:
    """Return the directory with the manual and the template's files: a package of the wheel, or a clone's root."""
    installed_directory = LIBRARY_DIRECTORY.with_name(DATA_PACKAGE)
    return installed_directory if installed_directory.is_dir() else LIBRARY_DIRECTORY.parents[1]


def collect_template_files(*, tutorials: bool = True) -> dict[str, bytes]:
    """Return the content of a new project by POSIX path, except for params.yaml and pixelproof.lock."""
    data_directory = find_data_directory()
    pyproject = tomllib.loads((data_directory / "pyproject.toml").read_text(encoding="utf-8"))
    data_files: dict[str, bytes] = {}
    # The files outside the Python package are those that pyproject.toml includes in the library's wheel.
    for name in pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]:
        paths = (data_directory / name).glob("[!.]*") if (data_directory / name).is_dir() else [data_directory / name]
        data_files |= {path.relative_to(data_directory).as_posix(): path.read_bytes() for path in paths}

    files = {name: content for name, content in data_files.items() if not name.startswith("docs/")}
    del files["CHANGELOG.md"], files["params.yaml"]
    for pattern in EDITABLE_MODULES:
        for path in LIBRARY_DIRECTORY.glob(pattern):
            files[f"stages/pixelproof/{path.relative_to(LIBRARY_DIRECTORY).as_posix()}"] = path.read_bytes()
    files["stages/pixelproof/__init__.py"] = (TEMPLATE_DIRECTORY / "package_init.py").read_bytes()
    files["README.md"] = (TEMPLATE_DIRECTORY / "README.md").read_bytes()

    version = str(read_version())
    wheel_path = f"stages/vendor/pixelproof-{version}-py3-none-any.whl"
    files[wheel_path] = build_wheel(version, pyproject["project"], data_files)
    files["pyproject.toml"] = _render_pyproject(pyproject["project"], wheel_path)

    pipeline = parse_pipeline(files["dvc.yaml"])
    pin_library_dependencies(pipeline)
    if not tutorials:
        _remove_tutorial_stages(pipeline, files)
    files["dvc.yaml"] = dump_pipeline(pipeline)
    return dict(sorted(files.items()))


def compute_blob_id(content: bytes) -> str:
    """Return git's object id for `content`, with which the content can be read from a project's history."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def read_lock(path: Path) -> ProjectLock:
    """Parse a pixelproof.lock file of any release."""
    try:
        return ProjectLock.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise build_invalid_lock_error(path) from None


def format_lock(template_files: dict[str, bytes], edited_paths: list[str]) -> bytes:
    """Return pixelproof.lock for the installed library and `template_files`, of which `edited_paths` have edits."""
    lock = {
        "version": str(read_version()),
        "library": compute_library_digests(),
        "tutorials": "stages/fit_curve.py" in template_files,
        "files": {name: compute_blob_id(content) for name, content in template_files.items()},
        "originals": {name: template_files[name].decode() for name in sorted(edited_paths)},
    }
    return json.dumps(lock, indent=1).encode() + b"\n"


def write_files(directory: Path, files: dict[str, bytes]) -> None:
    """Write `files`, whose keys are paths relative to `directory`, and create their parent directories."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _render_pyproject(project_table: dict[str, Any], wheel_path: str) -> bytes:
    extras = [name for name in project_table["optional-dependencies"] if name != "dev"]
    template = Template((TEMPLATE_DIRECTORY / "pyproject.toml.in").read_text(encoding="utf-8"))
    return template.substitute(
        requires_python=project_table["requires-python"],
        wheel_path=wheel_path,
        extras="\n".join(f'{name} = ["pixelproof[{name}] @ {{root:uri}}/{wheel_path}"]' for name in extras),
    ).encode()


def _remove_tutorial_stages(pipeline: Any, files: dict[str, bytes]) -> None:
    for stage_name in TUTORIAL_STAGES:
        del pipeline["stages"][stage_name], files[f"stages/{stage_name}.py"]
    report_dependencies = pipeline["stages"]["report"]["deps"]
    for path in [path for path in report_dependencies if path.startswith("reports/curve_fit.")]:
        report_dependencies.remove(path)
