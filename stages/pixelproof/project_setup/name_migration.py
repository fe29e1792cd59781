"""Update the library's names in Python files that were written for a release before 0.3."""

import ast
import codecs
import importlib
import importlib.util
from collections.abc import Set
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from pydantic import BaseModel

from pixelproof.project_setup.template import TEMPLATE_DIRECTORY


class Renames(BaseModel):
    """The content of templates/renames.json."""

    modules: dict[str, str]  # the new name of each moved module
    names: dict[str, str]  # the new `module.name` of each renamed or moved `module.name`
    attributes: dict[str, str]  # the new attribute of each expression, such as `data.classes`, of the old template


class _Edit(NamedTuple):
    line_index: int
    column: int  # in UTF-8 bytes, as `ast` counts
    end_line_index: int
    end_column: int
    text: str


@cache
def read_renames() -> Renames:
    """Return the names that changed in 0.3."""
    return Renames.model_validate_json((TEMPLATE_DIRECTORY / "renames.json").read_bytes())


def migrate_names(source: bytes, package: str = "", own_modules: Set[str] = frozenset()) -> bytes:
    """Return `source` with its imports from pixelproof, and their uses, renamed. All other bytes stay as they are.

    `package` is the one that contains the file, for relative imports. Imports of `own_modules` are not renamed.
    """
    tree = _parse_source(source, package)
    if tree is None:
        return source
    bound_names = _find_bound_names(tree)
    new_names: dict[str, str] = {}
    imported_names: dict[str, str] = {}
    edits = []
    for statement in _find_library_imports(tree):
        if statement.module in own_modules:
            continue
        for alias in statement.names:
            imported_names[alias.asname or alias.name] = f"{statement.module}.{alias.name}"
        edits += _migrate_import(statement, bound_names, own_modules, new_names)

    library_variables = _find_library_variables(tree, set(imported_names))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in new_names:
            edits.append(_replace_suffix(node, node.id, new_names[node.id]))
        elif isinstance(node, ast.Attribute) and (
            attribute := _find_new_attribute(node, imported_names, library_variables)
        ):
            edits.append(_replace_suffix(node, node.attr, attribute))
    return _apply_edits(source, edits)


def find_unresolved_imports(source: bytes, package: str, own_modules: set[str]) -> list[str]:
    """Return each name that `source` takes from pixelproof and that neither the library nor `own_modules` has."""
    tree = _parse_source(source, package)
    if tree is None:
        return []
    names = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    imported_names = {
        alias.asname or alias.name: f"{statement.module}.{alias.name}"
        for statement in _find_library_imports(tree)
        for alias in statement.names
    }
    names += imported_names.values()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module_name = imported_names.get(node.value.id)
            if module_name and module_name not in own_modules and _is_module(module_name):
                names.append(f"{module_name}.{node.attr}")
    library_names = [name for name in dict.fromkeys(names) if name.startswith("pixelproof.")]
    return [
        name for name in library_names if own_modules.isdisjoint([name, name.rpartition(".")[0]]) and not _exists(name)
    ]


def find_colliding_names(edited: bytes, base: bytes, new: bytes) -> list[str]:
    """Return the names that both `edited` and `new` bind, and that their common ancestor `base` does not."""
    edited_names, base_names, new_names = (
        _find_bound_names(_parse_source(source, "") or ast.Module([], [])) for source in (edited, base, new)
    )
    return sorted((edited_names & new_names) - base_names)


