"""A project's saved git states. They are kept apart from its snapshots, and are never shared.

Each text is a compressed file named by its hash. Long lists are cut into parts at places that
depend only on the entries there, so a change to one entry stores one new part.
"""

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import zstandard

from ..disk import replace_file, store_errors, sync_all
from ..model.errors import StoreError
from . import index
from .objects import SavedObjects
from .program import Git
from .state import HEAD, REFS, REPOSITORY, SHALLOW, Changes, State, difference, target_of

LEAST_PART = 8192
# A part ends at an entry whose object id starts like this: one ref in 256, or one file in 2,048.
_REFS_END = re.compile(r" 00[0-9a-f]{38,62}\0")
_INDEX_END = re.compile(r" 00[01][0-9a-f]{37,61} 0\t[^\0]*\0")


@dataclass(eq=False)
class Lease:
    """Keeps states and changes that no checkpoint names yet, for as long as it is referred to."""

    documents: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=dict)
    all_objects: bool = False
    """For a state that has been read, while it is not yet known which objects it needs."""


class StateStore:
    _open: "WeakValueDictionary[Path, StateStore]" = WeakValueDictionary()
    _opening = threading.Lock()

    def __init__(self, path: Path) -> None:
        self.path, self.texts, self.marks = path, path / "texts", path / "reported"
        self.lock = threading.RLock()
        """Held while adding to the store, and while deleting from it."""
        self.additions = 0
        """Tells a cleanup that more has come to be needed since it began."""
        self.texts_kept = 0
        """How many the last cleanup left."""
        self._leases: WeakSet[Lease] = WeakSet()
        self._leasing = threading.Lock()
        self._objects: dict[str, SavedObjects] = {}
        self._unsynced: set[str] = set()

    @classmethod
    def at(cls, path: Path) -> "StateStore":
        """The one instance that a project's folders share."""
        with cls._opening:
            if (store := cls._open.get(path)) is None:
                store = cls._open[path] = cls(path)
            return store

    @property
    def copying(self) -> bool:
        return any(each.copying for each in list(self._objects.values()))

    def objects(self, hash: str) -> SavedObjects:
        if hash not in self._objects:
            new = SavedObjects(self.path / f"{hash}.git", hash, self._unsynced)
            self._objects.setdefault(hash, new)
        return self._objects[hash]

    def readable(self, state: State, root: Path) -> Git:
        """git, for reading this state's objects: the saved ones, unless they are yet to come."""
        if self.copying:
            return Git.of_user(root, os.environ).using(GIT_INDEX_FILE=str(self.path / "no-index"))
        git = self.objects(state.hash).git
        if not (shallow := state.items.get(SHALLOW)):
            return git
        path = self.path / f"shallow-{_name(data := os.fsencode(shallow.partition(' ')[2]))}"
        if not path.exists():
            with store_errors("read git's saved objects"):
                replace_file(path, data)
        return git.using(GIT_SHALLOW_FILE=str(path))

    def lease(self, *documents: str | None, changes: Changes | None = None) -> Lease:
        lease = Lease([each for each in documents if each], changes or {})
        with self._leasing:
            self._leases.add(lease)
        return lease

    def leases(self) -> list[Lease]:
        with self._leasing:
            return list(self._leases)

    def has(self, id: str) -> bool:
        return (self.texts / id).is_file()

    def unsaved_refs(self, changes: Changes, hash: str) -> dict[str, str]:
        """The new values of refs whose objects are not here, as when a ref was already broken."""
        named = ((name, new) for name, (_, new) in changes.items() if name.startswith(REFS))
        refs = {name: new for name, new in named if new and not target_of(new)}
        if self.copying:
            return {}
        held = self.objects(hash).git.types(refs.values())
        return {name: value for name, value in refs.items() if value not in held}

    def wait_for_copies(self) -> None:
        with store_errors("save git's objects"):
            for each in list(self._objects.values()):
                each.wait()

    def check_copies(self) -> None:
        """Raise the error of a copy in the background that has failed."""
        for each in list(self._objects.values()):
            each.check_copies()

    def flush(self) -> None:
        paths = list(self._unsynced)
        with store_errors("save git's state"):
            sync_all(paths)
        self._unsynced.difference_update(paths)

    def save(self, state: State) -> State:
        """Returns the state with its id."""
        refs = sorted(name for name in state.items if name.startswith(REFS))
        listed = "".join(f"{name} {state.items[name]}\0" for name in refs)
        rest = {n: v for n, v in state.items.items() if n != HEAD and not n.startswith(REFS)}
        document = vars(state) | {
            "id": None,
            "items": self.put(json.dumps(rest, sort_keys=True)),
            HEAD: state.items[HEAD],
            "refs": [self.put(part) for part in _parts(listed, _REFS_END)],
        }
        return replace(state, id=self.put(json.dumps(document)))

    def load(self, id: str) -> State:
        fields = self.document(id)
        items = refs_in("".join(map(self.get, fields.pop("refs")))) | self.document(fields["items"])
        items[HEAD] = fields.pop(HEAD)
        parts = None if fields["index"] is None else tuple(fields["index"])
        fields.update(id=id, items=items, index=parts)
        return State(**fields)

    def save_changes(self, series: list[Changes]) -> str:
        return self.put(json.dumps({"series": series}))

    def load_changes(self, id: str) -> list[Changes]:
        series = self.document(id)["series"]
        return [{name: (old, new) for name, (old, new) in each.items()} for each in series]

    def index_of(self, state: State) -> dict[str, str]:
        return index.items_in(map(self.get, state.index or ()))

    def changes_between(self, old: State | None, new: State | None) -> Changes:
        if old is None or new is None:
            ids = old.id if old else None, new.id if new else None
            return {REPOSITORY: ids} if old or new else {}
        changes = difference(old.items, new.items)
        if old.index is not None and new.index is not None and old.index != new.index:
            shared = set(old.index) & set(new.index)
            before, after = (
                index.items_in(self.get(part) for part in parts if part not in shared)
                for parts in (old.index, new.index)
            )
            changes |= difference(before, after)
        return changes

    def reported(self, folder: str) -> str | None:
        """The state that a folder's rows account for. Empty without git, and None if unknown."""
        try:
            return (self.marks / folder).read_text("latin-1")
        except FileNotFoundError:
            return None

    def note_reported(self, folder: str, id: str) -> None:
        if self.reported(folder) != id:
            self.marks.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self.marks / folder, id.encode())

    def put_index(self, listing: str) -> tuple[str, ...]:
        return tuple(map(self.put, _parts(listing, _INDEX_END)))

    def put(self, text: str) -> str:
        data = os.fsencode(text)
        path = self.texts / _name(data)
        with self.lock:
            self.additions += 1
            if not (path.exists() and path.stat().st_size):  # a power cut can leave it empty
                self.texts.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(path, zstandard.compress(data, 1))
                self._unsynced.update((str(path), str(self.texts), str(self.path)))
        return path.name

    def get(self, id: str) -> str:
        try:
            data = zstandard.decompress((self.texts / id).read_bytes())
        except (OSError, zstandard.ZstdError) as error:
            raise _unreadable(getattr(error, "strerror", error)) from error
        if _name(data) != id:
            raise _unreadable("its content has changed")
        return os.fsdecode(data)

    def document(self, id: str) -> dict[str, Any]:
        return dict(json.loads(self.get(id)))


def refs_in(part: str) -> dict[str, str]:
    return dict(ref.split(" ", 1) for ref in part.split("\0")[:-1])


def _unreadable(cause: object) -> StoreError:
    return StoreError(f"A saved state of git cannot be read: {cause}.", "Go ahead without git.")


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _parts(entries: str, ending: re.Pattern[str]) -> Iterator[str]:
    start = 0
    while start < len(entries):
        found = ending.search(entries, start + LEAST_PART)
        end = found.end() if found else len(entries)
        yield entries[start:end]
        start = end
