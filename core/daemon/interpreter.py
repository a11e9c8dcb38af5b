"""Carries out the effects that the session and run machines declare."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..lifecycle.effects import Effect
from ..lifecycle.run import RUN, RunEvent, RunState
from ..lifecycle.session import NEW_SESSION, SESSION, SessionEvent
from ..model import Run, Session, new_id, now
from ..text import one_line

if TYPE_CHECKING:
    from .services import Daemon
    from .station import Station

TITLE_LIMIT = 200


class Control:
    """The handle on a session's processes. The user's own agent starts and stops by itself."""

    owned = False

    async def abort(self) -> None:
        pass

    async def kill(self) -> None:
        pass


@dataclass
class Occasion:
    """What the effects of one transition work from."""

    session: Session
    prompt: str = ""
    task: str | None = None
    outcome: RunEvent = RunEvent.COMPLETE
    error: str | None = None
    run: Run | None = None


class Interpreter:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self.controls: dict[str, Control] = {}

    async def create(
        self, station: "Station", agent: str, title: str = "", forked_from: str | None = None
    ) -> Session:
        session = Session(
            id=new_id(),
            project=station.project,
            folder=station.id,
            agent=agent,
            state=NEW_SESSION.state,
            title=title,
            created_at=now(),
            updated_at=now(),
            forked_from=forked_from,
        )
        await self._carry_out(NEW_SESSION.effects, Occasion(session))
        return session

    async def fire(self, session_id: str, event: SessionEvent, **details: Any) -> Occasion:
        """Apply an event to a session. `details` are fields of `Occasion`."""
        daemon = self._daemon
        session = daemon.reader.get(Session, session_id)
        transition = SESSION.step(session.state, event)
        await daemon.writer.update(Session, session_id, state=transition.state, updated_at=now())
        occasion = Occasion(daemon.reader.get(Session, session_id), **details)
        occasion.run = self.open_run(session_id)
        await self._carry_out(transition.effects, occasion)
        return occasion

    def latest_run(self, session_id: str) -> Run | None:
        return self._daemon.reader.first(Run, "session = ? ORDER BY rowid DESC", session_id)

    def open_run(self, session_id: str) -> Run | None:
        run = self.latest_run(session_id)
        return run if run and run.state in (RunState.PENDING, RunState.RUNNING) else None

    async def _fire_run(self, occasion: Occasion, event: RunEvent) -> None:
        if occasion.run is not None:
            transition = RUN.step(occasion.run.state, event)
            await self._amend_run(occasion, state=transition.state)
            await self._carry_out(transition.effects, occasion)

    async def _carry_out(self, effects: tuple[Effect, ...], occasion: Occasion) -> None:
        for effect in effects:
            handler: Callable[[Occasion], Awaitable[None]] = getattr(self, f"_{effect}")
            await handler(occasion)

    async def _amend_run(self, occasion: Occasion, **fields: Any) -> None:
        assert occasion.run is not None
        await self._daemon.writer.update(Run, occasion.run.id, **fields)
        occasion.run = self._daemon.reader.get(Run, occasion.run.id)

    def _control(self, occasion: Occasion) -> Control:
        return self.controls.get(occasion.session.id) or Control()

    async def _session_created(self, occasion: Occasion) -> None:
        await self._daemon.writer.insert(occasion.session)
        await self._emit_state(occasion)

    async def _emit_state(self, occasion: Occasion) -> None:
        session = occasion.session
        self._daemon.publish(
            "session", project=session.project, session=session.id, text=session.state
        )

    async def _create_run(self, occasion: Occasion) -> None:
        session = occasion.session
        occasion.run = Run(
            id=new_id(),
            session=session.id,
            task=occasion.task or new_id(),
            state=RunState.PENDING,
            prompt=occasion.prompt,
            created_at=now(),
        )
        async with self._daemon.writer.transaction() as write:
            await write.insert(occasion.run)
            if not session.title:
                title = one_line(occasion.prompt[:TITLE_LIMIT])
                await write.update(Session, session.id, title=title)

    async def _start_primary(self, occasion: Occasion) -> None:
        await self._fire_run(occasion, RunEvent.START)

    async def _persist_run_result(self, occasion: Occasion) -> None:
        await self._fire_run(occasion, occasion.outcome)

    async def _flush_output(self, occasion: Occasion) -> None:
        await self._daemon.recorder.copy_transcripts(occasion.session.id)

    async def _kill_subagents(self, occasion: Occasion) -> None:
        await self._control(occasion).kill()

    async def _persist_failure(self, occasion: Occasion) -> None:
        if occasion.run and occasion.run.state is RunState.FAILED:
            await self._amend_run(occasion, ended_at=now(), error=occasion.error)
        else:
            await self._daemon.writer.update(Session, occasion.session.id, error=occasion.error)
            await self._fire_run(occasion, RunEvent.FAIL)

    async def _close_streams(self, occasion: Occasion) -> None:
        self.controls.pop(occasion.session.id, None)
        await self._flush_output(occasion)

    async def _emit_run_state(self, occasion: Occasion) -> None:
        session, run = occasion.session, occasion.run
        assert run is not None
        self._daemon.publish(
            "run", project=session.project, session=session.id, id=run.id, text=run.state
        )

    async def _start_processing(self, occasion: Occasion) -> None:
        await self._amend_run(occasion, started_at=now())

    async def _persist_completion(self, occasion: Occasion) -> None:
        await self._amend_run(occasion, ended_at=now())

    async def _abort_llm_request(self, occasion: Occasion) -> None:
        await self._control(occasion).abort()

    async def _kill_run_subagents(self, occasion: Occasion) -> None:
        await self._control(occasion).kill()

    async def _persist_cancellation(self, occasion: Occasion) -> None:
        await self._amend_run(occasion, ended_at=now(), error=occasion.error)
