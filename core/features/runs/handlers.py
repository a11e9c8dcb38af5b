"""Running an agent, following its output, and steering its session."""

import asyncio
from collections import Counter

from ...engine.transitions import Details
from ...lifecycle import limits
from ...lifecycle.refusals import require
from ...lifecycle.run import RunEvent
from ...lifecycle.session import SessionEvent
from ...model.errors import NotFoundError, RefusedError
from ...model.records import Run, Session, short
from ...model.reports import Answer, Output
from ...model.states import AT_WORK, SessionState
from ...model.waiting import Sent, WaitingPrompt
from ...protocol.requests import Call, Routes
from . import delivery, pausing, requests, resuming
from .queue import RunQueue

routes = Routes[RunQueue]()

_ptys: Counter[str] = Counter()


@requests.Send.handler(routes)
async def send(runs: RunQueue, request: requests.Send, call: Call) -> Sent:
    return await delivery.deliver(runs, request, call.root)


@requests.Discard.handler(routes)
async def discard(runs: RunQueue, request: requests.Discard, _: Call) -> list[WaitingPrompt]:
    if discarded := await delivery.discard(runs.engine, request.session, request.prompt):
        return discarded
    raise NotFoundError(f"No prompt is waiting for session {short(request.session)}.")


@requests.Follow.handler(routes)
async def follow(runs: RunQueue, request: requests.Follow, call: Call) -> None:
    managed = runs.of(runs.engine.reader.get(Run, request.run).session)
    if managed is None or managed.run != request.run:
        return
    for output in managed.output.so_far():
        call.update(output)
    managed.output.listeners.add(call.update)
    over = managed.done.wait(), call.hung_up(or_stopping=False)  # a stopping daemon ends the run
    waits = [asyncio.ensure_future(each) for each in over]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        managed.output.listeners.discard(call.update)
        for wait in waits:
            wait.cancel()


@requests.ListPermissionRequests.handler(routes)
async def list_requests(
    runs: RunQueue, request: requests.ListPermissionRequests, _: Call
) -> list[Output]:
    managed = runs.of(request.session)
    return list(managed.output.requests.values()) if managed else []


@requests.Permit.handler(routes)
async def permit(runs: RunQueue, request: requests.Permit, _: Call) -> Output:
    managed = runs.of(request.session)
    if not (managed and managed.process and (managed.output.requests or request.request)):
        raise RefusedError(f"Session {short(request.session)} is not waiting for a permission.")
    if request.answer is not Answer.DENY and runs.engine.sessions.pauses.is_paused(request.session):
        raise RefusedError("The session is paused, so no tool can run.", "Resume it first.")
    return await managed.process.permit(request.request, request.answer)


@requests.Pause.handler(routes)
async def pause(runs: RunQueue, request: requests.Pause, _: Call) -> bool:
    return await pausing.pause(runs.engine, request, runs.of(request.session))


@requests.Resume.handler(routes)
async def resume(runs: RunQueue, request: requests.Resume, _: Call) -> str:
    return await resuming.resume(runs, request)


@requests.Cancel.handler(routes)
async def cancel(runs: RunQueue, request: requests.Cancel, _: Call) -> None:
    engine, session = runs.engine, request.session

    async def cancel_run() -> None:
        state = engine.reader.get(Session, session).state
        if state not in AT_WORK and await delivery.discard(engine, session):
            return
        control = engine.agents.control_of(session)
        require(state, "cancel")
        await engine.sessions.end_run(session, Details(outcome=RunEvent.CANCEL), control)
        if state is SessionState.PAUSED:
            await control.kill()  # stops background subagents if the run had already ended
            await engine.sessions.fire(session, SessionEvent.RESUME)

    await engine.sessions.in_order(session, cancel_run)


@requests.End.handler(routes)
async def end(runs: RunQueue, request: requests.End, _: Call) -> None:
    engine, session = runs.engine, request.session

    async def end_session() -> None:
        require(engine.reader.get(Session, session).state, "end")
        control = engine.agents.control_of(session)
        await engine.sessions.fire(session, SessionEvent.END, control=control)

    await engine.sessions.in_order(session, end_session)


@requests.HoldPty.handler(routes)
async def hold_pty(runs: RunQueue, request: requests.HoldPty, call: Call) -> None:
    limits.check_new_pty(runs.engine.config.limits, _ptys[request.session])
    _ptys[request.session] += 1
    try:
        call.update(None)
        await call.hung_up()
    finally:
        _ptys[request.session] -= 1


@requests.CountPtys.handler(routes)
async def count_ptys(_runs: RunQueue, request: requests.CountPtys, _: Call) -> int:
    return _ptys[request.session]
