"""Test the readers of IDX, CIFAR, NumPy and Parquet files."""

import gzip
import io
import json
import re

import numpy as np
import pyarrow.parquet
import pytest
import torch
import yaml
from PIL import Image
from torchvision import transforms

from in_process import list_dataset_contents, preprocess_arrays, preprocess_path
from pixelproof.errors import InputError
from projects import build_idx_files, load_digit_arrays, save_image
from sample_sources import (
    CIFAR_CLASSES,
    CLASSES,
    EXPECTED_CONTENTS,
    IMAGES,
    NOISE_IMAGES,
    read_collection,
    write_cifar_files,
    write_image_files,
)

CIFAR_IMAGE_SIZE = 3 * 32 * 32
SPLIT_INDICES = {"train": np.arange(12), "test": np.arange(12, 18)}


def normalize_with_torchvision(images, mean, std):
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, std)])
    return torch.stack([transform(Image.fromarray(image)) for image in images]).numpy()


def encode_png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return buffer.getvalue()


def write_parquet_file(path, contents, labels):
    """Write the encoded images `contents` and the integer `labels` as Hugging Face does, with CLASSES as the names."""
    records = [{"image": {"bytes": content}, "label": label} for content, label in zip(contents, labels, strict=True)]
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": CLASSES}}}})}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records, metadata=metadata), path)


def test_idx_tensors_equal_torchvision_bitwise(tmp_path):
    images, labels = load_digit_arrays(60)
    classes = list("abcdefghij")
    dataset = preprocess_arrays(tmp_path / "idx", images, labels, mean=[0.1307], std=[0.3081], classes=classes)
    for split, indices in (("train", slice(50)), ("test", slice(50, 60))):
        expected_images = normalize_with_torchvision(images[indices], 0.1307, 0.3081)
        assert dataset.splits[split].images[:].tobytes() == expected_images.tobytes()
        assert dataset.splits[split].labels.tolist() == labels[indices].tolist()
    assert dataset.metadata.classes == classes


@pytest.mark.parametrize("name", ["train-images-idx3-ubyte", "t10k-labels-idx1-ubyte"])
def test_idx_rejects_wrong_size_or_corrupt_header(tmp_path, name):
    for file_name, content in build_idx_files(*load_digit_arrays(40), 10).items():
        (tmp_path / file_name).write_bytes(content)
    valid_content = (tmp_path / name).read_bytes()
    corrupt_contents = [valid_content[:-1], valid_content + b"x", valid_content[:5], b""]
    for offset in range(8):
        flipped_content = bytearray(valid_content)
        flipped_content[offset] ^= 1
        corrupt_contents.append(flipped_content)
    for content in corrupt_contents:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            read_collection(tmp_path)


def test_idx_reads_one_of_several_compressed_emnist_sets_and_transposes_it(tmp_path):
    root = tmp_path / "emnist"
    root.mkdir()
    gray_images = IMAGES[..., 0]
    for name, content in build_idx_files(gray_images.transpose(0, 2, 1), np.arange(18) % 3, 6).items():
        for dataset_name in ("digits", "letters"):
            (root / f"emnist-{dataset_name}-{name}.gz").write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match="emnist-digits, emnist-letters") as error:
        preprocess_path(root)
    suggested_settings = yaml.safe_load(re.search("`(exclude: .*)`", str(error.value))[1])
    train_images = preprocess_path(root, **suggested_settings).splits["train"].images.read_pixels(...)
    assert np.array_equal(train_images[:, 0], gray_images[:12])


def test_cifar_tensors_equal_torchvision_bitwise(tmp_path):
    dataset = preprocess_path(write_cifar_files(tmp_path / "cifar"), mean=0.5, std=[0.2, 0.3, 0.4])
    expected_images = normalize_with_torchvision(NOISE_IMAGES[:20].transpose(0, 2, 3, 1), 0.5, [0.2, 0.3, 0.4])
    assert dataset.splits["train"].images[:].tobytes() == expected_images.tobytes()
    assert dataset.metadata.classes == CIFAR_CLASSES


def test_cifar_contents_equal_those_of_png_files(tmp_path):
    for index, image in enumerate(NOISE_IMAGES):
        split = "Train" if index < 20 else "TEST"
        save_image(tmp_path / "png" / split / CIFAR_CLASSES[index % 10] / f"{index}.png", image.transpose(1, 2, 0))
    cifar_dataset = preprocess_path(write_cifar_files(tmp_path / "cifar"))
    assert list_dataset_contents(cifar_dataset) == list_dataset_contents(preprocess_path(tmp_path / "png"))


