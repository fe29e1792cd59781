"""Test tables that contain either file names or pixel values."""

import csv
import io
import json
import random
import re

import pytest

from in_process import list_dataset_contents, preprocess_path
from pixelproof.errors import InputError
from projects import load_digit_arrays, save_image
from sample_sources import EXPECTED_CONTENTS as EXPECTED_RGB_CONTENTS
from sample_sources import IMAGES as RGB_IMAGES
from sample_sources import SAMPLES, read_collection, write_image_files

IMAGES = load_digit_arrays(12)[0]
LABELS = ["NA", "007", "a, b"] * 4
SPLITS = ["train"] * 9 + ["test"] * 3
EXPECTED_CONTENTS = sorted(zip(SPLITS, LABELS, (image.tobytes() for image in IMAGES), strict=True))
FILE_ROWS = [
    ["file", "label", "split"],
    *([f"images/{index:03}.png", LABELS[index], SPLITS[index]] for index in range(12)),
]
PIXEL_ROWS = [
    ["label", "split", *(f"pixel{index}" for index in range(64))],
    *([LABELS[index], SPLITS[index], *map(str, IMAGES[index].ravel())] for index in range(12)),
]


def format_csv(rows, delimiter=",", line_terminator="\n", quoting=csv.QUOTE_MINIMAL):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator=line_terminator, quoting=quoting).writerows(rows)
    return buffer.getvalue()


