"""What each conversation's user has yet to be told, and the hook that carries it."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from ...agents import outage_line
from ...agents.hook_events import HookEvent, HookType, ToolCall
from ...agents.registry import adapter
from ...engine.conversations import OpenConversation
from ...engine.engine import Engine
from ...engine.recording.recorder import OUTCOMES
from ...engine.recording.reporter import PendingCheckpoint
from ...engine.recording.waiting_hook import WaitingHook
from ...model.errors import TurntreeError, describe
from ...model.events import Event, Restored, RunStopped
from ...model.records import Checkpoint, Kind
from ...model.states import RunState
from ...text import one_line
from .audience import has_a_screen, shows_lines
from .losses import StepLosses, find_losses, has_other_losses, suspect
from .step import Verb
from .wording import loss_line

TURN_END_SECONDS = 10
"""The longest that a turn's last hook waits for a loss to be found, within its deadline."""
STUCK_SECONDS = 60
"""A hook that is answered at its deadline is handled later. After this long, that is an outage."""
STUCK = "its work on this folder has been held up for over a minute"


@dataclass
class _Untold:
    has_screen: bool = False
    last_calls: tuple[ToolCall, ...] = ()
    """What a turn's own checkpoint holds the work of, if no hook reported their end."""
    losses: list[StepLosses] = field(default_factory=list)
    judging: set[asyncio.Future[None]] = field(default_factory=set)
    overwritten: set[str] = field(default_factory=set)
    """The files already reported as overwritten. What they hold now is the agent's."""
    failure: Exception | None = None
    """Set from a failure until a later checkpoint is written."""
    failure_told: bool = False
    unhandled: set[WaitingHook] = field(default_factory=set)
    stuck_told: bool = False
    config_error_told: str | None = None


