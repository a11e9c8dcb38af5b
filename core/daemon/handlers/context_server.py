"""Taking up a session that only the context server knows."""

import hashlib
from datetime import UTC, datetime

from msgspec.structs import replace

from ...db.messages import END
from ...features.context.encoding import encode
from ...features.sharing.records import IDENTIFIER
from ...model.agents import TITLES
from ...model.context import RunContext, RunStatus
from ...model.records import Run, RunRecord, Session, now
from ...model.states import RunState, SessionState
from ...text import clip
from ..interpreter import TITLE_LIMIT
from ..methods import Call, method

_STATES = {RunStatus.COMPLETE: RunState.DONE, RunStatus.FAILED: RunState.FAILED}


@method
async def adopt_session(call: Call, deployment: str, contexts: list[RunContext]) -> str:
    """It keeps its ids, so that the runs that follow join the same deployment on the server."""
    daemon, station = call.daemon, await call.station()
    agent = contexts[-1].agent_type
    session = Session(
        id=_local(deployment),
        project=station.project,
        folder=station.id,
        agent=agent if agent in TITLES else daemon.config.send.agent,
        state=SessionState.IDLE,
        title=clip(contexts[0].request or deployment, TITLE_LIMIT),
        created_at=_time(contexts[0].started_at),
        updated_at=now(),
    )
    async with daemon.writer.transaction() as write:
        if daemon.reader.find(Session, session.id):
            return session.id
        await write.insert(session)
        for context in contexts:
            identifier = _local(context.run_id, deployment)
            if daemon.reader.find(Run, identifier):
                continue
            run = Run(
                id=identifier,
                session=session.id,
                task=_local(context.task_id or context.run_id, deployment),
                state=_STATES.get(context.status, RunState.CANCELLED),
                prompt=context.request or "Finish the task that the earlier work began.",
                created_at=_time(context.started_at),
                started_at=_time(context.started_at),
                ended_at=_time(context.completed_at),
                error=context.error,
            )
            own = replace(
                context,
                run_id=run.id,
                task_id=run.task,
                deployed_id=session.id,
                started_at=run.started_at,
                completed_at=run.ended_at,
            )
            await write.insert(run)
            await write.insert(
                RunRecord(
                    run=run.id,
                    session=session.id,
                    message_seq=END,
                    checkpoint_seq=END,
                    data=encode(own),
                )
            )
    daemon.publish("session", project=station.project, session=session.id, text=session.state)
    return session.id


def _local(name: str, within: str = "") -> str:
    """Another client's name for something becomes an id of our form."""
    digest = hashlib.sha256(f"{within}/{name}".encode(errors="replace")).hexdigest()
    return name if IDENTIFIER.fullmatch(name) else digest[:16]


def _time(time: str | None) -> str:
    try:
        parsed = datetime.fromisoformat(time or "")
        in_utc = parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):  # a run that never ended, or a time out of range
        return now()
    return in_utc.isoformat(timespec="milliseconds")
