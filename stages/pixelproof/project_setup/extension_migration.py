"""Move the documented edits of files that a project before 0.3 contained to their extension points in 0.3."""

import ast
import json
import re
import textwrap
import tomllib
from collections.abc import Callable
from typing import NamedTuple

from packaging.requirements import Requirement

from pixelproof.project_setup.name_migration import migrate_names


class Extraction(NamedTuple):
    """The result of moving an edit."""

    content: bytes  # of the extension point's file
    is_complete: bool  # whether the old file had no other edit


class ExtensionPoint(NamedTuple):
    """A file of the new template, and the function `(edited, base, template)` that moves an old file's edit into it."""

    path: str
    extract: Callable[[str, str, str], Extraction]


def extract_run_fields(edited: str, base: str, template: str) -> Extraction:
    """Append the members that the owner added to `Run` to `template`. The definitions they use precede the class."""
    tree = ast.parse(edited)
    base_tree = ast.parse(base)
    base_member_names = {name for member in _find_run_members(base_tree) for name in _list_defined_names(member)}
    members = [member for member in _find_run_members(tree) if set(_list_defined_names(member)) - base_member_names]
    if not members:
        return Extraction(template.encode(), False)

    definitions = _find_used_definitions(tree, members)
    lines = edited.splitlines(keepends=True)
    header, class_keyword, class_definition = template.partition("\nclass ")
    prelude = "".join(f"{_get_source(lines, node)}\n" for node in definitions)
    body = "".join(_get_source(lines, node) for node in members)
    content = f"{header}{prelude}{class_keyword}{class_definition}\n{textwrap.indent(textwrap.dedent(body), '    ')}"

    base_statements = {ast.dump(node) for node in base_tree.body}
    added_definitions = [node for node in definitions if ast.dump(node) not in base_statements]
    moved_lines = {index for node in members + added_definitions for index in _get_line_range(node)}
    remainder = [line for index, line in enumerate(lines) if index not in moved_lines]
    is_complete = _list_code_lines("".join(remainder)) == _list_code_lines(base)
    return Extraction(migrate_names(content.encode()), is_complete)


def extract_readers(edited: str, base: str, template: str) -> Extraction:
    """Copy the owner's `KINDS` to `READERS` in `template`.

    The built-in readers are copied too, because the first matching reader is used and the order must not change.
    """
    base_names = _list_reader_names(base)
    added_names = [name for name in _list_reader_names(edited) if name not in base_names]
    if not added_names:
        return Extraction(template.encode(), False)
    names = ", ".join(_list_reader_names(edited))
    content = re.sub(r"(?m)^(READERS\b.*= )\[\]", rf"from pixelproof.sources import {names}\n\n\1[{names}]", template)

    # The edit is complete if removing the added names restores `base`, apart from whitespace and commas.
    name_pattern = "|".join(added_names)
    remainder = re.sub(rf"(?m)^from pixelproof\.sources import ({name_pattern})$|\b({name_pattern})\b", "", edited)
    return Extraction(content.encode(), re.sub(r"[\s,]", "", remainder) == re.sub(r"[\s,]", "", base))


def extract_requirements(edited: str, base: str, template: str) -> Extraction:
    """Add the dependencies that the owner added to the library's pyproject.toml to the project's own `template`."""
    document = tomllib.loads(edited)
    base_document = tomllib.loads(base)
    requirements = document["project"]["dependencies"]
    base_names = {Requirement(specifier).name for specifier in base_document["project"]["dependencies"]}
    added_requirements = [specifier for specifier in requirements if Requirement(specifier).name not in base_names]
    lines = "".join(f"    {json.dumps(specifier)},\n" for specifier in added_requirements)
    content = template.replace("\n]\n", f"\n{lines}]\n", 1)  # The template's first list is `dependencies`.

    document["project"]["dependencies"] = [
        specifier for specifier in requirements if specifier not in added_requirements
    ]
    return Extraction(content.encode(), bool(added_requirements) and document == base_document)


EXTENSION_POINTS = {
    "stages/pixelproof/training/settings.py": ExtensionPoint(
        "stages/pixelproof/training/custom_settings.py", extract_run_fields
    ),
    "stages/pixelproof/sources/detect.py": ExtensionPoint(
        "stages/pixelproof/sources/custom_readers.py", extract_readers
    ),
    "pyproject.toml": ExtensionPoint("pyproject.toml", extract_requirements),
}


def _find_run_members(tree: ast.Module) -> list[ast.stmt]:
    return [
        member for node in tree.body if isinstance(node, ast.ClassDef) and node.name == "Run" for member in node.body
    ]


def _list_defined_names(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
    return []


def _find_used_definitions(tree: ast.Module, members: list[ast.stmt]) -> list[ast.stmt]:
    """Return the top-level statements that `members` use, directly or indirectly, in the order of the file."""
    used_statements = set()
    pending = list(members)
    while pending:
        used_names = {node.id for node in ast.walk(pending.pop()) if isinstance(node, ast.Name)} - {"Run", "Settings"}
        for statement in tree.body:
            if statement not in used_statements and used_names.intersection(_list_defined_names(statement)):
                used_statements.add(statement)
                pending.append(statement)
    return [statement for statement in tree.body if statement in used_statements]


def _get_line_range(statement: ast.stmt) -> range:
    """Return the zero-based indices of the statement's lines, including its decorators."""
    assert statement.end_lineno is not None
    first_line = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return range(first_line - 1, statement.end_lineno)


def _get_source(lines: list[str], statement: ast.stmt) -> str:
    return "".join(lines[index] for index in _get_line_range(statement))


def _list_code_lines(source: str) -> list[str]:
    return [line.rstrip() for line in source.splitlines() if line.strip()]


def _list_reader_names(source: str) -> list[str]:
    assignments = [statement for statement in ast.parse(source).body if "KINDS" in _list_defined_names(statement)]
    names = [node for statement in assignments for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return [node.id for node in names if node.id != "KINDS"]
