"""The review's diff: every file in turn, with a cursor that keeps its place as they change."""

import asyncio
import re
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partialmethod
from itertools import chain, islice
from typing import TYPE_CHECKING, cast

from turntree.core.api import Project
from turntree.core.api.files import private_paths

from ...base.app import app_of, glyphs
from ...base.threads import off_thread
from ...widgets.pager import Block, Canvas, Row, Stop
from ...widgets.pager.document import LAST, Document, Place
from ..viewer.editor import open_in_editor
from .blocks import Ending, FileBlock
from .cursor import Blocks, HunkCursor
from .file_text import FileText
from .state import END, Position, ReviewState, RowKind, ShownFile

if TYPE_CHECKING:
    from turntree.core.api.sharing import PrivatePaths

SCREENS_AHEAD = 3


class ReviewPane(HunkCursor):
    SCOPES = ("diff", "find", "move")

    def __init__(self, project: Project, state: ReviewState, ending: Callable[[], Ending]) -> None:
        super().__init__()
        self.project, self.state, self._ending = project, state, ending
        self.opened = asyncio.Event()
        """Set once the first read has been shown, or has failed."""
        self._private_paths: PrivatePaths | None = None
        self._show_private = False
        self._blocks: dict[str, FileBlock] = {}
        self._laying_out, self._sized = asyncio.Lock(), asyncio.Event()

    async def ready(self, *, hidden_too: bool = False) -> Blocks | None:
        """Wait until the row under the cursor is the one that the keys so far have led to."""
        await self.opened.wait()
        async with self._laying_out:
            await self._reach_cursor()
            return self.source

    async def _reach_cursor(self) -> None:
        if self._document and self.row is None:  # the cursor outran the layout
            await self.go(self._cursor, self._cursor_line)

    async def lay_out(self, go_to: tuple[Hashable, int] | None = None) -> None:
        if self.source:
            await self.show()

    async def show(self, at: Position | None = None, line: int = 0) -> None:
        """Show the state, with the cursor where it is, or at a position on this line."""
        async with self._laying_out:
            await self._show(at, line)

    async def change(self, change_state: Callable[[], Position | None]) -> None:
        """Change the state and show it, with no key between. The change may move the cursor."""
        async with self._laying_out:
            await self._sized.wait()
            await self._show(change_state(), 0)

    async def _show(self, at: Position | None, line: int) -> None:
        if at is None:
            await self._reach_cursor()
            line = self._cursor_line
        blocks, wanted = self._current_blocks(), [self._followed(at or self.position)]
        document = self._document
        if at is None and document and (document.blocks, document.canvas) == (blocks, self.canvas):
            await off_thread(document.prepare, self._cursor, self._height * SCREENS_AHEAD)
            return
        anchor = self._row_at(self._anchor) if self._anchor and at is None else None
        if anchor and isinstance(anchor.target, Position):
            wanted.append(self._followed(anchor.target))
        # A key waits only for one screen. The read that follows it paints those beyond.
        reach = self._height * (1 if at else SCREENS_AHEAD)
        document, places = await off_thread(_build, blocks, self.canvas, wanted, reach)
        self.source = Blocks(blocks)
        together = len(places) > 1 and places[0].block == places[1].block
        self._anchor = places[1] if together else None
        self._present(document, places[0], line)
        if document.canvas != self.canvas:
            self._update_view()

    def _followed(self, at: Position) -> Position:
        """The position under its file's present name."""
        if at.path is None or at.path in self.state.files:
            return at
        return at._replace(path=self.state.path_of(at.hunk_id))

    def _current_blocks(self) -> list[Block]:
        before, self._blocks = self._blocks, {}
        for path, shown in self.state.files.items():
            block = before.get(path)
            if block is None or not block.draws(shown):
                text, file = block.text if block and not block.failed else None, shown.file
                if not (text and file and text.still_holds(file)):
                    text = FileText(self.project, file, self.state.session) if file else None
                block = FileBlock(shown, text, self.if_hidden)
            self._blocks[path] = block
        return [*self._blocks.values(), self._ending()]

    def start_afresh(self) -> None:
        """Read each file's lines again when it is next shown."""
        self._blocks = {}

    def if_hidden(self, shown: ShownFile) -> str:
        if self._show_private:
            return ""
        file = shown.file
        flagged = file is not None and any(each.private for each in (file.old, file.new) if each)
        names = filter(None, (shown.path, file.old_path if file else None))
        paths = self._private_paths = self._private_paths or private_paths(self.project)
        return self._hidden_words if flagged or any(map(paths.is_sensitive, names)) else ""

    def recheck_private(self) -> None:
        """Read the ignore rules again when a file is next laid out."""
        self._private_paths = None

    def on_resize(self) -> None:
        self._sized.set()

    def on_mount(self) -> None:
        key = app_of(self).keymap.key("diff.show_private")
        self._hidden_words = f"Private, so hidden. Press {key} to show it."
        self._clear(f"Loading{glyphs(self).ellipsis}")

    async def _jump(self, step: int, kind: Stop) -> None:
        """Go to the next hunk or unfinished file. Past the last, go round to the first."""
        await self.ready()

        def unfinished(block: Block) -> bool:
            return isinstance(block, FileBlock) and bool(block.shown.hunks or block.shown.comments)

        def stops(document: Document) -> Iterator[Place]:
            far_end = Place(0, 0) if step > 0 else Place(len(document.blocks) - 1, LAST)
            onward = islice(document.walk(self._cursor, step, unfinished), 1, None)
            for place, row in chain(onward, document.walk(far_end, step, unfinished)):
                block = document.blocks[place.block]
                if isinstance(block, FileBlock) and _is_stop(block, place, row, kind):
                    yield place

        async with self._laying_out:
            if self._document and (place := await off_thread(next, stops(self._document), None)):
                await self.go(place, 0)

    action_next_hunk = partialmethod(_jump, 1, Stop.MINOR)
    action_previous_hunk = partialmethod(_jump, -1, Stop.MINOR)
    action_next_file = partialmethod(_jump, 1, Stop.MAJOR)
    action_previous_file = partialmethod(_jump, -1, Stop.MAJOR)

    async def action_top(self) -> None:
        if await self.ready():
            await self.show(Position.of(next(iter(self.state.files), None)))

    async def action_bottom(self) -> None:
        if await self.ready():
            await self.show(END, self._height)

    async def action_fold(self) -> None:
        if await self.ready() and (path := self.position.path):
            self.state.fold([path], not self.state.files[path].folded)
            heading = self._starts[self._cursor.block] - self.scroll_offset.y
            await self.show(Position.of(path), heading)

    async def action_fold_all(self) -> None:
        if await self.ready():
            files = self.state.files
            self.state.fold(files, not all(each.folded for each in files.values() if each.hunks))
            await self.show(Position.of(self.position.path), self._cursor_line)

    async def before_search(self, pattern: re.Pattern[str]) -> None:
        self.state.fold(self.state.files, False)
        await self.lay_out()

    async def clicked(self) -> None:
        if self.position.kind is RowKind.FILE:
            await self.action_fold()

    async def action_show_private(self) -> None:
        if await self.ready():
            self._show_private = not self._show_private
            self.start_afresh()
            await self.show()

    async def action_edit(self) -> None:
        await self.ready()
        at = self.position
        file = self.state.files[at.path].file if at.path else None
        if file and file.new:
            await open_in_editor(self.app, self.project, file.path, file.new, at.number or None)
        else:
            app_of(self).tell("There is no changed file here to open.", warning=True)


def _is_stop(block: FileBlock, place: Place, row: Row, kind: Stop) -> bool:
    shown = block.shown
    if kind is Stop.MAJOR:
        return row.stop is kind and bool(shown.hunks or shown.comments)
    if shown.folded and shown.hunks:
        return place.row == 0
    going = isinstance(row.target, Position) and row.target.hunk_id in shown.rejecting
    return row.stop is kind and not going


def _build(
    blocks: Sequence[Block], canvas: Canvas, wanted: Sequence[Position], reach: int
) -> tuple[Document, list[Place]]:
    document = Document(blocks, canvas, threading.Event())
    keys = [block.key for block in blocks]
    places = []
    for at in wanted:
        index = keys.index(at.path) if at.path in keys else len(keys) - 1
        places.append(Place(index, _nearest(document.rows(index), at)))
    document.prepare(places[0], reach)
    return document, places


def _nearest(rows: Sequence[Row], at: Position) -> int:
    positions = [cast(Position, row.target) for row in rows]
    if at in positions:
        return positions.index(at)
    return min(range(len(rows)), key=lambda number: at.distance(positions[number]))
