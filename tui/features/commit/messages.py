"""Editing commit messages, and keeping the edits while the preview changes."""

from collections.abc import Callable

from turntree.core.model.review import Commits

from ...widgets.dialogs import Dialog
from ..runs.prompt import PromptInput


def draft_keys(preview: Commits, by_turn: bool) -> list[tuple[str, int]]:
    """A key for each commit's typed message, which holds when other commits come and go."""
    drafts = [commit.message if by_turn else "" for commit in preview.commits]
    return [(draft, drafts[:index].count(draft)) for index, draft in enumerate(drafts)]


class MessageBox(Dialog):
    DEFAULT_CSS = """
    MessageBox PromptInput {
        height: auto;
        min-height: 5;
        max-height: 60vh;
        margin: 1 1;
        padding: 0 1;
        background: $panel;
        scrollbar-size-vertical: 1;
    }
    """
    SCOPES = ("commit_message", "dialog")

    def __init__(self, text: str, then: Callable[[str], object]) -> None:
        self._input = PromptInput(text)
        self._input.move_cursor((0, len(self._input.document.get_line(0))))
        super().__init__("Commit message", self._input)
        self._then = then

    def why_not_save(self) -> str | None:
        return None if self._input.text.strip() else "The message is empty."

    def action_save(self) -> None:
        self.action_close()
        self._then(self._input.text.strip())

    def action_new_line(self) -> None:
        self._input.type("\n")
