"""Checks for what no hook reports: records that agents write later, and their deaths."""

import asyncio
from datetime import UTC, datetime
from functools import partial

from ...agents.base import Moment
from ..conversations import OpenConversation, OpenConversations
from ..folder_worker import FolderWorker
from ..folders import Folders
from ..tasks import Background, finish
from ..turn_progress import TurnProgress
from ..working_folder import WorkingFolder
from ..writer import Writer
from .recorder import Recorder
from .reporter import Reporter
from .unreported import TRANSCRIPT_LAG_SECONDS, idle_since, written_ending

POLL_SECONDS = 0.3
POLLS_AFTER_WORK = 10


class Poller:
    def __init__(
        self,
        conversations: OpenConversations,
        folders: Folders,
        recorder: Recorder,
        reporter: Reporter,
        writer: Writer,
        background: Background,
    ) -> None:
        self._conversations, self._folders, self._recorder = conversations, folders, recorder
        self._reporter, self._writer, self._background = reporter, writer, background
        self._polls_left = 0
        self._polling: asyncio.Future[None] | None = None

    def poll_for_a_while(self) -> None:
        self._polls_left = POLLS_AFTER_WORK
        if self._polling is None or self._polling.done():
            self._polling = self._background.spawn(self._keep_polling())

    async def poll(self, project: str | None) -> None:
        """A busy folder is waited for only if it is this project's, or with None any project's."""
        await self._writer.wait_until_applied()
        await self._reporter.retry()
        for conversation in self._conversations.all():
            worker = await self._folders.of(conversation.folder)
            if not worker.busy or project in (None, worker.project):
                await self._poll_one(worker, conversation)

    async def _keep_polling(self) -> None:
        while self._polls_left or self._conversations.any_at_work():
            self._polls_left = max(0, self._polls_left - 1)
            await asyncio.sleep(POLL_SECONDS)
            await self.poll(project="")

    async def _poll_one(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        gone = conversation.gone
        await finish(conversation.write_result)
        if self._reporter.copier.is_behind(conversation):
            await self._read_transcript(worker, conversation)
        progress, idle = conversation.progress, idle_since(conversation)
        if idle and not progress.ending:  # its transcript may yet say why it stopped
            waited = (datetime.now(UTC) - idle).total_seconds()
            await asyncio.sleep(TRANSCRIPT_LAG_SECONDS - max(waited, 0))
            await self._read_transcript(worker, conversation)
        if idle or progress.failed_calls or written_ending(conversation):
            await worker.post(partial(self._end_unreported, conversation, progress, idle))
        if gone:
            await worker.post(partial(self._recorder.agent_exited, conversation))

    async def _read_transcript(self, worker: FolderWorker, conversation: OpenConversation) -> None:
        await worker.post(partial(self._recorder.report, conversation))
        await self._writer.wait_until_applied()
        await finish(conversation.write_result)

    async def _end_unreported(
        self,
        conversation: OpenConversation,
        progress: TurnProgress,
        idle: datetime | None,
        folder: WorkingFolder,
    ) -> None:
        if conversation.progress is not progress or conversation.closed:
            return
        if ending := written_ending(conversation):
            await self._recorder.end_turn(conversation, ending.moment, ending.text, None, folder)
        elif idle and idle_since(conversation) == idle:
            await self._recorder.end_turn(conversation, Moment.INTERRUPTED, "", None, folder)
        # Or what the user changes during the rest of the turn would be taken for a refused tool's.
        failed, progress.failed_calls, ledger = progress.failed_calls, set(), folder.ledger
        if over := [
            t for t in ledger.tools if t.session == conversation.session and t.call in failed
        ]:
            await folder.look()
            ledger.tools = [tool for tool in ledger.tools if tool not in over]
