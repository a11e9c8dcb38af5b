"""Sessions on their way out: scanned for secrets first, and then written as git trees."""

import json
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ..model import Session, short
from ..reports import Progress
from ..storage.listings import read_root
from ..storage.objects import TREE_MODE, ObjectStore, object_id
from ..storage.reader import Reader
from ..timeline.diff import is_binary
from . import records as layout
from .copying import Copier
from .leaks import Scan
from .records import SessionRecords, Transcript, gather, pieces

FILE_MODE = b"100644"


class Parcel:
    """`sent` holds the objects that the other side has, which need no second look."""

    def __init__(
        self,
        reader: Reader,
        store: ObjectStore,
        sessions: Sequence[Session],
        sent: Container[str] = (),
    ) -> None:
        self._reader = reader
        self._store = store
        self._sent = sent
        self.sessions = [gather(reader, session) for session in sessions]
        self.scan = Scan()
        # An agent may still be writing, and only what was scanned may leave.
        self._sizes: dict[tuple[str, str], int] = {}

    def inspect(self, progress: Callable[[Progress], None]) -> None:
        seen: set[str] = set()
        for records in self.sessions:
            name = f"session {short(records.session.id)}"
            for transcript in records.transcripts:
                for file in transcript.files:
                    key, size = (transcript.conversation.id, file), 0
                    for piece in pieces(self._reader, *key):
                        size += len(piece)
                        if object_id("blob", piece) not in self._sent:
                            self.scan.read(piece, f"the conversation of {name}")
                    self._sizes[key] = size
            for snapshot, checkpoint in _snapshots(records).items():
                files = read_root(self._store, snapshot)[0].files
                for path, data in self._new_files(files, "", seen) if files else ():
                    if not is_binary(data):
                        self.scan.read(data, f"{path} at {short(checkpoint)}")
                    progress(Progress("Scanning for secrets", len(seen)))
            self.scan.read(_encode(records), f"the records of {name}")

    def write(self, target: ObjectStore, redact: bool, earlier: Mapping[bytes, bytes]) -> str:
        """The tree for a commit. `earlier` are sessions from a previous one, which stay in it."""
        mask = self.scan.mask if redact else _unchanged
        copier = Copier(
            self._store, target, lambda data: data if is_binary(data) else mask(data), self._sent
        )
        sessions = dict(earlier)
        for records in self.sessions:
            tree = self._write_session(records, target, copier, mask)
            sessions[records.session.id.encode()] = bytes.fromhex(tree)
        manifest = target.write_blob(json.dumps({"format": layout.FORMAT}).encode())
        listed = target.write_tree((TREE_MODE, name, raw) for name, raw in sessions.items())
        return target.write_tree(
            [
                _entry(FILE_MODE, layout.MANIFEST, manifest),
                _entry(TREE_MODE, layout.SESSIONS, listed),
            ]
        )

    def _write_session(
        self,
        records: SessionRecords,
        target: ObjectStore,
        copier: Copier,
        mask: Callable[[bytes], bytes],
    ) -> str:
        def blobs_of(transcript: Transcript, file: str) -> list[str]:
            key, blobs = (transcript.conversation.id, file), []
            left = self._sizes[key]
            for piece in pieces(self._reader, *key):
                if left > 0:
                    blobs.append(target.write_blob(mask(piece[:left])))
                left -= len(piece)
            return blobs

        copies = {snapshot: copier.snapshot(snapshot) for snapshot in _snapshots(records)}
        transcripts = [
            replace(each, files={file: blobs_of(each, file) for file in each.files})
            for each in records.transcripts
        ]
        checkpoints = [
            replace(
                each, snapshot=copies.get(each.snapshot or ""), base=copies.get(each.base or "")
            )
            for each in records.checkpoints
        ]
        text = mask(_encode(replace(records, checkpoints=checkpoints, transcripts=transcripts)))
        blobs = {blob for each in transcripts for file in each.files.values() for blob in file}
        parts = {layout.SNAPSHOTS: (TREE_MODE, set(copies.values()))}
        parts[layout.TRANSCRIPTS] = FILE_MODE, blobs
        trees = [
            _entry(TREE_MODE, name, target.write_tree(_entry(mode, i.encode(), i) for i in ids))
            for name, (mode, ids) in parts.items()
        ]
        return target.write_tree(
            [*trees, _entry(FILE_MODE, layout.RECORDS, target.write_blob(text))]
        )

    def _new_files(self, tree: str, folder: str, seen: set[str]) -> Iterator[tuple[str, bytes]]:
        for mode, name, raw in self._store.read_tree(tree):
            identifier, path = raw.hex(), folder + os.fsdecode(name)
            if identifier not in seen and identifier not in self._sent:
                seen.add(identifier)
                if mode == TREE_MODE:
                    yield from self._new_files(identifier, f"{path}/", seen)
                else:
                    yield path, self._store.read_blob(identifier)


def _snapshots(records: SessionRecords) -> dict[str, str]:
    """Each snapshot, with the first checkpoint that has it."""
    found: dict[str, str] = {}
    for checkpoint in records.checkpoints:
        for snapshot in filter(None, (checkpoint.snapshot, checkpoint.base)):
            found.setdefault(snapshot, checkpoint.id)
    return found


def _encode(records: SessionRecords) -> bytes:
    return json.dumps(msgspec.to_builtins(records), indent=0).encode()


def _entry(mode: bytes, name: bytes, identifier: str) -> tuple[bytes, bytes, bytes]:
    return mode, name, bytes.fromhex(identifier)


def _unchanged(data: bytes) -> bytes:
    return data
