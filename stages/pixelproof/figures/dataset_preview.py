"""Select a data set's sample images, and build the data set's preview for the report."""

import hashlib
from typing import Any

import numpy as np

from pixelproof.figures.tiles import Tile, TileLoader
from pixelproof.formats.dataset import SAME_GROUP, Dataset, RelatedPair
from pixelproof.formats.image_lists import compute_group_ids

MAX_SAMPLE_COUNT = 20
MAX_PAIR_COUNT = 10


def load_sample_tiles(dataset: Dataset) -> list[Tile]:
    """Return up to `MAX_SAMPLE_COUNT` training images: the first of each class, then the second of each, and so on."""
    labels = dataset.splits["train"].labels
    candidates = []
    for label in range(len(dataset.metadata.classes)):
        class_rows = np.flatnonzero(labels == label)[:MAX_SAMPLE_COUNT].tolist()
        candidates += [(index_in_class, label, row) for index_in_class, row in enumerate(class_rows)]
    tile_loader = TileLoader(dataset)
    return [tile_loader.load_tile("train", row) for _, _, row in sorted(candidates)[:MAX_SAMPLE_COUNT]]


def build_dataset_preview(dataset: Dataset, sample_tiles: list[Tile], test_image_list: bytes) -> dict[str, Any]:
    """Return the JSON object from which the report describes `dataset`.

    `test_image_list` is the content of reports/test_images/<dataset>.json. It identifies the original test images,
    whereas the fingerprints stored with the tensors change when the images are resized.
    """
    test_split = dataset.splits["test"]
    tile_loader = TileLoader(dataset)
    cross_split_pairs = [pair for pair in dataset.pairs if pair.split != pair.other_split]
    conflicting_pairs = [pair for pair in dataset.pairs if _has_label_conflict(pair, dataset)]
    return {
        **dataset.metadata.model_dump(),
        "test_set_digest": hashlib.sha256(test_image_list + test_split.labels.tobytes()).hexdigest(),
        "test_group_ids": compute_group_ids(test_split.groups.tolist()).tolist(),
        "sample_tiles": [tile.build_preview() for tile in sample_tiles],
        "leaked_test_image_count": len(dataset.find_leaked_test_rows()),
        "cross_split_pairs": _build_pairs_preview(cross_split_pairs, tile_loader),
        "conflicting_pairs": _build_pairs_preview(conflicting_pairs, tile_loader),
    }


def _build_pairs_preview(pairs: list[RelatedPair], tile_loader: TileLoader) -> dict[str, Any]:
    """Return the number of `pairs`, and the two tiles of each of the first `MAX_PAIR_COUNT`."""
    items = []
    for pair in pairs[:MAX_PAIR_COUNT]:
        tile = tile_loader.load_tile(pair.split, pair.row)
        other_tile = tile_loader.load_tile(pair.other_split, pair.other_row)
        items.append([tile.build_preview(), other_tile.build_preview()])
    return {"count": len(pairs), "items": items}


def _has_label_conflict(pair: RelatedPair, dataset: Dataset) -> bool:
    """Return whether two duplicates have different labels. Images that only share a group may differ in label."""
    label = dataset.splits[pair.split].labels[pair.row]
    other_label = dataset.splits[pair.other_split].labels[pair.other_row]
    return pair.relation != SAME_GROUP and bool(label != other_label)
