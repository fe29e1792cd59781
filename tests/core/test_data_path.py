"""A data set's directory that is set for each machine, through a DVC remote."""

import shutil

import pytest

from pixelproof.core.data_path import resolve_data_path
from pixelproof.errors import InputError
from projects import Project, load_digit_arrays, save_image, write_digit_directories


def test_resolve_data_path_reads_the_config_that_dvc_writes(tmp_path):
    project = Project(tmp_path)
    project.run("dvc", "init", "--no-scm")
    assert resolve_data_path("images", tmp_path) == tmp_path / "images"
    with pytest.raises(InputError, match="dvc remote add --local photos DIRECTORY"):
        resolve_data_path("remote://photos", tmp_path)

    project.run("dvc", "remote", "add", "photos", "relative")
    with pytest.raises(InputError, match="dvc remote modify --local photos url DIRECTORY"):
        resolve_data_path("remote://photos", tmp_path)
    (tmp_path / "relative").mkdir()
    assert resolve_data_path("remote://photos/cats", tmp_path) == tmp_path / "relative/cats"

    directory = tmp_path / "Fotos, 100% new #2"
    directory.mkdir()
    project.run("dvc", "remote", "modify", "--local", "photos", "url", directory)
    assert resolve_data_path("remote://photos", tmp_path) == directory

    project.append(".dvc/config.local", "[[[\n")
    with pytest.raises(InputError, match=r"config\.local is invalid"):
        resolve_data_path("remote://photos", tmp_path)


def test_init_writes_a_path_that_dvc_config_cannot_store_to_params(tmp_path):
    write_digit_directories(tmp_path / "größer", 30)
    Project(tmp_path).run("pixelproof", "init", "project", "--images", "größer")
    assert f'path: "{tmp_path}/größer"' in (tmp_path / "project/params.yaml").read_text(encoding="utf-8")


def test_clone_with_another_data_directory_keeps_params_and_lock(tmp_path):
    write_digit_directories(tmp_path / "first")
    Project(tmp_path).run("pixelproof", "init", "project", "--images", "first")
    project = Project(tmp_path / "project")
    with project.edit_params() as params:
        params["datasets"]["photos"]["audit"] = False
        params["runs"]["photos"] |= {"network": "mlp", "epochs": 1}
    project.run_pixelproof_repro()
    project.commit()
    assert str(tmp_path) not in (project / "params.yaml").read_text() + (project / "dvc.lock").read_text()

    shutil.move(tmp_path / "first", tmp_path / "größer")
    (tmp_path / "second").symlink_to(tmp_path / "größer")
    assert "remote://photos is not here" in project.run("pixelproof", "repro")
    clone = project.clone(tmp_path / "clone")
    assert clone.is_current()
    assert "dvc remote modify --local photos url" in clone.run_failing("pixelproof", "repro")
    clone.run("dvc", "remote", "modify", "--local", "photos", "url", tmp_path / "second")
    assert "train@photos" in clone.run_pixelproof_repro()
    assert clone.run("git", "status", "--porcelain") == ""
    assert "photos: identical" in clone.run("pixelproof", "verify")
    assert "would change the data set" in clone.run_failing(
        "pixelproof", "predict", "photos", "../second/0", "-o", "../second/a.csv"
    )
    clone.run("dvc", "exp", "run", "--temp", "-S", "datasets.photos.size=6", "preprocess@photos")

    save_image(tmp_path / "second/0/new.png", load_digit_arrays(301)[0][-1])
    assert "remote://photos changed" in clone.run_failing("pixelproof", "check")
