"""Loading a document, moving through it and searching it."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial, partialmethod
from itertools import chain, islice
from typing import Generic, TypeVar

from textual import events
from textual.worker import get_current_worker

from turntree.core.model.errors import TurntreeError

from ...base.app import app_of, glyphs
from ...base.threads import off_thread
from .document import LAST, Block, Canvas, Document, Place, Row, Source, Stop
from .viewport import Viewport

DocumentType = TypeVar("DocumentType", bound=Source)

HELD_KEY_SECONDS = 0.1
"""Loads requested faster than this are debounced, so that a held key loads nothing."""

YIELD_SECONDS = 0.01
"""A delay that lets the requesting pane repaint before the loading thread starts."""

STALE_SECONDS = 0.4
"""How long the last document stays up while the next one loads."""

TYPE_AHEAD_SECONDS = 1
"""How long a key waits for the document that it is meant for."""


class Pager(Viewport, Generic[DocumentType]):
    SCOPES: tuple[str, ...] = ("find", "move")

    def __init__(self) -> None:
        super().__init__()
        self.source: DocumentType | None = None
        self._pending: tuple[Callable[[], DocumentType | str], bool] | None = None
        self._loaded = asyncio.Event()
        self._loaded.set()
        self._asked_at = 0.0
        self._layouts = 0
        self._query = ""

    def load(self, read: Callable[[], DocumentType | str], *, keep_place: bool = False) -> None:
        """Show what `read` returns on a thread: a source, or a message. A hidden pane waits."""
        self._pending = read, keep_place and (self._pending is None or self._pending[1])
        self._loaded.clear()
        key_held = time.monotonic() - self._asked_at < HELD_KEY_SECONDS
        self._asked_at = time.monotonic()
        self._update_view(HELD_KEY_SECONDS if key_held else YIELD_SECONDS)

    def show_message(self, text: str) -> None:
        self.workers.cancel_group(self, "load")
        self._pending = self.source = None
        self._layouts += 1
        self._clear(text)
        self._loaded.set()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._update_view())

    def on_resize(self) -> None:
        # Open at the same position, whether another pane opened before or after this loaded.
        if self._document and self._unmoved and self.size.area:
            self._present(self._document, self._cursor)
        self._update_view()

    def on_show(self) -> None:
        self._update_view()

    def _update_view(self, delay: float = 0) -> None:
        if not (self.is_mounted and self.size.area):
            return
        if self._pending:
            self.workers.cancel_group(self, "search")
            app_of(self).spawn(self, partial(self._load, delay), "load")
        elif self._document and (
            self._document.canvas != self.canvas or not self._is_painted(self.scroll_offset.y)
        ):
            app_of(self).spawn(self, self.lay_out, "load")

    async def _load(self, delay: float) -> None:
        await asyncio.sleep(delay)
        if self._pending is None:
            return
        read, keep_place = self._pending
        waiting = partial(self._clear, f"Loading{glyphs(self).ellipsis}")
        # Not Textual's timer: its callback is queued, and so can run after it has been stopped.
        timer = asyncio.get_running_loop().call_later(STALE_SECONDS, waiting)
        if keep_place:
            timer.cancel()
        try:
            source = await off_thread(read)
            if isinstance(source, str):
                self.show_message(source)
                return
            await self._lay_out(source, None, from_start=not keep_place)
        except TurntreeError as error:
            self.show_message("\n".join(filter(None, (error.message, error.hint))))
            return
        finally:
            timer.cancel()
        self._pending = None
        self._loaded.set()

    async def ready(self, *, hidden_too: bool = False) -> DocumentType | None:
        """Wait briefly for a pending load, so keys typed ahead act on it. Returns the source."""
        if self._pending and (hidden_too or self.size.area):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._loaded.wait(), TYPE_AHEAD_SECONDS)
        return None if self._pending else self.source

    async def lay_out(self, go_to: tuple[Hashable, int] | None = None) -> None:
        """Ask the source for its blocks again, and keep the place or go to a block's row."""
        if self.source and not self._pending:
            await self._lay_out(self.source, go_to)

    async def _lay_out(
        self, source: DocumentType, go_to: tuple[Hashable, int] | None, from_start: bool = False
    ) -> None:
        self._layouts += 1
        mine, fallback = self._layouts, 0
        line = None if from_start else 0
        kept = None
        if go_to is None and self._document and not from_start:
            kept = self._cursor
            fallback, line = self._cursor.block, None if self._unmoved else self._cursor_line
            go_to = self._document.blocks[fallback].key, self.row.order if self.row else 0

        cancelled = threading.Event()

        def build(canvas: Canvas, reach: int) -> tuple[Document, Place]:
            document = Document(source.blocks(), canvas, cancelled)
            wanted = go_to or source.start
            place = wanted and document.locate(*wanted)
            place = place or Place(min(fallback, len(document.blocks) - 1), 0)
            document.prepare(place, reach)
            return document, place

        try:
            document, place = await off_thread(build, self.canvas, self._height * 2)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        if mine == self._layouts and kept not in (None, self._cursor):  # a key has moved it since
            await self._lay_out(source, None)
        elif mine == self._layouts:
            self.source = source
            self._present(document, place, line)

    async def go(self, place: Place, line: int) -> None:
        if document := self._document:
            await off_thread(document.prepare, place, self._height * 2)
            if document is self._document:
                self._present(document, place, line)

    async def jump(self, step: int, *kinds: Stop) -> None:
        """Go to the next or previous stop of these kinds, and put it at the top."""
        document = None
        while await self.ready() and self._document and self._document is not document:
            document = self._document  # a new layout may replace it before the jump is made
            rows = islice(document.walk(self._cursor, step), 1, None)
            stops = (place for place, row in rows if row.stop in kinds)
            if (place := await off_thread(next, stops, None)) and document is self._document:
                await self.go(place, 0)

    def scroll_by(self, lines: int = 0, pages: int = 0) -> None:
        self.scroll_to(
            y=self.scroll_offset.y + lines + pages * max(self._height - 2, 1), animate=False
        )

    async def _step(self, lines: int, scroll: bool = False) -> None:
        if await self.ready():
            offset = self._offset(self._cursor) + lines
            if scroll:
                self._scroll(self.scroll_offset.y + lines)
            self._move_cursor(offset)

    action_up = partialmethod(_step, -1)
    action_down = partialmethod(_step, 1)

    async def action_page_up(self) -> None:  # type: ignore[override]
        await self._step(-max(self._height - 2, 1), scroll=True)

    async def action_page_down(self) -> None:  # type: ignore[override]
        await self._step(max(self._height - 2, 1), scroll=True)

    async def action_top(self) -> None:
        if await self.ready():
            await self.go(Place(0, 0), 0)

    async def action_bottom(self) -> None:
        if await self.ready() and self._document:
            await self.go(Place(len(self._document.blocks) - 1, LAST), self._height)

    async def on_click(self, event: events.Click) -> None:
        point = event.get_content_offset(self)
        if point is None or self.scroll_offset.y + point.y >= self._starts[-1]:
            return
        self._move_cursor(self.scroll_offset.y + point.y)
        await self.clicked()

    async def clicked(self) -> None:
        """Called when a mouse click has moved the cursor to a row."""

    async def action_search(self) -> None:
        from ..dialogs import Ask

        hint = "A capital makes it match case. Nothing clears the marks."
        await self.app.push_screen(Ask("Search", self.search, self._query, hint))

    def search(self, query: str) -> None:
        """Search, ignoring case unless the query has a capital. An empty query clears it."""
        self._query = query
        flags = re.IGNORECASE if query == query.lower() else re.NOFLAG
        self._pattern = re.compile(re.escape(query), flags) if query else None
        self.refresh()
        self._start_search(1, skip=0)

    def why_not_next_match(self) -> str | None:
        key = app_of(self).keymap.key("find.search")
        return None if self._pattern else f"Search this pane first, with {key}."

    why_not_previous_match = why_not_next_match

    def _start_search(self, step: int, skip: int) -> None:
        if self._pattern:
            search = partial(self._search, self._pattern, step, skip)
            app_of(self).spawn(self, search, "search")

    action_next_match = partialmethod(_start_search, 1, skip=1)
    action_previous_match = partialmethod(_start_search, -1, skip=1)

    async def _search(self, pattern: re.Pattern[str], step: int, skip: int) -> None:
        await self.before_search(pattern)
        if not (await self.ready() and (document := self._document)):
            return
        worker = get_current_worker()

        def enter(block: Block) -> bool:
            return not worker.is_cancelled and block.may_hold(pattern)

        far_end = Place(0, 0) if step > 0 else Place(len(document.blocks) - 1, LAST)
        rows = chain(
            islice(document.walk(self._cursor, step, enter), skip, None),
            document.walk(far_end, step, enter),
        )
        matches = (each for each in rows if pattern.search(f"{each[1].text}\n{each[1].hidden}"))
        timer = self.set_timer(1, lambda: app_of(self).tell(f"Searching{glyphs(self).ellipsis}"))
        try:
            match = await off_thread(next, matches, None)
        finally:
            timer.stop()
        if match is None:
            app_of(self).tell(f"No match for '{self._query}'.", warning=True)
        elif document is self._document:
            await self.go(match[0], self._height // 3)
            await self.found(match[1], pattern)

    async def before_search(self, pattern: re.Pattern[str]) -> None:
        """Called before a search, to load any content that the document does not yet hold."""

    async def found(self, row: Row, pattern: re.Pattern[str]) -> None:
        """Called when a search stops on this row."""
