"""Stores that the database has forgotten, as when it was lost. Their refs still hold the files."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...db.tree import new_branch_name
from ...model.findings import Finding, Repair, Verdict
from ...model.records import OUTSIDE, Branch, Change, Checkpoint, Folder, Kind
from ...objects.diff import status_of
from ...objects.snapshots import Difference
from ...objects.store import TREE_MODE, ObjectStore
from ...text import plural
from ..checkpoints import commit_message, own_session, ref_name, tally
from ..station import Station

if TYPE_CHECKING:
    from ..services import Daemon

_LONG_AGO = "1970-01-01T00:00:00.000+00:00"
_MESSAGE = re.compile(rf"\n\n({'|'.join(Kind)}): (.*)\n\nTaken: (\S+)\n$", re.DOTALL)


class Found(NamedTuple):
    at: str
    id: str
    kind: Kind
    label: str
    snapshot: str


async def check_orphans(daemon: "Daemon", root: Path, repair: Repair) -> AsyncIterator[Finding]:
    known = {daemon.home.store(folder.project) for folder in daemon.reader.all(Folder)}
    for path in sorted(set(daemon.home.path.glob("projects/*.git")) - known):
        with suppress(FileNotFoundError):
            if (path / "description").read_bytes() != os.fsencode(f"{root}\n"):
                continue
            orphan = ObjectStore(path)
            if not (found := await asyncio.to_thread(_checkpoints_in, orphan)):
                continue
            count = plural(len(found), "checkpoint")
            if repair is Repair.FULLY:
                branch = await _take_in(await daemon.stations.at(root), orphan, found)
                await asyncio.to_thread(shutil.rmtree, path)
                yield Finding("store", Verdict.REPAIRED, f"Brought back {count}, as {branch}.")
            else:
                message = f"{path} holds {count} of this project that the database has lost."
                fix = "Bring their files back into the timeline, without conversations."
                yield Finding("store", Verdict.PROBLEM, message, fix=fix)


def _checkpoints_in(orphan: ObjectStore) -> list[Found]:
    found = []
    for name, commit in orphan.refs.read().items():
        if name.startswith(ref_name("")):
            words = _MESSAGE.search(orphan.read(commit)[1].decode(errors="replace"))
            kind, label, at = words.groups() if words else (Kind.MANUAL, "", _LONG_AGO)
            identifier = name.removeprefix(ref_name(""))
            found.append(Found(at, identifier, Kind(kind), label, orphan.tree_of(commit)))
    return sorted(found)


async def _take_in(station: Station, orphan: ObjectStore, found: list[Found]) -> str:
    """They become one line in order of time, since only the database knew their parents."""
    daemon, store = station.daemon, station.store
    found = [each for each in found if not daemon.reader.find(Checkpoint, each.id)]
    if not found:
        return "before"

    def copy(identifier: str, is_tree: bool) -> None:
        if not store.has(identifier):
            for mode, _, raw in orphan.read_tree(identifier) if is_tree else ():
                copy(raw.hex(), mode == TREE_MODE)
            store.write(*orphan.read(identifier))

    def hold() -> None:
        for each in found:
            copy(each.snapshot, True)
            message = commit_message(each.kind, each.label, each.at)
            store.hold(ref_name(each.id), each.snapshot, message)
        store.flush()

    async with daemon.upkeep.turn(station.project):
        await asyncio.to_thread(hold)
        parents = [None, *found[:-1]]
        tallies = await asyncio.to_thread(
            lambda: [
                tally(store, parent.snapshot if parent else None, each.snapshot)
                for parent, each in zip(parents, found, strict=True)
            ]
        )
        async with station.exclusive():
            session = await own_session(station)
            async with daemon.writer.transaction(durable=True) as write:
                branch = new_branch_name(daemon.reader, station.project)
                seq = daemon.reader.value("SELECT coalesce(max(seq), 0) FROM checkpoints")
                for parent, each, (differences, counts) in zip(
                    parents, found, tallies, strict=True
                ):
                    place = {
                        "project": station.project,
                        "folder": station.id,
                        "branch": branch,
                    }
                    fields: dict[str, Any] = {**place, **counts}
                    checkpoint = Checkpoint(
                        id=each.id,
                        seq=(seq := seq + 1),
                        parent=parent.id if parent else None,
                        session=session,
                        kind=each.kind,
                        label=each.label,
                        created_at=each.at,
                        snapshot=each.snapshot,
                        base=parent.snapshot if parent else None,
                        **fields,
                    )
                    await write.insert(checkpoint)
                    await write.insert(*(_unattributed(each.id, d) for d in differences))
                tip = found[-1].id
                await write.insert(
                    Branch(project=station.project, name=branch, parent=None, tip=tip)
                )
                if is_new := station.head() is None:
                    await write.update(Folder, station.id, head=tip)
            if is_new:
                station.ledger.restart(found[-1].snapshot)
    daemon.publish("changed", project=station.project)
    return f"branch {branch}"


def _unattributed(checkpoint: str, difference: Difference) -> Change:
    status = status_of(difference)
    return Change(
        checkpoint=checkpoint, path=difference.path, status=status, author=OUTSIDE, uncertain=True
    )
