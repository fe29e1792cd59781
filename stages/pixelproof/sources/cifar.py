"""Read the binary version of CIFAR-10 and CIFAR-100.

Each record is a label byte, followed by the red, green and blue planes. A CIFAR-100 record starts with an additional
byte for the coarse label, which is ignored.
"""

import re
from pathlib import Path

import numpy as np

from pixelproof.errors import InputError
from pixelproof.sources.arrays import ArrayPart, build_collection
from pixelproof.sources.collection import Collection, format_names
from pixelproof.sources.settings import Source

FILES = re.compile(r"(.*/)?(data_batch_\d+|test_batch|train|test)\.bin")
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
CIFAR_100_CLASS_COUNT = 100
IMAGE_SHAPE = (3, 32, 32)


def read(root: Path, names: list[str], source: Source) -> Collection:
    """Read the files `names`, which are relative to `root` and match `FILES`."""
    directories = sorted({str((root / name).parent) for name in names})
    if len(directories) > 1:
        raise InputError(f"{root} contains several data sets: {format_names(directories)}. Set `path` to one of them.")
    # CIFAR-10 has data_batch_1.bin and test_batch.bin. CIFAR-100 has train.bin and test.bin.
    is_cifar_10 = "batch" in Path(names[0]).name
    classes = CLASSES if is_cifar_10 else _read_fine_class_names(Path(directories[0]))
    class_count = len(source.classes or classes) or CIFAR_100_CLASS_COUNT
    label_byte_count = 1 if is_cifar_10 else 2
    parts = [_read_part(root, name, label_byte_count, class_count) for name in names]
    return build_collection(parts, source, classes)


def _read_fine_class_names(directory: Path) -> list[str]:
    """Return the class names of CIFAR-100, or an empty list if `directory` lacks the file that lists them."""
    path = directory / "fine_label_names.txt"
    return path.read_text(encoding="utf-8").split() if path.exists() else []


def _read_part(root: Path, name: str, label_byte_count: int, class_count: int) -> ArrayPart:
    """Memory-map one file, and check its size and the range of its labels."""
    path = root / name
    record_dtype = np.dtype([("labels", "u1", (label_byte_count,)), ("pixels", "u1", IMAGE_SHAPE)])
    file_size = path.stat().st_size
    if not file_size or file_size % record_dtype.itemsize:
        raise InputError(
            f"{path} is truncated: it has {file_size:,} bytes, and each record has {record_dtype.itemsize:,}. "
            "Download it again."
        )
    records = np.asarray(np.memmap(path, record_dtype, mode="r"))
    labels = records["labels"][:, -1].tolist()
    if max(labels) >= class_count:
        raise InputError(
            f"{path} is corrupt: it has the label {max(labels)}, but there are {class_count} classes. "
            "Download it again."
        )
    split = "test" if path.name.startswith("test") else "train"
    return ArrayPart(name, split, records["pixels"], [str(label) for label in labels])
