"""`pixelproof upgrade`, on projects that the released versions wrote with their own code."""

import csv
import re
import shutil

import numpy as np
import pytest

from manual import apply_manual_section
from pixelproof.project_setup.versions import read_version
from projects import SMALL_RUN, Project, load_digit_arrays, write_digit_directories
from releases import FIRST_RELEASE, SECOND_RELEASE, create_released_project, install_library_copy

LIBRARY = "stages/pixelproof"
NETWORKS = f"{LIBRARY}/networks"

# This reader uses the names of version 0.2.0.
OLD_READER = """
import re

import numpy as np

from pixelproof.sources.arrays import Part, collect

FILES = re.compile(r".*\\.rec")


def read(root, names, source):
    records = np.fromfile(root / names[0], np.uint8).reshape(-1, 65)
    return collect([Part(names[0], None, records[:, 1:].reshape(-1, 1, 8, 8), [*map(str, records[:, 0])])], source, [])
"""


def configure_runs(project, runs):
    write_digit_directories(project / "images")
    with project.edit_params() as params:
        params.update(downloads={}, presets={}, report={}, datasets={"digits": {"path": "images"}})
        params["runs"] = {name: {**SMALL_RUN, **settings} for name, settings in runs.items()}


def predict_images(project, run_name):
    output_path = project / "../predictions.csv"
    output_path.unlink(missing_ok=True)
    project.run("pixelproof", "predict", run_name, "images", "-o", output_path)
    return list(csv.DictReader(output_path.read_text().splitlines()))


def test_first_release_upgrades_with_its_edits(tmp_path):
    project = create_released_project(FIRST_RELEASE, tmp_path)
    configure_runs(project, {name: {"network": name} for name in ("mlp", "own", "fast")})
    shutil.copy(project / f"{NETWORKS}/mlp.py", project / f"{NETWORKS}/own.py")
    project.replace(f"{NETWORKS}/mlp.py", "28", "40")
    project.append(
        "dvc.yaml", "\n  mine:\n    cmd: cp Makefile a\n    deps: [Makefile]\n    outs: [{a: {cache: false}}]\n"
    )
    project.run_dvc_repro()
    assert "Commit your work first" in project.run_failing("pixelproof", "upgrade")
    project.commit()
    assert project.run("pixelproof", "--version").strip() == f"pixelproof {read_version()} (this project has 0.1.0)"
    assert "`pixelproof upgrade` updates the project" in project.run("pixelproof", "check")
    old_predictions = predict_images(project, "fast")

    assert "These runs will retrain: mlp, own, fast" in project.run("pixelproof", "upgrade")
    assert not project.run(
        "git", "status", "--porcelain", "params.yaml", "images", f"{NETWORKS}/mlp.py", f"{NETWORKS}/own.py"
    )
    assert len(list((project / "stages").rglob("*.py"))) < 30
    for old, new in zip(old_predictions, predict_images(project, "fast"), strict=True):
        assert old["label"] == new["label"]
        assert float(old["confidence"]) == pytest.approx(float(new["confidence"]), abs=2e-4)

    assert {"train@own", "mine"} <= project.run_pixelproof_repro()
    assert project.is_current()
    comparison = project.run("pixelproof", "compare", "HEAD")
    assert len(re.findall(r"^(mlp|own|fast) .*% .*(within noise|identical)$", comparison, re.M)) == 3
    project.commit()
    assert "already has" in project.run("pixelproof", "upgrade")


