"""Screens that cover the main one: with one pane, or with a list and what is selected in it."""

from collections.abc import Sequence
from importlib.resources import files

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from ..base.app import ink
from .bars import Caption
from .keybar import KeyBar
from .lines import Line, Parts


class FullScreen(ModalScreen[None], inherit_bindings=False):
    CSS_PATH = str(files("turntree.styles") / "full.tcss")
    SCOPES: tuple[str, ...] = ("dialog",)

    def __init__(self, badge: str, *body: Widget) -> None:
        super().__init__()
        self._badge, self._body = badge, body

    def subject(self) -> Parts:
        """The screen's title."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Caption(self._top_line)
        yield from self._body
        yield KeyBar()

    def _top_line(self) -> Sequence[Line]:
        return [([(f" {self._badge} ", ink(self).badge), *self.subject()], ())]

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()


class TwoPanes(FullScreen):
    def __init__(self, badge: str, listing: Widget, reading: Widget) -> None:
        self._list_frame = Vertical(listing, id="list", classes="pane")
        self._reading_frame = Vertical(reading, id="reading", classes="pane")
        super().__init__(badge, Container(self._list_frame, self._reading_frame, id="panes"))
        self._listing, self._reading = listing, reading

    def on_mount(self) -> None:
        self.set_focus(self.first_focus())
        self.watch(self, "focused", self._follow_focus)

    def first_focus(self) -> Widget:
        return self._listing

    def _follow_focus(self) -> None:
        self.set_class(self.is_reading, "-reading")

    @property
    def is_reading(self) -> bool:
        return self.focused is self._reading

    def set_titles(self, listing: str, reading: str) -> None:
        self._list_frame.border_title = Content(listing)
        self._reading_frame.border_title = Content(reading)

    def action_close(self) -> None:
        if self.is_reading:
            self.set_focus(self._listing)
        else:
            super().action_close()
