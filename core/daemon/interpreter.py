"""Carries out the effects that the session and run machines declare: each is a method here."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..lifecycle.effects import Effect
from ..lifecycle.run import RUN, RunEvent
from ..lifecycle.session import NEW_SESSION, SESSION, SessionEvent
from ..model.errors import TransitionError
from ..model.records import Checkpoint, Dispatch, Kind, Run, Session, new_id, now
from ..model.states import RunState, SessionState
from ..text import one_line
from .driving import families

if TYPE_CHECKING:
    from .driving.runs import Order
    from .services import Daemon
    from .station import Station

TITLE_LIMIT = 200


class Control:
    """The handle on a session's processes. The user's own agent starts and stops by itself."""

    owned = False

    async def abort(self) -> None:
        """Cut the turn short."""

    async def kill(self) -> None:
        """End all of the run's processes."""

    async def flush(self) -> None:
        """Checkpoint what a stopped agent had done."""


@dataclass
class Occasion:
    """What the effects of one transition work from."""

    session: Session
    control: Control
    run: Run | None = None
    prompt: str = ""
    """A new run's prompt, an edited one, or the reason for a pause."""
    task: str | None = None
    asked_at: str | None = None
    """When a recorded run began. Its tools may be running before it is written down."""
    order: "Order | None" = None
    """Set if turntree is to start the run itself."""
    outcome: RunEvent = RunEvent.COMPLETE
    error: str | None = None
    target: Checkpoint | None = None
    restore: Callable[[], Awaitable[None]] | None = None
    """With `target`, where a rollback goes and what takes it there."""


