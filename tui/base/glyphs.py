"""The symbols that the app draws. Each carries its meaning without colour."""

from typing import NamedTuple

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from turntree.core.model import graph as graphs


class Glyphs(NamedTuple):
    folded: str = "▸"
    unfolded: str = "▾"
    ticked: str = "[✓]"
    unticked: str = "[ ]"
    partly_ticked: str = "[~]"
    arrow: str = "→"
    ellipsis: str = "…"
    separator: str = "·"
    vertical: str = "│"
    horizontal: str = "─"
    bullet: str = "●"
    prompt: str = "❯"
    ok: str = "✓"
    failed: str = "✗"
    warning: str = "▲"
    rebuildable: str = "△"
    git: str = "±"
    running: str = "▶"
    paused: str = "‖"
    waiting: str = "?"
    closed: str = "○"
    pinned: str = "★"
    marked: str = "◈"
    outside: str = "◇"
    operation: str = "↺"
    branch: str = "‹{}›"
    """A format for the names of turntree's branches, which must not be taken for git's."""
    cursor: str = "▌"
    graph: graphs.GraphGlyphs = graphs.UNICODE


UNICODE = Glyphs()

ASCII = Glyphs(
    folded="+",
    unfolded="-",
    ticked="[x]",
    unticked="[ ]",
    partly_ticked="[~]",
    arrow="->",
    ellipsis="~",
    separator="|",
    vertical="|",
    horizontal="-",
    bullet="*",
    prompt=">",
    ok="+",
    failed="x",
    warning="!",
    rebuildable="^",
    git="%",
    running=">",
    paused="=",
    closed="o",
    pinned="*",
    marked="#",
    outside="e",
    operation="<-",
    branch="<{}>",
    cursor=">",
    graph=graphs.ASCII,
)

_PLAIN_LINES = (
    dict.fromkeys(range(0x2500, 0x2580), "+")
    | dict.fromkeys(range(0x2580, 0x25A0), " ")
    | dict.fromkeys(map(ord, "─━"), "-")
    | dict.fromkeys(map(ord, "│┃▌"), "|")
    | {ord("…"): "~", ord("•"): "*"}
)


class AsciiLines(LineFilter):
    """Redraws the borders, rules and scroll bars that Textual and Rich make."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(_PLAIN_LINES), style) for text, style, _ in segments]
