"""Polls for what no hook reports: late transcript records, and agents that have died."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from ...agents.base import HookType
from ...model.errors import TurntreeError
from ..conversations import OpenConversation
from ..folder_worker import FolderWorker
from ..folders import Folders
from ..shared import Shared
from ..tasks import finish
from ..turn_progress import TurnProgress
from .recorder import Recorder, recording
from .reporter import Reporter
from .unreported import TRANSCRIPT_LAG_SECONDS, idle_since, written_ending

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
        progress, idle = conversation.progress, idle_since(conversation)
        if idle and not progress.ending:  # the transcript may yet show why it stopped
            waited = (datetime.now(UTC) - idle).total_seconds()
            await asyncio.sleep(TRANSCRIPT_LAG_SECONDS - max(waited, 0))
            await self._read_transcript(worker, conversation)
        if idle or progress.failed_calls or written_ending(conversation):
            end = partial(_end_unreported, progress, idle)
            await worker.post(recording(self.reporter, conversation, end))
        if gone:
            await worker.post(recording(self.reporter, conversation, Recorder.agent_exited))

    async def _read_transcript(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        await worker.post(recording(self.reporter, conversation, Recorder.report))
        await self.shared.writer.wait_until_applied()
        await finish(conversation.write_result)


async def _end_unreported(
    progress: TurnProgress, idle: datetime | None, recorder: Recorder
) -> None:
    conversation, authorship = recorder.conversation, recorder.folder.authorship
    if conversation.progress is not progress or conversation.closed:
        return
    if ending := written_ending(conversation):
        await recorder.end_turn(ending.moment, ending.text, None)
    elif idle and idle_since(conversation) == idle:
        await recorder.end_turn(HookType.INTERRUPTED, "", None)
    # End failed tools, or the user's later edits in this turn would be attributed to them.
    failed, progress.failed_calls = progress.failed_calls, set()
    if over := [
        t for t in authorship.tools if t.session == conversation.session and t.call in failed
    ]:
        await recorder.folder.look()
        authorship.tools = [tool for tool in authorship.tools if tool not in over]
