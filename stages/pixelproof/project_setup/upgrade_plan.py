"""Decide what `upgrade` does with each file of the project in the current directory. This module writes nothing."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ruamel.yaml.error import YAMLError

from pixelproof.core.library_pin import compute_library_digests
from pixelproof.core.project import has_library_copy, shadows_library_module
from pixelproof.errors import InputError
from pixelproof.pipeline.project import run_git
from pixelproof.project_setup.extension_migration import EXTENSION_POINTS
from pixelproof.project_setup.name_migration import (
    find_colliding_names,
    find_unresolved_imports,
    migrate_names,
    read_renames,
)
from pixelproof.project_setup.pipeline_file import (
    dump_pipeline,
    merge_documents,
    parse_pipeline,
    pin_library_dependencies,
)
from pixelproof.project_setup.template import ProjectLock, compute_blob_id
from pixelproof.project_setup.text_merge import format_patch, merge_adjacent_changes, merge_with_git
from pixelproof.project_setup.versions import FIRST_VERSION

PACKAGE_PREFIX = "stages/pixelproof/"
LOOP_PATH = f"{PACKAGE_PREFIX}training/loop.py"
# An edited file that matches one of these is not merged, because it is self-contained and a merge could break it.
_SELF_CONTAINED_PATTERNS = ("networks/*.py", "training/loss.py", "training/optimizers.py", "*/custom_*.py")
# The READMEs that `init` wrote before 0.3, which pixelproof.lock did not record.
_OLD_README_BLOB_IDS = ("4f2956be60d14172216ad52b8a8857d522fcabba", "69737d36dd875a009564585bdba4567ddf4898fb")


@dataclass
class UpgradePlan:
    """The changes to a project. All paths are POSIX paths relative to its root."""

    written_files: dict[str, bytes] = field(default_factory=dict)
    removed_paths: list[str] = field(default_factory=list)
    merged_paths: list[str] = field(default_factory=list)  # template files that now also contain the owner's edits
    kept_paths: list[str] = field(default_factory=list)  # the owner's files that stay as they are
    renamed_paths: list[str] = field(default_factory=list)  # the owner's files in which library names are updated
    notes: list[str] = field(default_factory=list)  # what the owner may want to check
    problems: list[str] = field(default_factory=list)  # what the owner must resolve


class UpgradePlanner:
    """Plans the upgrade from the files that `lock` records to `template_files`, without losing an edit."""

    def __init__(self, lock: ProjectLock, template_files: dict[str, bytes]) -> None:
        self._lock = lock
        self._template_files = template_files
        self._is_before_0_3 = has_library_copy(Path())
        self._plan = UpgradePlan()
        self._patches: dict[str, bytes] = {}
        self._extracted_files: dict[str, bytes] = {}
        python_paths = (run_git("ls-files", "-z", "--", "*.py") or "").split("\0")
        # The Python files that git tracks and that pixelproof did not write.
        self._added_paths = [path for path in python_paths if Path(path).is_file() and path not in lock.files]

    def build_plan(self) -> UpgradePlan:
        """Return the plan. Raise InputError if a file of the owner's has the path of a new file of pixelproof's."""
        plan = self._plan
        self._check_name_collisions()
        for path in sorted(self._lock.files.keys() | self._template_files.keys()):
            self._plan_file(path)
        plan.written_files |= self._extracted_files
        plan.merged_paths += self._extracted_files
        if self._is_before_0_3:
            for path in self._added_paths:
                self._keep_file(path)
            self._report_outdated_documents()
        self._report_unresolved_imports()
        self._save_patches()
        return plan

    def _check_name_collisions(self) -> None:
        for path in self._added_paths:
            is_shadowing = path.startswith(PACKAGE_PREFIX) and shadows_library_module(
                Path(path).relative_to(PACKAGE_PREFIX)
            )
            if is_shadowing or path in self._template_files:
                raise InputError(f"pixelproof now has its own {path}. Rename yours, commit, and upgrade again.")

    def _plan_file(self, path: str) -> None:
        """Plan a file of the old or the new template: write or remove it if it is unedited, or else keep its edits."""
        plan = self._plan
        new_content = self._template_files.get(path)
        if not Path(path).is_file():
            is_required = path.startswith("stages/") and not path.startswith(f"{PACKAGE_PREFIX}networks/")
            if new_content is not None and (path not in self._lock.files or is_required):
                plan.written_files[path] = new_content  # Any other file that the owner deleted stays deleted.
            return

        content = Path(path).read_bytes()
        if content == new_content:
            return
        if not self._is_unedited(path, content):
            if path in self._lock.files:
                self._plan_edited_file(path, content.replace(b"\r\n", b"\n"))
        elif new_content is None:
            plan.removed_paths.append(path)
        else:
            plan.written_files[path] = new_content

    def _is_unedited(self, path: str, content: bytes) -> bool:
        blob_ids = {compute_blob_id(content), compute_blob_id(content.replace(b"\r\n", b"\n"))}
        return self._lock.files.get(path) in blob_ids or (
            path == "README.md" and not blob_ids.isdisjoint(_OLD_README_BLOB_IDS)
        )

    def _plan_edited_file(self, path: str, content: bytes) -> None:
        """Plan a file that the owner edited: keep it, merge it, move its edits, or report it as a problem."""
        new_content = self._template_files.get(path)
        if new_content is not None and compute_blob_id(new_content) == self._lock.files[path]:
            self._keep_file(path)
            return
        if self._is_self_contained(path):
            self._keep_file(path)
            return
        base = self._read_base(path)
        is_replaced = path == f"{PACKAGE_PREFIX}__init__.py" or path in EXTENSION_POINTS
        if self._is_before_0_3 and (is_replaced or (new_content is None and path.startswith(PACKAGE_PREFIX))):
            self._plan_library_edit(path, content, base)
        elif new_content is None:
            self._plan.problems.append(f"{path} is no longer used, and has your edits. Move them, and delete it.")
        elif path == "dvc.yaml" and base:
            self._merge_pipeline(content, base, new_content)
        else:
            self._merge_text(path, content, base, new_content)

    def _read_base(self, path: str) -> bytes:
        """Return the file as pixelproof last wrote it, or empty bytes if git's history never had that content."""
        text = self._lock.originals.get(path) or run_git("cat-file", "blob", self._lock.files[path])
        if text is None and run_git("rev-parse", "--is-shallow-repository") == "true\n":
            raise InputError(
                f"To merge your edits of {path}, upgrade needs its earlier version, which this shallow clone does not "
                "have. Run `git fetch --unshallow`, and upgrade again."
            )
        return (text or "").encode(errors="surrogateescape")

    def _is_self_contained(self, path: str) -> bool:
        library_path = PurePosixPath(path.removeprefix(PACKAGE_PREFIX))
        if not path.startswith(PACKAGE_PREFIX) or library_path.name in ("__init__.py", "probe.py"):
            return False
        if self._lock.version == str(FIRST_VERSION):  # That release's training code had other interfaces.
            return library_path.match("networks/*.py")
        return any(library_path.match(pattern) for pattern in _SELF_CONTAINED_PATTERNS)

    def _keep_file(self, path: str) -> None:
        """Keep the owner's version of `path`. In a project before 0.3, the library's names in it are updated."""
        content = Path(path).read_bytes()
        migrated_content = self._migrate_names(path, content)
        if migrated_content != content:
            self._plan.written_files[path] = migrated_content
            self._plan.renamed_paths.append(path)
        elif path.startswith("stages/"):
            self._plan.kept_paths.append(path)

    def _migrate_names(self, path: str, content: bytes) -> bytes:
        if not self._is_before_0_3 or not path.endswith(".py"):
            return content
        own_modules = {_get_module_name(added_path) for added_path in self._added_paths}
        return migrate_names(content, _get_package_name(path), own_modules)

    def _plan_library_edit(self, path: str, content: bytes, base: bytes) -> None:
        """Replace or remove a library file. Its edits move to an extension point, or else to the patch file."""
        if path in self._template_files:
            self._plan.written_files[path] = self._template_files[path]
        else:
            self._plan.removed_paths.append(path)
        if base and path in EXTENSION_POINTS and self._extract_extension(path, content, base):
            return
        self._patches[path] = format_patch(path, base, content)

    def _extract_extension(self, path: str, content: bytes, base: bytes) -> bool:
        """Move the documented kind of edit of `path` to its extension point. Return whether that is the whole edit."""
        extension_point = EXTENSION_POINTS[path]
        template = self._template_files[extension_point.path]
        try:
            extraction = extension_point.extract(content.decode("utf-8-sig"), base.decode(), template.decode())
        except (SyntaxError, ValueError, KeyError):
            return False
        if extraction.content != template:
            self._extracted_files[extension_point.path] = extraction.content
        return extraction.is_complete

    def _merge_text(self, path: str, content: bytes, base: bytes, new_content: bytes) -> None:
        # Renaming both old versions first keeps a line that only uses a renamed name from conflicting.
        content = self._migrate_names(path, content)
        base = self._migrate_names(path, base)
        # The loop keeps its variable names in every release, so changes of adjacent lines can be combined.
        merged = merge_adjacent_changes(content, base, new_content) if path == LOOP_PATH and base else None
        if merged is None:
            merged, has_conflicts = merge_with_git(content, base, new_content)
            if has_conflicts:
                self._plan.problems.append(
                    f"{path} has conflicts between <<<<<<< and >>>>>>>. Keep pixelproof's lines, and redo your edit."
                )
        self._plan.written_files[path] = merged
        self._plan.merged_paths.append(path)
        if path.endswith(".py") and base and (names := find_colliding_names(content, base, new_content)):
            self._plan.problems.append(f"{path}: pixelproof now also defines {', '.join(names)}. Rename yours.")

    def _merge_pipeline(self, content: bytes, base: bytes, new_content: bytes) -> None:
        try:
            document = parse_pipeline(content)
            base_document = parse_pipeline(base) or {"stages": {}}
            if self._is_before_0_3:
                pin_library_dependencies(document, self._find_components)
                pin_library_dependencies(base_document, self._find_components)
        except (YAMLError, LookupError, TypeError, AttributeError):
            raise InputError(
                "dvc.yaml is invalid; `dvc status` shows the line. Fix it, commit, and upgrade again."
            ) from None
        conflicts = merge_documents(document, base_document, parse_pipeline(new_content))
        merged = dump_pipeline(document)
        # A comment is attached to the preceding list item, and is lost when that item is removed.
        comments = [line[line.index(b"#") :] for line in content.splitlines() if line.startswith(b"#") or b" #" in line]
        lost_comments = [comment + b"\n" for comment in comments if comment not in merged and comment not in base]
        self._plan.written_files["dvc.yaml"] = merged + b"".join(lost_comments)
        self._plan.merged_paths.append("dvc.yaml")
        self._plan.problems += [
            f"dvc.yaml: you and pixelproof both changed {key}. It has your value." for key in conflicts
        ]

    def _find_components(self, library_path: PurePosixPath) -> list[str]:
        """Return the components that now contain the code of a file or package of the project's old library."""
        if library_path == PurePosixPath():
            return list(compute_library_digests())
        path = PurePosixPath(PACKAGE_PREFIX, library_path)
        modules = [_get_module_name(name) for name in self._lock.files if PurePosixPath(name).is_relative_to(path)]
        if library_path.match("networks/*.py"):
            modules = ["pixelproof.networks"]
        renames = read_renames()
        new_modules = [renames.modules.get(module, module) for module in modules]
        new_modules += [new for old, new in renames.names.items() if old.rpartition(".")[0] in modules]
        known_components = compute_library_digests()
        # The package is the part after `pixelproof.`. The top-level package and its modules belong to `core`.
        packages = [[*module.split("."), "core"][1] for module in new_modules]
        return list(dict.fromkeys(package if package in known_components else "core" for package in packages))

    def _report_unresolved_imports(self) -> None:
        plan = self._plan
        candidate_paths = {*self._added_paths, *plan.kept_paths, *plan.renamed_paths, *plan.merged_paths}
        own_paths = sorted(path for path in candidate_paths if path.endswith(".py"))
        # The library imports the owner's modules only from these directories.
        importable_patterns = ("pixelproof/*.py", "networks/*.py", "training/*.py", "sources/*.py")
        known_components = compute_library_digests()
        own_modules = set()
        for path in [*self._added_paths, *self._template_files]:
            is_in_own_package = path.removeprefix(PACKAGE_PREFIX).partition("/")[0] not in known_components
            if path.startswith(PACKAGE_PREFIX) and (
                is_in_own_package or any(map(PurePosixPath(path).match, importable_patterns))
            ):
                own_modules.add(_get_module_name(path))
        for path in own_paths:
            content = plan.written_files.get(path) or Path(path).read_bytes()
            if names := find_unresolved_imports(content, _get_package_name(path), own_modules - {"pixelproof"}):
                plan.problems.append(f"{path} uses {', '.join(names)}, which the library no longer has. Update it.")

    def _report_outdated_documents(self) -> None:
        notebooks = run_git("grep", "-lE", r"(from|import) pixelproof\.", "--", "*.ipynb") or ""
        self._plan.notes += [f"{path} may import library names that have changed." for path in notebooks.splitlines()]
        if "README.md" not in self._plan.written_files and run_git("grep", "-F", "](docs/", "--", "README.md"):
            self._plan.notes.append("README.md links to docs/, which `pixelproof manual` now replaces.")

    def _save_patches(self) -> None:
        if not self._patches:
            return
        patch_path = f"pixelproof-{self._lock.version}-edits.patch"
        if Path(patch_path).exists():
            raise InputError(f"upgrade needs to write {patch_path}. Rename yours, commit, and upgrade again.")
        self._plan.written_files[patch_path] = b"".join(self._patches.values())
        self._plan.problems.append(
            f"Your edits to {', '.join(self._patches)} no longer take effect, because a project no longer contains "
            f"the library. They are saved in {patch_path}. To keep them, make them in a clone of pixelproof, and run "
            "`pixelproof upgrade` from that clone's environment."
        )


def _get_module_name(path: str) -> str:
    return path.removeprefix("stages/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _get_package_name(path: str) -> str:
    return ".".join(PurePosixPath(path.removeprefix("stages/")).parent.parts)
