"""A data set's digest changes exactly when something that training reads changes."""

import pytest

from in_process import preprocess_path
from projects import generate_scene, save_image

NAMES = ["train/a/0.png", "train/a/1.png", "train/b/2.png", "test/a/3.png", "test/b/4.png"]


@pytest.fixture(params=[32, 130], ids=["one_copy", "with_high_resolution"])
def root(request, tmp_path):
    for scene_id, name in enumerate(NAMES):
        save_image(tmp_path / "images" / name, generate_scene(scene_id, request.param))
    return tmp_path / "images"


@pytest.mark.parametrize(
    "old_name, new_name, is_changed",
    [
        ("train/a/1.png", "train/a/renamed.png", False),
        ("test/a/3.png", "test/b/5.png", False),
        ("train/a/1.png", "train/b/1.png", True),
        ("train/a/1.png", "test/a/1.png", True),
    ],
)
def test_digest_ignores_names_and_test_labels(root, old_name, new_name, is_changed):
    original_digest = preprocess_path(root).metadata.digest
    (root / old_name).rename(root / new_name)
    assert (preprocess_path(root).metadata.digest != original_digest) == is_changed
