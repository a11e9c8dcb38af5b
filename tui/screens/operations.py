"""turntree's own changes to the folder, and which of them undo and redo would take back."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from turntree.core.api import timeline
from turntree.core.api.access import access
from turntree.core.db.operations import next_to_redo, next_to_undo
from turntree.core.model.records import short
from turntree.core.text import one_line

from .. import wording
from ..look import ink
from ..widgets.lines import PLAIN, Line
from .dialogs import Reading

if TYPE_CHECKING:
    from ..controllers.history import History


class OperationsScreen(Reading):
    SCOPES = ("history", "dialog")

    def __init__(self, history: "History") -> None:
        super().__init__("What turntree has changed here", list(_lines(history)))
        self._history = history

    async def action_undo(self) -> None:
        self.action_close()
        await self._history.action_undo()

    async def action_redo(self) -> None:
        self.action_close()
        await self._history.action_redo()


def _lines(history: "History") -> Iterator[Line]:
    style, key = ink(history.screen), history.app.keymap.key
    folder = access(history.project).folder
    undo = folder and next_to_undo(history.reader, folder.id)
    redo = folder and next_to_redo(history.reader, folder.id)
    yield (), ()
    for operation in timeline.operations(history.project):
        note = ("undone" if operation.undone else "", style.faint)
        if operation == undo:
            note = (f"{key('history.undo')} undoes this", style.key)
        elif operation == redo:
            note = (f"{key('history.redo')} takes this back", style.key)
        left = [
            (f"{wording.age(operation.created_at):<9}", style.muted),
            (one_line(operation.summary), style.faint if operation.undone else PLAIN),
        ]
        yield left, [note, (f"  saved as {short(operation.safety)}", style.faint)]
    yield (), ()
