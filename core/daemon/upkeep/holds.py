"""Bringing a store's refs into line with the database, which is the authority."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...db.reader import Reader
from ...model.errors import StoreError
from ...model.records import Checkpoint, Folder, Operation
from ...objects.store import ObjectStore
from ...stages import reach
from ...workspace.folder import has_journal
from ..checkpoints import base_ref_name, commit_message, ref_name
from ..recording import adoptions
from ..restoring.restores import finish_interrupted
from ..station import Station

if TYPE_CHECKING:
    from ..services import Daemon

# With no restore under way, `restoring/` holds only what a crash left.
_OURS = (ref_name(""), base_ref_name(""), adoptions.ref_name(""), "restoring/")
_RELEASES_PER_TURN = 500


@dataclass(frozen=True)
class Mismatch:
    unheld: dict[str, str]
    """The snapshot that each of these refs should hold, and does not."""
    spare: list[str]


@asynccontextmanager
async def between_requests(daemon: "Daemon", project: str) -> AsyncIterator[list[Station]]:
    """Keep the user's requests out of all of a project's folders. Hooks go on."""
    async with AsyncExitStack() as stack:
        stations = []
        for folder in daemon.reader.where(Folder, "project = ? ORDER BY rowid", project):
            station = await daemon.stations.of(folder.id)
            await stack.enter_async_context(station.requests)
            stations.append(station)
            unfinished = daemon.reader.first_where(Operation, "folder = ? AND NOT done", folder.id)
            if unfinished or has_journal(daemon.home.folder_state(folder.id)):
                async with station.lock:
                    await finish_interrupted(station)
        yield stations


def is_ours(ref: str) -> bool:
    """Whether the database says what this ref should hold."""
    return ref.startswith(_OURS)


def needed(reader: Reader, project: str) -> dict[str, str]:
    """Every snapshot that the database refers to, under the name of its ref."""
    refs = {}
    sql = """SELECT c.id, c.snapshot, nullif(c.base, p.snapshot) FROM checkpoints c
             LEFT JOIN checkpoints p ON p.id = c.parent WHERE c.project = ?"""
    for identifier, snapshot, base in reader.rows(sql, project):
        refs[ref_name(identifier)], refs[base_ref_name(identifier)] = snapshot, base
    sql = "SELECT snapshot FROM adoptions a JOIN folders f ON f.id = a.folder WHERE project = ?"
    refs |= {adoptions.ref_name(snapshot): snapshot for (snapshot,) in reader.rows(sql, project)}
    return {name: snapshot for name, snapshot in refs.items() if snapshot}


async def mismatch(daemon: "Daemon", project: str) -> Mismatch:
    store = await daemon.stations.store(project)
    # A ref is written before its row, so look at the refs and then let their rows arrive.
    present = await asyncio.to_thread(store.refs.read)
    async with between_requests(daemon, project) as stations:
        for station in stations:
            await station.drain()
        wanted = await asyncio.to_thread(needed, daemon.reader, project)
        refs = await asyncio.to_thread(store.refs.read)

    def compare() -> Mismatch:
        return Mismatch(
            {name: tree for name, tree in wanted.items() if _tree(store, refs.get(name)) != tree},
            [n for n in present.keys() & refs.keys() if is_ours(n) and n not in wanted],
        )

    return await asyncio.to_thread(compare)


async def reconcile(daemon: "Daemon", project: str) -> Mismatch:
    """Call it with the project's turn at upkeep, and before any repack. Returns what it found."""
    store, found = await daemon.stations.store(project), await mismatch(daemon, project)

    def mend() -> None:
        # A snapshot can pass from one ref to another, so all are held before any is let go.
        for name, snapshot in found.unheld.items():
            if store.has(snapshot):
                store.hold(name, snapshot, _message(daemon.reader, name))
        store.flush()
        reach("gc.held")
        for start in range(0, len(found.spare), _RELEASES_PER_TURN):
            store.release(*found.spare[start : start + _RELEASES_PER_TURN])
        reach("gc.released")

    await asyncio.to_thread(mend)
    return found


def _message(reader: Reader, ref: str) -> str:
    of = reader.find(Checkpoint, ref.removeprefix(ref_name("")))
    return commit_message(of.kind, of.label, of.created_at) if of else "what a step began from"


def _tree(store: ObjectStore, commit: str | None) -> str | None:
    with suppress(StoreError):  # a damaged commit holds nothing, and is replaced
        return store.tree_of(commit) if commit else None
    return None
