"""Searching every session of the project, as you type."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence

from textual.containers import Vertical
from textual.content import Content

from turntree.core.api import history
from turntree.core.model.errors import RefusedError
from turntree.core.model.records import short
from turntree.core.model.search import Hit, Query
from turntree.core.text import legible_name, one_line, plural

from ...base import formats
from ...base.app import app_of, background, glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Caption
from ...widgets.dialogs import LineInput
from ...widgets.full_screen import FullScreen
from ...widgets.lines import BOLD, PLAIN, Line, LineList, Part, Parts, shorten
from ..controller import Services

Search = tuple[str, bool]
"""The text, and whether to look for it in the changes."""

LIMIT = 200
TYPING_SECONDS = 0.05
HINTS = {
    False: "Words from a prompt, a reply, a command or a path",
    True: "An exact string that a step added to a file, or removed",
}


class Hits(LineList, can_focus=False):
    hits: Sequence[Hit] = ()
    query_typed = Query("")

    def row(self, index: int, width: int) -> Sequence[Line]:
        hit, style = self.hits[index], ink(self)
        colours = {"added": style.added, "removed": style.removed, "prompt": style.accent}
        left = [(f"{one_line(hit.tool or hit.kind)[:7]:<8}", colours.get(hit.kind, style.info))]
        if hit.path and hit.kind != "path":
            left.append((f"{legible_name(hit.path)}: ", style.muted))
        session = one_line(hit.title[:300]) or f"session {short(hit.session)}"
        right = [
            *shorten([(f"  {session}", style.info)], width // 4, glyphs(self).ellipsis),
            (f" {short(hit.checkpoint or '')}", style.warning),
            (f" {formats.clock(hit.at) if hit.at else '':>6}", style.faint),
        ]
        text = one_line(hit.text).replace("…", glyphs(self).ellipsis)
        return [([*left, *self._highlighted(text)], right)]

    def _highlighted(self, text: str) -> Iterator[Part]:
        end = 0
        for found in self.query_typed.any_word.finditer(text):
            yield from ((text[end : found.start()], PLAIN), (found[0], ink(self).match))
            end = found.end()
        yield text[end:], PLAIN


class SearchScreen(FullScreen):
    SCOPES = ("search", "dialog")
    DEFAULT_CSS = "SearchScreen LineInput.-textual-compact { padding: 0 2; background: $panel; }"

    def __init__(
        self, services: Services, last: Search, remember: Callable[[Search], None]
    ) -> None:
        self._services, self._remember = services, remember
        typed, self._in_changes = last
        self._input = LineInput(typed, HINTS[self._in_changes])
        self._hits = Hits()
        self.delegates = [self._hits]
        self._frame = Vertical(self._hits, classes="pane")
        super().__init__("search", self._input, self._frame)
        self._answered: Search | None = None

    def subject(self) -> Parts:
        style = ink(self)
        said, changed = (style.muted, BOLD) if self._in_changes else (BOLD, style.muted)
        dot = (f" {glyphs(self).separator} ", style.faint)
        marks = (" ", glyphs(self).folded)[:: -1 if self._in_changes else 1]
        return [
            (f" {marks[1]}what was said and run", said),
            dot,
            (f"{marks[0]}what changed", changed),
        ]

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self.on_input_changed()

    @property
    def _asked(self) -> Search:
        return self._input.value, self._in_changes

    @background("search")
    async def on_input_changed(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        await self._search()

    async def _search(self) -> None:
        text, in_changes = asked = self._asked
        self._remember(asked)
        if asked == self._answered:
            return
        project, outdated = self._services.project, threading.Event()

        def check() -> None:
            if outdated.is_set():
                raise RefusedError("A newer search has replaced this one.")

        def read() -> list[Hit]:
            if in_changes:
                return history.search_changes(project, text, LIMIT, check=check)
            return history.search(project, text, LIMIT)

        if in_changes:
            self._frame.border_title = Content(f"Reading the changes{glyphs(self).ellipsis}")
        try:
            hits = await off_thread(read)
        finally:
            outdated.set()
        self._answered, self._hits.hits, self._hits.query_typed = asked, hits, Query(text)
        other = f"{app_of(self).keymap.key('search.switch')} searches what "
        other += "was said." if in_changes else "changed in the files."
        self._hits.if_empty = "Nothing matches. " * bool(text.strip()) + other.capitalize()
        self._hits.set_rows(len(hits), 0)
        matches = plural(len(hits), "match", "matches")
        count = f"The latest {LIMIT}" if len(hits) == LIMIT else matches
        self._frame.border_title = Content(count if text.strip() else "")

    def action_switch(self) -> None:
        self._in_changes = not self._in_changes
        self._input.placeholder = HINTS[self._in_changes]
        self.query_one("Caption", Caption).redraw()
        self.on_input_changed()

    async def on_line_list_chosen(self) -> None:
        with app_of(self).reporting():
            await self.action_go()

    async def action_agent(self) -> None:
        await self._search()
        if self._hits.hits:
            await self._services.agents.open(self._hits.hits[self._hits.cursor].session)

    async def action_go(self) -> None:
        await self._search()  # Enter may have come before the answer
        if not self._hits.hits:
            return
        hit, services = self._hits.hits[self._hits.cursor], self._services
        if hit.checkpoint is None:
            raise RefusedError(f"No checkpoint holds that part of session {short(hit.session)}.")
        self.action_close()
        services.selection.go_to(services.project.load(hit.checkpoint))
        services.signals.show_conversation.emit(hit.kind in ("prompt", "reply", "call"))
