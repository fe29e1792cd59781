"""The record of one audit finding, and its form in reports/audit/. Importing this module does not import SciPy."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pixelproof.core.files import write_csv
from pixelproof.formats.dataset import Dataset

WRONG_LABEL = "wrong_label"
NEAR_DUPLICATE = "near_duplicate"
OUTLIER = "outlier"
FINDING_TYPES = (WRONG_LABEL, NEAR_DUPLICATE, OUTLIER)

CSV_COLUMNS = ["path", "finding", "score", "split", "label", "suggested_label", "other_path"]
SCORE_DECIMALS = 3


class ImageLocation(NamedTuple):
    """The name of a split, and the index of an image in it."""

    split: str
    row: int


class Finding(NamedTuple):
    """A probable fault of the image at `location`."""

    type: str  # This is one of FINDING_TYPES.
    score: float  # It ranges from 0 to 1, and a higher score is stronger evidence.
    location: ImageLocation
    suggested_label: int | None = None  # Only a WRONG_LABEL finding has this class index.
    duplicate: ImageLocation | None = None  # Only a NEAR_DUPLICATE finding has this other image.


def count_findings(findings: Iterable[Finding]) -> dict[str, int]:
    """Return the number of findings of each of `FINDING_TYPES`, including those that do not occur."""
    counts = Counter(finding.type for finding in findings)
    return {finding_type: counts[finding_type] for finding_type in FINDING_TYPES}


def write_findings(path: Path, findings: Iterable[Finding], dataset: Dataset) -> None:
    """Write a CSV file with `CSV_COLUMNS` and a row for each finding. `dataset` supplies the image and class names."""
    read_names = cache(dataset.read_names)
    classes = dataset.metadata.classes
    rows = []
    for finding in findings:
        split, row = finding.location
        label = classes[dataset.splits[split].labels[row]]
        suggested_label = "" if finding.suggested_label is None else classes[finding.suggested_label]
        other_path = read_names(finding.duplicate.split)[finding.duplicate.row] if finding.duplicate else ""
        score = round(finding.score, SCORE_DECIMALS)
        rows.append([read_names(split)[row], finding.type, score, split, label, suggested_label, other_path])
    write_csv(path, CSV_COLUMNS, rows)
