"""Commands that make forks, and compare them."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from turntree.core.model import short
from turntree.core.reports import Forked
from turntree.core.text import legible, legible_name, plural

from . import output
from .common import current_project
from .output import paint
from .scratch import last_words, timeout_option, verdict, watching
from .sessions import cost
from .timeline import LISTED

if TYPE_CHECKING:
    from turntree.core.api.forks import Standing

NO_FORKS = "This project has no forks. Make one with `turntree fork ID --to DIR`."


@click.command()
@click.argument("id")
@click.option(
    "--to",
    "directory",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder, outside the project.",
)
@click.option("--no-dependencies", is_flag=True, help="Do not copy .venv, node_modules and such.")
@output.json_option
def fork(id: str, directory: Path, no_dependencies: bool) -> None:
    """Make a checkpoint a working folder with its own conversation.

    It has its own clone of your git repository, and its own branch of the project's tree.
    """
    from turntree.core.api import forking

    project = current_project()
    with watching() as onlooker:
        forked = forking.fork(project, id, directory, onlooker, not no_dependencies)
    output.result(forked, lambda: _forked(forked))


def _forked(forked: Forked) -> Iterator[str]:
    yield f"Forked to {legible_name(forked.directory)}, as session {short(forked.session)}."
    yield from (paint(legible(note), "yellow") for note in forked.notes)
    if forked.resume:
        line = f"cd {shlex.quote(forked.directory)} && {shlex.join(forked.resume)}"
        yield f"Continue there with: {paint(legible(line), 'cyan')}"
    yield f"Compare it with the others: {paint('turntree forks', 'cyan')}"


@click.group(invoke_without_command=True)
@click.option("--check", metavar="CMD", help="Run this in a scratch copy of each.")
@timeout_option
@output.json_option
@click.pass_context
def forks(ctx: click.Context, check: str | None, timeout: float | None) -> None:
    """Compare the forks side by side: changes, cost and a check."""
    if ctx.invoked_subcommand:
        return
    from turntree.core.api import forks as forked

    project = current_project()
    standings = forked.standings(project)
    if check:
        with watching() as onlooker:
            standings = [
                replace(each, check=forked.check(project, each, [check], onlooker, timeout))
                for each in standings
            ]
    output.result(standings, lambda: _side_by_side(standings) if standings else [NO_FORKS])


def _side_by_side(standings: list["Standing"]) -> Iterator[str]:
    def lines(counts: tuple[int, int] | None) -> str:
        if counts is None:
            return paint("-", dim=True)
        return f"{paint(f'+{counts[0]}', 'green')} {paint(f'-{counts[1]}', 'red')}"

    paths = sorted({path for each in standings for path in each.files})
    columns = [
        [
            paint(legible_name(each.name) + " (original)" * each.original, bold=True),
            f"{short(each.session)} {each.state}" if each.session else "none",
            paint(short(each.checkpoint or ""), "yellow"),
            str(each.turns),
            cost(each.cost_usd, each.cost_estimated),
            *([verdict(each.check)] if each.check else []),
            f"{plural(len(each.files), 'file')} {lines(each.lines)}",
            *(lines(each.files.get(path)) for path in paths[:LISTED]),
        ]
        for each in standings
    ]
    facts = ["", "session", "checkpoint", "turns", "cost", *["check"] * bool(standings[0].check)]
    names = [*facts, "changes", *(f"  {legible_name(path)}" for path in paths[:LISTED])]
    yield from output.table(list(zip([paint(n, dim=True) for n in names], *columns, strict=True)))
    if len(paths) > LISTED:
        yield f"  and {len(paths) - LISTED:,} more (--json lists all)"
    for each in standings:
        if each.check and each.check.status != 0 and (said := last_words(each.check)):
            yield from ("", f"The check in {legible_name(each.name)}:", *said)
    yield paint("\n`turntree pick --fork NAME` brings one's changes into this folder.", dim=True)
