"""The agents that are being recorded: taking their hooks, pausing them, and seeing them end."""

from functools import partial

from ...agents.base import HookEvent, Moment
from ...db.conversations import conversations_with_processes
from ...db.reader import Reader
from ...db.runs import latest_run
from ...lifecycle.run import RunEvent
from ...model.config import LiveConfig
from ...model.home import Home
from ...model.records import Session
from ...processes import uptime, uptime_at
from ..conversations import OpenConversation, OpenConversations
from ..folders import Folders
from ..gaps import Gaps
from ..leftover_processes import LeftoverProcesses
from ..sessions import Control, Sessions
from ..tasks import Background
from ..transitions import Details
from ..working_folder import WorkingFolder
from ..writer import Writer
from . import holding
from .hook_router import HookRouter
from .own_agent import OwnAgent
from .poller import Poller
from .recorder import Recorder
from .reporter import Reporter
from .updates import UnwrittenChanges
from .waiting_hook import WaitingHook

HELD_TOO_LONG = (
    "The pause outlasted the time for which the agent can be held, so its turn was ended."
)


class RecordedAgents:
    def __init__(
        self,
        home: Home,
        reader: Reader,
        writer: Writer,
        folders: Folders,
        sessions: Sessions,
        gaps: Gaps,
        background: Background,
    ) -> None:
        self._reader, self._writer, self._folders, self._sessions = (
            reader,
            writer,
            folders,
            sessions,
        )
        self._background, self._config = background, LiveConfig(home, None)
        self.conversations = conversations = OpenConversations()
        self.leftovers = LeftoverProcesses(conversations)
        self._unwritten = unwritten = UnwrittenChanges(home.unwritten_turns)
        self.reporter = reporter = Reporter(
            unwritten, conversations, folders, sessions, writer, gaps, background
        )
        self._recorder = recorder = Recorder(
            conversations, sessions.pauses, reporter, self.leftovers
        )
        self._poller = Poller(conversations, folders, recorder, reporter, writer, background)
        self._router = HookRouter(
            reader, conversations, folders, sessions.controls, recorder, reporter, background
        )

    async def readmit(self) -> None:
        """Write what an earlier daemon had not, and take up the conversations that were open."""
        self._unwritten.load()
        await self.reporter.retry()
        await self._writer.wait_until_applied()
        for stored in conversations_with_processes(self._reader):
            conversation = OpenConversation.of(stored, self._reader.get(Session, stored.session))
            self.conversations[conversation.key] = conversation
            self._poller.poll_for_a_while()

    async def hear(self, event: HookEvent, hook: WaitingHook) -> None:
        """Record a hook, holding it first or afterwards if its session is paused."""
        known, moment = self.conversations.get((hook.agent, event.native_id)), event.moment
        session = known.session if known and not known.closed else ""
        if moment is Moment.PROMPT and not event.synthetic:
            if pause := self._sessions.pauses.get(session):
                pause.stop = False
        # Looking only after the hold keeps what the user changes meanwhile from being the tool's.
        elif (moment is Moment.BEFORE_TOOL or event.synthetic) and await self._gate(
            session, event, hook
        ):
            return
        try:
            await self._router.deliver(event, hook)
        finally:
            self._poller.poll_for_a_while()
        if moment in (Moment.AFTER_TOOLS, Moment.TURN_ENDED):
            await self._gate(session, event, hook)

    async def catch_up(self, project: str | None) -> None:
        await self._router.wait_for_returned(project)
        await self._poller.poll(project)

    def control_of(self, session: str) -> Control:
        """The handle with which a request of the user's stops a session's work."""
        run = latest_run(self._reader, session)
        since, conversations = uptime_at(run.created_at) if run else uptime(), self.conversations
        own = OwnAgent(
            conversations.all(session=session), since, self._sessions.pauses, self._conclude
        )
        return self._sessions.controls.get(session, own)

    async def managed_agent_exited(self, session: str, folder: str) -> None:
        """Keep what is left to keep of an agent that turntree ran."""

        async def close(working: WorkingFolder) -> None:
            for conversation in self.conversations.all(session=session):
                if conversation.managed:
                    await self._recorder.agent_exited(conversation, working)

        await (await self._folders.of(folder)).post(close)
        await self._writer.wait_until_applied()

    async def _conclude(self, conversation: OpenConversation) -> None:
        worker = await self._folders.of(conversation.folder)
        await worker.post(partial(self._recorder.turn_was_stopped, conversation))
        await self._writer.wait_until_applied()

    async def _gate(self, session: str, event: HookEvent, hook: WaitingHook) -> bool:
        """Whether the hook has been answered with a refusal."""
        pause = self._sessions.pauses.get(session)
        if pause is None or hook.returned:
            return False

        def overdue() -> None:
            self._background.spawn(
                self._sessions.in_order(session, partial(self._end_held, session))
            )

        if event.moment is not Moment.TURN_ENDED and not pause.free.is_set():
            await holding.hold(
                pause, event, hook, self._config.latest().limits.hold_seconds, overdue
            )
        return await holding.refuse(pause, event, hook)

    async def _end_held(self, session: str) -> None:
        """An agent that gives up on its hook runs the tool. The session stays paused."""
        if self._sessions.pauses.is_paused(session):
            control, details = (
                self.control_of(session),
                Details(outcome=RunEvent.CANCEL, error=HELD_TOO_LONG),
            )
            await self._sessions.end_run(session, details, control)
            await control.abort()  # background subagents, where the run was already over
