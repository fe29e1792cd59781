"""The run settings that the HTML report shows."""

import yaml

from in_process import create_noise_dataset
from pixelproof.params import Params, validate_settings
from pixelproof.report.recipe import format_recipe
from pixelproof.training.run_setup import resolve_run_settings
from pixelproof.training.settings import Run
from projects import REPOSITORY


def test_format_recipe_round_trips_through_yaml(tmp_path, monkeypatch):
    metadata = create_noise_dataset(tmp_path / "data", 40, 28).metadata
    monkeypatch.chdir(REPOSITORY)
    params = Params()
    for run_name in params.list_names("runs"):
        run = resolve_run_settings(params.parse_settings(f"runs.{run_name}", Run), metadata, run_name)
        expected = run.dump_effective_settings()
        yaml_text = "\n".join(f"{key}: {value}" for key, value in format_recipe(expected).items())
        parsed_run = validate_settings(Run, yaml.safe_load(yaml_text), run_name)
        assert resolve_run_settings(parsed_run, metadata, run_name).dump_effective_settings() == expected


def test_format_recipe_keeps_disabled_settings_and_omits_empty_sections():
    recipe = {"label_smoothing": 0.0, "log": {}, "seed": 0, "network": "fast", "dataset": "digits"}
    assert list(format_recipe(recipe).items()) == [
        ("dataset", "digits"),
        ("network", "fast"),
        ("seed", "0"),
        ("label_smoothing", "0"),
    ]