class Alerts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._untold: dict[tuple[str, str], _Untold] = {}
        engine.agents.reporter.on_checkpoint.append(self._checkpoint_begun)
        engine.events.subscribers.append(self._notice)

    def before_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        """It needs no database, as that may be what has failed."""
        key = hook.agent, event.native_id
        is_new, untold = key not in self._untold, self._untold.setdefault(key, _Untold())
        untold.unhandled.add(hook)
        # A hook that had timed out leads to no process, so a later prompt looks again.
        in_doubt = event.moment is HookType.PROMPT and not untold.has_screen
        if is_new or in_doubt or event.moment is HookType.OPENED:
            untold.has_screen = has_a_screen(hook.agent, hook.agent_process())
        if event.moment in (HookType.PROMPT, HookType.BEFORE_TOOL, HookType.AFTER_TOOLS):
            untold.last_calls = event.calls if event.moment is HookType.BEFORE_TOOL else ()
        if shows_lines(event, hook):
            hook.before_release.append(partial(self._tell, untold, event, hook))

    async def after_hook(self, event: HookEvent, hook: WaitingHook) -> None:
        key = hook.agent, event.native_id
        if untold := self._untold.get(key):
            untold.unhandled.discard(hook)
            untold.stuck_told &= bool(untold.unhandled)
        if event.moment is HookType.CLOSED:
            self._untold.pop(key, None)
        elif event.moment in OUTCOMES and shows_lines(event, hook) and untold and untold.judging:
            await asyncio.wait(untold.judging, timeout=TURN_END_SECONDS)
        outage_line.note_recovery(str(self._engine.home.path), event.native_id)

    def hook_failed(self, event: HookEvent, hook: WaitingHook, error: Exception) -> None:
        if event.moment is HookType.CLOSED:
            self._untold.pop((hook.agent, event.native_id), None)
        elif untold := self._untold.get((hook.agent, event.native_id)):
            untold.unhandled.discard(hook)
            untold.failure = error

    def _checkpoint_begun(self, pending: PendingCheckpoint) -> None:
        conversation, kind, seen, _, written = pending
        untold = self._untold.get(conversation.key)
        if untold is None or not untold.has_screen or conversation.managed:
            return
        written.add_done_callback(partial(_note_write, untold, untold.failure))
        changed = seen.attribution.base not in (None, seen.snapshot) or has_other_losses(seen)
        if changed and kind in (Kind.STEP, Kind.TURN) and self._engine.config.inside.lines:
            untold.judging.add(task := self._engine.spawn(self._judge(untold, pending)))
            task.add_done_callback(untold.judging.discard)

    async def _judge(self, untold: _Untold, pending: PendingCheckpoint) -> None:
        """Only a step that may have destroyed something waits for the database."""
        seen, written, calls = pending.seen, pending.written, pending.calls or untold.last_calls
        home, reader = self._engine.home, self._engine.reader
        try:
            if not (suspected := await asyncio.to_thread(suspect, seen, calls)):
                return
            await asyncio.wait([written])
            if written.cancelled() or written.exception():
                return  # that is told as an outage
            found = await asyncio.to_thread(find_losses, home, reader, written.result(), suspected)
        except TurntreeError as error:
            logging.warning("Cannot tell what a step destroyed: %s", error)
            return
        again = {(Verb.OVERWROTE, name) for name in untold.overwritten}
        if news := [each for each in found.destroyed if (each.verb, each.name) not in again]:
            untold.overwritten.update(each.name for each in news if each.verb is Verb.OVERWROTE)
            untold.losses.append(found._replace(destroyed=news))
            untold.losses.sort(key=lambda each: each.step.checkpoint.seq)

    def _notice(self, event: Event) -> None:
        if isinstance(event, Restored):
            for untold in self._untold.values():
                untold.overwritten.clear()
                others = (e for e in untold.losses if e.step.checkpoint.project != event.project)
                untold.losses = list(others)  # its command may no longer apply
        elif isinstance(event, RunStopped) and event.state is not RunState.DONE:
            for each in self._engine.conversations.all(session=event.session):
                if (ours := self._untold.get(each.key)) and (ours.losses or ours.judging):
                    self._engine.spawn(self._tell_by_link(ours, each))

    async def _tell_by_link(self, untold: _Untold, conversation: OpenConversation) -> None:
        """A turn that is interrupted or fails ends with no hook that shows a line."""
        if untold.judging:
            await asyncio.wait(untold.judging)
        links, process = self._engine.links, conversation.process
        if process and links.has(conversation) and adapter(conversation.agent).has_status_band:
            line = self._losses(untold, conversation)
            if line and self._engine.config.inside.lines:
                links.say(process, line.removeprefix("turntree: "))  # the mod's name comes first

    def _tell(self, untold: _Untold, event: HookEvent, hook: WaitingHook) -> None:
        conversation = self._engine.conversations.get((hook.agent, event.native_id))
        if not untold.has_screen or (conversation and conversation.managed):
            return
        lines = [
            self._losses(untold, conversation, event.moment is HookType.PROMPT),
            _outage(untold) or _stuck(untold, hook),
        ]
        if event.moment is HookType.PROMPT and conversation:
            lines.append(self._config_error(untold, conversation))
        if any(lines) and self._engine.config.inside.lines:
            hook.tell_user("\n".join(filter(None, lines)))

    def _losses(
        self, untold: _Untold, conversation: OpenConversation | None, at_prompt: bool = False
    ) -> str | None:
        steps, untold.losses = untold.losses, []
        if not (steps and conversation):
            return None
        roots = (each.root for each in self._engine.folders if each.id == conversation.current)
        here, began = next(roots, None), conversation.progress.began
        in_turn = not at_prompt and all(
            each.step.root == here and _is_since(each.step.turn_start, began) for each in steps
        )
        return loss_line(steps, here, in_turn and adapter(conversation.agent).has_slash_command)

    def _config_error(self, untold: _Untold, conversation: OpenConversation) -> str | None:
        workers = (each for each in self._engine.folders if each.id == conversation.current)
        error = next((each.config_error for each in workers), None)
        told, untold.config_error_told = untold.config_error_told, error.message if error else None
        if error is None or error.message == told:
            return None
        said = one_line(f"{error.message} {error.hint or ''}")
        return f"turntree: {said} It records meanwhile, with the last valid or default settings."


def _is_since(checkpoint: Checkpoint | None, time: datetime) -> bool:
    return checkpoint is not None and datetime.fromisoformat(checkpoint.created_at) >= time


def _note_write(
    untold: _Untold, earlier: Exception | None, written: asyncio.Future[Checkpoint]
) -> None:
    if written.cancelled():
        return
    if isinstance(error := written.exception(), Exception):
        untold.failure = error
    elif untold.failure is earlier:
        untold.failure, untold.failure_told = None, False


def _outage(untold: _Untold) -> str | None:
    if (error := untold.failure) is None or untold.failure_told:
        return None
    untold.failure_told = True
    hint = error.hint if isinstance(error, TurntreeError) else None
    return outage_line.words(one_line(describe(error)), hint and one_line(hint))


def _stuck(untold: _Untold, hook: WaitingHook) -> str | None:
    waited = max((hook.arrived - each.arrived for each in untold.unhandled), default=0)
    if untold.stuck_told or waited < STUCK_SECONDS:
        return None
    untold.stuck_told = True
    return outage_line.words(STUCK)
