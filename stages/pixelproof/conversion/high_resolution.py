"""Store a second, larger copy of photos that were reduced to the default size. Pretrained backbones read that copy."""

from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pixelproof.conversion.fingerprints import compute_fingerprint
from pixelproof.conversion.spool import DEFAULT_SIZE, Spool
from pixelproof.core.progress import create_progress_bar
from pixelproof.formats.dataset import Fingerprints, Indices, get_array_path, write_images
from pixelproof.formats.preprocessing import Preprocessing
from pixelproof.sources.settings import Source

PHOTO_SIZE = 154  # The copy's height and width are 11 of DINOv2's patches of 14 pixels.
MIN_PHOTO_AREA = 2 * DEFAULT_SIZE**2


def choose_high_resolution(base: Preprocessing, original_areas: Indices, source: Source) -> Preprocessing | None:
    """Return the preprocessing of the larger copy, or None if the median original has at most MIN_PHOTO_AREA pixels."""
    if np.median(original_areas) <= MIN_PHOTO_AREA:
        return None
    fit = source.fit if "fit" in source.model_fields_set else "stretch"
    return base.model_copy(update={"shape": (base.shape[0], PHOTO_SIZE, PHOTO_SIZE), "fit": fit})


def write_high_resolution(
    output_directory: Path, preprocessing: Preprocessing, spool: Spool, rows_by_split: dict[str, Indices]
) -> dict[str, Fingerprints]:
    """Decode the files of `spool` again and write each split's uint8 images. Return each split's fingerprints."""
    output_directory.mkdir()
    fingerprints = np.zeros(len(spool), "<u8")
    with ExitStack() as stack:
        file_by_row: dict[int, BinaryIO] = {}
        for split, rows in rows_by_split.items():
            path = get_array_path(output_directory, split, "images")
            write_images(path, (len(rows), *preprocessing.shape), "uint8", [])  # This writes only the header.
            file_by_row |= dict.fromkeys(rows.tolist(), stack.enter_context(path.open("ab")))
        progress_bar = stack.enter_context(create_progress_bar("reading for pretrained networks", len(spool), "image"))
        images = spool.decode_originals(range(len(spool)), preprocessing.shape, preprocessing.fit, preprocessing.levels)
        # The rows of each split are in ascending order, so appending gives each image its index.
        for row, pixels in images:
            file_by_row[row].write(pixels)
            fingerprints[row] = int.from_bytes(compute_fingerprint(pixels), "little")
            progress_bar.update()
    fingerprints_by_split = {split: fingerprints[rows] for split, rows in rows_by_split.items()}
    for split, split_fingerprints in fingerprints_by_split.items():
        np.save(get_array_path(output_directory, split, "fingerprints"), split_fingerprints)
    return fingerprints_by_split
