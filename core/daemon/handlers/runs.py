"""Requests to run an agent, to watch it, and to steer its session."""

import asyncio
from collections import Counter

from ...lifecycle import limits
from ...lifecycle.refusals import require
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.errors import RefusedError
from ...model.records import Method, Run, Session, Terms, short
from ...model.reports import Answer, Output, OutputKind
from ...model.states import SessionState
from ..driving import resuming
from ..driving.controls import control_of
from ..driving.drives import Caller
from ..driving.runs import Order
from ..methods import Call, method

_ptys: Counter[str] = Counter()


@method
async def send(
    call: Call, prompt: str, session: str | None, agent: str | None, terms: Terms, caller: Caller
) -> Run:
    daemon, order = call.daemon, Order(prompt, caller, terms, agent=agent)
    if session is None:
        return await daemon.runs.start(await call.station(), order)
    known = daemon.reader.get(Session, session)
    station = await daemon.stations.of(known.folder)
    return await daemon.runs.start(station, resuming.with_context(daemon, known, order), session)


@method
async def follow(call: Call, run: str) -> None:
    """Send a run's output so far, and then the rest, until the run is over."""
    known = call.daemon.reader.get(Run, run)
    drive = call.daemon.runs.drives.get(known.session)
    if drive is None or drive.run != run:
        return
    for output in drive.stream.so_far():
        call.update(output)
    drive.stream.listeners.add(call.update)
    waits = [asyncio.ensure_future(each) for each in (drive.done.wait(), call.hung_up())]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if call.daemon.stopping.is_set():
            await drive.done.wait()
    finally:
        drive.stream.listeners.discard(call.update)
        for wait in waits:
            wait.cancel()


@method
async def list_permission_requests(call: Call, session: str) -> list[Output]:
    drive = call.daemon.runs.drives.get(session)
    return [o for o in drive.stream.so_far() if o.kind is OutputKind.PERMISSION] if drive else []


@method
async def permit(call: Call, session: str, request: str | None, answer: Answer) -> Output:
    drive = call.daemon.runs.drives.get(session)
    if drive is None or not (drive.stream.requests or request):
        raise RefusedError(f"Session {short(session)} is not waiting for a permission.")
    if answer is not Answer.DENY and call.daemon.pauses.is_paused(session):
        raise RefusedError("The session is paused, so no tool can run.", "Resume it first.")
    return await drive.permit(request, answer)


@method
async def pause(call: Call, session: str, reason: str, wait: float | None) -> bool:
    """True if, within `wait` seconds, no tool is running and the checkpoint is taken."""
    daemon = call.daemon
    await _catch_up(call, session)
    require(known := daemon.reader.get(Session, session), "pause")
    await daemon.pauses.check_can_hold(known)
    async with daemon.runs.lock(session):
        require(daemon.reader.get(Session, session), "pause")
        await daemon.interpreter.fire(session, SessionEvent.CHECKPOINT, prompt=reason)
    return await daemon.pauses.captured(session, wait)


@method
async def resume(
    call: Call,
    session: str,
    caller: Caller,
    prompt: str | None,
    from_start: bool,
    fresh: bool,
    agent: str | None,
    at: str | None,
    method: Method | None,
    allow: tuple[str, ...],
) -> str:
    daemon = call.daemon
    await _catch_up(call, session)
    known = daemon.reader.get(Session, session)
    if not at:  # which ends the pending work
        resuming.require_same_terms(daemon, known, method, allow)
    terms = resuming.terms_of(daemon, known, agent)
    terms = Terms(method=method or terms.method, allow=tuple(dict.fromkeys(terms.allow + allow)))
    wishes = resuming.Wishes(caller, prompt, from_start, fresh, agent, at, terms)
    if at:
        await resuming.go_back_first(daemon, known, wishes)
    async with daemon.runs.lock(session):
        return await resuming.resume(daemon, daemon.reader.get(Session, session), wishes)


@method
async def cancel(call: Call, session: str) -> None:
    daemon = call.daemon
    await _catch_up(call, session)
    async with daemon.runs.lock(session):
        known = daemon.reader.get(Session, session)
        require(known, "cancel")
        if known.state is SessionState.QUEUED:
            await daemon.interpreter.fire(session, SessionEvent.DISCARD_QUEUE)
            return
        control = control_of(daemon, session)
        await daemon.interpreter.end_run(session, RunEvent.CANCEL, None, control)
        if known.state is SessionState.PAUSED:
            await control.kill()  # background subagents, where the run was already over
            await daemon.interpreter.fire(session, SessionEvent.RESUME)


@method
async def end(call: Call, session: str) -> None:
    daemon = call.daemon
    await _catch_up(call, session)
    async with daemon.runs.lock(session):
        require(daemon.reader.get(Session, session), "end")
        control = control_of(daemon, session)
        await daemon.interpreter.fire(session, SessionEvent.END, control=control)


@method
async def hold_pty(call: Call, session: str) -> None:
    """Count a shell against its session's limit, for as long as the client stays."""
    limits.check_new_pty(call.daemon.config.limits, _ptys[session])
    _ptys[session] += 1
    try:
        call.update(None)
        await call.hung_up()
    finally:
        _ptys[session] -= 1


@method
async def count_ptys(call: Call, session: str) -> int:
    return _ptys[session]


async def _catch_up(call: Call, session: str) -> None:
    """A recorded session's state follows its hooks by a moment."""
    folder = call.daemon.reader.get(Session, session).folder
    await (await call.daemon.stations.of(folder)).drain()
    await call.daemon.recorder.catch_up(folder)
