"""The dialog that lists turntree's changes to the folder, and marks the next undo and redo."""

from collections.abc import Awaitable, Callable, Iterator

from turntree.core.api import Project, browsing, timeline
from turntree.core.model.records import short
from turntree.core.text import one_line

from ...base import formats
from ...base.app import app_of, ink
from ...widgets.dialogs import TextDialog
from ...widgets.lines import PLAIN, Line

Reverse = Callable[[], Awaitable[None]]


class OperationsScreen(TextDialog):
    SCOPES = ("history", "dialog")

    def __init__(self, project: Project, undo: Reverse, redo: Reverse) -> None:
        super().__init__("What turntree has changed here", list(_lines(self, project)))
        self._undo, self._redo = undo, redo

    async def action_undo(self) -> None:
        self.action_close()
        await self._undo()

    async def action_redo(self) -> None:
        self.action_close()
        await self._redo()


def _lines(screen: TextDialog, project: Project) -> Iterator[Line]:
    style, key = ink(screen), app_of(screen).keymap.key
    undo, redo = browsing.next_undo_and_redo(project)
    yield (), ()
    for operation in timeline.operations(project):
        note = ("undone" if operation.undone else "", style.faint)
        if operation == undo:
            note = (f"{key('history.undo')} undoes this", style.key)
        elif operation == redo:
            note = (f"{key('history.redo')} takes this back", style.key)
        left = [
            (f"{formats.age(operation.created_at):<9}", style.muted),
            (one_line(operation.summary), style.faint if operation.undone else PLAIN),
        ]
        yield left, [note, (f"  saved as {short(operation.safety)}", style.faint)]
    yield (), ()
