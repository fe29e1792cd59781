"""Draw a sample of one data set's training images.  Usage: python stages/samples.py DATASET"""

from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage, run_stage
from pixelproof.figures.dataset_preview import build_dataset_preview, load_sample_tiles
from pixelproof.figures.grid import draw_grid
from pixelproof.formats.dataset import Dataset

COLUMN_COUNT = 10


def draw_samples(stage: Stage, dataset_name: str) -> None:
    """Write the data set's grid of training samples, and its preview for the report."""
    stage.params.get_raw(f"datasets.{dataset_name}")  # This raises InputError if params.yaml has no such data set.
    dataset = Dataset(stage.input(paths.tensors(dataset_name)))
    test_image_list = stage.input(paths.test_images(dataset_name)).read_bytes()
    with stage.publishing():
        tiles = load_sample_tiles(dataset)
        draw_grid(stage.output(paths.samples(dataset_name)), tiles, f"{dataset_name}: training samples", COLUMN_COUNT)
        preview = build_dataset_preview(dataset, tiles, test_image_list)
        write_json(stage.output(paths.dataset_preview(dataset_name)), preview)
    print(f"{dataset_name}: wrote {paths.samples(dataset_name)}")


if __name__ == "__main__":
    run_stage(draw_samples)
