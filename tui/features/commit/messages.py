"""Editing commit messages, and keeping the edits while the preview changes."""

from collections.abc import Callable

from turntree.core.model.review import Commits

from ..runs.prompt import TextBox


def draft_keys(preview: Commits, by_turn: bool) -> list[tuple[str, int]]:
    """A key for each commit's typed message, which holds when other commits come and go."""
    drafts = [commit.message if by_turn else "" for commit in preview.commits]
    return [(draft, drafts[:index].count(draft)) for index, draft in enumerate(drafts)]


class MessageBox(TextBox):
    SCOPES, NOUN = ("commit_message", "dialog"), "message"

    def __init__(self, text: str, then: Callable[[str], object]) -> None:
        super().__init__("Commit message", text, then)
        self._input.move_cursor((0, len(self._input.document.get_line(0))))
