"""The parts of `upgrade` that transform one file."""

import ast

import pytest

from imports import LIBRARY
from pixelproof.project_setup.extension_migration import extract_readers, extract_run_fields
from pixelproof.project_setup.name_migration import find_unresolved_imports, migrate_names, read_renames
from pixelproof.project_setup.pipeline_file import merge_documents, parse_pipeline, pin_library_dependencies
from pixelproof.project_setup.text_merge import merge_adjacent_changes
from releases import SECOND_RELEASE, extract_release


@pytest.mark.parametrize(
    "source, expected",
    [
        (
            "\ufefffrom pixelproof.errors import suggest\r\nprint('é suggest', suggest(1))  # suggest\r\n",
            "\ufefffrom pixelproof.errors import suggest_choice\r\n"
            "print('é suggest', suggest_choice(1))  # suggest\r\n",
        ),
        (
            "from pixelproof.errors import listed\ndef f(listed): return listed\n",
            "from pixelproof.errors import format_list as listed\ndef f(listed): return listed\n",
        ),
        (
            "from pixelproof.scoring import metrics\naccuracy = metrics.accuracy(other.accuracy)\n",
            "from pixelproof.scoring import metrics\naccuracy = metrics.compute_accuracy(other.accuracy)\n",
        ),
        ("data.classes  # This file does not import pixelproof.\n",) * 2,
        ("from pixelproof.errors import suggest\ndef (\n",) * 2,
    ],
    ids=["bom and crlf", "shadowed", "module attribute", "unrelated", "syntax error"],
)
def test_migrate_names_changes_only_library_names(source, expected):
    assert migrate_names(source.encode()).decode() == expected


def test_migrate_names_renames_attributes_only_of_library_objects():
    imports = "from pixelproof.training.subsets import Subsets\n"
    library_use = "def f(data: Subsets): return data.classes\n"
    own_use = "data = ImageFolder()\nprint(data.classes)\n"
    assert migrate_names(f"{imports}{library_use}".encode()).endswith(b"data.class_count\n")
    assert migrate_names(f"{imports}{own_use}".encode()).decode() == f"{imports}{own_use}"


def test_migrate_names_resolves_relative_imports_and_skips_own_modules():
    own_imports = b"from .data import load\nfrom pixelproof.training import data\n"
    migrated = migrate_names(
        b"from .curve import Curve\n" + own_imports, "pixelproof.training", {"pixelproof.training.data"}
    )
    assert migrated == b"from pixelproof.training.metrics_logger import MetricsLogger\n" + own_imports


def test_merge_documents_keeps_and_reports_an_output_whose_options_both_sides_changed():
    edited = {"plots": [{"grid.png": {"cache": False, "title": "Mine"}}]}
    conflicts = merge_documents(edited, {"plots": [{"grid.png": {"cache": False}}]}, {"plots": ["grid.png"]})
    assert conflicts == ["grid.png in plots"]
    assert edited == {"plots": [{"grid.png": {"cache": False, "title": "Mine"}}]}


def test_every_rename_has_an_existing_target():
    renames = read_renames()
    targets = [*renames.modules.values(), *renames.names.values()]
    source = "".join("from {} import {}\n".format(*target.rsplit(".", 1)) for target in targets)
    assert find_unresolved_imports(f"{source}import pixelproof.missing".encode(), "", set()) == ["pixelproof.missing"]


def test_editable_files_of_the_second_release_resolve_after_migration(tmp_path):
    library = extract_release(SECOND_RELEASE, tmp_path) / "stages/pixelproof"
    paths = [path for path in library.glob("networks/*.py") if path.stem not in ("probe", "__init__")]
    paths += [library / name for name in ("training/loss.py", "training/optimizers.py", "sources/cifar.py")]
    for path in paths:
        assert find_unresolved_imports(migrate_names(path.read_bytes()), "", set()) == [], path.name


