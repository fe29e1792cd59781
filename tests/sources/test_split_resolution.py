"""Test how the splits from several origins are combined."""

import pytest

from pixelproof.errors import InputError
from pixelproof.sources.collection import SourceSummary
from pixelproof.sources.settings import Source
from pixelproof.sources.split_resolution import SplitCandidate, resolve_splits


def resolve_two_candidates(column_splits, directory_splits, **settings):
    candidates = [SplitCandidate("a column", column_splits), SplitCandidate("directories", directory_splits)]
    names = [f"{index}.png" for index in range(len(column_splits))]
    return resolve_splits(names, candidates, Source(path="images", **settings), SourceSummary(labels=""))


def test_resolve_splits_accepts_validation_images_in_train_directory():
    column_splits = ["train", "validation", "test"]
    assert resolve_two_candidates(column_splits, ["train", "train", "test"]) == column_splits


@pytest.mark.parametrize("directory_split", ["validation", "test"])
def test_resolve_splits_rejects_training_image_in_held_out_directory(directory_split):
    with pytest.raises(InputError, match=rf"1\.png is train according to a column, but {directory_split}"):
        resolve_two_candidates(["train", "train", "test"], ["train", directory_split, "test"])


def test_resolve_splits_gives_configured_column_priority():
    splits = resolve_two_candidates(["train", "test"], ["test", "train"], columns={"split": "stage"})
    assert splits == ["train", "test"]


def test_resolve_splits_ignores_single_train_directory():
    assert resolve_two_candidates(["train", "test"], ["train", "train"]) == ["train", "test"]
    assert resolve_two_candidates([None, None], ["train", "train"]) == [None, None]
