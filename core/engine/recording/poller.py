"""Polls for what no hook reports: late transcript records, waiting calls, idle or dead agents."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from ...agents.hook_events import HookType
from ...model.errors import TurntreeError
from ..conversations import OpenConversation
from ..folder_worker import FolderWorker
from ..folders import Folders
from ..shared import Shared
from ..tasks import finish
from ..turn_progress import TurnProgress
from ..working_folder import WorkingFolder
from .open_calls import OpenCalls
from .recorder import Recorder, recording
from .reporter import Reporter
from .unreported import TRANSCRIPT_LAG_SECONDS, idle_since, subagents_have_stopped, written_ending
from .waits import update_wait

POLL_SECONDS = 0.3
POLLS_AFTER_WORK = 10


@dataclass
class Poller:
    shared: Shared
    folders: Folders
    reporter: Reporter
    _polls_left: int = 0
    _polling: asyncio.Future[None] | None = None

    def poll_for_a_while(self) -> None:
        self._polls_left = POLLS_AFTER_WORK
        if self._polling is None or self._polling.done():
            self._polling = self.shared.spawn(self._keep_polling())

    async def poll(self, project: str | None) -> None:
        """Poll open conversations. Waits for busy folders only in `project`, or in all if None."""
        await self.shared.writer.wait_until_applied()
        await self.reporter.retry()
        for conversation in self.shared.conversations.all():
            worker = await self.folders.of(conversation.folder)
            # Do not wait for an unused conversation: its folder may be in a long first scan.
            unused = not (conversation.prompted_at or conversation.working)
            if not worker.busy or (project in (None, worker.project) and not unused):
                try:
                    await self._poll_one(worker, conversation)
                except TurntreeError as error:  # an error in one folder must not stop the rest
                    self.shared.gaps.note_failure(worker.root, None, error)

    async def _keep_polling(self) -> None:
        while self._polls_left or self.shared.conversations.any_at_work():
            self._polls_left = max(0, self._polls_left - 1)
            await asyncio.sleep(POLL_SECONDS)
            await self.poll(project="")

    async def _poll_one(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        gone = conversation.gone
        await finish(conversation.write_result)
        if self.reporter.copier.is_behind(conversation):
            await self._read_transcript(worker, conversation)
        progress, idle = conversation.progress, self._idle_since(conversation)
        if idle and not progress.ending:  # the transcript may yet show why it stopped
            waited = (datetime.now(UTC) - idle).total_seconds()
            await asyncio.sleep(TRANSCRIPT_LAG_SECONDS - max(waited, 0))
            await self._read_transcript(worker, conversation)
        await self._poll_calls(worker, conversation)
        await self._poll_activity(worker, conversation)
        if idle or written_ending(conversation):
            end = partial(self._end_unreported, progress, idle)
            await worker.post(recording(self.reporter, conversation, end))
        if gone:
            await worker.post(recording(self.reporter, conversation, Recorder.agent_exited))

    async def _read_transcript(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        await worker.post(recording(self.reporter, conversation, Recorder.report))
        await self.shared.writer.wait_until_applied()
        await finish(conversation.write_result)

    async def _poll_calls(self, home: FolderWorker, conversation: OpenConversation) -> None:
        """A call that has no last hook must be ended, or it would get the user's later edits."""
        failed, conversation.progress.failed_calls = conversation.progress.failed_calls, set()

        async def poll(folder: WorkingFolder) -> None:
            await OpenCalls(conversation, folder).poll(failed)

        for worker in self._with_open_calls(conversation):
            if failed or worker is home or not worker.busy:
                await worker.post(poll)

    async def _poll_activity(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        tools = (tool for each in self.folders for tool in each.running_tools)
        calls = [t.timing for t in tools if t.timing and t.is_of(conversation.native_id)]
        changed = update_wait(conversation, calls)
        if subagents_have_stopped(conversation):
            conversation.subagents_at_work, changed = False, True
        if changed:
            await worker.post(recording(self.reporter, conversation, Recorder.report))

    def _with_open_calls(self, conversation: OpenConversation) -> list[FolderWorker]:
        return [
            worker
            for worker in self.folders
            if any(tool.is_of(conversation.native_id) for tool in worker.running_tools)
        ]

    def _idle_since(self, conversation: OpenConversation) -> datetime | None:
        calls_open = conversation.dialogs.wait or self._with_open_calls(conversation)
        return idle_since(conversation, calls_open=bool(calls_open))

    async def _end_unreported(
        self, progress: TurnProgress, idle: datetime | None, recorder: Recorder
    ) -> None:
        conversation = recorder.conversation
        if conversation.progress is not progress or conversation.closed:
            return
        if ending := written_ending(conversation):
            await recorder.end_turn(ending.moment, ending.text, None)
        elif idle and self._idle_since(conversation) == idle:
            finished = progress.replied and not progress.queued_at
            await recorder.end_turn(
                HookType.TURN_ENDED if finished else HookType.INTERRUPTED, "", None
            )