def format_csv_randomly(rows, rng):
    """Return `rows` as text with random header case, row order, padding, blank rows, title, CSV dialect and BOM."""
    header, *data_rows = rows
    header = [rng.choice([str, str.upper, str.title])(cell) for cell in header]
    padded_rows = []
    for row in [header, *rng.sample(data_rows, len(data_rows))]:
        padded_cells = [rng.choice([cell, f" {cell} "]) for cell in row]
        trailing_cells = rng.choice([[], [""]])
        padded_rows.append(padded_cells + trailing_cells)
    for _ in range(rng.randrange(3)):
        blank_row = [""] * rng.randrange(4)
        padded_rows.insert(rng.randrange(len(padded_rows) + 1), blank_row)
    title_rows = rng.choice([[], [["My photos; 2024, by label"]], [["sep=;"], []]])
    text = format_csv(
        title_rows + padded_rows,
        delimiter=rng.choice(",;\t"),
        line_terminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    byte_order_mark = rng.choice(["", "\ufeff"])
    return byte_order_mark + text


def preprocess_table(root, content, name="labels.csv", **settings):
    """Write the text or bytes `content` to `root / name`, and return the contents of the preprocessed data set."""
    (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list_dataset_contents(preprocess_path(root, **settings))


@pytest.fixture
def empty_root(tmp_path):
    root = tmp_path / "dataset"
    root.mkdir()
    return root


@pytest.fixture
def image_root(empty_root):
    """A directory with the image files that FILE_ROWS lists, and no table."""
    for index, image in enumerate(IMAGES):
        save_image(empty_root / f"images/{index:03}.png", image)
    return empty_root


@pytest.mark.parametrize(
    "rows, root_fixture", [(FILE_ROWS, "image_root"), (PIXEL_ROWS, "empty_root")], ids=["files", "pixels"]
)
def test_table_formatting_does_not_affect_contents(request, rows, root_fixture):
    root = request.getfixturevalue(root_fixture)
    rng = random.Random(0)
    for _ in range(40):
        text = format_csv_randomly(rows, rng)
        assert preprocess_table(root, text) == EXPECTED_CONTENTS, text


@pytest.mark.parametrize(
    "original, replacement",
    [
        ("images/", "images\\"),
        ("images/", ""),
        ("images/", "./images/"),
        (".png", ""),
        (".png", ".PNG"),
        ("file,label", "Image ID,Class"),
        ("test", "Testing"),
    ],
)
def test_label_table_accepts_alternative_spellings(image_root, original, replacement):
    text = format_csv(FILE_ROWS).replace(original, replacement)
    assert preprocess_table(image_root, text, "Labels.TSV") == EXPECTED_CONTENTS


def test_label_table_uses_configured_column_names(image_root):
    text = format_csv(FILE_ROWS).replace("file,label,split", "Datei,Art,Teil")
    columns = {"file": "datei", "label": "Art", "split": "Teil"}
    assert preprocess_table(image_root, text, columns=columns) == EXPECTED_CONTENTS


def test_label_table_needs_no_header(image_root):
    assert preprocess_table(image_root, format_csv(FILE_ROWS[1:])) == EXPECTED_CONTENTS


@pytest.mark.parametrize("body", ["-,-,-\n000,1,0\n001,0,1\n", "000,1,\n001,0,\n"])
def test_label_table_header_is_not_treated_as_title(image_root, body):
    with pytest.raises(InputError, match="filename, cat, dog"):
        preprocess_table(image_root, f"filename,cat,dog\n{body}")


def test_label_table_counts_duplicate_row_once(image_root):
    assert preprocess_table(image_root, format_csv([*FILE_ROWS, FILE_ROWS[1]])) == EXPECTED_CONTENTS


def test_label_table_row_order_does_not_affect_item_order(image_root):
    header, *data_rows = FILE_ROWS
    (image_root / "labels.csv").write_text(format_csv([header, *reversed(data_rows)]))
    assert [item.name for item in read_collection(image_root).items] == [name for name, _, _ in data_rows]


def test_label_table_resolves_file_name_within_split_of_row(empty_root):
    write_image_files(empty_root, "train/1.png", "test/1.png")
    (empty_root / "labels.csv").write_text("file,label,split\n1.png,cat,train\n1.png,dog,test\n")
    labels = {item.name: item.label for item in read_collection(empty_root).items}
    assert labels == {"train/1.png": "cat", "test/1.png": "dog"}


def test_label_table_reads_label_studio_json(image_root):
    tasks = [
        {"data": {"image": name, "split": split}, "annotations": [{"result": [{"value": {"choices": [label]}}]}]}
        for name, label, split in FILE_ROWS[1:]
    ]
    assert preprocess_table(image_root, json.dumps(tasks), "export.json") == EXPECTED_CONTENTS


def test_label_table_rejects_ambiguous_file_reference(image_root):
    save_image(image_root / "images/000.jpg", IMAGES[0])
    with pytest.raises(InputError, match=r"could be images/000\.jpg or images/000\.png"):
        preprocess_table(image_root, format_csv(FILE_ROWS).replace(".png", ""))


@pytest.mark.parametrize(
    "extra_rows, message",
    [
        ([["000", "007", "train"]], "line 14: images/000.png is both NA and 007"),
        ([["000", "NA", "test"]], "is both train and test"),
        ([["../a.png", "NA", "train"]], "line 14: ../a.png is outside"),
        ([["C:\\photos\\a.png", "NA", "train"]], "a.png is outside"),
        ([["/photos/a.png", "NA", "train"]], "a.png is outside"),
        ([["a.png", "NA", "train"], ["b.png", "NA", "test"]], "a.png: No such file or directory\n  b.png"),
        ([["a.png", "", "train"]], "line 14: the label is empty"),
        ([["a.png", "NA", "later"]], "'later' is not a split name"),
    ],
)
def test_label_table_rejects_invalid_row(image_root, extra_rows, message):
    with pytest.raises(InputError, match=re.escape(message)):
        preprocess_table(image_root, format_csv(FILE_ROWS + extra_rows))


# Each value is the content of a table and a fragment of the expected error message.
MALFORMED_TABLES = {
    "unquoted_delimiter": (format_csv(FILE_ROWS).replace('"', ""), "line 4: the row has more cells than the header"),
    "two_label_columns": (format_csv(FILE_ROWS).replace("split", "class"), "2 columns could be the label"),
    "utf_16": (format_csv(FILE_ROWS).encode("utf-16"), "not UTF-8"),
    "unclosed_quote": ('file,label\n000,a\n001,"b\n002,a\n003,b\n', "line 3: a cell extends to the end of the file"),
    "unclosed_quote_in_unused_column": (
        'file,label,note\n000,a,\n001,b,"so\n002,a,\n003,b,',
        "line 3: a cell extends to the end of the file",
    ),
    "multiline_label": ('file,label\n000,a\n001,"b\n002,a"\n003,b\n', "line 3: the label spans several lines"),
}


@pytest.mark.parametrize("content, message", MALFORMED_TABLES.values(), ids=MALFORMED_TABLES)
def test_label_table_rejects_malformed_file(image_root, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        preprocess_table(image_root, content)


def test_pixel_table_accepts_scientific_notation(empty_root):
    header, *data_rows = PIXEL_ROWS
    data_rows = [[label, split, *(f"{int(value):e}" for value in values)] for label, split, *values in data_rows]
    assert preprocess_table(empty_root, format_csv([header, *data_rows])) == EXPECTED_CONTENTS


def test_pixel_table_orders_columns_numerically(empty_root):
    columns_sorted_by_name = sorted(zip(*PIXEL_ROWS, strict=True))
    rows = zip(*columns_sorted_by_name, strict=True)
    assert preprocess_table(empty_root, format_csv(rows)) == EXPECTED_CONTENTS


@pytest.mark.parametrize("is_label_first", [True, False])
def test_pixel_table_without_header_detects_label_column(empty_root, is_label_first):
    labels = [str(index % 3) for index in range(len(IMAGES))]
    rows = []
    for label, image in zip(labels, IMAGES, strict=True):
        rows.append([label, *image.ravel()] if is_label_first else [*image.ravel(), label])
    (empty_root / "pixels.csv").write_text(format_csv(rows))
    collection = read_collection(empty_root)
    assert [item.label for item in collection.items] == labels
    assert b"".join(array.tobytes() for array in collection.arrays()) == IMAGES.tobytes()


def test_pixel_table_skips_kaggle_test_and_submission_files(empty_root):
    (empty_root / "test.csv").write_text(format_csv(values for _, _, *values in PIXEL_ROWS))
    (empty_root / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    train_text = format_csv([label, *values] for label, _, *values in PIXEL_ROWS)
    contents = preprocess_table(empty_root, train_text, "train.csv")
    labeled_images = sorted((label, pixels) for _, label, pixels in contents)
    assert labeled_images == sorted((label, pixels) for _, label, pixels in EXPECTED_CONTENTS)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)], ids=["interleaved", "planar"])
def test_pixel_table_detects_channel_layout(empty_root, axes):
    header = [*(f"pixel{index}" for index in range(RGB_IMAGES[0].size)), "label"]
    rows_by_split = {"train": [header], "test": [header]}
    for index, label, split in SAMPLES:
        rows_by_split[split].append([*RGB_IMAGES[index].transpose(axes).ravel(), label])
    for split, rows in rows_by_split.items():
        (empty_root / f"{split}.csv").write_text(format_csv(rows))
    assert list_dataset_contents(preprocess_path(empty_root)) == EXPECTED_RGB_CONTENTS


@pytest.mark.parametrize("value", ["256", "-1", "0.5"])
def test_pixel_table_rejects_invalid_value(empty_root, value):
    text = format_csv(PIXEL_ROWS).replace(",0,", f",{value},", 1)
    with pytest.raises(InputError, match=re.escape(f"line 2: '{value}' is not a pixel value")):
        preprocess_table(empty_root, text)


def test_pixel_table_rejects_column_count_that_is_not_square(empty_root):
    with pytest.raises(InputError, match="63 pixel columns"):
        preprocess_table(empty_root, format_csv(row[:-1] for row in PIXEL_ROWS))


def test_pixel_table_prefers_the_configured_size_to_a_gray_square(tmp_path):
    header = ",".join(f"pixel{index}" for index in range(36))
    rows = [f"{label},{','.join(map(str, range(36)))}" for label in "ab"]
    (tmp_path / "train.csv").write_text("\n".join([f"label,{header}", *rows]))
    assert read_collection(tmp_path, size=(2, 6)).shape == (3, 2, 6)
    assert read_collection(tmp_path).shape == (1, 6, 6)
