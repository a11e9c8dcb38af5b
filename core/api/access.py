"""A folder's way to the database, the object store and the daemon. Not public."""

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast

import msgspec

from ..db import schema
from ..db.reader import Reader
from ..db.tree import files_of, find_checkpoint
from ..db.usage import UNPRICED
from ..features.history.requests import PriceCalls
from ..features.record.requests import ReadWorkingFiles, RecogniseFolder
from ..model.config import Config, load_config
from ..model.errors import PATHS_HINT, DaemonError, NotFoundError, RefusedError
from ..model.events import Event
from ..model.home import Home
from ..model.records import Checkpoint, Folder
from ..model.reports import Progress
from ..protocol.client import Client, Exchange
from ..protocol.requests import Request, Result, Settle, Status, Subscribe
from ..workspace.known_roots import moved_from, root_for
from ..workspace.names import real_path
from .checking import wrong

if TYPE_CHECKING:
    from ..objects.store import ObjectStore

Front = TypeVar("Front", bound="Connected")
OnProgress = Callable[[Progress], None]
AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]

SETTLE_SECONDS = 3
UNSETTLED = "The daemon is busy, so the latest checkpoints may be missing."
EVENT_TYPES = (
    *("started", "checkpoint", "stopped", "session", "run", "conversation", "restored"),
    *("changed", "agent", "measured", "stored", "problem"),
)


class Subscription:
    """Events as they happen. Iterating blocks; `close` ends it, from any thread."""

    def __init__(self, exchange: Exchange, types: tuple[str, ...] = ()) -> None:
        self._types = types
        self._exchange = exchange
        self._updates = iter(exchange)
        next(self._updates, None)  # the daemon's word that nothing from now on will be missed

    def __iter__(self) -> Iterator[Event]:
        events = (msgspec.convert(update, Event) for update in self._updates)
        return (event for event in events if not self._types or event.type in self._types)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exchange.close()


class Access:
    def __init__(self, directory: Path, home: Home) -> None:
        if not directory.is_dir():
            raise NotFoundError(f"{directory} is not a folder.")
        self.home = home
        self.waits = True
        """Whether `catch_up` does anything. See `unwaiting`."""
        self.client = Client(home)
        self.reader = Reader(home.database)
        if (self.reader.version() or schema.VERSION) < schema.VERSION:
            self.client.call(Settle())  # the daemon migrates as it starts
        self._directory = real_path(directory)
        self.root = root_for(self.reader, self._directory)
        if self.folder is None and moved_from(self.reader, self.root):
            self.call(RecogniseFolder())

    @cached_property
    def config(self) -> Config:
        return load_config(self.home, self.root)

    @property
    def folder(self) -> Folder | None:
        """None until something has been recorded here."""
        return self.reader.first(Folder, root=str(self.root))

    @property
    def project(self) -> str:
        """The project's id, or one that matches nothing."""
        return folder.project if (folder := self.folder) else ""

    @cached_property
    def store(self) -> "ObjectStore":
        from ..objects.store import ObjectStore  # pygit2 is slow to import

        if not self.project:
            raise NotFoundError(f"Nothing has been recorded in {self.root}.")
        return ObjectStore(self.home.store(self.project))

    def call(self, request: Request[Result], progress: OnProgress | None = None) -> Result:
        """Ask the daemon to do something in this folder."""
        return self.client.call(request, self.root, progress)

    def find(self, name: str) -> Checkpoint:
        """What `@` or a branch's name means depends on hooks that have only just returned."""
        self.catch_up()
        return find_checkpoint(self.reader, self.folder, name)

    def snapshot(self, checkpoint: str | None, progress: OnProgress | None = None) -> str:
        """A checkpoint's files or, given None, the files as they are now."""
        if checkpoint is None:
            return self.call(ReadWorkingFiles(), progress).snapshot
        return files_of(self.find(checkpoint))

    def relative(self, path: AnyPath) -> str:
        """A path as typed, as the project knows it.

        As in git's `HEAD:path`, it starts from the root unless it begins with `.` or `..`.
        """
        if not isinstance(path, str | os.PathLike):
            raise wrong("path", "str or Path", path)
        path = os.fspath(path)
        if not path or "\0" in path:
            raise RefusedError(f"{path!r} is not a path.", PATHS_HINT)
        start = self._directory if path.split("/")[0] in (".", "..") else self.root
        absolute = Path(os.path.normpath(start / path))
        for candidate in (absolute, real_path(absolute.parent) / absolute.name):
            if candidate.is_relative_to(self.root):
                return str(candidate.relative_to(self.root))
        raise RefusedError(f"{path} is outside the project, {self.root}.", PATHS_HINT)

    def relatives(self, paths: Paths) -> tuple[str, ...]:
        """A lone path is one path, and not a path for each of its letters."""
        alone = isinstance(paths, str | bytes) or not isinstance(paths, Iterable)
        return tuple(map(self.relative, cast(Iterable[AnyPath], [paths] if alone else paths)))

    def settle(self) -> bool:
        """Wait, briefly, until what the daemon has seen is readable. False if it is still busy."""
        try:
            answer = self.client.ask(Settle(), self.root, timeout=SETTLE_SECONDS)
            if answer is None and self._left_midway():
                self.call(Settle())
        except DaemonError:
            return False
        return True

    def catch_up(self) -> None:
        """Call it before reading: a hook returns before its checkpoint is written."""
        if self.waits and not self.settle():
            warnings.warn(UNSETTLED, RuntimeWarning, stacklevel=2)

    def price_calls(self) -> None:
        """Have the cost of any new model calls estimated. Call it before reading costs."""
        self.catch_up()
        if self.reader.value(f"SELECT 1 FROM model_calls WHERE {UNPRICED} LIMIT 1"):
            self.client.call(PriceCalls())

    def subscribe(self, types: tuple[str, ...] = ()) -> Subscription:
        for each in types:
            if each not in EVENT_TYPES:  # it would wait for ever
                known = f"The types are: {', '.join(EVENT_TYPES)}."
                raise RefusedError(f"There is no event of the type {each!r}.", known)
        self.client.call(Status())
        return Subscription(self.client.open(Subscribe()), types)

    def _left_midway(self) -> bool:
        """Whether there is work that only the next daemon can put right."""
        return bool(
            self.home.running_mark.exists()
            or self.home.missed_hooks.exists()
            or self.reader.value("SELECT 1 FROM sessions WHERE state IN ('running', 'paused')")
        )


class Connected:
    """The base of the API's classes."""

    _access: Access


def access(connected: Connected) -> Access:
    """The way in for turntree's own front ends, to what the public API leaves out."""
    return connected._access


def unwaiting(connected: Front) -> Front:
    """The same project, read as it stands: for those who follow events, or have just settled."""
    twin = copy.copy(connected)
    twin._access = copy.copy(connected._access)
    twin._access.waits = False
    return twin
