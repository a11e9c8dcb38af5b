"""Validating imported sessions. They are untrusted, so all is checked before any is stored."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import msgspec

from ...model.agents import TITLES
from ...model.config import MEGABYTE, Config
from ...model.errors import RefusedError, StoreError
from ...objects.listings import Node, read_listing, read_root
from ...objects.snapshots import check_path
from ...objects.store import TREE_MODE, ObjectStore
from ...text import legible_name
from . import records as layout
from .records import IDENTIFIER, SessionRecords

DEPTH_LIMIT = 200
OBJECT_LIMIT = 512 * MEGABYTE
INFLATION_LIMIT = 8

_INFLATED = "unpacked, it is far over sharing.max_mb"
_OBJECT = re.compile(r"[0-9a-f]{40}")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_NATIVE_ID = re.compile(r"\w[\w.-]{0,200}")
# The other ways in which macOS and Windows file systems spell `.git`.
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]|[. ]+$")


class _Manifest(msgspec.Struct):
    format: int


def inspect(store: ObjectStore, commit: str, config: Config) -> list[SessionRecords]:
    """The sessions in a commit that came from elsewhere. Raises `RefusedError`."""
    with _refusing():
        inspector = _Inspector(store, config)
        return [inspector.session(raw.hex()) for raw in sessions_in(store, commit).values()]


def sessions_in(store: ObjectStore, commit: str) -> dict[bytes, bytes]:
    """Each session's id, with its tree."""
    with _refusing():
        top = _entries(store, store.read(commit)[1][5:45].decode())
        _require(layout.MANIFEST in top, "it was not made by turntree")
        manifest = top[layout.MANIFEST].hex()
        _require(store.blob_size(manifest) < MEGABYTE, "its manifest is too large")
        version = msgspec.json.decode(store.read_blob(manifest), type=_Manifest).format
        if version > layout.FORMAT:
            raise RefusedError(
                f"This is in format {version}, and this turntree reads up to {layout.FORMAT}.",
                "Upgrade turntree.",
            )
        return _entries(store, top[layout.SESSIONS].hex())


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (StoreError, ValueError, KeyError, RecursionError, msgspec.MsgspecError) as error:
        cause = str(error).rstrip(".")
        raise RefusedError(f"This cannot be imported: {cause}.", "Nothing was stored.") from error


class _Inspector:
    def __init__(self, store: ObjectStore, config: Config) -> None:
        self._store = store
        self._file_limit = config.recording.max_files
        self._room = self._limit = config.sharing.max_mb * MEGABYTE * INFLATION_LIMIT
        self._sizes: dict[str, int] = {}
        self._trees: dict[str, tuple[int, int]] = {}
        self._nodes: set[Node] = set()

    def session(self, tree: str) -> SessionRecords:
        blob = _entries(self._store, tree)[layout.RECORDS].hex()
        self._blob(blob)
        fields = json.loads(self._store.read_blob(blob), parse_int=_integer)
        records = layout.from_document(fields)
        _check_records(records)
        for snapshot in records.snapshots():
            self._snapshot(snapshot)
        for transcript in records.transcripts:
            for name, blobs in transcript.files.items():
                if name:
                    check_path(name)
                self._spend(sum(map(self._blob, blobs)))
        return records

    def _snapshot(self, snapshot: str) -> None:
        _require(_OBJECT.fullmatch(snapshot), "a snapshot's id is malformed")
        files, size = self._tree(snapshot, 0)
        _require(files <= self._file_limit, "it has more files than recording.max_files")
        _require(size <= self._limit, _INFLATED)
        node, _ = read_root(self._store, snapshot)
        self._names(Node(node.files, node.exceptions), "")

    def _tree(self, tree: str, depth: int) -> tuple[int, int]:
        """The file count and bytes of a tree when checked out. A small pack can expand hugely."""
        _require(depth <= DEPTH_LIMIT, "its folders are nested too deeply")
        if tree not in self._trees:
            self._take(tree)
            entries = self._store.read_tree(tree)
            _require(len({e[1] for e in entries}) == len(entries), "a folder has a name twice")
            totals = [
                self._tree(raw.hex(), depth + 1)
                if mode == TREE_MODE
                else (1, self._blob(raw.hex()))
                for mode, _, raw in entries
            ]
            self._trees[tree] = sum(t[0] for t in totals), sum(t[1] for t in totals)
        return self._trees[tree]

    def _names(self, node: Node, folder: str) -> None:
        if node in self._nodes:
            return
        self._nodes.add(node)
        listing = read_listing(self._store, node)
        for name, entry in listing.entries.items():
            path = folder + name
            check_path(path)
            os.fsencode(name)
            hidden_git = _IGNORABLE.sub("", name).lower() in (".git", "git~1")
            _require(not hidden_git, f"it holds '{legible_name(path)}'")
            privileged = entry.blob and entry.mode & (stat.S_ISUID | stat.S_ISGID)
            _require(not privileged, f"'{legible_name(path)}' is a set-user-id program")
            if name in listing.folders:
                self._names(listing.folders[name], f"{path}/")

    def _blob(self, identifier: str) -> int:
        _require(_OBJECT.fullmatch(identifier), "an object's id is malformed")
        if identifier not in self._sizes:
            _require(self._store.kind(identifier) == "blob", "a file is not a blob")
            self._sizes[identifier] = self._take(identifier)
        return self._sizes[identifier]

    def _take(self, identifier: str) -> int:
        size = self._store.blob_size(identifier)
        _require(size <= OBJECT_LIMIT, f"it holds an object over {OBJECT_LIMIT // MEGABYTE} MB")
        self._spend(size)
        return size

    def _spend(self, size: int) -> None:
        self._room -= size
        _require(self._room >= 0, _INFLATED)


def _check_records(records: SessionRecords) -> None:
    session, runs, checkpoints = records.session, records.runs, records.checkpoints
    ids = records.ids()
    _require(all(map(IDENTIFIER.fullmatch, ids)), "an id is malformed")
    _require(len(set(ids)) == len(ids), "an id is used twice")
    owners = {each.session for group in (runs, checkpoints, records.calls) for each in group}
    _require(owners <= {session.id}, "it has records of another session")
    times = [session.created_at, session.updated_at, *(each.created_at for each in checkpoints)]
    times += [t for run in runs for t in (run.created_at, run.started_at, run.ended_at) if t]
    _require(all(datetime.fromisoformat(time).tzinfo for time in times), "a time has no zone")
    for conversation in (transcript.conversation for transcript in records.transcripts):
        _require(conversation.agent in TITLES, f"the agent '{conversation.agent}' is unknown here")
        _require(_NATIVE_ID.fullmatch(conversation.native_id), "a conversation's id is malformed")
    heads = filter(None, (checkpoint.git_head for checkpoint in checkpoints))
    _require(all(map(_COMMIT.fullmatch, heads)), "a commit's id is malformed")
    for change in records.changes:
        check_path(change.path)


def _entries(store: ObjectStore, tree: str) -> dict[bytes, bytes]:
    return {name: raw for _, name, raw in store.read_tree(tree)}


def _integer(digits: str) -> int:
    _require(len(digits) < 19, "a number is out of range")
    return int(digits)


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
