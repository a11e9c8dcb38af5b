"""Changing a session's state, and carrying out the effects on its processes after the commit."""

import asyncio
from collections.abc import Awaitable, Callable

from ..db.runs import dispatches_with_processes
from ..lifecycle.machine import Effect
from ..lifecycle.session import SessionEvent
from ..model.records import Kind
from ..model.states import SessionState
from ..processes import Process
from . import process_tree, transitions
from .folder_worker import FolderWorker
from .shared import Shared
from .tasks import Mailboxes
from .transitions import Details, EffectContext

Callback = Callable[[], Awaitable[object]]


class Control:
    """Controls a session's processes. The base class does nothing to them."""

    run: str | None = None
    """If set, the control applies only to this run."""
    folder: str | None = None
    owned = False
    """Whether the daemon runs the agent, so that stopping the daemon would interrupt it."""
    keeper: Process | None = None
    """The parent of all of an owned agent's processes."""
    claimed = False
    """Whether the owned agent has called a hook."""
    watcher: Process | None = None
    """The `turntree watch` process, for a command that has no hooks."""

    @property
    def at_work(self) -> bool:
        return False

    def waits_for_permission(self, subagent: bool) -> bool:
        return False

    def start(self) -> None:
        """Called when the run leaves the queue."""

    def discard(self) -> None:
        """Called when the run has ended, or will never start."""

    async def change_prompt(self, prompt: str) -> None:
        """Called when the user edits the prompt during a pause."""

    async def abort(self) -> None:
        """Interrupt the turn."""

    async def kill(self) -> None:
        """Kill all of the run's processes."""

    async def flush(self) -> None:
        """Checkpoint what a stopped agent had done."""

    async def poll(self) -> None:
        """Detect processes that exited without reporting it."""


class Sessions:
    def __init__(self, shared: Shared) -> None:
        self._reader, self._writer = shared.reader, shared.writer
        self.pauses = shared.pauses
        self.controls: dict[str, Control] = {}
        """The controls of the sessions that turntree runs or watches, oldest first."""
        self.in_order = Mailboxes().post
        """Runs a request that changes a session's state, after those before it have finished."""

    async def fire(
        self,
        session: str,
        event: SessionEvent,
        details: Details | None = None,
        control: Control | None = None,
        then: Callback | None = None,
    ) -> None:
        given = details or Details()
        context = await self._writer.submit(lambda tx: transitions.fire(tx, session, event, given))
        await self.carry_out(context, control, then)

    async def end_run(self, session: str, details: Details, control: Control | None = None) -> None:
        context = await self._writer.submit(lambda tx: transitions.end_run(tx, session, details))
        await self.carry_out(context, control)

    async def carry_out(
        self, context: EffectContext, control: Control | None = None, then: Callback | None = None
    ) -> None:
        """Apply the effects. `then` takes a pause's checkpoint, restores, or starts a new run."""
        control = control or self.controls.get(context.session.id)
        if control is None or (context.run and control.run not in (None, context.run.id)):
            control = Control()
        try:
            for effect in context.effects:
                await self._apply(effect, context, control, then)
        finally:
            if context.ends_pause:  # subagents can still be held after their run ends
                self.pauses.release(context.session.id)

    def has_stopped(self, worker: FolderWorker, session: str) -> bool:
        """Whether the session is paused, and has no tool running that could write."""
        control = self.controls.get(session) or Control()
        if not self.pauses.is_paused(session) or (control.at_work and not control.claimed):
            return False  # until an agent has called a hook, it may not be pausable
        held = self.pauses[session].held
        return all(
            tool.subagent in held or control.waits_for_permission(bool(tool.subagent))
            for tool in worker.running_tools
            if tool.session == session and tool.may_write
        )

    async def _apply(
        self, effect: Effect, context: EffectContext, control: Control, then: Callback | None
    ) -> None:
        session, details = context.session.id, context.details
        match effect:
            case Effect.CREATE_RUN:
                self.pauses.forget(session)
            case Effect.START_PRIMARY:
                control.start()
            case Effect.SUPERSEDE_QUEUED_MESSAGE:
                control.discard()
            case Effect.SUSPEND_SUBAGENTS:
                self.pauses.suspend(session)
            case Effect.RESUME_SUBAGENTS:
                # Held hooks wake only at this task's next await, after any edit is applied.
                self.pauses.release(session)
            case Effect.APPLY_PROMPT_EDITS if context.run:
                self.pauses.steer(session, details.prompt)
                await control.change_prompt(details.prompt)
            case (
                Effect.APPLY_PROMPT_EDITS
                | Effect.CAPTURE_CHECKPOINT
                | Effect.SUPERSEDE_MESSAGES_AFTER
            ) if then:
                await then()
            case Effect.ABORT_LLM_REQUEST:
                await control.abort()
            case Effect.KILL_RUN_SUBAGENTS:
                await control.kill()
            case Effect.KILL_SUBAGENTS:
                if context.session.state is SessionState.ENDED:
                    await control.abort()
                await control.kill()
                await self._kill_leftovers(session)
            case Effect.KILL_POST_CHECKPOINT_SUBAGENTS if target := details.target:
                await control.kill()
                within = None if target.kind is Kind.TURN else target.run
                await self._kill_leftovers(session, target.created_at, within)
                await control.flush()
            case Effect.FLUSH_OUTPUT | Effect.CLOSE_STREAMS:
                await control.flush()

    async def _kill_leftovers(self, session: str, since: str = "", run: str | None = None) -> None:
        """Kill the processes that finished runs left behind, such as a server."""
        if left := dispatches_with_processes(self._reader, session, since, run):
            await asyncio.to_thread(process_tree.kill_remains, left)
