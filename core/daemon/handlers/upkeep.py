"""Requests that free space, or take something out for good."""

from ...errors import NotFoundError
from ...reports import Collection, Deletion
from ..methods import Call, method
from ..station import Station
from ..upkeep import deletion
from ..upkeep.thinning import Collector


@method
async def gc(call: Call, dry_run: bool, older_than: float | None) -> Collection:
    daemon, station = call.daemon, await _recorded(call)
    await station.drain()
    async with daemon.upkeep.turn(station.project):
        collector = Collector(daemon, station.project, station.store, call.progress)
        return await (collector.preview if dry_run else collector.run)(older_than)


@method
async def delete_session(call: Call, id: str, dry_run: bool, force: bool) -> Deletion:
    return await deletion.delete(call.daemon, id, dry_run, force, call.progress)


async def _recorded(call: Call) -> Station:
    folder = await call.daemon.stations.known(call.root)
    if folder is None:
        raise NotFoundError(f"Nothing has been recorded in {call.root}.")
    return await call.daemon.stations.of(folder.id)