@pytest.mark.parametrize(
    "content, message",
    [(b"", "truncated"), (bytes(CIFAR_IMAGE_SIZE), "truncated"), (bytes([10]) + bytes(CIFAR_IMAGE_SIZE), "corrupt")],
    ids=["empty", "partial_record", "label_out_of_range"],
)
def test_cifar_rejects_corrupt_file(tmp_path, content, message):
    root = write_cifar_files(tmp_path / "cifar")
    (root / "test_batch.bin").write_bytes(content)
    with pytest.raises(InputError, match=rf"test_batch\.bin is {message}"):
        read_collection(root)


def test_cifar_100_uses_fine_labels_and_their_names(tmp_path):
    coarse_label = 7
    for split, fine_labels in (("train", [2, 0]), ("test", [1])):
        records = (bytes([coarse_label, fine_label]) + bytes(CIFAR_IMAGE_SIZE) for fine_label in fine_labels)
        (tmp_path / f"{split}.bin").write_bytes(b"".join(records))
    (tmp_path / "fine_label_names.txt").write_text("\n".join(CLASSES))
    collection = read_collection(tmp_path)
    assert [(item.split, item.label) for item in collection.items] == [("test", "1"), ("train", "2"), ("train", "0")]
    assert collection.numbered_classes == CLASSES


def test_npz_gives_expected_contents(tmp_path):
    arrays = {}
    for split, indices in SPLIT_INDICES.items():
        arrays[f"x_{split}"] = IMAGES[indices]
        arrays[f"y_{split}"] = indices % 3 + 1
    root = tmp_path / "npz"
    root.mkdir()
    np.savez(root / "trees.npz", **arrays)
    assert list_dataset_contents(preprocess_path(root, classes=CLASSES)) == EXPECTED_CONTENTS


def test_npz_reports_unlabeled_test_array_as_skipped(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=IMAGES[:12], y_train=np.arange(12) % 3, x_test=IMAGES[12:])
    collection = read_collection(tmp_path / "a.npz")
    assert len(collection.items) == 12
    assert collection.summary.skipped == ["a.npz x_test (no labeled images)"]


def test_npz_decodes_one_hot_labels(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES[:3], labels=np.eye(3)[[2, 0, 1]])
    assert [item.label for item in read_collection(tmp_path / "a.npz").items] == ["2", "0", "1"]


@pytest.mark.parametrize("image_count, uses_image_files", [(5, False), (6, True)])
def test_npz_has_priority_over_at_most_five_image_files(tmp_path, image_count, uses_image_files):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=np.arange(len(IMAGES)) % 3)
    write_image_files(tmp_path, *(f"{CLASSES[index % 3]}/{index}.png" for index in range(image_count)))
    expected_count = image_count if uses_image_files else len(IMAGES)
    assert len(read_collection(tmp_path).items) == expected_count


@pytest.mark.parametrize("arrays", [{}, {"x_test": IMAGES, "class_names": CLASSES}], ids=["empty", "unlabeled"])
def test_npz_without_labeled_images_is_rejected(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match="contains no labeled images"):
        read_collection(tmp_path / "a.npz")


def test_npz_rejects_pickled_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", images=np.array([{}]), labels=np.zeros(1))
    with pytest.raises(InputError, match="never read"):
        read_collection(tmp_path / "a.npz")


def test_parquet_gives_expected_contents(tmp_path):
    root = tmp_path / "parquet"
    root.mkdir()
    for split, indices in SPLIT_INDICES.items():
        contents = [encode_png(image) for image in IMAGES[indices]]
        write_parquet_file(root / f"{split}-00000-of-00001.parquet", contents, (indices % 3).tolist())
    assert list_dataset_contents(preprocess_path(root)) == EXPECTED_CONTENTS


def test_parquet_skips_rows_without_label(tmp_path):
    write_parquet_file(tmp_path / "a.parquet", [b"first", b"second", b"third", b"fourth"], [0, -1, -1, 1])
    collection = read_collection(tmp_path)
    assert [item.label for item in collection.items] == ["0", "1"]
    assert list(collection.files()) == [b"first", b"fourth"]
    assert collection.summary.skipped == ["a.parquet (2 images with no label)"]


def test_npz_reader_keeps_close_float_labels_distinct(tmp_path):
    labels = np.array([1000001, 1000002, 0.1, 3], np.float32)
    np.savez(tmp_path / "data.npz", x_train=np.zeros((4, 8, 8), np.uint8), y_train=labels)
    assert [item.label for item in read_collection(tmp_path).items] == ["1000001", "1000002", "0.1", "3"]
