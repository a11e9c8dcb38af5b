"""Recording a conversation's tool calls in one folder."""

from dataclasses import dataclass, replace
from datetime import datetime

from ...agents.hook_events import HookEvent, HookType, ToolCall
from ...model.records import Kind, Mark
from ...model.step_labels import LabelledCall, label_for
from ...workspace.names import relative_to_root
from ..authorship import RunningTool
from ..call_timing import CallTiming
from ..conversations import OpenConversation
from ..guarding import Targets
from ..working_folder import WorkingFolder
from .looks import look_after_tools, look_before_tools
from .open_calls import OpenCalls
from .reporter import Reporter, anchor_at
from .waiting_hook import WaitingHook

SUBAGENT_LABEL = "Subagent: "


@dataclass
class Steps:
    reporter: Reporter
    conversation: OpenConversation
    folder: WorkingFolder

    @property
    def _calls(self) -> OpenCalls:
        return OpenCalls(self.conversation, self.folder)

    async def handle_hook(self, event: HookEvent, hook: WaitingHook, targets: Targets) -> None:
        match event.moment:
            case HookType.BEFORE_TOOL:
                await self._begin_step(event, hook, targets)
            case HookType.ASKING:
                self._calls.note_dialog(event)
            case HookType.ANSWERED:
                self._calls.note_answer(event)
            case HookType.AFTER_TOOLS | HookType.SUBAGENT_ENDED:
                await self._end_step(event, hook)

    async def look_before_turn(self) -> None:
        await self._calls.abandon(None)
        await self.folder.look()

    async def look_after_turn(self) -> None:
        await self._calls.abandon(None)
        if not self.conversation.background:
            for subagent in {tool.subagent for tool, _ in self._calls.all() if tool.subagent}:
                await self._calls.abandon(subagent)
        await self.folder.look()

    async def _begin_step(self, event: HookEvent, hook: WaitingHook, targets: Targets) -> None:
        folder = self.folder
        tools = [self._running_tool(event, call) for call in event.calls]

        def allow_for_a_race() -> None:
            """If the hook has timed out, the tools are running and may have made these changes."""
            for tool in tools if hook.returned else ():
                folder.authorship.begin(replace(tool, announced=False))

        await look_before_tools(folder, event.calls, allow_for_a_race)
        await folder.adopt([edit for call in event.calls for edit in call.edits])
        if not (hook.returned or all(call.read_only for call in event.calls)):
            any_file = any(tool.paths is None for tool in tools)
            await folder.guard.before_tools(targets, any_file, hook.arrived)
        for tool in tools:
            if tool.timing:
                self._calls.announce(event, tool.timing, _arrival(hook))
            folder.authorship.begin(tool)

    def _running_tool(self, event: HookEvent, call: ToolCall) -> RunningTool:
        inside = (relative_to_root(self.folder.root, path) for path in call.edits)
        paths = frozenset(filter(None, inside)) if call.edits or call.read_only else None
        session, timing = self.conversation.session, self._calls.timing_for(call)
        return RunningTool(session, event.subagent, call.id, paths, True, timing, self.folder.root)

    async def _end_step(self, event: HookEvent, hook: WaitingHook) -> None:
        folder, conversation = self.folder, self.conversation
        authorship, session = folder.authorship, conversation.session
        begun = any((t.session, t.subagent) == (session, event.subagent) for t in authorship.tools)
        ended: list[CallTiming] | None = None
        if event.moment is HookType.SUBAGENT_ENDED:
            await self._calls.abandon(event.subagent)
        elif begun:
            ended = self._calls.note_ends(event, _arrival(hook))
        elif not (event.calls and all(call.report.refused for call in event.calls)):
            authorship.begin(RunningTool(session, event.subagent, None, None, announced=False))
        calls = tuple(call.id for call in event.calls if call.id)
        size, inexact = 0, False

        def release_agent() -> None:
            nonlocal size, inexact
            size, inexact = conversation.transcript_size(), hook.returned
            if event.moment is HookType.AFTER_TOOLS and session not in self.reporter.shared.pauses:
                hook.release()

        try:
            await look_after_tools(folder, event.calls, release_agent)
        finally:
            authorship.end(session, event.subagent, ended)
        if folder.changed_by(session):
            own = event.subagent is None and event.moment is HookType.AFTER_TOOLS
            mark = Mark.AFTER_RESULTS if own else Mark.AS_WRITTEN
            label, anchor = step_label(folder, event), anchor_at(conversation, mark, calls, size)
            self.reporter.checkpoint(
                folder, conversation, Kind.STEP, label, anchor, inexact, event.calls
            )
        await folder.guard.after_tools()


def _arrival(hook: WaitingHook) -> float:
    return datetime.fromisoformat(hook.arrived_at).timestamp()


def step_label(folder: WorkingFolder, event: HookEvent) -> str:
    calls = [call for call in event.calls if not call.read_only] or event.calls
    label = label_for(_labelled(call, f"{folder.root}/") for call in calls) or "Background work"
    return SUBAGENT_LABEL + label if event.subagent else label


def _labelled(call: ToolCall, root: str) -> LabelledCall:
    subject = call.subject.replace(root, "")
    subjects = subject.split(", ") if len(call.edits) > 1 else [subject]  # a patch's files
    return LabelledCall(call.name, tuple(subjects), are_paths=bool(call.edits))
