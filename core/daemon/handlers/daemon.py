"""Requests about the daemon itself."""

import os

from msgspec.structs import replace

from ...model.reports import Health
from ..methods import Call, method


@method
async def status(call: Call) -> dict[str, int]:
    return {"pid": os.getpid()}


@method
async def stop(call: Call) -> dict[str, int]:
    call.daemon.stopping.set()
    return await status(call)


@method
async def settle(call: Call) -> bool:
    await call.daemon.settle(call.optional_root)
    return True


@method
async def subscribe(call: Call) -> None:
    call.daemon.subscribers.add(call.update)
    call.update(None)
    try:
        await call.hung_up()
    finally:
        call.daemon.subscribers.discard(call.update)


@method
async def check_health(call: Call) -> Health:
    daemon = call.daemon
    await daemon.gaps.collect()
    problems = daemon.gaps.unwritten()
    folder = await daemon.stations.known(call.root)
    if folder is None:
        return Health(daemon_running=True, problems=tuple(problems))
    station = await daemon.stations.of(folder.id)
    station.settings.latest()
    problems += [gap.cause for gap in daemon.gaps.open_in(folder.id)]
    if station.settings.error:
        problems.append(station.settings.error.message)
    agents = [attendee for attendee in daemon.recorder.attendees(folder.id) if not attendee.gone]
    disk = await daemon.upkeep.health(folder.project)
    problems += [problem for problem in disk.problems if problem not in problems]
    return replace(disk, agents_open=len(agents), problems=tuple(problems))
