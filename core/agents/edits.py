"""The edits that a tool call's arguments describe, for sessions that have no file checkpoints."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..model.files import Edit
from ..model.records import Status
from .base import Adapter, Purpose
from .tools import meaning_of

_PATCH_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+?)\s*$", re.MULTILINE)
_STATUSES = {"add": Status.ADDED, "update": Status.MODIFIED, "delete": Status.REMOVED}


def edits_of(agent: Adapter, tool: str, arguments: Mapping[str, Any]) -> list[Edit]:
    purpose, paths = meaning_of(agent, tool, arguments)
    if purpose not in (Purpose.WRITE, Purpose.EDIT, Purpose.COMMAND) or not paths:
        return []
    if isinstance(changes := arguments.get("changes"), dict):
        return [_change(path, c) for path, c in changes.items() if isinstance(c, dict)]
    # Codex's older versions run apply_patch as a shell command.
    patch = paths[0] if purpose is Purpose.COMMAND else _text(arguments, "input", "patchText")
    if purpose is Purpose.COMMAND or patch:
        return list(_patched(patch)) if "*** Begin Patch" in patch else []
    if purpose is Purpose.WRITE:
        return [Edit(paths[0], Status.ADDED, "", _text(arguments, "content"))]
    parts = arguments.get("edits")
    return [
        Edit(
            paths[0],
            Status.MODIFIED,
            _text(part, "old_string", "oldString"),
            _text(part, "new_string", "newString", "new_source"),
        )
        for part in (parts if isinstance(parts, list) else [arguments])
        if isinstance(part, Mapping)
    ]


def _text(fields: Mapping[str, Any], *keys: str) -> str:
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")


def _change(path: str, change: Mapping[str, Any]) -> Edit:
    status = _STATUSES.get(_text(change, "type"), Status.MODIFIED)
    content = _text(change, "content")
    sides = {Status.ADDED: ("", content), Status.REMOVED: (content, "")}
    return Edit(path, status, *sides.get(status, _sides(_text(change, "unified_diff"))))


def _patched(patch: str) -> Iterator[Edit]:
    _, *parts = _PATCH_SECTION.split(patch.partition("*** End Patch")[0])
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield Edit(path, _STATUSES[verb.lower()], *_sides(body))


def _sides(hunks: str) -> tuple[str, str]:
    lines = hunks.splitlines(keepends=True)
    old, new = ("".join(x[1:] for x in lines if x[0] in signs) for signs in (" -", " +"))
    return old, new
