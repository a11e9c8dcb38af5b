"""The pane that shows a conversation, in step with the timeline."""

import re
from functools import partial, partialmethod

from turntree.core.api import Checkpoint, Project
from turntree.core.api.browsing import WINDOW

from ...base.app import app_of
from ...base.threads import off_thread
from ...widgets.conversation.entries import Entry
from ...widgets.pager import Pager, Row, Stop
from .transcript import Transcript


class ConversationPane(Pager[Transcript]):
    SCOPES = ("conversation", "find", "move")

    def __init__(self, project: Project) -> None:
        super().__init__()
        self.project = project
        self.checkpoint: Checkpoint | None = None
        self._unfolded: set[str] = set()
        self._widening = False

    def show(self, checkpoint: Checkpoint) -> None:
        """Show the conversation at a checkpoint. The same one again refreshes it in place."""
        again = self.checkpoint is not None and self.checkpoint.id == checkpoint.id
        previous = self.source if again else None
        self.checkpoint = checkpoint
        reading = self.has_focus and self._offset(self._cursor) < self._starts[-1] - 1
        at_end = self.scroll_offset.y >= self.max_scroll_y and not reading

        def read() -> Transcript | str:
            if checkpoint.conversation is None:
                return "No conversation belongs to this checkpoint."
            # Its position in the transcript may have been resolved since the caller read it.
            current = self.project.load(checkpoint.id)
            window = previous.excerpt.window if previous else WINDOW
            transcript = Transcript(self.project, current, self._unfolded, window)
            transcript.unfold_all = bool(previous and previous.unfold_all)
            transcript.open_at_end = previous is not None
            said = transcript.excerpt.messages or transcript.excerpt.later
            return transcript if said else "Nothing said yet."

        self.load(read, keep_place=previous is not None and not at_end)

    def reload(self) -> None:
        if self.checkpoint:
            self.show(self.checkpoint)

    def _opening_line(self) -> int:
        return min(self._height // 4, 4)

    def on_viewport_moved(self) -> None:
        window = self.source and self.source.excerpt.window
        if window and self.scroll_offset.y < self._height and not self._widening:
            self._widening = True
            app_of(self).spawn(self, partial(self._widen, window * 4))

    async def _widen(self, window: int | None) -> None:
        try:
            if (source := await self.ready()) and source.excerpt.window:
                await off_thread(source.read, window)
                await self.lay_out()
        finally:
            self._widening = False

    async def action_top(self) -> None:
        async def from_the_start() -> None:
            await self._widen(None)
            await self.lay_out((None, 0))

        self._widening = True
        app_of(self).spawn(self, from_the_start)

    async def before_search(self, pattern: re.Pattern[str]) -> None:
        await self._widen(None)

    async def found(self, row: Row, pattern: re.Pattern[str]) -> None:
        entry = row.target
        if isinstance(entry, Entry) and not entry.unfolded and not pattern.search(row.text):
            await self.action_fold()
        if not pattern.search(row.text) and self._document:
            rows = self._measured.get(self._cursor.block, [])
            if shown := next((n for n, each in enumerate(rows) if pattern.search(each.text)), 0):
                await self.go(self._cursor._replace(row=shown), self._height // 3)

    async def action_fold(self) -> None:
        if await self.ready() and isinstance(entry := self.target, Entry):
            self._unfolded ^= {entry.message.id}
            if entry.unfolded:
                self._move_cursor(self._starts[self._cursor.block])
            await self.lay_out()

    async def action_fold_all(self) -> None:
        if source := await self.ready():
            source.unfold_all = not source.unfold_all
            self._unfolded.clear()
            await self.lay_out()

    async def clicked(self) -> None:
        if self.row and self.row.stop is not Stop.NONE:
            await self.action_fold()

    action_next_message = partialmethod(Pager.jump, 1, Stop.MINOR, Stop.MAJOR)
    action_previous_message = partialmethod(Pager.jump, -1, Stop.MINOR, Stop.MAJOR)
    action_next_prompt = partialmethod(Pager.jump, 1, Stop.MAJOR)
    action_previous_prompt = partialmethod(Pager.jump, -1, Stop.MAJOR)

    def action_copy(self) -> None:
        if isinstance(entry := self.target, Entry):
            app_of(self).copy(entry.message.text, "the message")

    def why_not_copy(self) -> str | None:
        return None if isinstance(self.target, Entry) else "Put the cursor on a message first."