def _parse_source(source: bytes, package: str) -> ast.Module | None:
    """Return the syntax tree, with absolute module names in its relative imports, or None for invalid Python."""
    try:
        tree = ast.parse(source.decode("utf-8-sig"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                node.module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    except (SyntaxError, ValueError, ImportError):
        return None
    return tree


def _find_library_variables(tree: ast.Module, imported_names: set[str]) -> set[str]:
    """Return the variables that are annotated with a library type, or assigned from a library name or such a variable.

    A name that is also bound in another way is excluded, because it may refer to an object of the owner's.
    """
    bindings = [(node.arg, node.annotation) for node in ast.walk(tree) if isinstance(node, ast.arg)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            bindings += [(target.id, node.value) for target in node.targets if isinstance(target, ast.Name)]
    variables: set[str] = set()
    for name, value in bindings:
        if _get_root_name(value) in imported_names | variables:
            variables.add(name)
    return variables - {name for name, value in bindings if _get_root_name(value) not in imported_names | variables}


def _get_root_name(expression: ast.expr | None) -> str | None:
    """Return `a` for an expression such as `a.b(c)[d]`."""
    while isinstance(expression, ast.Attribute | ast.Subscript | ast.Call):
        expression = expression.func if isinstance(expression, ast.Call) else expression.value
    return expression.id if isinstance(expression, ast.Name) else None


def _find_library_imports(tree: ast.Module) -> list[ast.ImportFrom]:
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    return [node for node in statements if str(node.module).partition(".")[0] == "pixelproof"]


def _find_bound_names(tree: ast.Module) -> set[str]:
    """Return the names that the file binds in any scope, except by importing from pixelproof."""
    library_aliases = {alias for statement in _find_library_imports(tree) for alias in statement.names}
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.alias() if node not in library_aliases:
                names.add(node.asname or node.name)
    return names


def _migrate_import(
    statement: ast.ImportFrom, bound_names: set[str], own_modules: Set[str], new_names: dict[str, str]
) -> list[_Edit]:
    """Return the edit of one import statement, if it needs one. Add the local names that change to `new_names`."""
    renames = read_renames()
    aliases_by_module: dict[str, list[str]] = {}
    is_changed = False
    for alias in statement.names:
        old_path = f"{statement.module}.{alias.name}"
        moved_module = renames.modules.get(str(statement.module), statement.module)
        new_path = renames.names.get(old_path) or renames.modules.get(old_path) or f"{moved_module}.{alias.name}"
        if old_path in own_modules:
            new_path = old_path
        is_changed |= new_path != old_path
        module, _, name = new_path.rpartition(".")
        local_name = alias.asname or alias.name
        # If the file also binds the old or the new name, renaming its uses could change their meaning.
        if not alias.asname and name != alias.name and bound_names.isdisjoint([alias.name, name]):
            new_names[alias.name] = name
            local_name = name
        aliases_by_module.setdefault(module, []).append(name if name == local_name else f"{name} as {local_name}")
    if not is_changed:
        return []
    assert statement.end_lineno is not None and statement.end_col_offset is not None
    lines = [f"from {module} import {', '.join(aliases)}" for module, aliases in aliases_by_module.items()]
    text = ("; " if statement.col_offset else "\n").join(lines)
    return [_Edit(statement.lineno - 1, statement.col_offset, statement.end_lineno - 1, statement.end_col_offset, text)]


def _find_new_attribute(node: ast.Attribute, imported_names: dict[str, str], library_variables: set[str]) -> str | None:
    """Return the new name of the attribute `node` of a library module or object, or None if it is not renamed.

    `imported_names` maps each local name that is imported from pixelproof to its old `module.name`.
    """
    renames = read_renames()
    receiver = ast.unparse(node.value)
    if new_path := renames.names.get(f"{imported_names.get(receiver)}.{node.attr}"):
        return new_path.rpartition(".")[2]
    return renames.attributes.get(f"{receiver}.{node.attr}") if _get_root_name(node) in library_variables else None


def _replace_suffix(node: ast.expr, old_suffix: str, new_suffix: str) -> _Edit:
    assert node.end_lineno is not None and node.end_col_offset is not None
    line_index = node.end_lineno - 1
    return _Edit(line_index, node.end_col_offset - len(old_suffix), line_index, node.end_col_offset, new_suffix)


def _apply_edits(source: bytes, edits: list[_Edit]) -> bytes:
    """Return `source` with `edits`. They are applied from the end, so that the earlier offsets stay valid."""
    line_offsets = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    if source.startswith(codecs.BOM_UTF8):
        line_offsets[0] = len(codecs.BOM_UTF8)
    for edit in sorted(edits, reverse=True):
        start = line_offsets[edit.line_index] + edit.column
        end = line_offsets[edit.end_line_index] + edit.end_column
        source = source[:start] + edit.text.encode() + source[end:]
    return source


def _is_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ImportError:
        return False


def _exists(name: str) -> bool:
    module_name, _, attribute = name.rpartition(".")
    return _is_module(name) or (_is_module(module_name) and hasattr(importlib.import_module(module_name), attribute))
