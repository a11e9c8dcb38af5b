"""What `resume` does, which depends on the session's state."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...agents.registry import adapter
from ...features.context.resumption import original_request, resumption_prompt
from ...lifecycle.refusals import check_prompt, require
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import Checkpoint, Dispatch, Method, Run, Session, Terms, short
from ...model.states import RunState, SessionState
from ..restoring.continuations import can_continue
from ..restoring.restores import Options
from ..restoring.returns import return_to
from .controls import control_of
from .drives import Caller
from .runs import Order

if TYPE_CHECKING:
    from ..services import Daemon

CARRY_ON = "Your last turn was cut short. Carry on with this request from where you stopped:\n\n{}"
ANYTHING_LEFT = "Carry on with this request, if any of it is left to do:\n\n{}"
NEW_REQUEST = "{}\n\nThe user now asks:\n\n{}"


@dataclass(frozen=True)
class Wishes:
    caller: Caller
    prompt: str | None = None
    from_start: bool = False
    fresh: bool = False
    agent: str | None = None
    at: str | None = None
    """The checkpoint to carry on from. The files have been taken there already."""
    terms: Terms | None = None
    """By default those of the run that is resumed."""


async def resume(daemon: "Daemon", session: Session, wishes: Wishes) -> str:
    """Returns the session that goes on, perhaps a new one. Call it under the session's lock."""
    require(session, "resume")
    if wishes.prompt is not None:
        check_prompt(wishes.prompt)
    other_agent = wishes.agent not in (None, session.agent)
    anew = bool(wishes.from_start or wishes.fresh or wishes.at or other_agent)
    run = daemon.interpreter.open_run(session.id)
    if run and anew:
        raise RefusedError(
            f"The session is {session.state} with work pending, so it cannot start anew.",
            f"Run `turntree cancel {short(session.id)}` first.",
        )
    if run and session.state is SessionState.QUEUED:
        if wishes.prompt:
            await daemon.writer.update(Run, run.id, prompt=wishes.prompt)
        drive = daemon.runs.drives[session.id]
        daemon.runs.attend(drive, drive.caller or wishes.caller)
        await daemon.interpreter.fire(session.id, SessionEvent.RESUME_FROM_QUEUE)
        return session.id
    if session.state is SessionState.PAUSED:
        return await _unpause(daemon, session, wishes, anew)
    station = await daemon.stations.of(session.folder)
    return (await daemon.runs.post(station, _order(daemon, session, wishes), session)).session


def require_same_terms(
    daemon: "Daemon", session: Session, method: Method | None, allow: tuple[str, ...]
) -> None:
    """A run that is only held or queued goes on as it was sent."""
    require(session, "resume")
    if run := daemon.interpreter.open_run(session.id):
        sent = daemon.reader.find(Dispatch, run.id)
        terms = sent.terms if sent else Terms()
        if method not in (None, terms.method) or not set(allow) <= set(terms.allow):
            raise RefusedError(
                f"The session is {session.state} with work pending, so its method and its "
                "allowed tools cannot change.",
                f"Leave them out, or run `turntree cancel {short(session.id)}` first.",
            )


async def go_back_first(daemon: "Daemon", session: Session, wishes: Wishes) -> None:
    """Restore `wishes.at`, unless the run that is to follow could not start."""
    require(session, "rollback" if session.state is SessionState.QUEUED else "resume")
    station = await daemon.stations.of(session.folder)
    daemon.runs.vet(station, _order(daemon, session, wishes), session)
    target = daemon.reader.get(Checkpoint, str(wishes.at))
    await return_to(daemon, session, target, "restore", Options(env=wishes.caller.env))


def with_context(daemon: "Daemon", session: Session, order: Order) -> Order:
    """A prompt for another agent goes with an account of the work so far."""
    if order.agent in (None, session.agent) or not order.prompt.strip():
        return order
    so_far = resumption_prompt(daemon.reader, session.id)
    return replace(order, prompt=NEW_REQUEST.format(so_far, order.prompt)) if so_far else order


async def _unpause(daemon: "Daemon", session: Session, wishes: Wishes, anew: bool) -> str:
    interpreter = daemon.interpreter
    pending = interpreter.open_run(session.id) is not None
    if pending and (wishes.prompt is None or adapter(session.agent).obeys_hooks):
        await interpreter.fire(session.id, SessionEvent.RESUME, prompt=wishes.prompt or "")
        return session.id
    latest = interpreter.latest_run(session.id)
    cut_short = latest and latest.state is RunState.CANCELLED
    if not (wishes.prompt or anew or (cut_short and not daemon.runs.held_open(session.id))):
        await interpreter.fire(session.id, SessionEvent.RESUME)
        return session.id
    order = _order(daemon, session, wishes)
    daemon.runs.vet(await daemon.stations.of(session.folder), order, session)
    if pending:  # this agent takes no word from a hook, so it is told in a new turn
        await interpreter.end_run(session.id, RunEvent.CANCEL, None, control_of(daemon, session.id))
    event = SessionEvent.RESUME
    run = (await interpreter.fire(session.id, event, prompt=order.prompt, order=order)).run
    return run.session if run else session.id


def _order(daemon: "Daemon", session: Session, wishes: Wishes) -> Order:
    reader, agent = daemon.reader, wishes.agent or session.agent
    at = reader.get(Checkpoint, wishes.at) if wishes.at else None
    run = reader.find(Run, at.run) if at else None
    run = run or _last_started(daemon, session)
    request = original_request(reader, session.id)
    if at and run and (first := reader.first_where(Run, "task = ? ORDER BY rowid", run.task)):
        request = first.prompt
    if not (request or wishes.prompt):
        raise RefusedError(
            f"Session {short(session.id)} has no run to resume.", "Give it one with --prompt."
        )
    continues = agent == session.agent and agent in TITLES and can_continue(reader, session)
    fresh = wishes.from_start or wishes.fresh or not continues
    finished = run is not None and run.state is RunState.DONE and at is None
    if wishes.from_start:
        prompt = wishes.prompt or request
    elif fresh:
        prompt = resumption_prompt(reader, session.id, at) or request
        if wishes.prompt:
            prompt = NEW_REQUEST.format(prompt, wishes.prompt) if prompt else wishes.prompt
    else:
        prompt = wishes.prompt or (ANYTHING_LEFT if finished else CARRY_ON).format(request)
    new_task = run is None or (finished and wishes.prompt is not None)
    terms = wishes.terms or terms_of(daemon, session, agent)
    return Order(
        prompt, wishes.caller, terms, None if new_task or not run else run.task, agent, fresh
    )


def terms_of(daemon: "Daemon", session: Session, agent: str | None) -> Terms:
    """The method and the allowed tools of the run to resume. Another agent inherits neither."""
    run = _last_started(daemon, session)
    sent = daemon.reader.find(Dispatch, run.id) if run else None
    if sent is None or agent not in (None, session.agent):
        return Terms()
    return Terms(method=sent.terms.method, allow=sent.terms.allow)


def _last_started(daemon: "Daemon", session: Session) -> Run | None:
    where = "session = ? AND started_at IS NOT NULL ORDER BY rowid DESC"
    run = daemon.reader.first_where(Run, where, session.id)
    origin = None if run else daemon.reader.find(Session, session.forked_from)
    return _last_started(daemon, origin) if origin else run
