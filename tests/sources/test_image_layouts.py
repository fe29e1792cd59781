"""Test that one data set of image files is read identically from every layout, and that conflicts are rejected."""

import re
from typing import NamedTuple

import pytest

from in_process import list_dataset_contents, preprocess_path
from pixelproof.errors import InputError
from projects import generate_scene, save_image
from sample_sources import CLASSES, EXPECTED_CONTENTS, IMAGES, SAMPLES


class Layout(NamedTuple):
    """Format strings that are filled in with `build_template_fields` for each image. `header` is literal text."""

    image_path: str
    table_path: str | None = None
    header: str | None = None
    row: str | None = None


def build_template_fields(index, label, split):
    is_train = split == "train"
    one_hot_fields = {class_name: int(class_name == label) for class_name in CLASSES}
    return {
        "index": index,
        "label": label,
        "split": split,
        "title_case_split": split.title(),
        "is_test": int(not is_train),
        "is_train": int(is_train),
        "prediction": CLASSES[index // 6],
        "path_if_train": f"train/{label}/{index}.png" if is_train else "",
        "row_if_train": f"{index}.png,{label}" if is_train else "",
        "directory_if_test": "" if is_train else "test/",
        **one_hot_fields,
    }


def write_layout(root, layout):
    """Write the sample images under `root` as `layout` specifies. Return `root`."""
    for index, label, split in SAMPLES:
        fields = build_template_fields(index, label, split)
        save_image(root / layout.image_path.format(**fields), IMAGES[index])
        if layout.table_path:
            table_path = root / layout.table_path.format(**fields)
            if layout.header and not table_path.exists():
                table_path.write_text(f"{layout.header}\n")
            with table_path.open("a") as file:
                file.write(f"{layout.row.format(**fields)}\n")
    return root


VALID_LAYOUTS = {
    "splits_inside_classes": Layout("{label}/{title_case_split}ing/{index}.png"),
    "repeated_split_directory": Layout("seg_{split}/seg_{split}/{label}/{index}.png"),
    "common_parent_directory": Layout("trees-v2/{split}/{label}/{index}.png"),
    "labels_in_file_names": Layout("{split}/{label}_{index}.png"),
    "splits_in_file_names": Layout("{label}/{split}_{index}.png"),
    "split_directories_and_table": Layout("{split}/{index}.png", "labels.csv", "id,species", "{index},{label}"),
    "splits_in_table_names": Layout("img/{index}.png", "{split}_labels.tsv", "image\tclass", "{index}.png\t{label}"),
    "inferred_split_column": Layout(
        "{index}.png", "a.csv", "file,label,stage", "{index}.png,{label},{title_case_split}"
    ),
    "is_test_column": Layout("{index}.png", "a.csv", "file,label,is_test", "{index}.png,{label},{is_test}"),
    "is_train_column": Layout("{index}.png", "a.csv", "file,label,is_train", "{index}.png,{label},{is_train}"),
    "no_header": Layout("{index}.png", "{split}.txt", row="{index}.png {label}"),
    "one_hot_columns": Layout(
        "{split}/{index}.png", "{split}/_classes.csv", "filename, elm, fir, oak", "{index}.png, {elm}, {fir}, {oak}"
    ),
    "json_lines": Layout(
        "{split}/batch{index}/{index}.png",
        "{split}/metadata.jsonl",
        row='{{"file_name": "batch{index}/{index}.png", "label": "{label}"}}',
    ),
    "label_studio_csv": Layout(
        "{split}/p{index}.png", "export.csv", "choice,id,image", "{label},1,/data/upload/3/0a1b2c3d-p{index}.png"
    ),
    "list_of_training_files": Layout("{split}/{label}/{index}.png", "train.txt", row="{path_if_train}"),
    "predictions_next_to_classes": Layout(
        "{split}/{label}/{index}.png", "out.csv", "path,label,confidence", "{index}.png,elm,0.5"
    ),
}

# Each value is a layout and a fragment of the expected error message.
AMBIGUOUS_LAYOUTS = {
    "column_contradicts_directories": (
        Layout("{split}/{index}.png", "a.csv", "file,label,is_train", "{index}.png,{label},{is_test}"),
        "but test according to directories",
    ),
    "table_contradicts_directories": (
        Layout("{label}/{index}.png", "guess.csv", "file,label", "{index}.png,{prediction}"),
        "guess.csv relabels",
    ),
    "list_of_labels": (
        Layout("{index}.png", "a.csv", "file,labels", '{index}.png,"[""{label}"", ""tree""]"'),
        "looks like several",
    ),
    "generic_directory_names": (Layout("batch{is_test}/{index}.png"), "does not look like a class"),
    "shared_subdirectories": (Layout("site{is_test}/{label}/{index}.png"), "labels: inner_folders"),
    "unread_split_file": (Layout("{label}/{index}.png", "test_split.txt", row="#"), "may define a split"),
    "test_directory_among_classes": (
        Layout("{directory_if_test}{label}/{index}.png"),
        "directory test, which does not look like a class",
    ),
    "table_omits_test_split": (
        Layout("{split}/{label}/{index}.png", "train.csv", "file,label", "{row_if_train}"),
        "train.csv omits",
    ),
}


@pytest.mark.parametrize("layout", VALID_LAYOUTS.values(), ids=VALID_LAYOUTS)
def test_layout_gives_expected_labels_and_splits(tmp_path, layout):
    dataset = preprocess_path(write_layout(tmp_path / "images", layout))
    assert list_dataset_contents(dataset) == EXPECTED_CONTENTS


@pytest.mark.parametrize("layout, message", AMBIGUOUS_LAYOUTS.values(), ids=AMBIGUOUS_LAYOUTS)
def test_ambiguous_layout_is_rejected(tmp_path, layout, message):
    with pytest.raises(InputError, match=re.escape(message)):
        preprocess_path(write_layout(tmp_path / "images", layout))


def test_missing_training_image_does_not_resolve_to_test_image(tmp_path):
    layout = Layout("{split}/{index}.png", "train.csv", "file,label", "{row_if_train}")
    root = write_layout(tmp_path / "images", layout)
    (root / "train/0.png").rename(root / "test/0.png")
    with pytest.raises(InputError, match=r"0\.png: No such file"):
        preprocess_path(root)


def test_configured_group_column_is_used_and_required(tmp_path):
    layout = Layout("{label}/{index}.png", "info.csv", "file,tree", "{index}.png,{prediction}")
    root = write_layout(tmp_path / "images", layout)
    settings = {"labels": "folders", "columns": {"group": "tree"}}
    assert len(preprocess_path(root, **settings).read_names("test")) % 6 == 0
    with pytest.raises(InputError, match="column tree is requested"):
        preprocess_path(root, exclude="*.csv", **settings)


def test_stored_summary_names_origins_and_skipped_files(tmp_path):
    root = write_layout(tmp_path / "images", Layout("train/{label}/{index}.png"))
    save_image(root / "test/0.png", generate_scene(99, 12))
    (root / "train/elm/0.png.xmp").write_text("a sidecar")
    metadata = preprocess_path(root).metadata
    assert sum(map(sum, metadata.counts.values())) == len(SAMPLES)
    for fragment in ("Labels from directories", "20%", "test (1 images with no label)", "0.png.xmp (not an image)"):
        assert fragment in metadata.reading
