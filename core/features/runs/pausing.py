"""Pausing a session, and taking its checkpoint as soon as none of its tools is running."""

import asyncio

from ...engine.engine import Engine
from ...engine.working_folder import WorkingFolder
from ...lifecycle.refusals import require
from ...lifecycle.session import SessionEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import Checkpoint, Kind, Session
from .managed_run import ManagedRun
from .requests import Pause

POLL_SECONDS = 0.05
STARTING_SECONDS = 10


async def pause(engine: Engine, request: Pause, managed: ManagedRun | None) -> bool:
    session, captures = engine.reader.get(Session, request.session), []
    require(session.state, "pause")
    if session.agent not in TITLES:
        raise RefusedError("A command without hooks cannot be held.", "Cancel it.")
    for _ in range(round(STARTING_SECONDS / POLL_SECONDS)):
        if managed and managed.at_work and not (managed.claimed or managed.unhooked):
            await asyncio.sleep(POLL_SECONDS)  # too early to tell whether its hooks work
    if managed and managed.unhooked:
        raise RefusedError("The agent's hooks are off, so it cannot be held.", "Cancel it.")

    async def begin_capture() -> None:
        captures.append(engine.spawn(_capture(engine, session, request.reason)))

    async def suspend() -> None:
        require(engine.reader.get(Session, session.id).state, "pause")
        await engine.sessions.fire(session.id, SessionEvent.CHECKPOINT, then=begin_capture)

    await engine.sessions.in_order(session.id, suspend)
    return not (await asyncio.wait(captures, timeout=request.wait))[1]


async def _capture(engine: Engine, session: Session, reason: str) -> None:
    state = engine.sessions.pauses[session.id]
    worker = await engine.folders.of(engine.conversations.current_folder(session))

    async def take(folder: WorkingFolder) -> asyncio.Future[Checkpoint] | None:
        if not all(engine.sessions.has_stopped(each, session.id) for each in engine.folders):
            return None
        await folder.look()
        ours = engine.conversations.all(session=session.id)
        label = f"Paused: {reason}" if reason else "Paused"
        return engine.checkpoint(folder, ours[-1] if ours else session.id, Kind.MANUAL, label)

    while not state.free.is_set():
        if written := await worker.request(take):
            await written
            return
        await asyncio.sleep(POLL_SECONDS)
