"""Reject an invalid params.yaml before any other stage starts.  Usage: python stages/validate.py"""

from pathlib import Path

from pixelproof import networks
from pixelproof.core import paths
from pixelproof.core.stage import Stage, run_stage
from pixelproof.core.stage_dependencies import is_section_used
from pixelproof.curve_fit.settings import CurveFit
from pixelproof.downloads.settings import Download
from pixelproof.errors import InputError, suggest_choice
from pixelproof.figures.settings import Render
from pixelproof.params import Params, Settings
from pixelproof.report.settings import Report
from pixelproof.scoring.settings import Evaluate
from pixelproof.sources.settings import Source
from pixelproof.training.settings import Run

# The settings type of each entry in a section of named entries, and of each other section.
ENTRY_TYPES: dict[str, type[Settings]] = {"downloads": Download, "datasets": Source, "runs": Run, "presets": Run}
SECTION_TYPES: dict[str, type[Settings]] = {
    "evaluate": Evaluate,
    "render": Render,
    "report": Report,
    "fit_curve": CurveFit,
}


def validate_params(stage: Stage) -> None:
    """Raise one InputError that lists every invalid entry and section."""
    params = stage.params
    types_by_key = {
        f"{section}.{name}": ENTRY_TYPES[section] for section in ENTRY_TYPES for name in params.list_names(section)
    }
    messages = []
    for key, settings_type in (types_by_key | SECTION_TYPES).items():
        try:
            settings = params.parse_settings(key, settings_type)
            if isinstance(settings, Run):
                check_run_references(settings, key, params)
            elif isinstance(settings, Source):
                check_download_reference(settings, key, params)
        except InputError as error:
            messages.append(str(error))
    messages += find_section_errors(params)
    if messages:
        raise InputError("\n".join(messages))
    stage.check_imports()


def check_run_references(run: Run, key: str, params: Params) -> None:
    """Raise InputError unless the run's network, optimizer and data set exist."""
    networks.check_network_name(run.network, f"params.yaml: {key}.network")
    if not run.optimizer.is_built_in:
        from pixelproof.training.optimizers import check_optimizer  # This imports torch.

        check_optimizer(run.optimizer, f"{key}.optimizer")
    dataset_names = params.list_names("datasets")
    if key.startswith("runs.") and run.dataset not in dataset_names:  # A preset may name a removed data set.
        hint = suggest_choice(run.dataset, dataset_names)
        raise InputError(f"params.yaml: {key}.dataset is {run.dataset}, which is not in datasets. {hint}")


def check_download_reference(source: Source, key: str, params: Params) -> None:
    """Raise InputError if the data set's path is in the download directory, but no download writes it."""
    path = Path(source.path)
    download_names = params.list_names("downloads")
    if path.parent == paths.raw("") and path.name not in download_names and not path.exists():
        hint = suggest_choice(path.name, download_names)
        raise InputError(f"params.yaml: {key}.path is {path}, but {path.name} is not in downloads. {hint}")


def find_section_errors(params: Params) -> list[str]:
    """Return a message for each unknown section, and for each section that a stage needs and that is missing."""
    known_sections = [*ENTRY_TYPES, *SECTION_TYPES]
    messages = []
    for section in params.tree:
        if section not in known_sections and not is_section_used(section):
            hint = suggest_choice(section, known_sections)
            messages.append(
                f"params.yaml: {section} is not a section, and no stage in dvc.yaml names it under params. {hint}"
            )
    for section in known_sections:
        if params.get_raw(section) is None and is_section_used(section):
            messages.append(
                f"params.yaml: {section} is missing or blank, which DVC does not accept. Write `{section}: {{}}`."
            )
    return messages


if __name__ == "__main__":
    run_stage(validate_params)