def test_second_release_upgrades_with_every_documented_edit_and_identical_results(tmp_path):
    project = create_released_project(SECOND_RELEASE, tmp_path)
    # That release kept the grid of the run mnist_mlp in git.
    configure_runs(project, {"mnist_mlp": {"network": "mlp", "loss_scale": 0.5, "skip_easy": 0.2}})
    old_manual = (project / "docs/architecture.md").read_text()
    for heading in ("Add a network", "Change the loss", "Add an optimizer", "Add a stage"):
        apply_manual_section(project, heading, old_manual)
    project.replace(f"{NETWORKS}/mlp.py", "28", "40")
    project.replace(
        f"{LIBRARY}/training/settings.py",
        "    log: Log = Log()\n",
        "    log: Log = Log()\n    loss_scale: Share = Field(0.9)\n",
    )
    project.replace(
        f"{LIBRARY}/training/loss.py", "label_smoothing=smoothing)", "label_smoothing=smoothing) * self.run.loss_scale"
    )
    project.replace("pyproject.toml", '    "tqdm', '    "einops>=0.8",\n    "tqdm')
    project.replace(
        "dvc.yaml", "        - stages/train.py\n", "        - stages/train.py\n        - README.md # my note\n"
    )

    images, labels = load_digit_arrays()
    (project / "records").mkdir()
    np.column_stack([labels, images.reshape(-1, 64)]).astype(np.uint8).tofile(project / "records/digits.rec")
    project.replace("params.yaml", "path: images", "path: records")
    (project / f"{LIBRARY}/sources/records.py").write_text(OLD_READER)
    project.replace(f"{LIBRARY}/sources/detect.py", "pixel_tables\n", "pixel_tables, records\n")
    project.replace(f"{LIBRARY}/sources/detect.py", "parquet, npz)", "parquet, npz, records)")
    project.replace(f"{LIBRARY}/pictures/decoding.py", "250_000_000", "260_000_000")
    project.run_pixelproof_repro()
    project.commit()
    old_outputs = project.hash_outputs()

    output = project.run_failing("pixelproof", "upgrade")
    problems = output.partition("except for these:")[2].splitlines()[1:-1]
    assert len(problems) == 1 and f"Your edits to {LIBRARY}/pictures/decoding.py no longer" in problems[0]
    assert "removed from git:\n  reports/grids/mnist_mlp.png" in output
    Project(tmp_path / "release").run("git", "apply", project / "pixelproof-0.2.0-edits.patch")
    assert "260_000_000" in (tmp_path / "release" / LIBRARY / "pictures/decoding.py").read_text()
    assert '"einops>=0.8"' in (project / "pyproject.toml").read_text()
    assert "- README.md # my note" in (project / "dvc.yaml").read_text()
    assert not (project / "docs").exists() and "docs/" not in (project / "README.md").read_text()

    assert {"train@tiny", "train@signs", "doubts@tiny"} <= project.run_pixelproof_repro()
    new_outputs = project.hash_outputs()
    result_paths = [path for path in old_outputs if re.match(r"reports/(predictions|metrics|curves|doubts)/", path)]
    assert len(result_paths) == 12
    assert [path for path in result_paths if new_outputs[path] != old_outputs[path]] == []
    assert re.search(r"^mnist_mlp .* identical$", project.run("pixelproof", "compare", "HEAD"), re.M)


def test_unmergeable_edits_are_saved_and_named_and_the_upgrade_can_be_undone(tmp_path):
    project = create_released_project(SECOND_RELEASE, tmp_path)
    project.replace("stages/render.py", "MISTAKES = 20", "MISTAKES = 123")
    project.replace(f"{LIBRARY}/training/settings.py", "Field(64,", "Field(456,")
    project.append("docs/scaling.md")
    project.replace(f"{LIBRARY}/training/loop.py", "    criterion = ", "    best_weights = {}\n    criterion = ")
    (project / "stages/mine.py").write_text("from pixelproof.core.stage import _stamp\n")
    (project / "analyze.py").write_text("from pixelproof.core.stage import _digest\n")
    project.commit()
    output = project.run_failing("pixelproof", "upgrade")
    assert "analyze.py uses pixelproof.core.stage._digest" in output
    assert "stages/render.py has conflicts" in output
    assert "loop.py: pixelproof now also defines best_weights" in output
    assert "docs/scaling.md is no longer used" in output
    assert "stages/mine.py uses pixelproof.core.stage._stamp" in output
    assert "MISTAKES = 123" in (project / "stages/render.py").read_text()
    assert "+    batch_size: int = Field(456," in (project / "pixelproof-0.2.0-edits.patch").read_text()
    project.run("git", "stash", "--include-untracked")
    assert not project.run("git", "status", "--porcelain")


