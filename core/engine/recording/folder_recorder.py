"""Recording a conversation's turn in one of the folders that it works in."""

from dataclasses import dataclass, replace

from ...agents.hook_events import HookEvent, HookType
from ...model.records import Anchor, Kind
from ...processes import Process
from ..conversations import Involvement, OpenConversation, TurnFolders
from ..guarding import Targets
from ..working_folder import WorkingFolder
from .reporter import Reporter
from .steps import Steps, step_label
from .waiting_hook import WaitingHook

BASELINE_LABEL = "Before a command from another folder"
FROM_A_FORK = {Involvement.NAMED: "From a fork: ", Involvement.POSSIBLE: "Perhaps from a fork: "}


@dataclass
class FolderRecorder:
    """Its methods run as messages to the folder's worker."""

    reporter: Reporter
    conversation: OpenConversation
    turn: TurnFolders
    folder: WorkingFolder

    @property
    def _steps(self) -> Steps:
        return Steps(self.reporter, self.conversation, self.folder)

    async def prepare(self) -> None:
        """Scan while the user types, so that the first prompt need not wait."""
        await self.folder.look()

    async def begin_turn(self, hook: WaitingHook) -> None:
        folder, conversation = self.folder, self.conversation
        assert self.turn.prompt is not None
        text, anchor = self.turn.prompt
        # Keep an earlier scan that outlasted this hook: only it may have files deleted since.
        if not (hook.returned and folder.looked_at > hook.arrived):
            await self._steps.look_before_turn()
        folder.authorship.end(conversation.session, None)
        self.reporter.checkpoint(folder, conversation, Kind.PROMPT, text, anchor, hook.returned)

    async def handle_step(
        self,
        event: HookEvent,
        hook: WaitingHook,
        involvement: Involvement,
        from_a_fork: bool,
        targets: Targets,
    ) -> None:
        folder, beginning = self.folder, event.moment is HookType.BEFORE_TOOL
        if beginning and not all(call.read_only for call in event.calls):
            await self._arrive(hook, involvement)
        if from_a_fork and event.moment is HookType.AFTER_TOOLS and event.calls:
            first, *rest = event.calls
            flag = FROM_A_FORK.get(involvement, FROM_A_FORK[Involvement.NAMED])
            event = replace(event, calls=(replace(first, name=flag + first.name), *rest))
        if event.moment is HookType.AFTER_TOOLS and folder.authorship.seen is None:
            await self._record_new_folder(event)
        running = list(folder.authorship.tools)
        await self._steps.handle_hook(event, hook, targets)
        if beginning and involvement is Involvement.POSSIBLE:
            folder.authorship.tools = [
                tool if tool in running else replace(tool, announced=False)
                for tool in folder.authorship.tools
            ]

    async def end_turn(self, anchor: Anchor, hook: WaitingHook | None, always: bool) -> None:
        """Unless `always`, a checkpoint is taken only for changes that have none."""
        folder, conversation = self.folder, self.conversation
        if always:
            await folder.git.committers.catch_up(in_turn=True)
        await self._steps.look_after_turn()
        if always or folder.changed_by(conversation.session):
            inexact = hook is not None and hook.returned
            self.reporter.checkpoint(folder, conversation, Kind.TURN, None, anchor, inexact)
            folder.audit_soon()

    async def note_processes(self, agent: Process, after: float) -> None:
        await self.folder.git.committers.note_processes(self.conversation, agent, after)

    async def end_tools(self) -> None:
        self.folder.authorship.end(self.conversation.session, None)
        await self.folder.guard.after_tools()

    async def forget_session(self) -> None:
        self.folder.authorship.forget(self.conversation.session)
        await self.folder.guard.after_tools()

    async def note_background_tasks(self) -> None:
        session, background = self.conversation.session, self.folder.authorship.background
        ours = self.reporter.shared.conversations.all(self.folder.id, session)
        if any(each.background and not each.only_subagents for each in ours):
            background.add(session)
        else:
            background.discard(session)

    async def _record_new_folder(self, event: HookEvent) -> None:
        """Take the first checkpoint of a folder that a tool has just created."""
        if not all(call.read_only for call in event.calls):
            await self.folder.look()
            label = step_label(self.folder, event)
            self.reporter.checkpoint(self.folder, self.conversation, Kind.STEP, label)

    async def _arrive(self, hook: WaitingHook, involvement: Involvement) -> None:
        """Before a turn's first tool in another folder, make sure that a checkpoint holds it."""
        folder, turn = self.folder, self.turn
        if folder.id in turn.checkpointed:
            return
        if involvement is Involvement.WORKS and turn.prompt:
            text, anchor = turn.prompt
            await folder.look()
            inexact = hook.returned
            self.reporter.checkpoint(folder, self.conversation, Kind.PROMPT, text, anchor, inexact)
        elif folder.id not in turn.looked_at | {self.conversation.current}:
            # The command may only read here, so the session gets no checkpoint yet.
            turn.looked_at.add(folder.id)
            await folder.look()
            if folder.authorship.authors or folder.head() is None:
                self.reporter.checkpoint(folder, None, Kind.TIMER, BASELINE_LABEL)