class Interpreter:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._stepping = asyncio.Lock()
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
        await self._carry_out(NEW_SESSION.effects, Occasion(session, Control()))
        return session

    async def fire(self, session_id: str, event: SessionEvent, **details: Any) -> Occasion:
        """Apply an event to a session. `details` are fields of `Occasion`."""
        daemon = self._daemon
        async with self._stepping:
            before = daemon.reader.get(Session, session_id).state
            pending, edited = self.open_run(session_id) is not None, bool(details.get("prompt"))
            transition = SESSION.step(before, event, work_pending=pending, edited=edited)
            await daemon.writer.update(
                Session, session_id, state=transition.state, updated_at=now()
            )
        occasion = self._occasion(session_id, **details)
        try:
            await self._carry_out(transition.effects, occasion)
        finally:
            if before is SessionState.PAUSED:  # subagents can be held after their run is over
                daemon.pauses.release(session_id)
        return occasion

    async def end_run(
        self,
        session_id: str,
        outcome: RunEvent,
        error: str | None = None,
        control: Control | None = None,
    ) -> None:
        """End the open run. A paused session stays paused, with no work pending."""
        details: dict[str, Any] = {"outcome": outcome, "error": error, "control": control}
        try:
            await self.fire(session_id, SessionEvent.RUN_COMPLETED, **details)
        except TransitionError as refusal:
            if refusal.state == SessionState.PAUSED:
                effects = (Effect.PERSIST_RUN_RESULT, Effect.FLUSH_OUTPUT, Effect.EMIT_STATE)
                await self._carry_out(effects, self._occasion(session_id, **details))

    def latest_run(self, session_id: str) -> Run | None:
        return self._daemon.reader.first_where(Run, "session = ? ORDER BY rowid DESC", session_id)

    def open_run(self, session_id: str) -> Run | None:
        run = self.latest_run(session_id)
        return run if run and run.state in (RunState.PENDING, RunState.RUNNING) else None

    def _occasion(
        self, session_id: str, control: Control | None = None, **details: Any
    ) -> Occasion:
        session = self._daemon.reader.get(Session, session_id)
        control = control or self.controls.get(session_id) or Control()
        return Occasion(session, control, self.open_run(session_id), **details)

    async def _fire_run(self, occasion: Occasion, event: RunEvent) -> None:
        if occasion.run is None:
            return
        if occasion.run.state is RunState.PENDING and event is not RunEvent.START:
            await self._cancel_queued_run(occasion)
            await self._supersede_queued_message(occasion)
        else:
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

    async def _close_run(self, occasion: Occasion, **fields: Any) -> None:
        await self._amend_run(occasion, ended_at=now(), error=occasion.error, **fields)
        if occasion.error:
            await self._daemon.writer.update(Session, occasion.session.id, error=occasion.error)

    async def _kill_leftovers(self, occasion: Occasion, where: str = "1", *values: Any) -> None:
        """End what runs that are over have left running, such as a server."""
        sql = f"""SELECT d.* FROM dispatches d JOIN runs r USING (id)
                  WHERE d.session = ? AND pid IS NOT NULL AND ({where})"""
        left = self._daemon.reader.query(Dispatch, sql, occasion.session.id, *values)
        if left:
            await asyncio.to_thread(families.kill_remains, left)

    async def _session_created(self, occasion: Occasion) -> None:
        await self._daemon.writer.insert(occasion.session)
        await self._emit_state(occasion)

    async def _emit_state(self, occasion: Occasion) -> None:
        # An earlier effect may have moved it on again.
        session = self._daemon.reader.get(Session, occasion.session.id)
        self._daemon.publish(
            "session", project=session.project, session=session.id, text=session.state
        )

    async def _create_run(self, occasion: Occasion) -> None:
        daemon, session, order = self._daemon, occasion.session, occasion.order
        run = occasion.run = Run(
            id=new_id(),
            session=session.id,
            task=occasion.task or new_id(),
            state=RunState.PENDING,
            prompt=occasion.prompt,
            created_at=occasion.asked_at or now(),
        )
        title = session.title or one_line(occasion.prompt[:TITLE_LIMIT])
        daemon.pauses.forget(session.id)
        async with daemon.writer.transaction(durable=order is not None) as write:
            await write.insert(run)
            await write.update(Session, session.id, title=title, error=None)
            if order:
                sent = Dispatch(id=run.id, session=session.id, terms=order.terms, fresh=order.fresh)
                await write.insert(sent)
        if order:
            daemon.runs.enlist(session, sent, order.caller)

    async def _start_primary(self, occasion: Occasion) -> None:
        await self._fire_run(occasion, RunEvent.START)
        self._daemon.runs.launch(occasion.session.id)

    async def _cancel_queued_run(self, occasion: Occasion) -> None:
        await self._close_run(occasion, state=RunState.CANCELLED)
        await self._emit_run_state(occasion)

    async def _supersede_queued_message(self, occasion: Occasion) -> None:
        assert occasion.run is not None
        await self._daemon.writer.update(Dispatch, occasion.run.id, superseded=True, waiting=None)
        if drive := self._daemon.runs.drives.get(occasion.session.id):
            self._daemon.runs.dismiss(drive)

    async def _persist_run_result(self, occasion: Occasion) -> None:
        await self._fire_run(occasion, occasion.outcome)

    async def _flush_output(self, occasion: Occasion) -> None:
        await occasion.control.flush()
        await self._daemon.recorder.copy_transcripts(occasion.session.id)

    async def _suspend_subagents(self, occasion: Occasion) -> None:
        self._daemon.pauses.suspend(occasion.session.id)

    async def _capture_checkpoint(self, occasion: Occasion) -> None:
        self._daemon.pauses.capture(occasion.session, occasion.prompt)

    async def _resume_subagents(self, occasion: Occasion) -> None:
        # The held hooks wake only when this task next waits, by which time an edit is in place.
        self._daemon.pauses.release(occasion.session.id)

    async def _apply_prompt_edits(self, occasion: Occasion) -> None:
        daemon, session = self._daemon, occasion.session
        if occasion.run:
            daemon.pauses.steer(session.id, occasion.prompt)
            await self._amend_run(occasion, prompt=occasion.prompt)
            if drive := daemon.runs.drives.get(session.id):
                await drive.change_course(occasion.prompt)
        elif occasion.order:
            station = await daemon.stations.of(session.folder)
            occasion.run = await daemon.runs.post(station, occasion.order, session)

    async def _kill_post_checkpoint_subagents(self, occasion: Occasion) -> None:
        target = occasion.target
        assert target is not None
        await self._fire_run(occasion, RunEvent.CANCEL)
        await occasion.control.kill()
        within = None if target.kind is Kind.TURN else target.run
        later = "r.created_at > ? OR r.id = ?"
        await self._kill_leftovers(occasion, later, target.created_at, within)
        await self._flush_output(occasion)

    async def _supersede_messages_after(self, occasion: Occasion) -> None:
        if occasion.restore:
            await occasion.restore()

    async def _kill_subagents(self, occasion: Occasion) -> None:
        if occasion.session.state is SessionState.ENDED:
            await occasion.control.abort()
        await occasion.control.kill()
        await self._kill_leftovers(occasion)

    async def _persist_final_state(self, occasion: Occasion) -> None:
        await self._fire_run(occasion, RunEvent.CANCEL)

    async def _persist_failure(self, occasion: Occasion) -> None:
        if occasion.run and occasion.run.state is RunState.FAILED:
            await self._close_run(occasion)
        else:
            await self._daemon.writer.update(Session, occasion.session.id, error=occasion.error)
            await self._fire_run(occasion, RunEvent.FAIL)

    async def _close_streams(self, occasion: Occasion) -> None:
        await self._flush_output(occasion)
        self.controls.pop(occasion.session.id, None)

    async def _emit_run_state(self, occasion: Occasion) -> None:
        session, run = occasion.session, occasion.run
        assert run is not None
        self._daemon.publish(
            "run", project=session.project, session=session.id, id=run.id, text=run.state
        )

    async def _start_processing(self, occasion: Occasion) -> None:
        await self._amend_run(occasion, started_at=occasion.asked_at or now())

    async def _persist_completion(self, occasion: Occasion) -> None:
        await self._close_run(occasion)

    async def _abort_llm_request(self, occasion: Occasion) -> None:
        await occasion.control.abort()

    async def _kill_run_subagents(self, occasion: Occasion) -> None:
        await occasion.control.kill()

    async def _persist_cancellation(self, occasion: Occasion) -> None:
        await self._close_run(occasion)
