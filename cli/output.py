"""What commands print: results on standard output, and all else on standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NoReturn

import click
import msgspec

from turntree.core.model.errors import TurntreeError
from turntree.core.model.reports import Progress, Skipped
from turntree.core.text import clip as clip
from turntree.core.text import legible, legible_name, one_line

_JSON = "turntree.json"
_SHORT_LISTS = "turntree.short_lists"
LISTED = 40


def _remember_json(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    ctx.meta[_JSON] = wanted or ctx.meta.get(_JSON, False)


json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=_remember_json,
    help="Print the result as JSON.",
)


class JsonCommand(click.Command):
    """A command that takes --json, after its own options."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        json_option(self)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def result(value: Any, lines: Callable[[], Iterable[str]]) -> None:
    """Print a command's result: `value` as JSON if that was asked for, or else `lines`."""
    if wants_json():
        click.echo(json.dumps(msgspec.to_builtins(value)))
    elif text := "\n".join(lines()):
        click.echo(text)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """With --json, redirect other programs' standard output to standard error."""
    if not wants_json():
        yield
        return
    own = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(own, 1)
        os.close(own)


def fields(record: msgspec.Struct, **more: Any) -> dict[str, Any]:
    return {**msgspec.to_builtins(record), **more}


def say(text: str) -> None:
    """Print a message that is not the result, on standard error."""
    click.echo(text, err=True)


def warn(text: str) -> None:
    say(paint("turntree: ", "yellow") + legible(text))


def fail(error: TurntreeError) -> NoReturn:
    if wants_json():
        details = {name: value for name, value in vars(error).items() if name != "message"}
        click.echo(json.dumps(msgspec.to_builtins({"error": error.message, **details})))
    say(paint("turntree: ", "red") + one_line(f"{error.message} {error.hint or ''}"))
    sys.exit(1)


def paint(text: str, colour: str | None = None, **attributes: bool) -> str:
    """Colour text that is already escaped. click strips the colour when output is piped."""
    if os.environ.get("NO_COLOR") or not text:
        return text
    return click.style(text, fg=colour, **attributes)


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%b %d %H:%M")


def _width(text: str) -> int:
    if text.isascii():  # the common case, which avoids a slow import
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> Iterator[str]:
    """Align cells, which are already escaped, into columns."""
    every = [[paint(cell, dim=True) for cell in header], *rows] if header else rows
    lengths = [[_width(click.unstyle(cell)) for cell in row] for row in every]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    for row, used in zip(every, lengths, strict=True):
        cells = zip(row, widths, used, strict=True)
        yield "  ".join(cell + " " * (width - n) for cell, width, n in cells if width).rstrip()


def list_skipped(heading: str, skipped: Sequence[Skipped]) -> list[str]:
    rows = [f"  {legible_name(s.path)}  {paint(one_line(s.reason), dim=True)}" for s in skipped]
    return [f"{heading}:", *abridged(rows)] if rows else []


def shorten_lists(most: int) -> None:
    """For a command that has a small screen, and no --json."""
    click.get_current_context().meta[_SHORT_LISTS] = most


def abridged(rows: Sequence[str]) -> list[str]:
    context = click.get_current_context(silent=True)
    shortened = context.meta.get(_SHORT_LISTS) if context else None
    most, hint = (shortened, "") if shortened else (LISTED, " (--json lists all)")
    more = [f"  and {len(rows) - most:,} more{hint}"] if len(rows) > most else []
    return [*rows[:most], *more]


@contextmanager
def progress() -> Iterator[Callable[[Progress], None]]:
    """Show long work on standard error: on one line in a terminal, or else once for each task."""
    shown: set[str] = set()
    interactive = sys.stderr.isatty()

    def show(step: Progress) -> None:
        if interactive:
            click.echo(f"\r\x1b[K{step.words}", err=True, nl=False)
        elif step.task not in shown:
            say(step.words)
        shown.add(step.task)

    try:
        yield show
    finally:
        if shown and interactive:
            click.echo("\r\x1b[K", err=True, nl=False)
