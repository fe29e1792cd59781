"""Build a `Table` from records, as JSON, JSON Lines and Parquet files contain them."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from pixelproof.errors import InputError
from pixelproof.sources.tables import Row, Table

JSON_SUFFIXES = (".json", ".jsonl")


def build_record_table(path: Path, records: list[Any]) -> Table:
    """Return a table with one row for each dictionary in `records`, and one column for each key that occurs.

    Other records are skipped. A row's line number is the position of its record, starting at 1.
    """
    records_by_number = {number: record for number, record in enumerate(records, start=1) if isinstance(record, dict)}
    column_names = list(dict.fromkeys(key for record in records_by_number.values() for key in record))
    rows = [
        Row(number, [_format_cell(record.get(name)) for name in column_names])
        for number, record in records_by_number.items()
    ]
    return Table(path, column_names, partial(iter, rows))


def read_json_table(path: Path) -> Table:
    """Read JSON Lines, a list of records, a Label Studio export, or an object that maps file names to labels."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".jsonl":
            # A blank line becomes None, so that the position of each record equals its line number.
            content = [json.loads(line.strip() or "null") for line in text.split("\n")]
        else:
            content = json.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Fix it, or set `exclude: [{path.name}]`.") from None
    records = []
    if isinstance(content, dict):
        records = [{"file": name, "label": label} for name, label in content.items()]
    elif isinstance(content, list):
        records = [_flatten_label_studio_task(record) for record in content]
    return build_record_table(path, records)


def _flatten_label_studio_task(record: Any) -> Any:
    """Return a Label Studio task's data, with its annotators' choices as "label". Return other records unchanged."""
    match record:
        case {"data": dict(data), "annotations": list(annotations)}:
            results = (result for annotation in annotations for result in annotation.get("result", []))
            choices = {choice for result in results for choice in result.get("value", {}).get("choices", [])}
            return data | {"label": sorted(choices)}
    return record


def _format_cell(value: Any) -> str:
    """Return `value` as the text of a cell. A list with one element is unwrapped, and None and [] are empty cells."""
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, default=str)
