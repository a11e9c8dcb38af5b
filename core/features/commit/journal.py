"""A commit in progress, on disk, so that it can be finished or taken back after a crash.

It holds git's `index.lock` throughout, as `git commit` does. The branch moves with each commit.
Only when all are made does the journal get its `changes`, and the new index replace the old.
"""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ...disk import replace_file, store_errors
from ...gitstate.state import HEAD, Changes
from ...model.errors import StoreError
from ...model.home import Home
from ...model.review import ChangedLines
from ...processes import Process
from ...stages import reach
from .repository import Repository

REFLOG_ACTION = "commit (turntree)"
"""Tells these commits from the user's own, and still reads as new work."""


class Journal(Struct, kw_only=True):
    id: str
    """The operation's."""
    folder: str
    summary: str
    safety: str
    ref: str
    base: str | None
    lines: tuple[ChangedLines, ...]
    """What to accept."""
    processes: list[Process]
    """The client, and the `git commit` that it last started."""
    changes: Changes | None = None

    def save(self, home: Home) -> None:
        data = json.dumps(msgspec.to_builtins(self)).encode()
        with store_errors("note the commit"):
            (path := journal_path(home, self.folder, self.id)).parent.mkdir(0o700, True, True)
            replace_file(path, data, durable=True)

    @staticmethod
    def load(path: Path) -> "Journal | None":
        with store_errors("read the note of a commit"), suppress(FileNotFoundError):
            try:
                return msgspec.convert(json.loads(path.read_bytes()), Journal)
            except ValueError as error:
                raise StoreError(f"{path} is damaged: {error}.", "Delete it.") from error
        return None


def journal_path(home: Home, folder: str, id: str) -> Path:
    return home.folder_state(folder) / "commits" / f"{id}.json"


def all_journals(home: Home) -> list[Path]:
    return list(home.path.glob(str(journal_path(home, "*", "*").relative_to(home.path))))


class Workplace:
    """The files that one `commit` has in git's folder while it runs."""

    def __init__(self, repository: Repository, id: str) -> None:
        self.folder = repository.folder / f"turntree-commit-{id}"
        self.commit_index, self.next_index = self.folder / "index", self.folder / "next-index"
        self.index, self._lock = repository.folder / "index", repository.folder / "index.lock"
        self._mark = f"turntree commit {id}\n".encode()

    def lock(self) -> bool:
        try:
            with open(self._lock, "xb") as file:
                file.write(self._mark)
        except FileExistsError:
            return False
        return True

    def holds_lock(self) -> bool:
        with suppress(FileNotFoundError), open(self._lock, "rb") as file:
            return file.read(len(self._mark)) == self._mark
        return False

    def release(self) -> None:
        if self.holds_lock():
            self._lock.unlink()
        shutil.rmtree(self.folder, ignore_errors=True)  # an interrupted hook may still write there


def conclude(
    home: Home, root: Path, journal: Journal, env: Mapping[str, str], *, at_once: bool = False
) -> None:
    """Install the new index or, without `changes`, take the commits back. Safe to repeat.

    If someone has removed the lock since a crash, git is theirs again and stays as it is.
    """
    repository = Repository(root, env)
    place = Workplace(repository, journal.id)
    if journal.changes and place.next_index.exists():
        if place.holds_lock():
            os.replace(place.next_index, place.index)
            reach("commit.indexed")
        else:
            journal.changes = None
            journal.save(home)
    if not journal.changes and (at_once or place.holds_lock()):
        _take_back(repository, journal.ref, journal.base)
    place.release()


def _take_back(repository: Repository, ref: str, base: str | None) -> None:
    tip = repository.commit_at(ref)
    is_elsewhere = ref == HEAD and repository.head()[0] != HEAD
    if tip and tip != base and repository.descends(tip, base) and not is_elsewhere:
        change = (ref, base, tip) if base else ("-d", ref, tip)
        command = "update-ref", "-m", f"{REFLOG_ACTION}: taken back", "--no-deref", *change
        repository.git("-c", f"core.hooksPath={os.devnull}", *command)
