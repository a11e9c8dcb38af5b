"""Requests that free space, or take something out for good."""

import asyncio

from ...db.folders import purged_paths
from ...model.errors import NotFoundError
from ...model.reports import Collection, Deletion, Purge, Skipped
from ...text import legible_name
from ...workspace.coverage import HELD_OUT, PURGED
from ...workspace.names import folding_of
from ..methods import Call, method
from ..station import Station
from ..upkeep import deletion, purging
from ..upkeep.thinning import Collector


@method
async def collect_garbage(call: Call, dry_run: bool, older_than: float | None) -> Collection:
    daemon, station = call.daemon, await _recorded(call)
    await station.drain()
    async with daemon.upkeep.turn(station.project):
        collector = Collector(daemon, station.project, station.store, call.progress)
        return await (collector.preview if dry_run else collector.run)(older_than)


@method
async def delete_session(call: Call, id: str, dry_run: bool, force: bool) -> Deletion:
    return await deletion.delete(call.daemon, id, dry_run, force, call.progress)


@method
async def purge_paths(call: Call, paths: list[str], dry_run: bool) -> Purge:
    return await purging.purge(await _recorded(call), paths, dry_run, call.progress)


@method
async def include(call: Call, paths: list[str]) -> list[Skipped]:
    """Cover these paths again. Returns those that are still held out."""
    daemon, station = call.daemon, await _recorded(call)

    within = folding_of(station.root).is_within

    def held_out() -> dict[str, str]:
        purged = dict.fromkeys(purged_paths(daemon.reader, station.project), PURGED)
        return dict.fromkeys(station.workspace.held_out(), HELD_OUT) | purged

    async with purging.standstill(daemon, station.project) as stations:
        held, chosen = await asyncio.to_thread(held_out), set()
        for path in paths:
            if not (below := {each for each in held if path == "." or within(each, path)}):
                raise NotFoundError(
                    f"'{legible_name(path)}' was neither purged nor left out by a restore.",
                    "`turntree include` lists what was. For an ignored file, see recording.keep.",
                )
            chosen |= below
        for path in chosen:
            if held[path] == HELD_OUT:
                await asyncio.to_thread(station.workspace.include, path)
                continue
            async with daemon.writer.transaction(durable=True) as write:
                sql = "DELETE FROM purges WHERE project = ? AND path = ?"
                await write.execute(sql, station.project, path)
        for each in stations if any(held[path] == PURGED for path in chosen) else ():
            await asyncio.to_thread(each.close)
    return [Skipped(path, reason) for path, reason in sorted(held.items()) if path not in chosen]


async def _recorded(call: Call) -> Station:
    folder = await call.daemon.stations.known(call.root)
    if folder is None:
        raise NotFoundError(f"Nothing has been recorded in {call.root}.")
    return await call.daemon.stations.of(folder.id)
