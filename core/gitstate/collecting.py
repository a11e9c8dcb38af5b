"""Dropping the saved states that nothing names, and the objects that only they need.

A file that the user's repository still has stays, as it usually costs nothing. What is needed of
all the others goes into one pack.
"""

import json
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..disk import TEMPORARY_PREFIX, sync_all
from ..model.errors import StoreError
from ..stages import reach
from .index import items_in
from .objects import HASHES, SavedObjects, names_in, packs_in, with_alternates
from .program import Git, GitError, lines
from .purged import needed_by, objects_without
from .state import HEAD, OBJECT_ID, REPOSITORY, SHALLOW, Changes
from .store import StateStore, refs_in

OWN_PACK = "kept"
# Collecting walks all of history, so on its own it waits for this much.
STALE_BYTES = 16 << 20
STALE_FILES = 2000
STALE_PACKS = 30
LEFTOVER_SECONDS = 3600


@dataclass
class _Needed:
    store: StateStore
    purged: Sequence[str]
    texts: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    shallow: set[str] = field(default_factory=set)

    def add(self, id: str) -> None:
        for document in map(json.loads, self._unseen([id])):
            if "series" in document:
                for changes in document["series"]:
                    self.add_changes(changes)
            else:
                self._add_state(document)

    def add_changes(self, changes: Changes) -> None:
        self._add_items((name, value) for name, change in changes.items() for value in change)
        for state in filter(None, changes.get(REPOSITORY, ())):
            self.add(state)

    def _add_state(self, document: dict[str, Any]) -> None:
        """Most parts are shared with other states, and are read once."""
        self._add_items([(HEAD, document[HEAD])])
        for part in self._unseen([document["items"]]):
            self._add_items(json.loads(part).items())
        for part in self._unseen(document["refs"]):
            self._add_items(refs_in(part).items())
        self._add_items(items_in(self._unseen(document["index"] or ())).items())

    def _unseen(self, ids: Iterable[str]) -> Iterator[str]:
        for id in ids:
            if id not in self.texts:
                self.texts.add(id)
                try:
                    yield self.store.get(id)
                except StoreError as error:
                    # One that is missing or damaged is of no use. Any other fault may pass.
                    cause = error.__cause__
                    if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
                        raise
                    logging.warning("%s", error)

    def _add_items(self, items: Iterable[tuple[str, str | None]]) -> None:
        every = list(items)
        self.objects |= needed_by(every, self.purged)
        for value in (value for name, value in every if name == SHALLOW):
            self.shallow.update(OBJECT_ID.findall(value or ""))


@dataclass
class Collector:
    store: StateStore
    named: Callable[[], Iterable[str]]
    """The states and changes that the database names."""
    sources: Sequence[Path]
    """The `objects` folders of the user's repositories."""
    purged: Sequence[str]

    def is_worthwhile(self) -> bool:
        stale = [path for saved in self._repositories() for path in self._stale(saved)]
        own = sum(_size(path) for path in stale if path.name.startswith(OWN_PACK))
        return (
            sum(map(_size, stale)) - own > max(STALE_BYTES, own)
            or sum(path.suffix == ".pack" for path in stale) > STALE_PACKS
            or len(stale) + len(names_in(self.store.texts)) > self.store.texts_kept + STALE_FILES
        )

    def collect(self, erasing: bool) -> None:
        """Hooks go on meanwhile. If one saves more, this gives up, unless it is `erasing`."""
        if self.store.path.is_dir() and not self._attempt(erasing) and erasing:
            with self.store.lock:
                self._attempt(erasing)

    def _attempt(self, erasing: bool) -> bool:
        store = self.store
        with suppress(StoreError):  # the next look reports it
            store.wait_for_copies()
        with store.lock:
            additions, texts = store.additions, names_in(store.texts)
            is_saving = any(lease.all_objects for lease in store.leases())
        needed = self._needed()
        unwanted = [store.texts / name for name in texts if name not in needed.texts]
        for saved in self._repositories() if erasing or not is_saving else ():
            unwanted += self._repack(saved, needed, erasing)
        reach("git.repacked")
        with store.lock:
            if store.additions != additions:
                return False
            for path in (*unwanted, *self._leftovers()):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
            store.texts_kept = len(needed.texts)
            for saved in self._repositories():
                saved.forget()
        return True

    def _needed(self) -> _Needed:
        needed, store = _Needed(self.store, self.purged), self.store
        # The leases first: one is let go only after the database has what it held.
        leases = store.leases()
        leased = [id for lease in leases for id in lease.documents]
        for id in filter(
            None, [*leased, *map(store.reported, names_in(store.marks)), *self.named()]
        ):
            needed.add(id)
        for lease in leases:
            needed.add_changes(lease.changes)
        return needed

    def _repack(self, saved: SavedObjects, needed: _Needed, erasing: bool) -> list[Path]:
        """Returns the files that are now of no use."""
        if not (stale := self._stale(saved)):
            return []
        folder = saved.objects / "pack"
        kept = set(packs_in(folder)) - {path.stem for path in stale}  # a pack needs both its files
        options = "--quiet", "--non-empty", "--delta-base-offset", "--threads=1"
        command = "pack-objects", *options, *(f"--keep-pack={name}.pack" for name in kept)
        try:
            git, tips = _cut_at(saved, needed.shallow), saved.git.types(needed.objects)
            if self.purged:
                listed = objects_without(git, tips, self.purged)
                made = git(*command, str(folder / OWN_PACK), given=listed)
            else:
                walk = "--revs", "--missing=allow-any"
                made = git(*command, *walk, str(folder / OWN_PACK), given=lines(tips))
        except GitError as error:
            logging.error("git's saved objects cannot be packed: %s", error)
            return stale if erasing and self.purged else []  # a purge must hold all the same
        new = {folder / f"{OWN_PACK}-{id}{end}" for id in made.split() for end in (".pack", ".idx")}
        sync_all([*new, folder])
        return [path for path in stale if path not in new]

    def _repositories(self) -> list[SavedObjects]:
        return [self.store.objects(h) for h in HASHES if (self.store.path / f"{h}.git").is_dir()]

    def _stale(self, saved: SavedObjects) -> list[Path]:
        """The files that the user's repository no longer has. A pack's index comes before it."""
        sources = [] if self.purged else [e for top in self.sources for e in with_alternates(top)]
        stale = []
        for folder in names_in(saved.objects):
            theirs = {name for source in sources for name in names_in(source / folder)}
            ours = (name for name in sorted(names_in(saved.objects / folder)) if name not in theirs)
            stale += [
                saved.objects / folder / n for n in ours if not n.startswith(TEMPORARY_PREFIX)
            ]
        return stale

    def _leftovers(self) -> Iterator[Path]:
        """What a killed daemon left."""
        if not self.store.copying:
            yield from self.store.path.glob(f"*.git/objects/*/{TEMPORARY_PREFIX}*")
        for path in self.store.path.glob(f"{TEMPORARY_PREFIX}*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
                    yield path


def _cut_at(saved: SavedObjects, shallow: set[str]) -> Git:
    """git, told where history ends. A clone that was shallow may have been deepened since."""
    if not (held := saved.git.types(shallow)):
        return saved.git
    listed = saved.git("rev-list", "--no-walk", "--parents", "--stdin", given=lines(held))
    commits = [line.split() for line in listed.splitlines()]
    known = saved.git.types(parent for each in commits for parent in each[1:])
    ends = (commit for commit, *parents in commits if not set(parents) <= set(known))
    (path := saved.path / "history-ends").write_text(lines(ends))
    return saved.git.using(GIT_SHALLOW_FILE=str(path))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
