"""The request to take a paused session back."""

from ...lifecycle.refusals import require
from ...model.records import Checkpoint, Session
from ...model.reports import Restoration
from ..methods import Call, method
from ..restoring.restores import Options
from ..restoring.returns import return_to


@method
async def rollback(
    call: Call, session: str, target: str, dry_run: bool, force: bool, env: dict[str, str]
) -> Restoration:
    reader = call.daemon.reader
    known = reader.get(Session, session)
    require(known, "rollback")
    options = Options(dry_run, force, env, call.progress)
    return await return_to(call.daemon, known, reader.get(Checkpoint, target), "rollback", options)
