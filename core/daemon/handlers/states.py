"""Checkpoints that a program takes, with its own state and its own place in the tree."""

from ...db.tree import branch_name
from ...features.context.encoding import compress
from ...model.errors import RefusedError
from ...model.records import Branch, Checkpoint, Kind, StateRecord, short
from ...model.reports import Taken
from ..checkpoints import own_session, record, sight
from ..methods import Call, method
from ..quotas import require_room


@method
async def save_state(
    call: Call, label: str, state: str, parent: str | None, branch: str | None
) -> Taken:
    station, reader = await call.station(), call.daemon.reader
    name = None if branch is None else branch_name(branch)
    data = compress(state.encode())
    await call.daemon.recorder.catch_up(station.id)
    async with station.exclusive():
        capture = await station.look(full=True, progress=call.progress)
        known = reader.first(Branch, project=station.project, name=name)
        if known and parent not in (None, known.tip):
            raise RefusedError(
                f"Branch '{name}' goes on from {short(known.tip)}, not from that parent.",
                "Leave the parent out, or name a new branch.",
            )
        after = known.tip if known else parent
        session = await own_session(station)
        require_room(call.daemon, session)
        taken = await record(
            station,
            sight(station),
            Kind.MANUAL,
            label,
            session,
            after=reader.get(Checkpoint, after) if after else None,
            new_branch=None if known else name,
            attach=lambda id: StateRecord(checkpoint=id, size=len(state), data=data),
        )
    return Taken(taken, tuple(capture.skipped))