def test_loop_with_a_scheduler_and_clipping_merges_without_conflict(tmp_path):
    base = (extract_release(SECOND_RELEASE, tmp_path) / "stages/pixelproof/training/loop.py").read_bytes()
    edits = {
        b"    forward = ": b"    scheduler = StepLR(optimizer, batches.steps)\n    forward = ",
        b"batches=batches):": b"batches=batches, scheduler=scheduler):",
        b"        optimizer.step()": b"        clip(network)\n        optimizer.step()",
        b"loss, logits, labels)\n": b"loss, logits, labels)\n        scheduler.step()\n",
    }
    edited = base
    for old_text, new_text in edits.items():
        edited = edited.replace(old_text, new_text)
    new = (LIBRARY / "training/loop.py").read_bytes()
    merged = merge_adjacent_changes(migrate_names(edited), migrate_names(base), new).decode()
    assert set(merged.splitlines()) - set(new.decode().splitlines()) == {
        "    scheduler = StepLR(optimizer, batches.step_count)",
        "    for step in session.steps(batches.step_count, network=network, optimizer=optimizer, curve=curve, "
        "batches=batches, scheduler=scheduler):",
        "        clip(network)",
        "        scheduler.step()",
    }
    assert len(merged.splitlines()) == len(new.splitlines()) + 3
    assert merge_adjacent_changes(base.replace(b"curve.finish()", b"pass"), base, new) is None


@pytest.mark.parametrize("order", ["idx, cifar, mine", "mine, idx, cifar", "idx, mine, cifar"])
def test_extract_readers_keeps_the_priority_of_the_readers(order):
    template = (LIBRARY / "sources/custom_readers.py").read_text()
    extraction = extract_readers(f"KINDS = ({order})\n", "KINDS = (idx, cifar)\n", template)
    assert extraction.is_complete
    assert extraction.content.decode().endswith(f" = [{order}]\n")


def test_extract_run_fields_moves_fields_with_the_definitions_that_they_use():
    base = "from pydantic import Field\nimport math\nclass Run(Settings):\n    seed: int = Field(1)\n"
    mixup = "class Mixup(Settings):\n    alpha: float = Field(0.2)\n"
    edited = base.replace("class Run", f"{mixup}class Run") + "    mixup: Mixup = Mixup()  # my comment\n"
    template = 'from pixelproof.params import Settings\n\n\nclass CustomRunSettings(Settings):\n    """Doc."""\n'
    extraction = extract_run_fields(edited, base, template)
    namespace = {}
    exec(compile(ast.parse(extraction.content), "custom_settings.py", "exec"), namespace)
    assert namespace["CustomRunSettings"]().model_dump() == {"mixup": {"alpha": 0.2}}
    assert extraction.is_complete and b"# my comment" in extraction.content and "math" not in namespace
    assert not extract_run_fields(edited.replace("Field(1)", "Field(2)"), base, template).is_complete


def test_merge_documents_applies_both_sides_and_reports_conflicts():
    base = {"a": {"cmd": "old", "deps": ["x", "y"]}, "b": {"cmd": "old"}, "deleted": {"cmd": "old"}, "obsolete": 1}
    edited = {"a": {"cmd": "old", "deps": ["x", "mine", "y"]}, "b": {"cmd": "mine"}, "obsolete": 1, "added": 1}
    new = {"a": {"cmd": "new", "deps": ["y", "z"], "outs": ["o"]}, "b": {"cmd": "new"}, "deleted": {"cmd": "new"}}
    assert merge_documents(edited, base, new) == ["b.cmd"]
    assert edited == {"a": {"cmd": "new", "deps": ["mine", "y", "z"], "outs": ["o"]}, "b": {"cmd": "mine"}, "added": 1}


def test_pin_library_dependencies_keeps_the_paths_that_a_project_has():
    names = ["errors.py", "formats", "training", "networks/__init__.py", "networks/mlp.py", "report/settings.py"]
    dependencies = ["data", *(f"stages/pixelproof/{name}" for name in names)]
    document = parse_pipeline(f"stages:\n  mine:\n    cmd: run\n    deps: {dependencies}\n".encode())
    pin_library_dependencies(document)
    components = ["core", "formats", "training", "networks", "settings"]
    assert document["stages"]["mine"] == {
        "cmd": "run",
        "params": [{"pixelproof.lock": [f"library.{name}" for name in components]}],
        "deps": ["data", "stages/pixelproof/training", "stages/pixelproof/networks/mlp.py"],
    }
