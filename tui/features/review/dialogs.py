"""What opens over the review: the box for a comment, a notice, and the moment behind a hunk."""

from textual.containers import Vertical

from turntree.core.api import Checkpoint, Project
from turntree.core.model.records import short
from turntree.core.text import one_line

from ...base import formats
from ...base.app import app_of, ink
from ...widgets.dialogs import Notice
from ...widgets.full_screen import FullScreen
from ...widgets.lines import BOLD, Parts
from ..runs.prompt import TextBox
from ..viewer.conversation import ConversationPane


class CommentBox(TextBox):
    SCOPES, NOUN = ("writing", "dialog"), "comment"


class ReturnNotice(Notice):
    """Words to read before returning to the agent that opened the app."""

    def footer_choose(self) -> str:
        return "return to agent"

    async def action_choose(self) -> None:
        await app_of(self).leave()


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
