"""The changes to one file, each with its diff."""

from collections.abc import Iterator, Sequence

from turntree.core.api import Checkpoint, Project, history
from turntree.core.api.access import access
from turntree.core.db.tree import is_ancestor
from turntree.core.model.credit import who_changed, why_changed
from turntree.core.model.errors import TurntreeError
from turntree.core.model.records import Status, short
from turntree.core.model.reports import Revision
from turntree.core.text import legible_name, one_line, plural

from .. import wording
from ..jobs import off_thread
from ..look import app_of, ink
from ..widgets.diff import DiffPane
from ..widgets.lines import BOLD, PLAIN, Line, LineList, Parts
from .blame import BlameScreen
from .full import TwoPanes
from .moments import go_to_moment


class Revisions(LineList):
    ROW_HEIGHT = 2
    revisions: Sequence[Revision] = ()

    def __init__(self, diff: DiffPane) -> None:
        super().__init__()
        self._diff = diff

    @property
    def selected(self) -> Revision | None:
        return self.revisions[self.cursor] if self.revisions else None

    def row(self, index: int, width: int) -> Sequence[Line]:
        revision, style = self.revisions[index], ink(self)
        colours = {
            Status.ADDED: style.added,
            Status.REMOVED: style.error,
            Status.RENAMED: style.info,
        }
        left = [
            (f"{short(revision.checkpoint)} ", style.warning),
            (f"{revision.status} ", colours.get(revision.status, PLAIN)),
            (who_changed(revision), style.accent),
        ]
        why = [(f"  {one_line(why_changed(revision)[:200])}", style.muted)]
        return [(left, [(wording.clock(revision.created_at), style.faint)]), (why, ())]

    def moved(self) -> None:
        if revision := self.selected:
            self._diff.show(revision.previous, revision.snapshot, only=[revision.path])


class FileHistoryScreen(TwoPanes):
    SCOPES = ("trace", "dialog")

    def __init__(self, project: Project, at: Checkpoint | None, path: str) -> None:
        self.diff = DiffPane(project)
        self.changes = Revisions(self.diff)
        super().__init__("history", self.changes, self.diff)
        self.project, self.at, self.path = project, at, path

    def subject(self) -> Parts:
        return [(f" {legible_name(self.path)}", BOLD)]

    def delegates(self) -> Iterator[object]:
        yield self.diff

    def on_mount(self) -> None:
        self.entitle("Changes", "Diff")
        app_of(self).spawn(self, self._load)

    def _read(self) -> list[Revision]:
        """On the current branch, what came after the checkpoint is shown too."""
        way_in, head = access(self.project), self.project.current()
        behind = self.at and head and is_ancestor(way_in.reader, self.at, head)
        return history.file_history(self.project, self.path, None if behind else self.at)

    async def _load(self) -> None:
        try:
            found = await off_thread(self._read)
        except TurntreeError as error:
            self.diff.show_message(error.message)
            return
        self.diff.show_message("" if found else "It has not changed since recording began.")
        self.entitle(plural(len(found), "change"), "Diff")
        self.changes.revisions = found[::-1]
        later = sum(revision.seq > self.at.seq for revision in found) if self.at else 0
        self.changes.set_rows(len(found), len(found) - later - 1)
        self.changes.moved()

    def why_not_moment(self) -> str | None:
        return None if self.changes.selected else "No change is selected."

    def why_not_blame(self) -> str | None:
        selected = self.changes.selected
        if selected and selected.status in (Status.REMOVED, Status.SKIPPED):
            return f"It was {selected.status} here. Choose an earlier change."
        return self.why_not_moment()

    async def action_moment(self) -> None:
        if revision := self.changes.selected:
            await go_to_moment(self.app, revision.checkpoint)

    async def action_blame(self) -> None:
        if revision := self.changes.selected:
            at = self.project.load(revision.checkpoint)
            await self.app.push_screen(BlameScreen(self.project, at, revision.path, self.diff.line))
