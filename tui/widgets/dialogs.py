"""Small dialogs: ask for a line, confirm, pick from a list, or read a page."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from turntree.core.text import legible, one_line

from ..base.app import app_of, ink
from .keybar import KeyBar
from .lines import PLAIN, FixedList, Line, Page

MOST_CHOICES_SHOWN = 16


class Dialog(ModalScreen[None], inherit_bindings=False):
    SCOPES: tuple[str, ...] = ("dialog",)

    def __init__(self, heading: str, *body: Widget) -> None:
        super().__init__()
        self.heading, self._body = heading, body

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(one_line(self.heading))
            yield from self._body
            yield KeyBar()

    def on_mount(self) -> None:
        # Focus at once, so that keys typed ahead reach the right widget.
        self.set_focus(self.first_focus())

    def fit(self, rows: int) -> None:
        """Make room for this many rows, as far as the terminal allows."""
        self.query_one(".dialog").styles.height = rows + 3  # the borders and the footer

    def first_focus(self) -> Widget | None:
        return next(iter(self.focus_chain), None)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()


class LineInput(Input):
    """A text box that handles each key at once, so that a quick Enter submits the whole text."""

    def __init__(self, value: str, placeholder: str) -> None:
        super().__init__(one_line(value), placeholder, compact=True)
        self.cursor_blink = False

    async def take_key(self, event: events.Key) -> bool:
        if event.is_printable and event.character:
            self.replace(event.character, *self.selection)
            return True
        bindings = self._bindings.key_to_bindings.get(event.key)
        if not bindings or event.key in ("enter", "ctrl+c", "up", "down", "pageup", "pagedown"):
            return False
        await self.run_action(bindings[0].action)
        return True


class Ask(Dialog):
    def __init__(
        self, heading: str, then: Callable[[str], object], value: str = "", hint: str = ""
    ) -> None:
        self._input = LineInput(value, hint)
        super().__init__(heading, self._input)
        self._then = then

    def action_choose(self) -> None:
        self.action_close()
        self._then(self._input.value.strip())


class Notice(Dialog):
    def __init__(self, heading: str, words: str) -> None:
        super().__init__(heading, Static(Content(legible(words))))


class Confirm(Notice):
    def __init__(self, heading: str, question: str, then: Callable[[], object]) -> None:
        super().__init__(heading, question)
        self._then = then

    def action_confirm(self) -> None:
        self.action_close()
        self._then()


class Choice(NamedTuple):
    title: str
    then: Callable[[], object]
    note: str = ""
    why_not: str | None = None


class Picker(Dialog):
    """A list that narrows as you type."""

    def __init__(self, heading: str, choices: Sequence[Choice]) -> None:
        self._input = LineInput("", "Type to narrow the list")
        self._list = _Choices()
        super().__init__(heading, self._input, self._list)
        self._choices = self._matching = choices
        self.delegates = [self._list]

    def on_mount(self) -> None:
        self.fit(3 + min(max(1, len(self._choices)), MOST_CHOICES_SHOWN))
        self._list.show(list(map(self._line, self._choices)))

    def on_input_changed(self) -> None:
        words = self._input.value.lower().split()
        matching = [c for c in self._choices if all(word in c.title.lower() for word in words)]
        if matching != self._matching:
            self._matching = matching
            self._list.show(list(map(self._line, matching)))

    def _line(self, choice: Choice) -> Line:
        style, title = ink(self), one_line(choice.title)
        note = f" {one_line(choice.note)}"
        if choice.why_not:
            return [(f"{title}: {one_line(choice.why_not)}", style.faint)], [(note, style.faint)]
        return [(title, PLAIN)], [(note, style.accent)]

    def on_line_list_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        self.on_input_changed()
        if not self._matching:
            return
        choice = self._matching[self._list.cursor]
        if choice.why_not:
            app_of(self).tell(choice.why_not, warning=True)
        else:
            self.action_close()
            app_of(self).call_after_action(choice.then)


class _Choices(FixedList, can_focus=False):
    if_empty = "Nothing matches."


class TextDialog(Dialog):
    def __init__(self, heading: str, lines: Sequence[Line] = ()) -> None:
        self.page = Page()
        super().__init__(heading, self.page)
        self._lines = lines

    def lines(self, width: int) -> Iterable[Line]:
        return self._lines

    def on_mount(self) -> None:
        self.on_resize()

    def on_resize(self) -> None:
        # The stylesheet's width, less the borders, the margins and the scroll bar.
        lines = list(self.lines(min(84, int(self.app.size.width * 0.96)) - 5))
        if lines != self.page.lines:
            self.fit(len(lines))
            self.page.show(lines)
