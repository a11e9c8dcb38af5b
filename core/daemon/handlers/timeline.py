"""Requests that add to the timeline, or name its parts."""

import asyncio

from ...db.tree import branch_name
from ...model.errors import NotFoundError, RefusedError
from ...model.records import Branch, Checkpoint, Folder, Kind, Mark, Session
from ...model.reports import Taken, WorkingFiles
from ...objects.snapshots import compare
from ...text import one_line
from ..checkpoints import own_session, record, sight
from ..methods import Call, method
from ..quotas import require_room


@method
async def take_checkpoint(call: Call, label: str) -> Taken:
    station, recorder = await call.station(), call.daemon.recorder
    await recorder.catch_up(station.id)
    async with station.exclusive():
        capture = await station.look(full=True, progress=call.progress)
        working = [attendee for attendee in recorder.attendees(station.id) if attendee.working]
        if working:
            require_room(call.daemon, working[-1].session)
            scribe = recorder.scribe(station, working[-1], Mark.AS_WRITTEN)
            inexact = any(tool.paths != frozenset() for tool in station.ledger.tools)
            taken = await scribe.checkpoint(sight(station), Kind.MANUAL, label, inexact)
        else:
            session = await own_session(station)
            require_room(call.daemon, session)
            taken = await record(station, sight(station), Kind.MANUAL, label, session)
    return Taken(taken, tuple(capture.skipped))


@method
async def read_working_files(call: Call) -> WorkingFiles:
    station = await call.station()
    async with station.exclusive():
        snapshot = (await station.look(progress=call.progress)).snapshot
        head = station.head()
    if head is None or head.snapshot is None:
        return WorkingFiles(snapshot, 0)
    changes = await asyncio.to_thread(compare, station.store, head.snapshot, snapshot)
    return WorkingFiles(snapshot, len(changes))


@method
async def recognise_folder(call: Call) -> bool:
    return await call.daemon.stations.known(call.root) is not None


@method
async def move_folder(call: Call, old_root: str) -> bool:
    reader = call.daemon.reader
    folder = reader.first(Folder, root=old_root)
    if folder is None:
        raise NotFoundError(
            f"Nothing was recorded in {old_root}.", "`turntree sessions --all` shows the folders."
        )
    here = reader.first(Folder, root=str(call.root))
    if here and reader.first(Session, folder=here.id):
        raise RefusedError(f"{call.root} already has a timeline of its own.")
    if here:
        await call.daemon.stations.forget(here)
    await call.daemon.stations.move(folder, call.root)
    return True


@method
async def amend_checkpoint(
    call: Call, id: str, name: str | None = None, pinned: bool | None = None
) -> bool:
    daemon = call.daemon
    known = daemon.reader.get(Checkpoint, id)
    await daemon.writer.update(
        Checkpoint,
        id,
        name=known.name if name is None else one_line(name) or None,
        pinned=known.pinned if pinned is None else pinned,
    )
    daemon.publish("changed", project=known.project, session=known.session, id=id)
    return True


@method
async def amend_session(
    call: Call, id: str, title: str | None = None, pinned: bool | None = None
) -> bool:
    daemon = call.daemon
    known = daemon.reader.get(Session, id)
    await daemon.writer.update(
        Session,
        id,
        title=known.title if title is None else one_line(title),
        pinned=known.pinned if pinned is None else pinned,
    )
    daemon.publish("session", project=known.project, session=id, text=known.state)
    return True


@method
async def rename_branch(call: Call, old: str, new: str) -> bool:
    daemon, station = call.daemon, await call.station()
    new = branch_name(new)
    async with station.exclusive(), daemon.writer.transaction() as write:
        where = "project = ? AND name = ?"
        if not daemon.reader.first_where(Branch, where, station.project, old):
            raise NotFoundError(f"There is no branch '{old}'.", "`turntree branches` lists them.")
        if new != old and daemon.reader.first_where(Branch, where, station.project, new):
            raise RefusedError(f"There is already a branch '{new}'.")
        for table, column in (("branches", "name"), ("checkpoints", "branch")):
            sql = f"UPDATE {table} SET {column} = ? WHERE project = ? AND {column} = ?"
            await write.execute(sql, new, station.project, old)
    daemon.publish("changed", project=station.project)
    return True