def test_edited_loop_without_its_earlier_version_is_never_merged_silently(tmp_path):
    project = create_released_project(SECOND_RELEASE, tmp_path)
    project.replace(f"{LIBRARY}/training/loop.py", "loss = criterion", "loss = 0.5 * criterion")
    project.commit()
    project.run("git", "clone", "--quiet", "--depth=1", project.root.as_uri(), tmp_path / "shallow")
    clone = Project(tmp_path / "shallow")
    assert "git fetch --unshallow" in clone.run_failing("pixelproof", "upgrade")
    assert not clone.run("git", "status", "--porcelain")

    shutil.rmtree(clone / ".git")
    clone.run("git", "init", "--quiet")
    clone.commit()
    assert "training/loop.py has conflicts" in clone.run_failing("pixelproof", "upgrade")
    assert "0.5 * criterion" in (clone / f"{LIBRARY}/training/loop.py").read_text()


def test_file_that_would_shadow_a_new_library_module_is_rejected(tmp_path):
    project = create_released_project(SECOND_RELEASE, tmp_path)
    (project / f"{LIBRARY}/training/metrics_logger.py").write_text("")
    project.commit()
    assert "training/metrics_logger.py. Rename yours" in project.run_failing("pixelproof", "upgrade")
    assert not project.run("git", "status", "--porcelain")


def test_later_releases_merge_an_edit_repeatedly_in_fresh_clones(unbuilt, tmp_path):
    loop_path = "pixelproof/training/loop.py"
    unbuilt.append(f"stages/{loop_path}", "# mine\n")
    unbuilt.append(f"{NETWORKS}/wide.py", "# mine\n")
    unbuilt.replace("pyproject.toml", "]\n\n[project.optional", '    "einops",\n]\n\n[project.optional')
    unbuilt.commit()
    library = install_library_copy(unbuilt, tmp_path / "library")
    (library / "pixelproof/networks/wide.py").unlink()

    project = unbuilt
    for version in ("90.0.0", "91.0.0", "92.0.0"):
        (library / "pixelproof/VERSION").write_text(f"{version}\n")
        if version != "91.0.0":  # The merge base must outlast a release that does not change the file.
            library.replace(loop_path, '"""The training', f'"""The training {version}')
        project = project.clone(tmp_path / version)
        project.environment = unbuilt.environment
        project.run("pixelproof", "upgrade")
        project.commit()
        assert (project / f"stages/{loop_path}").read_text() == (library / loop_path).read_text() + "# mine\n"
        assert (project / f"{NETWORKS}/wide.py").read_text().endswith("# mine\n")
        assert [path.name for path in (project / "stages/vendor").iterdir()] == [
            f"pixelproof-{version}-py3-none-any.whl"
        ]
        pyproject = (project / "pyproject.toml").read_text()
        assert '"einops"' in pyproject and set(re.findall(r"pixelproof-([\d.]+)", pyproject)) == {version}


@pytest.mark.parametrize(
    "content", ["{\n<<<<<<< HEAD\n=======\n>>>>>>> feature\n}\n", '{"version": "0.3.0", "files": []}']
)
def test_corrupt_lock_is_named_and_nothing_changes(unbuilt, content):
    (unbuilt / "pixelproof.lock").write_text(content)
    unbuilt.commit()
    assert "git log -- pixelproof.lock" in unbuilt.run_failing("pixelproof", "upgrade")
    assert "git log -- pixelproof.lock" in unbuilt.run_failing("python", "stages/validate.py")
    assert not unbuilt.run("git", "status", "--porcelain")
