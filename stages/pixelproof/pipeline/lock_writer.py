"""Write dvc.lock atomically, with the same bytes that DVC would write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pixelproof.core.files import replace_atomically, write_text
from pixelproof.core.lock_file import parse_lock


class LockWriter:
    """Edits the stages of the lock file at `path`. `dump_yaml` is DVC's function that serializes a value."""

    def __init__(self, path: Path, dump_yaml: Callable[[Any], str]) -> None:
        self._path = path
        self._dump_yaml = dump_yaml
        self._text: str | None = None
        self._content: dict[str, Any] = {}
        # Serializing every stage on every write would take quadratic time, so the text of each stage is cached.
        self._stage_texts: dict[str, str] = {}
        self._added_names: set[str] = set()

    def read_stages(self) -> dict[str, Any]:
        """Return the lock entries by stage name. The file is parsed again if another process has changed it."""
        text = self._path.read_text(encoding="utf-8") if self._path.exists() else None
        if text != self._text or not self._content:
            self._content = {"schema": "2.0", "stages": {}} if text is None else parse_lock(text)
            self._text = text
            self._stage_texts = {}
        return self._content["stages"]  # type: ignore[no-any-return]

    def record_stage(self, name: str, entry: dict[str, Any], stage_order: list[str]) -> None:
        """Set the lock entry of the stage `name`.

        The stages that this writer adds are sorted by `stage_order`, so the file does not depend on which stage
        finishes first. Existing stages keep their positions.
        """
        stages = self.read_stages()
        if name not in stages:
            self._added_names.add(name)
        stages[name] = entry
        self._stage_texts.pop(name, None)
        for other_name in stage_order:
            if other_name in self._added_names and other_name in stages:
                stages[other_name] = stages.pop(other_name)  # Reinsertion moves the key to the end.
        self._write_file()

    def update_stages(self, entries: dict[str, Any], removed_names: list[str]) -> None:
        """Replace the lock entries that `entries` names, and delete those of `removed_names`, in one write."""
        stages = self.read_stages()
        for name, entry in entries.items():
            stages[name] = entry
            self._stage_texts.pop(name, None)
        for name in removed_names:
            del stages[name]
        self._write_file()

    def _write_file(self) -> None:
        sections = []
        for key, value in self._content.items():
            if key == "stages" and value:
                sections.append("stages:\n")
                sections += [self._serialize_stage(name, entry) for name, entry in value.items()]
            else:
                sections.append(self._dump_yaml({key: value}))
        self._text = "".join(sections)
        with replace_atomically(self._path) as temporary_path:
            write_text(temporary_path, self._text)

    def _serialize_stage(self, name: str, entry: dict[str, Any]) -> str:
        if name not in self._stage_texts:
            self._stage_texts[name] = self._dump_yaml({"stages": {name: entry}}).removeprefix("stages:\n")
        return self._stage_texts[name]
