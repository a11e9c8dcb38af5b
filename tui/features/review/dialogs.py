"""What opens over the review: the box for a comment, and the moment behind a hunk."""

from collections.abc import Callable
from functools import partial

from textual.containers import Vertical

from turntree.core.api import Checkpoint, Project
from turntree.core.model.records import short
from turntree.core.text import one_line

from ...base import formats
from ...base.app import app_of, ink
from ...widgets.dialogs import Dialog
from ...widgets.full_screen import FullScreen
from ...widgets.lines import BOLD, Parts
from ..runs.prompt import PromptInput
from ..viewer.conversation import ConversationPane


class CommentBox(Dialog):
    SCOPES = ("writing", "dialog")

    def __init__(self, heading: str, text: str, then: Callable[[str], object]) -> None:
        self._input = PromptInput(text)
        super().__init__(heading, self._input)
        self._then = then

    def why_not_save(self) -> str | None:
        return None if self._input.text.strip() else "The comment is empty."

    def action_save(self) -> None:
        self.action_close()
        app_of(self).call_after_action(partial(self._then, self._input.text.strip()))

    def action_new_line(self) -> None:
        self._input.type("\n")


class MomentScreen(FullScreen):
    def __init__(self, project: Project, checkpoint: Checkpoint) -> None:
        self.conversation = ConversationPane(project)
        super().__init__("conversation", Vertical(self.conversation, classes="pane"))
        self._checkpoint = checkpoint

    def subject(self) -> Parts:
        at = self._checkpoint
        when = f"{short(at.id)} {formats.moment(at.created_at)}"
        return [(f" {one_line(at.label[:200])} ", BOLD), (when, ink(self).muted)]

    def on_mount(self) -> None:
        self.set_focus(self.conversation)
        self.conversation.show(self._checkpoint)
