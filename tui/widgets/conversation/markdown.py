"""An agent's Markdown as lines, in the app's colours."""

import io
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from turntree.core.api.files import split_lines
from turntree.core.text import legible
from turntree.styles.themes import Ink

from ..pager import Canvas
from ..pager.spans import breaks, coloured, readable
from ..pager.syntax import Highlighter, lexer_for

# With these rules on, Rich would drop anything that looks like a tag or an image.
_PARSER = MarkdownIt(options_update={"html": False}).enable(["strikethrough", "table"])
_PARSER.disable(["image", "reference"])


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(markdown.TextElement):
    def __init__(self, language: str, ink: Ink) -> None:
        self._language, self._ink = language, ink

    @classmethod
    def create(cls, document: markdown.Markdown, token: Token) -> "_Code":
        assert isinstance(document, _Document)
        return cls(token.info.strip().partition(" ")[0], document.ink)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = split_lines(self.text.plain.rstrip().encode())
        syntax = Highlighter(lines, lexer_for(language=self._language))
        band = Style(bgcolor=self._ink.heading.bgcolor)
        for index, line in enumerate(map(readable, lines)):
            for start, end in breaks(line, options.max_width - 2):
                segments = coloured(line, start, end, band, syntax.spans(index, self._ink))
                parts = ((segment.text, segment.style or band) for segment in segments)
                yield Text.assemble("  ", *parts, style=band, justify="left")


class _Document(markdown.Markdown):
    elements = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str, ink: Ink) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        self.ink = ink
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # agents break lines on purpose
                    child.type = "hardbreak"


@cache
def _theme(ink: Ink) -> Theme:
    styles = {
        **dict.fromkeys(("h1", "h2"), ink.key),
        **dict.fromkeys(("h3", "h4", "h5", "h6", "table.header"), Style(bold=True)),
        **dict.fromkeys(("item.bullet", "item.number", "block_quote", "link_url"), ink.muted),
        **dict.fromkeys(("hr", "table.border"), ink.faint),
        **dict.fromkeys(("code", "link"), ink.info),
        **dict.fromkeys(("list", "code_block"), Style()),
    }
    return Theme({f"markdown.{name}": style for name, style in styles.items()})


def render(text: str, canvas: Canvas, width: int) -> list[list[Segment]]:
    console = Console(file=io.StringIO(), width=width, height=25, theme=_theme(canvas.ink))
    lines = [
        # Entities such as &#x202e; are decoded after the text was first made legible.
        [Segment(legible(text), style) for text, style, _ in line]
        for line in console.render_lines(_Document(legible(text), canvas.ink), pad=False)
    ]
    filled = [index for index, line in enumerate(lines) if any(s.text.strip() for s in line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []
