"""`predict` and `export` overwrite only their own unchanged outputs."""

import shutil
from pathlib import Path

import pytest

from pixelproof.commands.output_validation import check_output, write_output
from pixelproof.errors import InputError


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to a directory outside any project, with an empty user cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_files(*directories):
    return {path: path.read_bytes() for directory in directories for path in directory.rglob("*") if path.is_file()}


def test_commands_overwrite_only_their_unchanged_outputs(project, tmp_path):
    shutil.copytree(project / "images/0", tmp_path / "photos")
    photo_paths = sorted((tmp_path / "photos").iterdir())
    predict_arguments = ["predict", "mlp", photo_paths[0]]
    for name in ("labels.csv", "other.onnx"):
        (tmp_path / name).write_text("file,label\n")
    protected_directories = [tmp_path / "photos", project / "images", project / "reports"]
    files_before = read_files(*protected_directories)
    for arguments, expected_message in [
        (["predict", "mlp", "--grid", *photo_paths], "no record that this command wrote it"),
        ([*predict_arguments, "--grid", "reports/grids/mlp.png"], "no record that this command wrote it"),
        ([*predict_arguments, "-o", tmp_path / "labels.csv"], "no record that this command wrote it"),
        (["export", "mlp", "-o", tmp_path / "other.onnx"], "no record that this command wrote it"),
        ([*predict_arguments, "-o", "images/new.csv"], "would change the data set digits"),
        (["export", "mlp", "-o", "images/0/new.onnx"], "would change the data set digits"),
    ]:
        assert expected_message in project.run_failing("pixelproof", *arguments)
    assert read_files(*protected_directories) == files_before

    # The second command has an empty user cache, so it relies on the record in the project.
    for cache_name in ("first", "second"):
        project.environment["XDG_CACHE_HOME"] = str(tmp_path / cache_name)
        project.run("pixelproof", *predict_arguments, "-o", "out.csv", "--top", 2, "--grid", "out.png")

    for option, name in (("--output", "out.csv"), ("--grid", "out.png")):
        edited_content = (project / name).read_bytes() + b"edit"
        (project / name).write_bytes(edited_content)
        assert f"{name} was edited" in project.run_failing("pixelproof", *predict_arguments, option, name)
        assert (project / name).read_bytes() == edited_content


def test_write_output_keeps_file_edited_during_command(working_directory):
    output_path = working_directory / "model.onnx"
    with write_output(output_path) as temporary_path:
        temporary_path.write_text("first")
    with pytest.raises(InputError, match="was edited"), write_output(output_path) as temporary_path:
        temporary_path.write_text("second")
        output_path.write_text("edited")
    assert output_path.read_text() == "edited"


def test_check_output_accepts_existing_empty_file(working_directory):
    (working_directory / "out.csv").touch()
    check_output(Path("out.csv"), ".csv", [])


def test_check_output_rejects_image_but_not_csv_in_input_directory(working_directory):
    check_output(Path("photos/out.csv"), ".csv", [Path("photos")])
    with pytest.raises(InputError, match="among the inputs"):
        check_output(Path("photos/grid.png"), ".png", [Path("photos")])


@pytest.mark.parametrize("name, expected_message", [("pixels.csv", "among the inputs"), ("out.png", "ends in .csv")])
def test_check_output_rejects_input_file_and_wrong_suffix(working_directory, name, expected_message):
    with pytest.raises(InputError, match=expected_message):
        check_output(Path(name), ".csv", [working_directory / "pixels.csv"])
