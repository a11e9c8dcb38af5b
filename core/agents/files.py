"""Reading and writing the agents' own files."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..disk import sync, sync_descriptors
from ..model.errors import AgentError, ConfigError, RefusedError
from ..model.home import Home
from .base import PluginLink, SettingsEdit


def read_settings(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error


def apply_edit(edit: SettingsEdit) -> None:
    """Apply a planned edit atomically. The file keeps its mode, and a symlink stays a symlink."""
    if edit.after != edit.before:
        _rewrite(edit)
    if edit.plugin and edit.plugin.files:
        Home.default().create()
        write_changed(edit.plugin.files)
    if edit.new_link:
        _relink(edit.new_link)
    for folder in edit.leftovers:
        try:
            shutil.rmtree(folder)
        except OSError as error:
            raise ConfigError(f"{folder} cannot be removed: {error.strerror}.") from error


def _rewrite(edit: SettingsEdit) -> None:
    if read_settings(edit.path) != edit.before:
        raise RefusedError(f"{edit.path} changed in the meantime.", "Run the command again.")
    target = edit.path.resolve()
    if edit.before is not None and not os.access(target, os.W_OK):
        raise ConfigError(f"{edit.path} is read-only.", "Make it writable, or edit it by hand.")
    try:
        if edit.after is None:
            target.unlink()
        else:
            _replace(target, edit.after)
    except OSError as error:
        raise ConfigError(f"{edit.path} cannot be written: {error.strerror}.") from error


def _relink(link: PluginLink) -> None:
    try:
        if link.before:
            link.path.unlink()
        if link.after:
            link.path.parent.mkdir(parents=True, exist_ok=True)
            link.path.symlink_to(link.after)
    except OSError as error:
        hint = "The hooks are as you asked. This link is only for /turntree."
        raise ConfigError(f"{link.path} cannot be changed: {error.strerror}.", hint) from error
    with suppress(OSError):  # it goes only if it is empty
        link.path.parent.rmdir()


def write_changed(files: Mapping[Path, bytes]) -> None:
    for path, data in files.items():
        if read_settings(path) != data:
            write_private(path, data)


def write_private(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write a whole file for an agent, at once or in pieces, readable by its owner alone."""
    try:
        _replace(path, data)
    except OSError as error:
        raise AgentError(f"{path} cannot be written: {error.strerror}.") from error


def own_folder(agent: str) -> Path:
    """Where turntree keeps the files that it hands to an agent."""
    home = Home.default()
    home.create()
    return home.path / "agents" / agent


def _replace(path: Path, data: bytes | Iterable[bytes]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".turntree-")
    try:
        with open(descriptor, "wb") as file:
            if path.exists():
                old = path.stat()
                if os.geteuid() == 0:
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            sync_descriptors([descriptor])
        os.replace(draft, path)
        sync(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)
