"""What `resume` does, which depends on the session's state."""

from functools import partial

from ...agents.registry import adapter
from ...db.reader import Reader
from ...db.runs import last_started_run, latest_run, open_run, request_of
from ...engine.transitions import Details
from ...lifecycle.refusals import check_prompt, require
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import Checkpoint, Dispatch, Run, RunOptions, Session, short
from ...model.states import RunState, SessionState
from ..context.sessions import original_request, resumption_prompt
from ..restore.continuations import can_continue
from ..restore.intent import Options
from ..restore.restoring import return_to
from .queue import RunQueue, RunRequest
from .requests import Resume

CARRY_ON = "Your last turn was cut short. Carry on with this request from where you stopped:\n\n{}"
ANYTHING_LEFT = "Carry on with this request, if any of it is left to do:\n\n{}"
NEW_REQUEST = "{}\n\nThe user now asks:\n\n{}"


async def resume(runs: RunQueue, asked: Resume) -> str:
    """Returns the id of the session that continues, which may be a new one."""
    engine, session = runs.engine, runs.engine.reader.get(Session, asked.session)
    if asked.at:  # restore first, after checking that the next run can start
        require(session.state, "rollback" if session.state is SessionState.QUEUED else "resume")
        worker = await engine.folders.of(session.folder)
        runs.check(worker, _next_run(engine.reader, session, asked), session)
        target = engine.reader.get(Checkpoint, asked.at)
        await return_to(engine, session, target, "restore", Options(env=asked.caller.env))
    return await engine.sessions.in_order(session.id, partial(_resume, runs, asked))


async def _resume(runs: RunQueue, asked: Resume) -> str:
    engine, session = runs.engine, runs.engine.reader.get(Session, asked.session)
    require(session.state, "resume")
    run, name = open_run(engine.reader, session.id), short(session.id)
    dispatch = engine.reader.find(Dispatch, run.id) if run else None
    terms = dispatch.terms if dispatch else RunOptions()
    if run and (asked.method not in (None, terms.method) or set(asked.allow) - set(terms.allow)):
        raise RefusedError(
            f"The session is {session.state} with work pending, so its method and its "
            "allowed tools cannot change.",
            f"Leave them out, or run `turntree cancel {name}` first.",
        )
    if asked.prompt is not None:
        check_prompt(asked.prompt)
    other_agent = asked.agent not in (None, session.agent)
    anew = bool(asked.from_start or asked.fresh or asked.at or other_agent)
    if run and anew:
        raise RefusedError(
            f"The session is {session.state} with work pending, so it cannot start anew.",
            f"Run `turntree cancel {name}` first.",
        )
    if run and session.state is SessionState.QUEUED and (managed := runs.of(session.id)):
        if asked.prompt:
            await engine.write(lambda tx: tx.update(Run, managed.run, prompt=asked.prompt))
        managed.attach(asked.caller)
        await runs.start_now(managed)
        return session.id
    if session.state is SessionState.PAUSED:
        return await _unpause(runs, session, asked, anew)
    worker = await engine.folders.of(session.folder)
    return (await runs.post(worker, _next_run(engine.reader, session, asked), session)).session


async def _unpause(runs: RunQueue, session: Session, asked: Resume, anew: bool) -> str:
    engine, reader, sessions = runs.engine, runs.engine.reader, runs.engine.sessions
    pending, latest = open_run(reader, session.id), latest_run(reader, session.id)
    if pending and (asked.prompt is None or adapter(session.agent).obeys_hooks):
        await sessions.fire(session.id, SessionEvent.RESUME, Details(prompt=asked.prompt or ""))
        return session.id
    cut_short = latest and latest.state is RunState.CANCELLED
    if not (asked.prompt or anew or (cut_short and not runs.interactive_pid(session.id))):
        await sessions.fire(session.id, SessionEvent.RESUME)
        return session.id
    worker, request = await engine.folders.of(session.folder), _next_run(reader, session, asked)
    runs.check(worker, request, session)
    if pending:  # a hook cannot redirect this agent, so send the edit as a new turn
        control = engine.agents.control_of(session.id)
        await sessions.end_run(session.id, Details(outcome=RunEvent.CANCEL), control)
    started: list[Run] = []

    async def start() -> None:
        started.append(await runs.post(worker, request, reader.get(Session, session.id)))

    await sessions.fire(session.id, SessionEvent.RESUME, Details(prompt=request.prompt), then=start)
    return started[0].session


def _next_run(reader: Reader, session: Session, asked: Resume) -> RunRequest:
    agent, last = asked.agent or session.agent, last_started_run(reader, session)
    at = reader.get(Checkpoint, asked.at) if asked.at else None
    run = (reader.find(Run, at.run) if at else None) or last
    request = request_of(reader, run) if at and run else original_request(reader, session.id)
    if not (request or asked.prompt):
        raise RefusedError(
            f"Session {short(session.id)} has no run to resume.", "Give it one with --prompt."
        )
    continues = agent == session.agent and agent in TITLES and can_continue(reader, session)
    fresh = asked.from_start or asked.fresh or not continues
    finished = run is not None and run.state is RunState.DONE and at is None
    if asked.from_start:
        prompt = asked.prompt or request
    elif fresh:
        prompt = resumption_prompt(reader, session.id, at) or request
        if asked.prompt:
            prompt = NEW_REQUEST.format(prompt, asked.prompt) if prompt else asked.prompt
    else:
        prompt = asked.prompt or (ANYTHING_LEFT if finished else CARRY_ON).format(request)
    task = None if run is None or (finished and asked.prompt is not None) else run.task
    # Keep the last run's method and allowed tools, unless the agent changes.
    dispatch = reader.find(Dispatch, last.id) if last and agent == session.agent else None
    kept = dispatch.terms if dispatch else RunOptions()
    allow = tuple(dict.fromkeys(kept.allow + asked.allow))
    terms = RunOptions(method=asked.method or kept.method, allow=allow)
    return RunRequest(prompt, asked.caller, terms, task, agent, fresh)
