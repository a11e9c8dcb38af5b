"""Opening a version of a file in the user's editor."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from turntree.core.api import Project
from turntree.core.model.errors import ConfigError, RefusedError
from turntree.core.model.files import Entry
from turntree.core.text import legible_name

from ...base.terminal import run_in_terminal
from ...base.threads import off_thread

_TAKE_A_LINE = {"vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "less"}
_HINT = "Set $VISUAL or $EDITOR to your editor's command."


async def open_in_editor(
    app: App[Any], project: Project, path: str, entry: Entry | None, line: int | None = None
) -> None:
    """Open the project's own file if it is still this version, and otherwise a read-only copy."""
    if entry is None or entry.blob is None or entry.kind != "file":
        raise RefusedError(f"{legible_name(path)} is not a file.")
    command = _editor()
    if not shutil.which(command[0]):
        raise ConfigError(f"There is no editor '{command[0]}'.", _HINT)
    if line and os.path.basename(command[0]) in _TAKE_A_LINE:
        command.append(f"+{line}")
    try:
        with tempfile.TemporaryDirectory(prefix="turntree-") as scratch:
            file = await off_thread(_version, project, path, entry, Path(scratch))
            run_in_terminal(app, [*command, str(file)], project.root)
    except OSError as error:
        raise RefusedError(f"Cannot open {legible_name(path)}: {error}.") from error


def _editor() -> list[str]:
    try:
        return shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR", "")) or ["vi"]
    except ValueError as error:
        raise ConfigError(f"The editor's command cannot be read: {error}.", _HINT) from error


def _version(project: Project, path: str, entry: Entry, scratch: Path) -> Path:
    from turntree.core.api.files import contents  # pygit2 is slow to import

    data = contents(project).content(entry)
    own = project.root / path
    if own.is_file() and own.stat().st_size == len(data) and own.read_bytes() == data:
        return own
    copy = scratch / own.name
    copy.write_bytes(data)
    copy.chmod(0o400)
    return copy
