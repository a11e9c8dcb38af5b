"""A file without the changes that the user rejects."""

import hashlib
import os
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...model.errors import RefusedError
from ...model.files import Entry
from ...objects.notes import Notes
from ...objects.store import object_id
from ...text import legible_name
from .contents import Contents, is_opaque
from .file_history import FileHistory, Version
from .marks import EXISTENCE, MODE, NAME, version_of
from .pending import version_before


class FileEdit(NamedTuple):
    path: str
    """Where the file is now, or was last."""
    to_path: str
    entry: Entry | None
    """None to remove the file. The blob is that of `data`, and may not be stored yet."""
    data: bytes


def without(contents: Contents, history: FileHistory, marks: Collection[int]) -> FileEdit | None:
    """None if the file already lacks these changes."""
    now, removed, name = history.now, history.removed, legible_name(history.now.path)
    if _is_rewritten(history, marks):
        raise RefusedError(
            f"An agent has changed those lines of {name} again.", "Review them as they are now."
        )
    toggled = [x for x in history.digests if (x in marks) != (removed.get(x) in marks)]
    toggled = [line for line in toggled if line not in marks or line not in removed]
    lines = history.texts(contents, history.if_toggled(toggled))
    data = contents.join(lines)
    if data is None:
        raise RefusedError(
            f"{name} was binary and is now text, or the reverse, and others have changed it since.",
            "Restore the file from a checkpoint instead.",
        )
    existed, mode, named = (
        version_before(history, each, marks.__contains__)[0] for each in (EXISTENCE, MODE, NAME)
    )
    entry = replace(mode.entry, blob=object_id("blob", data), private=now.entry.private)
    if not (lines or existed.entry.blob):
        return FileEdit(now.path, now.path, None, b"") if now.entry.blob else None
    if (named.path, entry) == (now.path, now.entry):
        return None
    _notes(contents).write(_name(now, entry), msgspec.msgpack.encode(toggled))
    return FileEdit(now.path, named.path, entry, data)


def is_built_on(history: FileHistory, marks: Collection[int]) -> bool:
    """Without these changes, the other session's lines would be left beside the old ones."""
    removed, own = history.removed, {version_of(mark) for mark in marks}
    first, sessions = min(own, default=0), {history.versions[n].step.author for n in own}
    for _, group in groupby(history.order, lambda x: x in removed or version_of(x) >= first):
        run = list(group)
        if any(line in marks or removed.get(line) in marks for line in run):
            removers = (removed[x] for x in run if version_of(x) in own and x in removed)
            others = {step.author for step in map(history.step_of, removers) if step.is_agents}
            writers = {history.step_of(line).author for line in run if line not in removed}
            if (others & writers) - sessions:
                return True
    return False


def _is_rewritten(history: FileHistory, marks: Collection[int]) -> bool:
    return any(
        line in marks and removal not in marks and history.step_of(removal).is_agents
        for line, removal in history.removed.items()
    )


def replay_rejection(contents: Contents, history: FileHistory, version: Version) -> bool:
    """Add the version if `without` made it. A diff could take out a line's twin in its place."""
    note = _notes(contents).read(_name(history.now, version.entry))
    toggled = msgspec.msgpack.decode(note, type=list[int]) if note else []
    if not (toggled and history.digests.keys() >= set(toggled)):
        return False
    lines = history.texts(contents, history.if_toggled(toggled))
    data = contents.join(lines)
    # Thinning numbers the lines anew.
    if data is None or object_id("blob", data) != version.entry.blob:
        return False
    version.opaque = is_opaque(lines)
    history.toggle(version, toggled)
    return True


def _notes(contents: Contents) -> Notes:
    return Notes(contents.store.path, "rejections")


def _name(before: Version, after: Entry) -> str:
    key = f"{before.path}\0{before.entry.blob}\0{after.blob}"
    return hashlib.blake2b(os.fsencode(key), digest_size=16).hexdigest()
