"""A screen with a list, and a pane that shows what is selected in it."""

from collections.abc import Sequence
from importlib.resources import files

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from ..look import ink
from ..widgets.keybar import KeyBar
from ..widgets.lines import Bar, Line, Parts


class _Top(Bar):
    def lines(self) -> Sequence[Line]:
        assert isinstance(self.screen, TwoPanes)
        return [([(f" {self.screen.badge} ", ink(self).badge), *self.screen.subject()], ())]


class TwoPanes(ModalScreen[None], inherit_bindings=False):
    CSS_PATH = str(files("turntree.styles") / "files.tcss")
    DEFAULT_CSS = "TwoPanes { background: $background; }"
    SCOPES: tuple[str, ...] = ("dialog",)

    def __init__(self, badge: str, listing: Widget, *reading: Widget) -> None:
        super().__init__()
        self.badge, self._listing, self._reading = badge, listing, reading[0]
        self.list_frame = Vertical(listing, id="list", classes="pane")
        self.reading_frame = Vertical(*reading, id="reading", classes="pane")
        self.top = _Top()

    def subject(self) -> Parts:
        """The words at the top."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.top
        yield Container(self.list_frame, self.reading_frame, id="panes")
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self._listing)
        self.watch(self, "focused", self._follow_focus)

    def _follow_focus(self) -> None:
        self.set_class(self.is_reading, "-reading")

    @property
    def is_reading(self) -> bool:
        return self.focused is self._reading

    def entitle(self, listing: str, reading: str) -> None:
        self.list_frame.border_title = Content(listing)
        self.reading_frame.border_title = Content(reading)

    def action_close(self) -> None:
        if self.is_reading:
            self.set_focus(self._listing)
        elif self.is_active:
            self.app.pop_screen()
