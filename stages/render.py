"""Draw one run's prediction grid from its saved predictions.  Usage: python stages/render.py RUN"""

from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage, run_stage
from pixelproof.figures.grid import draw_grid
from pixelproof.figures.run_preview import build_run_preview, check_predictions_match, load_prediction_tiles
from pixelproof.figures.settings import Render
from pixelproof.formats.dataset import Dataset
from pixelproof.formats.model import load_metadata
from pixelproof.formats.predictions import Predictions


def render_run(stage: Stage, run_name: str) -> None:
    """Write the run's prediction grid, and its preview for the report."""
    settings = stage.settings("render", Render)
    dataset_directory = stage.input(paths.tensors(stage.get_dataset_name(run_name)))
    predictions = Predictions.load(stage.input(paths.predictions(run_name)))
    metadata = load_metadata(stage.input(paths.model(run_name)))
    dataset = Dataset(dataset_directory, metadata.preparation)
    check_predictions_match(predictions, paths.predictions(run_name), dataset)
    with stage.publishing():
        grid_rows = dataset.splits["test"].select_display_rows(settings.images)
        grid_tiles = load_prediction_tiles(dataset, predictions, metadata, grid_rows)
        title = f"{run_name}: {predictions.correct.mean():.2%} of {len(predictions.images):,} test images correct"
        draw_grid(stage.output(paths.grid(run_name)), grid_tiles, title, settings.columns)
        preview = build_run_preview(dataset, predictions, metadata, grid_tiles)
        write_json(stage.output(paths.run_preview(run_name)), preview)
    print(f"{run_name}: wrote {paths.grid(run_name)}")


if __name__ == "__main__":
    run_stage(render_run)
