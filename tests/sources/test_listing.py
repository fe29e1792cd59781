"""Test which files of a directory are read: hidden and ignored files, links, and `exclude` patterns."""

import pytest

from in_process import list_dataset_contents, preprocess_path
from pixelproof.errors import InputError
from projects import write_digit_directories
from sample_sources import read_collection, write_image_files


def list_image_names(collection):
    return sorted(item.name for item in collection.items)


def read_modification_times(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def test_listing_skips_system_files_and_modifies_nothing(tmp_path):
    root = tmp_path / "digits"
    write_digit_directories(root, 50)
    expected_contents = list_dataset_contents(preprocess_path(root))
    write_image_files(root, "__MACOSX/0/._a.png", ".ipynb_checkpoints/a.png", "0/.ipynb_checkpoints/a.png", "0/.a.png")
    for name in ("0/Thumbs.db", "1/notes.txt", "README.md", "paper.pdf", ".DS_Store"):
        (root / name).write_text("not an image")
    modification_times = read_modification_times(root)
    assert list_dataset_contents(preprocess_path(root)) == expected_contents
    assert read_modification_times(root) == modification_times


def test_listing_respects_dvcignore(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".dvcignore").write_text("/images/drafts/\n*.old\n")
    root = write_image_files(tmp_path / "images", "x/a", "x/b", "y/c", "y/d.old", "y/kept.old", "y/e.old", "drafts/f")
    (root / "y/.dvcignore").write_text("!kept.old\n")
    assert list_image_names(read_collection(root)) == ["x/a", "x/b", "y/c", "y/kept.old"]


def test_listing_rejects_symbolic_link_to_directory(tmp_path):
    root = write_image_files(tmp_path / "images", "x/a", "x/b")
    (root / "y").symlink_to(write_image_files(tmp_path / "link_target", "c"))
    with pytest.raises(InputError, match="symbolic link to a directory"):
        read_collection(root)


@pytest.mark.parametrize(
    "pattern, hint",
    [
        ("cats/1.pgn", "Did you mean cats/1.png?"),
        ("!typo/", "matches nothing"),
        ("cats\\1.png", "Separate directories with /"),
        ("cats/copy[1].png", "literal ["),
    ],
)
def test_exclude_pattern_without_match_is_rejected(tmp_path, pattern, hint):
    root = write_image_files(tmp_path / "images", "cats/1.png", "cats/copy[1].png", "dogs/1.png", "dogs/2.png")
    with pytest.raises(InputError) as error:
        read_collection(root, exclude=["dogs/2.png", pattern])
    assert pattern in str(error.value)
    assert hint in str(error.value)


@pytest.mark.parametrize("has_table", [False, True])
def test_exclude_removes_images_with_or_without_table(tmp_path, has_table):
    retained_names = [f"{label}/{index}.png" for label in ("cats", "dogs") for index in range(4)]
    names = [*retained_names, "cats/cafe\u0301.png", "dogs/raw/9.png", "dogs/7.png"]
    root = write_image_files(tmp_path / "images", *names)
    (root / ".DS_Store").touch()
    if has_table:
        rows = "".join(f"{name},{name.partition('/')[0]}\n" for name in names)
        (root / "labels.csv").write_text(f"file,label\n{rows}", encoding="utf-8")
    collection = read_collection(root, exclude=["caf\u00e9.png", "raw/", "dogs/raw/9.png", "7.*", ".DS_Store"])
    assert list_image_names(collection) == retained_names


def test_raw_file_counts_as_image_only_without_supported_counterpart(tmp_path):
    root = write_image_files(tmp_path / "images", "x/a.jpg", "y/b.jpg")
    (root / "x/a.NEF").touch()
    (root / "y/c.NEF").touch()
    assert list_image_names(read_collection(root)) == ["x/a.jpg", "y/b.jpg", "y/c.NEF"]
