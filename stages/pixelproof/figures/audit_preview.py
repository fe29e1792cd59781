"""Build the thumbnails of an audit's findings, which the HTML report shows."""

from collections.abc import Sequence
from typing import Any

from pixelproof.audit.records import FINDING_TYPES, Finding
from pixelproof.figures.tiles import TileLoader
from pixelproof.formats.dataset import Dataset

MAX_ITEMS_PER_TYPE = 20


def build_audit_preview(findings: Sequence[Finding], dataset: Dataset) -> dict[str, Any]:
    """Return, for each finding type, the total `count` and the first `MAX_ITEMS_PER_TYPE` findings as `items`.

    An item is a list of tile previews: the image with its `suggested` class name, and then its duplicate, if any.
    """
    tile_loader = TileLoader(dataset)
    preview = {}
    for finding_type in FINDING_TYPES:
        matches = [finding for finding in findings if finding.type == finding_type]
        items = [_build_item(match, tile_loader, dataset.metadata.classes) for match in matches[:MAX_ITEMS_PER_TYPE]]
        preview[finding_type] = {"count": len(matches), "items": items}
    return preview


def _build_item(finding: Finding, tile_loader: TileLoader, classes: list[str]) -> list[dict[str, Any]]:
    suggested_class = "" if finding.suggested_label is None else classes[finding.suggested_label]
    tile_previews = [tile_loader.load_tile(*finding.location).build_preview() | {"suggested": suggested_class}]
    if finding.duplicate:
        tile_previews.append(tile_loader.load_tile(*finding.duplicate).build_preview())
    return tile_previews
