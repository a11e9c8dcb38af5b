"""The themes. Stylesheets use their variables, and widgets that draw lines use their `Ink`."""

from typing import NamedTuple

from rich.style import Style
from textual.theme import BUILTIN_THEMES, Theme


class Ink(NamedTuple):
    """Rich styles by meaning, by default in the terminal's colours."""

    text: Style = Style.parse("default on default")
    """It goes under the others, and gives the background."""
    muted: Style = Style.parse("none")
    faint: Style = Style.parse("bright_black")
    accent: Style = Style.parse("cyan")
    info: Style = Style.parse("blue")
    warning: Style = Style.parse("yellow")
    error: Style = Style.parse("bold red")
    added: Style = Style.parse("green")
    removed: Style = Style.parse("red")
    added_line: Style = Style.parse("green")
    removed_line: Style = Style.parse("red")
    added_word: Style = Style.parse("reverse green")
    removed_word: Style = Style.parse("reverse red")
    heading: Style = Style.parse("bold")
    """A band across a pane, such as a file's name in a diff."""
    match: Style = Style.parse("reverse yellow")
    cursor: Style = Style.parse("reverse default")
    blurred_cursor: Style = Style.parse("bold")
    badge: Style = Style.parse("bold reverse cyan")
    key: Style = Style.parse("bold cyan")
    keyword: Style = Style.parse("magenta")
    string: Style = Style.parse("yellow")
    number: Style = Style.parse("cyan")
    function: Style = Style.parse("blue")
    type: Style = Style.parse("cyan")
    comment: Style = Style.parse("bright_black")
    lanes: tuple[Style, ...] = tuple(
        map(Style.parse, ("cyan", "magenta", "yellow", "blue", "green"))
    )


class Colours(NamedTuple):
    """The defaults are the dark theme's."""

    background: str = "#14171c"
    panel: str = "#20252e"
    selection: str = "#2b3a52"
    border: str = "#363e4c"
    faint: str = "#667085"
    muted: str = "#949eb2"
    text: str = "#d9dee8"
    red: str = "#f7808a"
    orange: str = "#f5a36c"
    yellow: str = "#e8c775"
    green: str = "#8fd694"
    teal: str = "#5fd4c0"
    blue: str = "#7db4f7"
    purple: str = "#c3a0f5"
    added_line: str = "#172b21"
    added_word: str = "#245536"
    removed_line: str = "#331c22"
    removed_word: str = "#6b2a35"


_DARK = Colours()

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
    return theme, Ink()


THEMES: dict[str, tuple[Theme, Ink]] = {
    "dark": _full_colour("dark", _DARK),
    "light": _full_colour("light", _LIGHT),
    "ansi": _terminal_colours(),
}
