"""Small lists that are kept beside a project's store, as JSON."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from ...disk import replace_file, store_errors
from ...model.errors import StoreError


def read_notes(file: Path, kind: Any) -> list[Any]:
    """`kind` is the type of one note, which is a tuple."""
    try:
        notes = json.loads(file.read_bytes()) if file.exists() else []
        return msgspec.convert(notes, list[kind])
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise StoreError(f"{file} cannot be read: {error}", "Delete it.") from error


def add_notes(file: Path, notes: Iterable[tuple[Any, ...]]) -> None:
    write_notes(file, list(dict.fromkeys([*read_notes(file, tuple), *notes])))


def write_notes(file: Path, notes: list[tuple[Any, ...]]) -> None:
    with store_errors(f"write {file.name}"):
        replace_file(file, json.dumps(notes).encode(), durable=True)
