"""Saving one checkout's state: `read` while the agent waits, and `save` afterwards."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..stages import reach
from . import index
from .objects import names_in
from .program import Git, GitError
from .purged import copy_without, needed_by
from .reading import Reading, RepositoryReader
from .state import CONFIG, FILE, State
from .store import StateStore


class Saver:
    def __init__(self, root: Path, store: StateStore, purged: Sequence[str] = ()) -> None:
        self.root, self.store, self.purged = root, store, purged
        self.reader = RepositoryReader(root)
        self.latest: State | None = None
        self._lease = store.lease()
        self._unsaved: tuple[Reading | None] | None = None
        self._read: object = ()
        """What the latest reading held, so that an equal one costs nothing more."""
        self._index: tuple[object, tuple[str, ...] | None] = None, None
        self._config: tuple[str, dict[str, str]] = "", {}

    def read(self, thorough: bool = False) -> bool:
        """Read the state and hold its objects. Returns whether there is something to `save`."""
        if thorough and self.latest and (self.latest.index is None or self._is_lost(self.latest)):
            self._read, self._index = (), (None, None)
        try:
            self.store.check_copies()
            if not (thorough or self._unsaved or self.reader.may_have_changed()):
                return False
            reading = self.reader.read(thorough)
            reach("git.read")
            summary = reading and replace(reading, index={})
            if reading and not self.purged and (thorough or summary != self._read):
                with self.store.lock:
                    self.store.additions += 1
                    self._lease.all_objects = True
                    self.store.objects(reading.hash).take(reading.objects)
        except BaseException:
            self.reader.forget()
            self._read = ()
            raise
        if summary != self._read or self._unsaved:
            self._read, self._unsaved = summary, (reading,)
        if self._unsaved is None:
            self._lease.all_objects = False
            return False
        if self.purged:  # its objects are safe only once they are copied
            self.save()
        return True

    def save(self) -> State | None:
        if self._unsaved:
            (reading,) = self._unsaved
            with self.store.lock:
                self.latest = self._save(reading) if reading else None
                self._lease = self.store.lease(self.latest.id if self.latest else None)
            self._unsaved = None
        return self.latest

    def _is_lost(self, state: State) -> bool:
        """As when the data folder has been deleted."""
        return not self.store.has(state.id)

    def _save(self, reading: Reading) -> State:
        (saved := self.store.objects(reading.hash)).prepare()
        git = saved.git
        if (config := reading.items.get(f"{FILE}config", "")) != self._config[0]:
            self._config = config, _settings(git, config.partition(" ")[2])
        if (checksums := reading.checksums) != self._index[0] or not self.latest:
            try:
                parts = self.store.put_index(index.listing(reading.index, git, reading.hash))
            except GitError as error:
                logging.warning("The index of %r is not saved. %s", self.root, error)
                parts = None
            self._index = checksums, parts
        items, parts = reading.items | self._config[1], self._index[1]
        facts = reading.operation, reading.created, reading.linked, reading.hash
        state = State("", items, parts, *facts)
        if self.purged:
            self._copy_objects(state, git)
        reach("git.saving")
        return self.store.save(state)

    def _copy_objects(self, state: State, saved: Git) -> None:
        store, earlier = self.store, self.latest
        if earlier:
            items = [
                (name, new) for name, (_, new) in store.changes_between(earlier, state).items()
            ]
        else:
            items = [*state.items.items(), *store.index_of(state).items()]
            reported = filter(None, map(store.reported, names_in(store.marks)))
            earlier = next((store.load(id) for id in reported if store.has(id)), state)
        wanted, held = needed_by(items, self.purged), needed_by(earlier.items.items(), ())
        store.additions += 1
        copy_without(Git.of_user(self.root, os.environ), saved, wanted, held, self.purged)


def state_now(root: Path, store: StateStore, purged: Sequence[str] = ()) -> State | None:
    saver = Saver(root, store, purged)
    saver.read()
    return saver.save()


def _settings(git: Git, config: str) -> dict[str, str]:
    try:
        listed = git("config", "--file", "-", "--no-includes", "--list", "-z", given=config)
    except GitError as error:
        logging.warning("git's settings are saved only as a file. %s", error)
        return {}
    settings: dict[str, str] = {}
    for entry in listed.split("\0")[:-1]:
        key, has_value, value = entry.partition("\n")
        settings[CONFIG + key] = (
            f"{settings.get(CONFIG + key, '')}{value if has_value else 'true'}\0"
        )
    return settings
