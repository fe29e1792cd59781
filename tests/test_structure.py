"""The rules for imports and stage dependencies, which keep reruns exact."""

import re
from importlib.metadata import version

import pytest
import yaml

from imports import LIBRARY, STAGES, find_import_closure, find_imported_files
from pixelproof.commands.supported import describe_unsupported_platform
from pixelproof.project_setup.template import collect_template_files
from projects import REPOSITORY

# A package may import only the packages before it.
PACKAGES = [
    *("core", "formats", "images", "downloads", "splitting", "sources", "conversion", "arithmetic", "runtime"),
    *("features", "probe", "audit", "networks", "training", "scoring", "comparison", "figures", "report"),
    *("curve_fit", "prediction", "pipeline", "project_setup", "commands"),
]
STAGE_DEFINITIONS = yaml.safe_load((REPOSITORY / "dvc.yaml").read_text())["stages"]


def get_import_level(path):
    return -1 if path.parent == LIBRARY else PACKAGES.index(path.relative_to(LIBRARY).parts[0])


def list_code_dependencies(stage_name):
    """Return the stage's `deps` under stages/. A network's file stands for all networks."""
    stage = STAGE_DEFINITIONS[stage_name].get("do", STAGE_DEFINITIONS[stage_name])
    patterns = [path.replace("${item.network}", "*") for path in stage["deps"] if path.startswith("stages/")]
    return {pattern: list(REPOSITORY.glob(pattern)) for pattern in patterns}


def test_imports_follow_the_package_order():
    for path in set(LIBRARY.rglob("*.py")) - {LIBRARY / "__main__.py"}:
        for imported_path in find_imported_files(path):
            assert get_import_level(imported_path) <= get_import_level(path), (path, imported_path)
    for script in STAGES.glob("*.py"):
        for imported_path in find_import_closure(script) - {script}:
            assert get_import_level(imported_path) < PACKAGES.index("prediction"), (script, imported_path)


@pytest.mark.parametrize("stage_name", STAGE_DEFINITIONS)
def test_stage_declares_exactly_the_code_that_it_can_import(stage_name):
    dependencies = list_code_dependencies(stage_name)
    entry_points = [STAGES / f"{stage_name}.py", *dependencies.get("stages/pixelproof/networks/*.py", [])]
    imported_paths = {path for entry_point in entry_points for path in find_import_closure(entry_point)}
    covered_paths = set()
    for pattern, declared_paths in dependencies.items():
        matches = {path for path in imported_paths if any(map(path.is_relative_to, declared_paths))}
        assert matches, f"{stage_name} declares {pattern}, but imports nothing from it"
        covered_paths |= matches
    assert imported_paths == covered_paths


@pytest.mark.parametrize(
    "edited_path, expected_stages",
    [
        ("audit/findings.py", {"audit"}),
        ("report/templates/page.css", {"report"}),
        ("figures/grid.py", {"samples", "audit", "render", "fit_curve"}),
        ("sources/tables.py", {"preprocess"}),
        ("downloads/transfer.py", {"download"}),
        ("scoring/metrics.py", {"evaluate"}),
        ("training/loss.py", {"validate", "train"}),
        ("comparison/significance.py", {"report"}),
        ("prediction/export.py", set()),
        ("pipeline/staleness.py", set()),
    ],
)
def test_edit_invalidates_only_the_stages_that_import_it(edited_path, expected_stages):
    assert (LIBRARY / edited_path).is_file()
    invalidated_stages = {
        stage_name
        for stage_name in STAGE_DEFINITIONS
        for declared_paths in list_code_dependencies(stage_name).values()
        if any(map((LIBRARY / edited_path).is_relative_to, declared_paths))
    }
    assert invalidated_stages == expected_stages


@pytest.mark.parametrize(
    "pattern, allowed_paths",
    [
        (r"^\s*(from|import) dvc", ["pipeline/internals.py"]),
        (r"\bsys\.(orig_)?argv\b", ["commands/main.py", "core/stage.py"]),  # These are the two entry points.
        (r"\bunittest\b", []),
    ],
    ids=["dvc", "argv", "unittest"],
)
def test_only_the_designated_modules_use(pattern, allowed_paths):
    paths = [path for path in sorted(LIBRARY.rglob("*.py")) if re.search(pattern, path.read_text(), re.M)]
    assert paths == [LIBRARY / path for path in allowed_paths]


def test_stages_without_a_network_run_without_importing_torch(project, tmp_path):
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked/torch.py").write_text("raise SystemExit('torch was imported')\n")
    project.environment["PYTHONPATH"] = f"{tmp_path / 'blocked'}:{project.environment['PYTHONPATH']}"
    (tmp_path / "empty").write_bytes(b"x")
    checksum = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
    with project.edit_params() as params:
        params["downloads"] = {
            "tiny": {"mirrors": [str(tmp_path)], "files": [{"name": "empty", "bytes": 1, "sha256": checksum}]}
        }

    for arguments in (
        ["validate"],
        ["download", "tiny"],
        ["preprocess", "digits"],
        ["samples", "digits"],
        ["audit", "digits"],
        ["render", "mlp"],
        ["report"],
    ):
        project.run_stage_script(*arguments)
    project.run("pixelproof", "compare", "HEAD")
    assert "torch was imported" in project.run_failing("python", "stages/evaluate.py", "mlp")


def test_dvc_requirement_is_capped_at_the_tested_version():
    major, minor, *_ = map(int, version("dvc").split("."))
    assert f'"dvc>={major}.{minor},<{major}.{minor + 1}"' in (REPOSITORY / "pyproject.toml").read_text()


def test_project_template_has_every_stage_script():
    assert {f"stages/{script.name}" for script in STAGES.glob("*.py")} < collect_template_files().keys()


@pytest.mark.parametrize(
    "platform, expected_message",
    [
        (((3, 14), "Linux", "aarch64", ""), None),
        (((3, 15), "Darwin", "arm64", "14.1"), None),
        (((3, 16), "Windows", "AMD64", ""), None),
        (((3, 13), "Linux", "x86_64", ""), "3.14 or later"),
        (((3, 14), "Darwin", "arm64", "13.6"), "macOS 14"),
        (((3, 14), "Darwin", "x86_64", "15.0"), "Apple silicon"),
        (((3, 14), "Windows", "ARM64", ""), "no wheels for Windows on ARM64"),
    ],
)
def test_describe_unsupported_platform_gives_the_cause(platform, expected_message):
    message = describe_unsupported_platform(*platform)
    if expected_message is None:
        assert message is None
    else:
        assert expected_message in message
