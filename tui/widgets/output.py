"""The pane that shows a run's output as it streams, scrolled to the end."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace
from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from turntree.core.model.reports import Output, OutputKind
from turntree.core.text import legible, one_line

from ..base.app import glyphs, ink
from .lines import BOLD, PLAIN, Line, Page, Part

KEPT_ENTRIES = 300
KEPT_CHARACTERS = 8000
PROMPT_LINES = 3


def wrapped(widget: Widget, text: str, width: int) -> list[str]:
    """Escape untrusted text, and wrap it to the width."""
    lines = Text(legible(text)).wrap(widget.app.console, max(width, 8), tab_size=4)
    return [line.plain for line in lines]


class OutputPane(Page, can_focus=False):
    if_empty = "Nothing yet."

    def __init__(self, root: Path) -> None:
        super().__init__(id="output")
        self._root = f"{root}/"
        self._entries: list[Output] = []
        self._drawn: list[list[Line]] = []
        """The lines of the entries that have not changed since they were drawn."""

    def clear(self) -> None:
        self._entries, self._drawn = [], []
        self.show([])

    def add(self, outputs: Iterable[Output]) -> None:
        entries = self._entries
        for output in outputs:
            if entries and output.continues(entries[-1]):
                text = (entries[-1].text + output.text)[-KEPT_CHARACTERS:]
                entries[-1] = replace(output, text=text)
                del self._drawn[len(entries) - 1 :]
            else:
                entries.append(output)
        surplus = max(0, len(entries) - KEPT_ENTRIES)
        del entries[:surplus], self._drawn[:surplus]
        self._draw(to_end=self.is_vertical_scroll_end)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def on_resize(self) -> None:
        self._drawn = []
        self._draw(to_end=True)

    def _reveal(self, rows_below: int = 0) -> bool:
        return False  # there is no cursor to follow

    def _draw(self, *, to_end: bool) -> None:
        self._drawn += map(self._lines, self._entries[len(self._drawn) :])
        self.lines = [line for entry in self._drawn for line in entry]
        self.set_rows(len(self.lines))
        if to_end:
            end = max(0, self.count - self.size.height)
            self.scroll_to(y=end, animate=False, immediate=True, force=True)

    def _lines(self, output: Output) -> list[Line]:
        style, glyph = ink(self), glyphs(self)
        indent = ("  " * output.subagent, PLAIN)
        brief = one_line(output.text[:KEPT_CHARACTERS]).replace(self._root, "")

        def row(*parts: Part) -> list[Line]:
            return [([indent, *parts], ())]

        def prose(mark: Part, colour: Style) -> list[Line]:
            text = output.text[-KEPT_CHARACTERS:].strip()
            rows = wrapped(self, text, self.size.width - 7)
            marks = [mark, *[("  ", PLAIN)] * len(rows)]
            return [([indent, m, (each, colour)], ()) for m, each in zip(marks, rows, strict=False)]

        match output.kind:
            case OutputKind.PROMPT:
                return prose((f"{glyph.prompt} ", style.accent), BOLD)[:PROMPT_LINES]
            case OutputKind.TEXT:
                return prose(("  ", PLAIN), PLAIN)
            case OutputKind.THINKING:
                return row(("  thinking: ", style.faint), (brief, style.faint))
            case OutputKind.CALL:
                tool = f"{glyph.folded} {one_line(output.tool or '')} "
                return row((tool, style.info), (brief, style.muted))
            case OutputKind.RESULT if output.failed:
                return row((f"  {glyph.failed} {brief}", style.error))
            case OutputKind.ANSWER if not output.failed:
                return row((f"  {glyph.ok} {brief}", style.added))
            case OutputKind.NOTICE:
                return prose((f"{glyph.warning} ", style.warning), style.warning)
        return []
