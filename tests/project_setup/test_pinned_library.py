"""The library as a pinned dependency of a project: its wheel, its digests, and the stages that an edit reruns."""

import csv
import io
import re
import sys
import zipfile
from email import message_from_bytes

import pytest
from packaging.requirements import Requirement

from pixelproof.project_setup.template import collect_template_files
from projects import REPOSITORY, Project
from releases import SECOND_RELEASE, extract_release, install_library_copy

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE_OPTIONS = ("--no-deps", "--no-index", "--no-build-isolation")
DEMO_RUNS = ("digits_mlp", "digits_cnn", "digits_fast")


def find_wheel(directory):
    (path,) = directory.glob("*.whl")
    return path


def read_wheel(path):
    """Return a wheel's files outside .dist-info, and its requirements as a set of strings."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    metadata = message_from_bytes(next(content for name, content in files.items() if name.endswith("/METADATA")))
    requirements = {
        re.sub(r"[()]|[._]", "", str(Requirement(line))).replace("-", "") for line in metadata.get_all("Requires-Dist")
    }
    return {name: content for name, content in files.items() if ".dist-info/" not in name}, requirements


def test_project_has_at_most_50_files_and_1500_lines_of_python(built):
    tracked_paths = built.run("git", "ls-tree", "-r", "--name-only", "HEAD~2").splitlines()
    assert "dvc.yaml" in tracked_paths and len(tracked_paths) <= 50
    assert sum((built / path).read_text().count("\n") for path in tracked_paths if path.endswith(".py")) <= 1500


def test_wheel_is_added_to_a_repository_that_ignores_vendor_directories(tmp_path):
    repository = Project(tmp_path)
    repository.run("git", "init", "--quiet")
    (tmp_path / ".gitignore").write_text("vendor/\n*.whl\n")
    repository.run("pixelproof", "init", "project")
    assert repository.run("git", "ls-files", "*.whl").startswith("project/stages/vendor/pixelproof-")


def test_vendored_wheel_has_the_content_that_hatchling_builds(built, tmp_path):
    Project(tmp_path).run(*PIP, "wheel", *OFFLINE_OPTIONS, REPOSITORY)
    assert read_wheel(find_wheel(built / "stages/vendor")) == read_wheel(find_wheel(tmp_path))


def test_demo_works_from_the_installed_wheel_and_has_readable_dvc_tables(built, tmp_path):
    outside = Project(tmp_path)
    outside.run(*PIP, "install", *OFFLINE_OPTIONS, "--target", "site", find_wheel(built / "stages/vendor"))
    outside.environment["PYTHONPATH"] = str(tmp_path / "site")
    outside.run("site/bin/pixelproof", "init", "demo", "--demo")
    assert "not an empty directory" in outside.run_failing("site/bin/pixelproof", "init", "demo")
    assert str(tmp_path / "site/pixelproof_project/docs/parameters.md") in outside.run("site/bin/pixelproof", "manual")

    demo = Project(tmp_path / "demo")
    demo.environment = outside.environment
    assert demo.run("git", "status", "--porcelain") == ""
    for path, content in collect_template_files().items():
        assert (demo / path).read_bytes() == content, path
    demo.run("../site/bin/pixelproof", "repro")
    for run_name in DEMO_RUNS:
        assert demo.read_json(f"reports/metrics/{run_name}.json")["accuracy"] > 0.93
    demo.commit()
    assert demo.run("git", "ls-files", "data", "models").split() == ["data/.gitkeep", "models/.gitkeep"]

    metrics_paths = [line.split()[0] for line in demo.run("dvc", "metrics", "show").splitlines()[1:]]
    assert sorted(metrics_paths) == sorted(
        f"reports/{name}/{run}.json" for name in ("metrics", "per_class") for run in DEMO_RUNS
    )
    columns = next(csv.reader(io.StringIO(demo.run("dvc", "exp", "show", "--csv"))))
    assert len(columns) < 110
    assert not [column for column in columns if "library" in column or "pixelproof.lock" in column]
    assert "WARNING" not in demo.run("dvc", "plots", "show")


@pytest.mark.parametrize("installed", ["modified", "other version", "0.2.0", "none"])
def test_stage_stops_with_the_remedy_if_the_library_is_not_the_pinned_one(project, tmp_path, installed):
    python_options = []
    if installed == "0.2.0":
        project.environment["PYTHONPATH"] = str(extract_release(SECOND_RELEASE, tmp_path / "release") / "stages")
    elif installed == "none":
        python_options = ["-S", "-E"]
    elif installed == "modified":
        install_library_copy(project, tmp_path / "library").append("pixelproof/training/batches.py")
    else:
        (install_library_copy(project, tmp_path / "library") / "pixelproof/VERSION").write_text("90.0.0\n")
    outputs = project.hash_outputs()
    assert "`make install`" in project.run_failing("python", *python_options, "stages/train.py", "mlp")
    if installed != "none":
        assert "`make install`" in project.run_failing("pixelproof", "repro")
    assert project.hash_outputs() == outputs


@pytest.mark.parametrize(
    "library_path, comment, expected_stages",
    [
        ("audit/findings.py", "# edited\n", {"audit@digits"}),
        ("report/templates/page.css", "/* edited */\n", {"report"}),
    ],
    ids=["audit", "style sheet"],
)
def test_library_edit_reruns_only_the_stages_that_import_it(project, tmp_path, library_path, comment, expected_stages):
    install_library_copy(project, tmp_path / "library").append(f"pixelproof/{library_path}", comment)
    assert "These runs will retrain: none." in project.run("pixelproof", "upgrade")
    assert project.run_dvc_repro() == expected_stages


def test_old_commit_reproduces_with_its_own_wheel(project, tmp_path):
    old_outputs = project.hash_outputs()
    library = install_library_copy(project, tmp_path / "library")
    library.replace("pixelproof/training/batches.py", "SHUFFLE_STREAM = 0", "SHUFFLE_STREAM = 9")
    assert "These runs will retrain: mlp, cnn." in project.run("pixelproof", "upgrade")
    project.run_pixelproof_repro("mlp")
    assert project.hash_outputs()["models/mlp/model.safetensors"] != old_outputs["models/mlp/model.safetensors"]
    assert "library.training changed" in project.run("pixelproof", "compare", "HEAD", "--runs", "mlp")
    project.commit()

    clone = project.clone(tmp_path / "clone")
    clone.run("git", "checkout", "--quiet", "HEAD~1")
    clone.environment = project.environment
    assert "stages/vendor/pixelproof-" in clone.run_failing("dvc", "repro")
    clone.run(*PIP, "install", *OFFLINE_OPTIONS, "--target", tmp_path / "site", find_wheel(clone / "stages/vendor"))
    clone.environment["PYTHONPATH"] = str(tmp_path / "site")
    clone.run_pixelproof_repro()
    assert clone.hash_outputs() == old_outputs


def test_queued_experiment_runs_the_code_that_was_queued(project):
    editable_paths = [f"stages/pixelproof/{name}.py" for name in ("networks/mlp", "training/loop", "training/loss")]
    for path in editable_paths:
        project.append(path, f"open({str(project / '../imports.log')!r}, 'a').write('queued {path}\\n')\n")
    project.run("dvc", "exp", "run", "--queue", "--name", "queued", "train@mlp")
    for path in editable_paths:
        project.replace(path, "queued", "later")
    project.run("dvc", "exp", "run", "--run-all")
    assert set((project / "../imports.log").read_text().splitlines()) == {f"queued {path}" for path in editable_paths}
