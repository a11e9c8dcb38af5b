"""The symbols that the app draws. Each carries its meaning without colour."""

from typing import NamedTuple


class Glyphs(NamedTuple):
    folded: str
    unfolded: str
    ticked: str
    unticked: str
    partly_ticked: str
    arrow: str
    ellipsis: str
    separator: str
    vertical: str
    horizontal: str
    bullet: str
    prompt: str
    ok: str
    failed: str
    warning: str
    running: str
    paused: str
    pinned: str
    marked: str
    cursor: str


UNICODE = Glyphs(
    folded="▸",
    unfolded="▾",
    ticked="[✓]",
    unticked="[ ]",
    partly_ticked="[~]",
    arrow="→",
    ellipsis="…",
    separator="·",
    vertical="│",
    horizontal="─",
    bullet="●",
    prompt="❯",
    ok="✓",
    failed="✗",
    warning="▲",
    running="▶",
    paused="‖",
    pinned="★",
    marked="◈",
    cursor="▌",
)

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
    running=">",
    paused="=",
    pinned="*",
    marked="#",
    cursor=">",
)
