"""The pane that shows a diff, and lets a preview's files and hunks be ticked."""

import re
from collections.abc import Collection, Hashable, Mapping
from functools import partialmethod
from typing import TYPE_CHECKING

from textual.message import Message

from turntree.core.api import Project
from turntree.core.model.errors import NO_FILES
from turntree.core.model.files import EntryKind, FileChange
from turntree.core.model.records import Checkpoint

from ...base.app import app_of
from ...base.threads import off_thread
from ...widgets.diff.guarded import GuardedList, GuardedRow
from ...widgets.diff.preface import Preface
from ...widgets.diff.state import DiffPart, DiffPosition, FileRow, Options, Ticks, edits_in
from ...widgets.pager import Pager, Stop
from .editor import open_in_editor

if TYPE_CHECKING:
    from turntree.core.api.files import Contents
    from turntree.core.api.sharing import PrivatePaths

    from ...widgets.diff.files import FileDiff
    from ...widgets.diff.source import Diff

CONTEXTS = (0, 1, 3, 6, 12, 25, 50, 100, 1000)


class DiffPane(Pager["Diff"]):
    SCOPES: tuple[str, ...] = ("diff", "find", "move")

    class SelectionChanged(Message):
        pass

    def __init__(self, project: Project, selectable: bool = False) -> None:
        super().__init__()
        self.project = project
        self.selectable = selectable
        self.options = Options()
        self.missed_ticks = False
        """Whether a tick key came before the diff loaded, so too much may still be ticked."""
        self.snapshots = "", ""
        """The two that were last asked for."""
        self._asked: object = None
        self._above: tuple[Preface | None, GuardedList | None] = None, None
        self._private: PrivatePaths | None = None
        if selectable:
            self.SCOPES = ("tick", *self.SCOPES)

    def show(
        self,
        old: str | None,
        new: str | None,
        *,
        only: Collection[str] = (),
        notes: Mapping[str, str] | None = None,
        preface: Preface | None = None,
        guarded: GuardedList | None = None,
    ) -> None:
        """Compare two snapshots, in all paths or `only` some. `notes` go beside files' names."""
        asked, is_bare = (old, new, only, notes), not (preface or guarded)
        shown = None if self._pending or self._asked != asked else self.source
        if shown and (shown.files or not is_bare):  # the ticks stay
            if (shown.preface, shown.guarded) != (preface, guarded):
                shown.preface, shown.guarded = self._above = preface, guarded
                app_of(self).spawn(self, self._redraw)
            return
        if (self._asked, self._above) == (asked, (preface, guarded)):
            return
        self._asked, self._above = asked, (preface, guarded)
        self.snapshots = old or "", new or ""
        self.options.show_private = False

        def read() -> "Diff | str":
            if old == new and is_bare:
                return "No files changed."
            from turntree.core.api import files  # pygit2 is slow to import

            changes = files.file_changes(self.project, old, new) if old != new else []
            if only:
                changes = [each for each in changes if each.path in only or each.old_path in only]
            if is_bare and not changes:
                return "No files changed."
            ticks = Ticks() if self.selectable else None
            diff = self._diff(files.contents(self.project), changes, ticks, notes or {})
            diff.preface, diff.guarded = preface, guarded
            return diff

        self.load(read)

    def show_recorded(self, checkpoint: Checkpoint) -> None:
        """Show an imported turn's edits, from its tool calls, as if each were a whole file."""
        self._asked = None
        self.options.show_private = False

        def read() -> "Diff | str":
            from turntree.core.api import files, history

            edits = history.recorded_edits(self.project, checkpoint)
            if not edits:
                return f"{NO_FILES} No edit is recorded here."
            notes = {edit.path: "fragments" for edit in edits}
            return self._diff(*files.changes_of_edits(edits), None, notes)

        self.load(read)

    def _diff(
        self,
        contents: "Contents",
        changes: list[FileChange],
        ticks: Ticks | None,
        notes: Mapping[str, str],
    ) -> "Diff":
        from turntree.core.api.files import private_paths

        from ...widgets.diff.source import Diff

        paths = self._private = self._private or private_paths(self.project)
        paths.refresh()
        key = app_of(self).keymap.key("diff.show_private")

        def if_hidden(change: FileChange) -> str:
            flagged = any(entry.private for entry in (change.old, change.new) if entry)
            names = filter(None, (change.old_path, change.path))
            private = flagged or any(map(paths.is_sensitive, names))
            return f"Private, so hidden. Press {key} to show it." if private else ""

        diff = Diff(contents, changes, self.options, ticks, notes)
        for file in diff.files.values():
            file.if_hidden = if_hidden
        return diff

    async def _lay_out(
        self, source: "Diff", go_to: tuple[Hashable, int] | None, from_start: bool = False
    ) -> None:
        source.height = self._height
        await super()._lay_out(source, go_to, from_start)

    def _update_view(self, delay: float = 0) -> None:
        diff = self.source if self.size.area and not self._pending else None
        if diff and len(diff.files) > 1 and diff.height != self._height:
            app_of(self).spawn(self, self.lay_out, "load")  # the file list follows the height
        else:
            super()._update_view(delay)

    def show_message(self, text: str) -> None:
        self._asked = None
        super().show_message(text)

    def selection(self) -> tuple[list[str], dict[str, list[int]]] | None:
        """The files ticked whole, and the ticked hunks of others. None stands for everything."""
        diff = None if self._pending else self.source
        if not (diff and diff.ticks and (diff.ticks.unticked or diff.ticks.partly)):
            return None
        whole = (file.change for path, file in diff.files.items() if diff.ticks.has(path))
        paths = [path for change in whole for path in (change.old_path, change.path) if path]
        return paths, {path: sorted(hunks) for path, hunks in diff.ticks.partly.items()}

    @property
    def file(self) -> "FileDiff | None":
        """The file under the cursor, or else the first."""
        if self.source is None:
            return None
        path = self.target.path if isinstance(self.target, DiffPosition | FileRow) else None
        return self.source.files[path] if path else next(iter(self.source.files.values()), None)

    @property
    def is_loading(self) -> bool:
        return self._pending is not None

    @property
    def part(self) -> DiffPart | None:
        """The hunk or the file under the cursor. None without the focus, or above the files."""
        if self._pending or not (self.source and self.screen.focused is self):
            return None
        match self.target:
            case DiffPosition(path, drawn=hunk):
                change = self.source.files[path].change
                is_text = all(e and e.kind is EntryKind.FILE for e in (change.old, change.new))
                return DiffPart(path, edits_in(hunk) if hunk and is_text else ())
            case FileRow(str(path)):
                return DiffPart(path)
        return None

    @property
    def line(self) -> int | None:
        """The line of the new file that the cursor is at."""
        return self.target.line if isinstance(self.target, DiffPosition) else None

    async def first_changed_line(self) -> int | None:
        """The first changed line in the new version of `file`."""
        return await off_thread(self.file.first_changed_line) if self.file else None

    action_next_hunk = partialmethod(Pager.jump, 1, Stop.MINOR)
    action_previous_hunk = partialmethod(Pager.jump, -1, Stop.MINOR)
    action_next_file = partialmethod(Pager.jump, 1, Stop.MAJOR)
    action_previous_file = partialmethod(Pager.jump, -1, Stop.MAJOR)

    async def _change_context(self, step: int) -> None:
        index = CONTEXTS.index(self.options.context) + step
        if 0 <= index < len(CONTEXTS):
            await self.ready()
            self.options.context = CONTEXTS[index]
            await self._redraw()

    action_more_context = partialmethod(_change_context, 1)
    action_less_context = partialmethod(_change_context, -1)

    async def action_whitespace(self) -> None:
        await self.ready()
        self.options.ignore_whitespace = not self.options.ignore_whitespace
        await self._redraw()

    async def action_show_private(self) -> None:
        await self.ready()
        self.options.show_private = not self.options.show_private
        await self._redraw()

    async def _redraw(self) -> None:
        """Lay out again. A cursor at the top stays at the top, where a summary may appear."""
        await self.lay_out((None, 0) if self._offset(self._cursor) == 0 else None)

    def why_not_whitespace(self) -> str | None:
        return "A preview shows exactly what will be written." if self.selectable else None

    def why_not_more_context(self) -> str | None:
        return "Hunks keep their size while they can be ticked." if self.selectable else None

    why_not_less_context = why_not_more_context

    async def action_side_by_side(self) -> None:
        await self.ready()
        self.options.side_by_side = not self.options.side_by_side
        await self.lay_out()

    async def action_fold(self) -> None:
        """Fold or unfold what is under the cursor. From the file list, go to the file."""
        if not (diff := await self.ready()):
            return
        match self.target:
            case FileRow(None):
                diff.list_all = not diff.list_all
                await self.lay_out()
            case GuardedRow(group=group) if group and diff.guarded:
                diff.guarded.fold(group)
                await self.lay_out()
            case FileRow(str(path)):
                diff.files[path].folded = False
                await self.lay_out((path, 0))
            case DiffPosition(path):
                diff.files[path].folded = not diff.files[path].folded
                await self.lay_out()

    async def action_fold_all(self) -> None:
        if diff := await self.ready():
            folded = not all(file.folded for file in diff.files.values())
            for file in diff.files.values():
                file.folded = folded
            await self.lay_out()

    async def _ready_to_tick(self) -> "Diff | None":
        diff = await self.ready()
        self.missed_ticks |= diff is None
        return diff

    async def action_tick(self) -> None:
        if not ((diff := await self._ready_to_tick()) and diff.ticks):
            return
        match self.target:
            case DiffPosition(path, int(hunk)) if diff.files[path].divisible:
                diff.ticks.toggle_hunk(path, hunk, diff.files[path].hunk_count)
            case DiffPosition(path) | FileRow(str(path)):
                diff.ticks.toggle_file(path)
            case GuardedRow() as row if diff.guarded and diff.guarded.can_tick(row):
                diff.guarded.toggle(row)
            case _:
                return
        self.post_message(self.SelectionChanged())
        await self.lay_out()

    async def action_tick_all(self) -> None:
        if (diff := await self._ready_to_tick()) and diff.ticks:
            guarded = diff.guarded
            tick = bool(
                diff.ticks.unticked or diff.ticks.partly or (guarded and guarded.left_out())
            )
            diff.ticks.set_all(diff.files, ticked=tick)
            if guarded:
                guarded.tick_returning(tick)
            self.post_message(self.SelectionChanged())
            await self.lay_out()

    def why_not_tick_differing(self) -> str | None:
        guarded = self.source.guarded if self.source else None
        is_known = not self._pending and self._asked is not None
        return (
            "No guarded file differs." if is_known and not (guarded and guarded.differing) else None
        )

    async def action_tick_differing(self) -> None:
        if (diff := await self._ready_to_tick()) and diff.guarded:
            diff.guarded.toggle_differing()
            self.post_message(self.SelectionChanged())
            await self.lay_out()

    async def action_edit(self) -> None:
        if await self.ready() and (file := self.file):
            entry = file.change.new or file.change.old
            line = self.line or await self.first_changed_line()
            await open_in_editor(self.app, self.project, file.path, entry, line)

    def why_not_edit(self) -> str | None:
        return None if self.file or self._pending else "There is no file here to open."

    async def clicked(self) -> None:
        on_heading = self.row is not None and self.row.stop is not Stop.NONE
        if self.selectable and self.target != FileRow(None):
            if on_heading or isinstance(self.target, FileRow | GuardedRow):
                await self.action_tick()
        elif isinstance(self.target, FileRow) or (self.row and self.row.stop is Stop.MAJOR):
            await self.action_fold()

    async def before_search(self, pattern: re.Pattern[str]) -> None:
        if self.source and any(file.folded for file in self.source.files.values()):
            for file in self.source.files.values():
                file.folded = False
            await self.lay_out()
