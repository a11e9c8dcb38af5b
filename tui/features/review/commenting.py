"""Writing, editing, resolving and sending comments."""

from collections.abc import Callable, Sequence
from functools import partial

from turntree.core.api import comments
from turntree.core.model.review import Comment
from turntree.core.text import legible_name

from ...base.threads import off_thread
from .comment_rows import lines_named
from .dialogs import CommentBox
from .state import Position, RowKind
from .view import ReviewView


class Commenting:
    def __init__(self, view: ReviewView) -> None:
        self._view, self._project = view, view.project
        self._draft = ""
        """A comment that could not be saved, to offer again."""

    async def action_comment(self) -> None:
        at, pane = await self._view.position(), self._view.pane
        if at.comment:
            await self.action_edit()
            return
        if at.path is None:
            self._view.refuse("There is no file here to comment on.")
            return
        lines = pane.selected() or ([at] if at.line else [])
        if at.kind is RowKind.HUNK and not lines:
            lines = pane.changed_lines()
        file = self._view.state.files[at.path].file
        first, last, quote = _span(lines)
        if file and file.new is None:
            first = last = None
        add = partial(comments.add, self._project, at.path, first, last, quote=quote)
        heading = f"Comment on {legible_name(at.path)}"
        heading += f", {lines_named(first, last)}" if first else ""
        await self._view.app.push_screen(CommentBox(heading, self._draft, partial(self._save, add)))

    def _save(self, save: Callable[[str], object], text: str) -> None:
        async def store() -> None:
            self._draft = text
            await off_thread(save, text)
            self._draft = ""

        if self._view.pane.selecting:
            self._view.pane.toggle_selection()
        self._view.queue.submit(store)
        self._view.queue.reload(look=False)
        self._view.app.call_after_action(self._view.queue.shown)  # the rows are about to move

    async def _comment(self) -> Comment | None:
        return (await self._view.position()).comment

    async def action_edit(self) -> None:
        if comment := await self._comment():
            save = partial(self._save, partial(comments.edit, self._project, comment.id))
            await self._view.app.push_screen(CommentBox("Edit the comment", comment.text, save))

    async def action_resolve(self) -> None:
        if comment := await self._comment():
            queue = self._view.queue
            queue.submit(partial(off_thread, comments.resolve, self._project, [comment.id]))
            queue.reload(look=False)
            await queue.shown()

    def why_not_send(self) -> str | None:
        if self._view.state.unsent or self._view.state.review is None:
            return None
        key = self._view.app.keymap.key("review.comment")
        return f"There is no comment to send. {key} writes one."

    def action_send(self) -> None:
        self._view.queue.submit(self._send)
        self._view.queue.reload(look=False)

    async def _send(self) -> None:
        sent = await off_thread(comments.send, self._project, self._view.state.session)
        self._view.app.tell(sent.words)


def _span(lines: Sequence[Position]) -> tuple[int | None, int | None, str | None]:
    """The first and last of these lines in the file, and their text if all were removed."""
    if not lines:
        return None, None, None
    if present := [at.number for at in lines if at.line and at.line.new]:
        return present[0], present[-1], None
    removed = b"".join(at.line.data for at in lines if at.line)
    return lines[0].number, lines[0].number, removed.decode(errors="replace")
