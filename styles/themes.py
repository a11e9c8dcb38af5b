"""The themes. Stylesheets use their variables, and widgets that draw lines use their `Ink`."""

from typing import NamedTuple

from rich.style import Style
from textual.theme import BUILTIN_THEMES, Theme


class Ink(NamedTuple):
    """Rich styles by meaning. `text` goes under the others, and gives the background."""

    text: Style
    muted: Style
    faint: Style
    accent: Style
    info: Style
    warning: Style
    error: Style
    added: Style
    removed: Style
    added_line: Style
    removed_line: Style
    added_word: Style
    removed_word: Style
    heading: Style
    """A band across a pane, such as a file's name in a diff."""
    match: Style
    cursor: Style
    blurred_cursor: Style
    badge: Style
    key: Style
    keyword: Style
    string: Style
    number: Style
    function: Style
    type: Style
    comment: Style
    lanes: tuple[Style, ...]


class Colours(NamedTuple):
    background: str
    panel: str
    selection: str
    border: str
    faint: str
    muted: str
    text: str
    red: str
    orange: str
    yellow: str
    green: str
    teal: str
    blue: str
    purple: str
    added_line: str
    added_word: str
    removed_line: str
    removed_word: str


_DARK = Colours(
    background="#14171c",
    panel="#20252e",
    selection="#2b3a52",
    border="#363e4c",
    faint="#667085",
    muted="#949eb2",
    text="#d9dee8",
    red="#f7808a",
    orange="#f5a36c",
    yellow="#e8c775",
    green="#8fd694",
    teal="#5fd4c0",
    blue="#7db4f7",
    purple="#c3a0f5",
    added_line="#172b21",
    added_word="#245536",
    removed_line="#331c22",
    removed_word="#6b2a35",
)

_LIGHT = Colours(
    background="#fbfaf7",
    panel="#eeece5",
    selection="#d3e3f7",
    border="#cbc8bd",
    faint="#8a8f99",
    muted="#5f6672",
    text="#252a33",
    red="#c22b3d",
    orange="#b5530f",
    yellow="#8a6500",
    green="#1e7a38",
    teal="#08786c",
    blue="#1d5fc2",
    purple="#7a3fc4",
    added_line="#e3f5e4",
    added_word="#b0e6b8",
    removed_line="#fde9e9",
    removed_word="#f8bdc0",
)


def _ink(lanes: tuple[str, ...], **styles: str) -> Ink:
    parsed = {name: Style.parse(style) for name, style in styles.items()}
    return Ink(lanes=tuple(map(Style.parse, lanes)), **parsed)


def _full_colour(name: str, c: Colours) -> tuple[Theme, Ink]:
    theme = Theme(
        name=name,
        dark=c is _DARK,
        primary=c.teal,
        secondary=c.blue,
        accent=c.teal,
        warning=c.yellow,
        error=c.red,
        success=c.green,
        foreground=c.text,
        background=c.background,
        surface=c.background,
        panel=c.panel,
        variables={
            "muted": c.muted,
            "border": c.teal,
            "border-blurred": c.border,
            "scrollbar": c.border,
            "scrollbar-hover": c.faint,
            "scrollbar-active": c.teal,
            "scrollbar-background": c.background,
            "scrollbar-background-hover": c.background,
            "scrollbar-background-active": c.background,
            "scrollbar-corner-color": c.background,
            "input-selection-background": c.selection,
        },
    )
    return theme, _ink(
        lanes=(c.teal, c.purple, c.orange, c.blue, c.yellow, c.green),
        text=f"{c.text} on {c.background}",
        muted=c.muted,
        faint=c.faint,
        accent=c.teal,
        info=c.blue,
        warning=c.yellow,
        error=f"bold {c.red}",
        added=c.green,
        removed=c.red,
        added_line=f"on {c.added_line}",
        removed_line=f"on {c.removed_line}",
        added_word=f"on {c.added_word}",
        removed_word=f"on {c.removed_word}",
        heading=f"bold on {c.panel}",
        match=f"{c.background} on {c.yellow}",
        cursor=f"on {c.selection}",
        blurred_cursor=f"on {c.panel}",
        badge=f"bold {c.background} on {c.teal}",
        key=f"bold {c.teal}",
        keyword=c.purple,
        string=c.green,
        number=c.orange,
        function=c.blue,
        type=c.yellow,
        comment=f"italic {c.faint}",
    )


def _terminal_colours() -> tuple[Theme, Ink]:
    """The terminal's own 16 colours. Reverse and bold keep it readable with none at all."""
    base = BUILTIN_THEMES["ansi-dark"]
    variables = {
        "muted": "ansi_default",
        "border": "ansi_cyan",
        "border-blurred": "ansi_bright_black",
        "scrollbar": "ansi_bright_black",
        "scrollbar-background": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-text-style": "reverse",
    }
    changed = {"name": "ansi", "primary": "ansi_cyan", "accent": "ansi_cyan"}
    theme = Theme(**{**vars(base), **changed, "variables": base.variables | variables})
    return theme, _ink(
        lanes=("cyan", "magenta", "yellow", "blue", "green"),
        text="default on default",
        muted="none",
        faint="bright_black",
        accent="cyan",
        info="blue",
        warning="yellow",
        error="bold red",
        added="green",
        removed="red",
        added_line="green",
        removed_line="red",
        added_word="reverse green",
        removed_word="reverse red",
        heading="bold",
        match="reverse yellow",
        cursor="reverse default",
        blurred_cursor="bold",
        badge="bold reverse cyan",
        key="bold cyan",
        keyword="magenta",
        string="yellow",
        number="cyan",
        function="blue",
        type="cyan",
        comment="bright_black",
    )


THEMES: dict[str, tuple[Theme, Ink]] = {
    "dark": _full_colour("dark", _DARK),
    "light": _full_colour("light", _LIGHT),
    "ansi": _terminal_colours(),
}
