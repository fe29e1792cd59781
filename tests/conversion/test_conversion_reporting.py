"""The image lists, the duplicates table and the summary that the preprocess stage produces."""

import json
from pathlib import Path

import pytest
from PIL import Image

from pixelproof.conversion import reporting
from pixelproof.conversion.convert import convert_collection
from pixelproof.conversion.fingerprints import compute_content_fingerprint
from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source
from projects import generate_scene, save_image

SCENE_ID_BY_NAME = {
    "train/cat/0.png": 0,
    "train/dog/1.png": 1,
    "test/cat/2.png": 2,
    "test/cat/2_copy.png": 2,
    "test/cat/leaked.png": 1,
}


@pytest.fixture
def result(tmp_path):
    for name, scene_id in SCENE_ID_BY_NAME.items():
        save_image(tmp_path / "images" / name, generate_scene(scene_id, 32))
    source = Source(path=str(tmp_path / "images"), size=16)
    return convert_collection(read_source(source), source, "datasets.pets", tmp_path / "tensors")


def compute_listed_fingerprint(scene_id):
    return compute_content_fingerprint(b"", Image.fromarray(generate_scene(scene_id, 32)))[:6].hex()


def test_write_test_image_list_stores_content_fingerprints_and_groups(result, tmp_path):
    reporting.write_test_image_list(tmp_path / "list.json", result)
    assert json.loads((tmp_path / "list.json").read_text()) == {
        "counts": [{"class": "cat", "images": 3}, {"class": "dog", "images": 0}],
        "fingerprints": [compute_listed_fingerprint(scene_id) for scene_id in (2, 2, 1)],
        "groups": [[0, 1]],
    }


def test_write_train_image_list_stores_content_fingerprints_by_class(result, tmp_path):
    reporting.write_train_image_list(tmp_path / "list.json", result)
    assert json.loads((tmp_path / "list.json").read_text()) == {
        "classes": ["cat", "dog"],
        "counts": [{"class": "cat", "images": 1}, {"class": "dog", "images": 1}],
        "fingerprints": [compute_listed_fingerprint(0), compute_listed_fingerprint(1)],
    }


def test_write_duplicates_table_describes_both_images(result, tmp_path):
    reporting.write_duplicates_table(tmp_path / "duplicates.csv", result)
    assert (tmp_path / "duplicates.csv").read_text().splitlines() == [
        "path,split,label,relation,other_path,other_split,other_label",
        "test/cat/leaked.png,test,cat,identical,train/dog/1.png,train,dog",
    ]


def test_format_summary_lines_reports_sizes_untested_classes_and_duplicates(result):
    sizes, origins, untested_warning, duplicates_warning = reporting.format_summary_lines(result, Path("pets.csv"))
    assert sizes == "2 train, 3 test images of 3x16x16 in 2 classes"
    assert origins == result.metadata.reading
    assert "no image of dog" in untested_warning
    assert duplicates_warning == "1 related images cross the split or differ in label; see pets.csv"
