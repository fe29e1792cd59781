"""Parsing and validation of params.yaml."""

import random
import shutil

import pytest
from dvc.utils.serialize import parse_yaml

import validate
from pixelproof.core.stage import Stage
from pixelproof.errors import InputError
from pixelproof.params import Params
from pixelproof.training.settings import Run
from projects import REPOSITORY

VALID_PARAMS = """\
downloads: {}
datasets:
  pets: {path: pets}
runs:
  first:
    dataset: pets
    network: mlp
    seed: 10
    optimizer: {name: adam, lr: 0.00001}
evaluate: {}
render: {}
report: {}
fit_curve: {}
"""


@pytest.fixture
def load_run(tmp_path, monkeypatch):
    """Return a function that writes params.yaml, runs the validate stage, and returns the settings of runs.first."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(REPOSITORY / "dvc.yaml", tmp_path)

    def load_run(content):
        (tmp_path / "params.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        validate.validate_params(Stage("validate"))
        return Params().parse_settings("runs.first", Run)

    return load_run


@pytest.mark.parametrize(
    "original, replacement",
    [
        ("0.00001", "1e-5"),
        ("0.00001", "'1E-05'"),
        ("seed: 10", "seed: 010"),
        ("adam", "Adam"),
        ("seed: 10", "seed: 10\n    keep: Last"),
        ("\n", "\r\n"),
        ("downloads", "\ufeffdownloads"),
        ("seed: 10", "seed: 10\n    epochs:"),
        ("seed: 10", "seed: 10\n    epochs: ~"),
        ("runs:", "\n# a comment\n\nruns:  "),
    ],
)
def test_params_parses_equivalent_syntax_to_equal_settings(load_run, original, replacement):
    assert load_run(VALID_PARAMS.replace(original, replacement)) == load_run(VALID_PARAMS)


def test_params_keeps_quoted_null_as_string(tmp_path):
    (tmp_path / "params.yaml").write_text("report: {quoted: 'null', unquoted: null, items: [~, '']}")
    expected = {"quoted": "null", "unquoted": None, "items": [None, ""]}
    assert Params(tmp_path / "params.yaml").get_raw("report") == expected


def test_get_raw_suggests_similar_entry_name(tmp_path):
    (tmp_path / "params.yaml").write_text(VALID_PARAMS)
    with pytest.raises(InputError, match=r"runs has no entry frist\. Did you mean first\?"):
        Params(tmp_path / "params.yaml").get_raw("runs.frist")


@pytest.mark.parametrize(
    "original, replacement, expected_message",
    [
        ("optimizer", "optimiser", "runs.first.optimiser is not a setting. Did you mean optimizer?"),
        ("lr:", "rl:", "runs.first.optimizer.rl is not a setting"),
        ("seed", "Seed", "Did you mean seed?"),
        ("0.00001", "-1", "runs.first.optimizer.lr is '-1', but should be greater than 0"),
        ("0.00001", "0,001", "Write decimals with a point"),
        ("lr: ", "lr:", "lr:0.00001 needs a space after its colon"),
        ("0.00001", ".nan", "runs.first.optimizer.lr"),
        ("seed: 10", "batch_size: 2.5", "batch_size is '2.5', but should be a valid integer"),
        ("seed: 10", "log: {every: often}", "runs.first.log.every: 'often' is not an interval"),
        ("adam,", "adam, momentum: 0.9,", "adam does not take momentum"),
        ("adam", "adamm", "optimizer.name is adamm. Did you mean adam?"),
        ("adam,", "rmsprop, alfa: 0.9,", "alfa is not a setting of rmsprop. Did you mean alpha?"),
        ("adam,", "rmsprop, alpha: -1,", "Invalid alpha value"),
        ("{name: adam, lr: 0.00001}", "adam", "optimizer is 'adam', but should be a mapping"),
        ("    dataset: pets\n", "", "runs.first.dataset is missing"),
        ("dataset: pets", "dataset: pet", "runs.first.dataset is pet, which is not in datasets. Did you mean pets?"),
        ("mlp", "lenet5", "Did you mean lenet?"),
        ("mlp", "../params", "is no file in stages/pixelproof/networks"),
        ("path: pets", "path: ~/pets", "DVC does not expand ~"),
        ("path: pets", "path: data/raw/mnist", "mnist is not in downloads"),
        (
            "render",
            "rendre",
            "rendre is not a section, and no stage in dvc.yaml names it under params. Did you mean render?",
        ),
        ("render: {}", "render:", "render is missing or blank"),
        ("first:", "first: &base", "line 5: `dvc exp run -S` mishandles anchors"),
        ("seed: 10", "seed: ${seed}", "line 8: ${...} is not interpolated"),
        ("seed: 10", "seed: 1\n    seed: 2", "line 9: seed is a duplicate key"),
        ("    seed", "\tseed", "not valid YAML"),
        *(("first", name, "not a usable name") for name in ("2024", "true", "a.b", "a@b", "a;b", "First", "'$(a)'")),
    ],
)
def test_validation_error_names_key_and_cause(load_run, original, replacement, expected_message):
    with pytest.raises(InputError, match=r"params\.yaml") as error:
        load_run(VALID_PARAMS.replace(original, replacement))
    assert expected_message in str(error.value)


@pytest.mark.parametrize(
    "content, expected_message",
    [
        (b"", "should be a mapping with the sections"),
        (b"- 1", "should be a mapping with the sections"),
        (b"runs: [first]", "runs should be a mapping of named entries"),
        (VALID_PARAMS.encode("utf-16"), "is not UTF-8"),
        (VALID_PARAMS.encode() + b"#" * 3_000_000, "is larger than 2,000,000 bytes"),
    ],
    ids=["empty", "sequence", "section_is_sequence", "utf_16", "too_large"],
)
def test_params_rejects_invalid_file(load_run, content, expected_message):
    with pytest.raises(InputError, match=rf"params\.yaml.*{expected_message}"):
        load_run(content)


def test_params_parses_numbers_like_dvc(load_run):
    rng = random.Random(0)
    for _ in range(40):
        number_format = rng.choice(["{:e}", "{:.0e}", "{:.9f}", "+{:g}"])
        text = VALID_PARAMS.replace("0.00001", number_format.format(10 ** rng.uniform(-8, 2)))
        assert load_run(text).optimizer.lr == parse_yaml(text, "params.yaml")["runs"]["first"]["optimizer"]["lr"]


def test_params_raises_only_input_error_for_random_edits(load_run):
    rng = random.Random(0)
    rejected_count = 0
    for _ in range(150):
        start = rng.randrange(len(VALID_PARAMS))
        replacement = rng.choice([*":{}[]-,&*!?|'\"\n #", ""])
        end = start + rng.randrange(6)
        try:
            load_run(VALID_PARAMS[:start] + replacement + VALID_PARAMS[end:])
        except InputError:
            rejected_count += 1
    assert rejected_count > 100


def test_repository_params_are_valid(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    stage = Stage("validate")
    validate.validate_params(stage)
    assert stage.params.parse_settings("presets.mnist_wide_50", Run).epochs == 50
