"""The top bar, captions and banners."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.style import Style

from turntree.core.model.records import Session
from turntree.core.model.reports import Health
from turntree.core.text import legible_name, one_line, plural

from ..base.app import app_of, glyphs, ink
from .lines import BOLD, PLAIN, Bar, Line, Part, joined
from .sessions import title_of


class TopBar(Bar):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self.session: Session | None = None
        self.health: Health | None = None
        self._activity = ""

    def show_activity(self, words: str) -> None:
        """Show the name of the slow work in progress."""
        self._activity = words
        self.redraw()

    def lines(self) -> Sequence[Line]:
        title = title_of(self.session) if self.session else "whole project"
        place = joined(self, [(legible_name(self._root.name), BOLD), (title, ink(self).muted)])
        left = [(" turntree ", ink(self).badge), (" ", PLAIN), *place]
        activity = self._activity and f"  {self._activity}{glyphs(self).ellipsis}"
        return [
            (left, [(activity, ink(self).warning), ("  ", PLAIN), self._health(), (" ", PLAIN)])
        ]

    def _health(self) -> Part:
        style, glyph, health = ink(self), glyphs(self), self.health
        if health is None:
            return f"connecting{glyph.ellipsis}", style.faint
        why = f"({app_of(self).keymap.key('panes.health')})"
        if not health.daemon_running:
            return f"{glyph.failed} not recording {why}", style.error
        if health.problems:
            return f"{glyph.warning} {one_line(health.problems[0])[:32]} {why}", style.warning
        if health.agents_open:
            return f"{glyph.bullet} recording {plural(health.agents_open, 'agent')}", style.added
        return f"{glyph.ok} ready to record", style.muted


class Caption(Bar):
    """A bar whose lines come from a function."""

    def __init__(
        self, words: Callable[[], Sequence[Line]] = tuple, *, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.words = words

    def lines(self) -> Sequence[Line]:
        return self.words()


class Banner(Caption):
    """A report that stays above the footer, and takes no keys from the panes."""

    DEFAULT_CSS = "Banner { display: none; }"

    def background_style(self) -> Style:
        return Style(bgcolor=ink(self).heading.bgcolor)

    def show(self, words: Callable[[], Sequence[Line]]) -> None:
        self.words = words
        self.styles.height = len(words())
        self.display = bool(words())
        self.redraw()
