"""Dialogs for running a command: a form to fill in, and the command's output."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text
from textual.content import Content
from textual.widgets import Static

from turntree.core.text import legible

from ..base.app import app_of
from .dialogs import Dialog, LineInput, TextDialog
from .lines import PLAIN, Line


class Field(NamedTuple):
    label: str
    value: str = ""
    hint: str = ""


class Form(Dialog):
    """A dialog of text fields, whose values go to `then`. The first field is required."""

    DEFAULT_CSS = """
    Form .dialog Static.label { margin: 1 2 0 2; color: $text-muted; }
    Form .dialog LineInput.field { margin: 0 1; }
    Form .dialog KeyBar.footer { margin-top: 1; }
    """

    def __init__(self, heading: str, then: Callable[..., object], *fields: Field) -> None:
        labels = [Static(Content(legible(field.label)), classes="label") for field in fields]
        self._inputs = [LineInput(field.value, field.hint).add_class("field") for field in fields]
        super().__init__(heading, *chain(*zip(labels, self._inputs, strict=True)))
        self._then = then
        if len(fields) > 1:
            self.SCOPES = ("form", *self.SCOPES)

    def on_mount(self) -> None:
        self.query_one("KeyBar").add_class("footer")

    def action_next_line(self) -> None:
        self.focus_next()

    def action_previous_line(self) -> None:
        self.focus_previous()

    def why_not_choose(self) -> str | None:
        if self._inputs[0].value.strip():
            return None
        return "The first line is empty." if len(self._inputs) > 1 else "Nothing is typed yet."

    def action_choose(self) -> None:
        self.action_close()
        typed = [box.value.strip() for box in self._inputs]
        app_of(self).call_after_action(partial(self._then, *typed))


class CommandOutput(TextDialog):
    """A command's output, scrolled to the end, where a test run lists its failures."""

    def __init__(self, heading: str, output: str) -> None:
        super().__init__(heading)
        plain = legible(Text.from_ansi(output.replace("\r\n", "\n")).plain).expandtabs()
        self._rows = (plain.strip("\n") or "It printed nothing.").split("\n")

    def lines(self, width: int) -> Iterator[Line]:
        for row in self._rows:
            for piece in chop_cells(row or " ", max(width, 2)):
                yield [(piece, PLAIN)], ()

    def on_mount(self) -> None:
        self.call_after_refresh(self.page.action_bottom)
