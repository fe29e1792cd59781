"""Look up the stages and the test images that belong to a run of params.yaml."""

from pixelproof.core import paths
from pixelproof.formats.dataset import Indices
from pixelproof.formats.image_lists import parse_test_images
from pixelproof.params import Params
from pixelproof.pipeline.graph import Node, list_with_ancestors

# The key of these stages is the name of a download or a data set, which may equal the name of a run.
_DATA_STAGE_GROUPS = ("download", "preprocess", "samples", "audit")


def select_stages(nodes: dict[str, Node], params: Params, run_names: list[str]) -> list[Node]:
    """Return the stages `<group>@<run>` of `run_names` with their ancestors, or all stages if `run_names` is empty."""
    if not run_names:
        return list(nodes.values())
    for run_name in run_names:
        params.get_raw(f"runs.{run_name}")  # This raises InputError for an unknown run.
    selected_names = []
    for name in nodes:
        group, _, key = name.partition("@")
        if key in run_names and group not in _DATA_STAGE_GROUPS:
            selected_names.append(name)
    return list_with_ancestors(nodes, selected_names)


def read_test_group_ids(params: Params, run_name: str) -> Indices:
    """Return the group of each test image of `run_name`, from the committed reports."""
    path = paths.test_images(params.get_raw(f"runs.{run_name}")["dataset"])
    return parse_test_images(path.read_bytes(), path).group_ids
