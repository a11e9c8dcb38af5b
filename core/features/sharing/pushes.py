"""Which remotes have a file, as far as this machine knows without asking them."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from ...model.reports import RemoteCopy
from ...objects.store import TREE_MODE, ObjectStore
from ...workspace.names import EXACT
from . import records as layout
from .inspection import sessions_in
from .notes import add_notes, read_notes, write_notes
from .remotes import FETCHED
from .staging_repo import StagingRepo

NOTES = "pushes.json"


def note_push(store: Path, copy: RemoteCopy, paths: Iterable[str]) -> None:
    add_notes(store / NOTES, ((copy.url, copy.ref, path) for path in sorted(paths)))


def forget_pushes(store: Path, copy: RemoteCopy) -> None:
    """Forget the pushes to a ref that the remote no longer has."""
    notes = read_notes(store / NOTES, tuple)
    if len(kept := [note for note in notes if note[:2] != (copy.url, copy.ref)]) < len(notes):
        write_notes(store / NOTES, kept)


def pushed(store: Path, paths: Collection[str]) -> Iterator[RemoteCopy]:
    """Where this machine has sent these files or folders."""
    for url, ref, path in read_notes(store / NOTES, tuple[str, str, str]):
        if any(EXACT.is_within(path, each) for each in paths):
            yield RemoteCopy(url, ref)


def fetched(staging_repo: StagingRepo, url: str, paths: Collection[str]) -> Iterator[RemoteCopy]:
    """The fetched refs that contain these paths, including other machines' pushes."""
    store = staging_repo.store
    # Only FETCH_HEAD names the space, and only from the second push or pull onwards.
    record = store.path / "FETCH_HEAD"
    named = re.search(rb"refs/turntree/([\w-]+)/", record.read_bytes() if record.exists() else b"")
    space = named[1].decode() if named else "*"
    git = partial(staging_repo.git, failure="turntree's copy of the remote cannot be read")
    for ref in git("for-each-ref", "--format=%(refname)", FETCHED).split():
        commits = git("rev-list", ref).split()
        sessions = {raw for each in commits for raw in sessions_in(store, each).values()}
        if any(_holds(store, session.hex(), path) for session in sessions for path in paths):
            yield RemoteCopy(url, f"refs/turntree/{space}/{ref.removeprefix(FETCHED)}")


def _holds(store: ObjectStore, session: str, path: str) -> bool:
    snapshots = store.tree_entry(session, layout.SNAPSHOTS)
    rows = store.read_tree(snapshots[1]) if snapshots else []
    names = b"files", *os.fsencode(path).split(b"/")
    return any(mode == TREE_MODE and store.tree_entry(raw.hex(), *names) for mode, _, raw in rows)
