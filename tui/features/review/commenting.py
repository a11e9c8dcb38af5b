"""Writing, editing, resolving and sending comments.

The comments' API and the text box are imported on use, so that the review opens sooner.
"""

from collections.abc import Callable
from functools import partial

from turntree.core.text import legible_name

from ...base.threads import off_thread
from ..open_agents import OpenAgents
from .comment_rows import lines_named
from .state import Position, RowKind
from .view import ReviewView


class Commenting:
    def __init__(self, view: ReviewView, agents: OpenAgents) -> None:
        self._view, self._project, self._agents = view, view.project, agents
        self._draft = ""
        """A comment that could not be saved, to offer again."""

    async def action_comment(self) -> None:
        at = await self._view.position()
        if at.comment and not self._view.pane.selecting:
            await self.action_edit()
        elif at.path is None:
            self._view.refuse("There is no file here to comment on.")
        else:
            first, last, _ = self._span(at)
            heading = f"Comment on {legible_name(at.path)}"
            heading += f", {lines_named(first, last)}" if first else ""
            await self._ask(heading, self._draft, partial(self._add, self._code(at)))

    async def _ask(self, heading: str, text: str, then: Callable[[str], object]) -> None:
        from .dialogs import CommentBox

        await self._view.app.push_screen(CommentBox(heading, text, then))

    def _lines(self, at: Position) -> list[Position]:
        pane = self._view.pane
        lines = pane.selected() or ([at] if at.line else [])
        return pane.changed_lines() if at.kind is RowKind.HUNK and not lines else lines

    def _code(self, at: Position) -> list[bytes]:
        return [each.line.data for each in self._lines(at) if each.line]

    def _span(self, at: Position) -> tuple[int | None, int | None, str | None]:
        """The first and last line to comment on, and their text if they were all removed."""
        lines, file = self._lines(at), self._view.state.files[at.path or ""].file
        if present := [each.number for each in lines if each.line and each.line.new]:
            return present[0], present[-1], None
        if not lines:
            return None, None, None
        removed = b"".join(each.line.data for each in lines if each.line)
        number = lines[0].number if file and file.new else None
        return number, number, removed.decode(errors="replace")

    async def _add(self, code: list[bytes], text: str) -> None:
        from turntree.core.api import comments

        # The lines may have moved while the box was open. The cursor has moved with them.
        self._draft = text
        await self._view.queue.shown()
        at = self._view.position_now
        if at.path is None or self._code(at) != code:
            self._view.refuse(
                "That changed while you typed. Your text is kept for the next comment."
            )
            return
        first, last, quote = self._span(at)
        if self._view.pane.selecting:
            self._view.pane.toggle_selection()
        await self._save(
            partial(comments.add, self._project, at.path, first, last, quote=quote), text
        )

    async def _save(self, save: Callable[[str], object], text: str) -> None:
        async def store() -> None:
            self._draft = text
            await off_thread(save, text)
            self._draft = ""

        await self._view.queue.run(store)

    async def action_edit(self) -> None:
        from turntree.core.api import comments

        if comment := (await self._view.position()).comment:
            save = partial(self._save, partial(comments.edit, self._project, comment.id))
            await self._ask("Edit the comment", comment.text, save)

    def why_not_send(self) -> str | None:
        if self._view.state.unsent or self._view.state.review is None:
            return None
        key = self._view.app.keymap.key("review.comment")
        return f"There is no comment to send. {key} writes one."

    def action_send(self) -> None:
        self._view.queue.submit(self._send)
        self._view.queue.reload(look=False)

    async def _send(self) -> None:
        from turntree.core.api import comments

        sent = await off_thread(comments.send, self._project, self._view.state.session)
        app = self._view.app
        await self._agents.read()
        if not (app.caller and self._agents.has_caller(sent.session)):
            app.tell(sent.words)
        elif sent.submitted:
            app.call_later(app.leave)
        else:  # the user has to know that the agent will not start by itself
            from .dialogs import ReturnNotice

            app.push_screen(ReturnNotice("Comments", sent.words))
