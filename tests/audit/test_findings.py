"""The audit's findings for a data set with injected faults, and their CSV file and preview."""

import csv

import numpy as np
import pytest

from imports import STAGES, find_import_closure
from in_process import preprocess_path
from pixelproof.audit.findings import find_issues
from pixelproof.audit.near_duplicates import find_near_duplicates
from pixelproof.audit.outliers import find_outliers
from pixelproof.audit.records import NEAR_DUPLICATE, OUTLIER, WRONG_LABEL, Finding, ImageLocation, write_findings
from pixelproof.figures.audit_preview import build_audit_preview
from pixelproof.formats.dataset import RelatedPair
from synthetic_features import generate_clusters

TRAIN_COUNT = 200


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Random images with the labels of `generate_clusters`, except for train image 0 and test image 50."""
    _, labels = generate_clusters(300)
    labels[[0, TRAIN_COUNT + 50]] += 1
    images = np.random.default_rng(0).integers(256, size=(300, 8, 8), dtype=np.uint8)
    path = tmp_path_factory.mktemp("audit") / "data.npz"
    np.savez(
        path,
        train_images=images[:TRAIN_COUNT],
        train_labels=labels[:TRAIN_COUNT],
        test_images=images[TRAIN_COUNT:],
        test_labels=labels[TRAIN_COUNT:],
    )
    return preprocess_path(path)


@pytest.fixture(scope="module")
def findings(dataset):
    """The findings for features in which test image 3 is a near-duplicate of train image 7."""
    features, labels = generate_clusters(300)
    features += 3 * np.eye(60, dtype=np.float32)[labels]
    features[TRAIN_COUNT + 3] = features[7] + 0.1
    return find_issues(dataset, {"train": features[:TRAIN_COUNT], "test": features[TRAIN_COUNT:]})


def list_locations(split, count):
    return [ImageLocation(split, row) for row in range(count)]


def test_find_issues_suggests_labels_for_training_images_only(findings):
    wrong_labels = [finding for finding in findings if finding.type == WRONG_LABEL]
    assert wrong_labels[0].location == ("train", 0)
    assert wrong_labels[0].suggested_label == 0
    assert {finding.location.split for finding in wrong_labels} == {"train"}
    assert all(finding.suggested_label is None for finding in findings if finding.location.split == "test")


def test_find_issues_pairs_a_test_image_with_its_near_duplicate(findings):
    pairs = [(finding.location, finding.duplicate) for finding in findings if finding.type == NEAR_DUPLICATE]
    assert pairs == [(("test", 3), ("train", 7))]


def test_near_duplicates_include_related_pairs_only_if_they_cross_splits():
    locations = list_locations("train", 2) + list_locations("test", 1)
    pairs = [RelatedPair("identical", "train", 1, "train", 0), RelatedPair("same group", "test", 0, "train", 1)]
    actual = find_near_duplicates(np.eye(3, dtype=np.float32), locations, 2, pairs)
    assert actual == [Finding(NEAR_DUPLICATE, 1, ("test", 0), duplicate=("train", 1))]


@pytest.mark.parametrize("outlier_count, expected_count", [(2, 2), (8, 5)])
def test_outliers_are_limited_in_number_and_not_hidden_by_a_copy_in_their_group(outlier_count, expected_count):
    features = np.zeros((100, 10), np.float32)
    features[:, 0] = 1
    groups = np.arange(100, dtype=np.uint64)
    groups[:outlier_count] //= 2
    features[:outlier_count] = np.eye(10)[1 + groups[:outlier_count]]
    locations = list_locations("train", 100)
    actual = find_outliers(features, locations, groups)
    assert actual == [Finding(OUTLIER, 1, location) for location in locations[:expected_count]]


def test_write_findings_names_the_images_and_the_classes(dataset, tmp_path):
    findings = [
        Finding(WRONG_LABEL, 0.87654, ImageLocation("train", 0), suggested_label=0),
        Finding(NEAR_DUPLICATE, 1.0, ImageLocation("test", 3), duplicate=ImageLocation("train", 7)),
    ]
    write_findings(tmp_path / "audit.csv", findings, dataset)
    train_names = dataset.read_names("train")
    assert list(csv.reader((tmp_path / "audit.csv").read_text().splitlines())) == [
        ["path", "finding", "score", "split", "label", "suggested_label", "other_path"],
        [train_names[0], "wrong_label", "0.877", "train", "1", "0", ""],
        [dataset.read_names("test")[3], "near_duplicate", "1.0", "test", "3", "", train_names[7]],
    ]


def test_audit_preview_counts_all_findings_and_shows_the_first_twenty(dataset):
    findings = [Finding(WRONG_LABEL, 0.9, location, suggested_label=0) for location in list_locations("train", 25)]
    findings.append(Finding(NEAR_DUPLICATE, 1.0, ImageLocation("test", 3), duplicate=ImageLocation("train", 6)))
    preview = build_audit_preview(findings, dataset)
    assert preview["wrong_label"]["count"] == 25
    assert [tile["suggested"] for (tile,) in preview["wrong_label"]["items"]] == ["0"] * 20
    (duplicate_tiles,) = preview["near_duplicate"]["items"]
    assert [tile["actual"] for tile in duplicate_tiles] == ["3", "2"]
    assert preview["outlier"] == {"count": 0, "items": []}


@pytest.mark.parametrize(
    "script, excluded_packages",
    [("audit.py", {"probe", "splitting"}), ("train.py", {"audit"}), ("evaluate.py", {"audit"})],
)
def test_audit_and_probe_stages_do_not_import_each_others_packages(script, excluded_packages):
    imported_packages = {path.parent.name for path in find_import_closure(STAGES / script)}
    assert not imported_packages & excluded_packages
