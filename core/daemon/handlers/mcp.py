"""The request of a model that wants a checkpoint."""

from ...model.records import Checkpoint, Kind, Mark
from ..checkpoints import own_session, record, sight
from ..methods import Call, method
from ..quotas import require_room


@method
async def take_model_checkpoint(call: Call, reason: str, ancestors: list[int]) -> Checkpoint:
    """`ancestors` are the processes above the MCP server, which tell whose model is asking."""
    station, recorder = await call.station(), call.daemon.recorder
    await recorder.catch_up(station.id)
    async with station.exclusive():
        await station.look(full=True)
        working = [attendee for attendee in recorder.attendees(station.id) if attendee.working]
        asking = [a for pid in ancestors for a in working if a.process and a.process.pid == pid]
        if not asking:
            session = await own_session(station)
            require_room(call.daemon, session)
            return await record(station, sight(station), Kind.MANUAL, reason, session)
        require_room(call.daemon, asking[0].session)
        tools = station.ledger.tools
        # The conversation is cut after this very call's result, so that it can be continued.
        own = (tool for tool in tools if tool.session == asking[0].session and not tool.subagent)
        calls = tuple(tool.call for tool in own if tool.call)
        mark = Mark.AFTER_RESULTS if calls else Mark.AS_WRITTEN
        inexact = sum(tool.paths != frozenset() for tool in tools) > 1
        scribe = recorder.scribe(station, asking[0], mark, calls)
        return await scribe.checkpoint(sight(station), Kind.MANUAL, reason, inexact)
