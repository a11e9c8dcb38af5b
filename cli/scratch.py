"""Commands that work in a scratch copy: `bisect` and `shell`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from turntree.core.api import Checkpoint, Project, timeline
from turntree.core.model.errors import RefusedError
from turntree.core.model.records import short
from turntree.core.model.scratch import Bisection, BisectRequest, Monitor, Outcome, Trial
from turntree.core.text import legible, plural

from . import output
from .arguments import ID, PATH, SECONDS
from .common import Function, current_project
from .output import JsonCommand, paint
from .timeline import counts

LAST_LINES = 12
COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}


def along_option(command: Function) -> Function:
    words = "Use this file or folder as it is now, such as a new test. Can be repeated."
    option = click.option("--with", "along", type=PATH, metavar="PATH", multiple=True, help=words)
    return option(command)


def timeout_option(command: Function) -> Function:
    words = "Count a run that takes longer as failed. The default is 600."
    return click.option("--timeout", type=SECONDS, metavar="SECONDS", help=words)(command)


@contextmanager
def monitored() -> Iterator[Monitor]:
    """Show progress and notes. SIGINT, SIGHUP or SIGTERM stops the work, and lets it clean up."""

    def note(words: str) -> None:
        output.say(("\r\x1b[K" if sys.stderr.isatty() else "") + paint(legible(words), "yellow"))

    with output.progress() as progress:
        monitor = Monitor(progress, note)
        endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
        before = [signal.signal(number, lambda *_: monitor.stop.set()) for number in endings]
        try:
            yield monitor
        finally:
            for number, handler in zip(endings, before, strict=True):
                signal.signal(number, handler)


def verdict(outcome: Outcome) -> str:
    details = f"{outcome.ending}, " * (outcome.status != 0) + f"{outcome.seconds:.1f}s"
    return f"{paint(outcome.verdict, COLOURS[outcome.verdict], bold=True)} ({details})"


def output_tail(outcome: Outcome) -> list[str]:
    lines = click.unstyle(outcome.output).strip().splitlines()[-LAST_LINES:]
    return [paint(f"  | {legible(line)}", dim=True) for line in lines]


@click.command(cls=JsonCommand)
@click.argument("command", metavar="-- CMD...", nargs=-1, required=True)
@click.option(
    "--good", type=ID, metavar="ID", help="A checkpoint where it passes. The default is the oldest."
)
@click.option(
    "--bad",
    type=ID,
    metavar="ID",
    help="A checkpoint where it fails. The default is the files now.",
)
@timeout_option
@along_option
def bisect(**options: Any) -> None:
    """Find the first checkpoint where a command fails.

    CMD runs in a scratch copy, never in your folder. Exit status 0 passes, 125 skips a checkpoint
    that cannot be tested, and any other fails. One quoted CMD is run by the shell.
    """
    from turntree.core.api import scratch

    project = current_project()
    request = BisectRequest(directory=Path.cwd(), **options)
    trials: list[Trial] = []

    def trying(checkpoint: Checkpoint, suspects: int) -> None:
        if sys.stderr.isatty():
            words = f"Testing {short(checkpoint.id)}, with {plural(suspects, 'suspect')} left"
            click.echo(f"\r\x1b[K{words}", err=True, nl=False)

    def tried(trial: Trial) -> None:
        trials.append(trial)
        label = output.clip(project.load(trial.checkpoint).label, 48)
        line = f"{paint(short(trial.checkpoint), 'yellow')} {verdict(trial)} {label}"
        output.say("\r\x1b[K" * sys.stderr.isatty() + line)

    with monitored() as monitor:
        try:
            found = scratch.bisect(project, request, monitor, trying, tried)
        except RefusedError:
            if monitor.stop.is_set():
                output.say("")
            elif trials and (lines := output_tail(trials[-1])):
                output.say("\n".join(lines))
            raise
    output.result(found, lambda: _finding(project, found))


def _finding(project: Project, found: Bisection) -> Iterator[str]:
    culprit = project.load(found.first_bad)
    name = short(culprit.id)
    yield ""
    yield paint(f"It first fails at {name}, found in {plural(found.tested, 'run')}.", bold=True)
    yield f"  {culprit.kind}: {output.clip(culprit.label, 70)}  {counts(culprit)}"
    if culprit.kind == "prompt":
        yield "  Its changes were made outside the agent, before that prompt."
    elif (prompt := timeline.prompt_of(project, culprit)) is not None:
        yield f"  after the prompt: {output.clip(prompt, 70)}"
    yield from output_tail(found.failure)
    if found.skipped:
        earlier = ", ".join(map(short, found.skipped))
        yield paint(f"It may have begun in one that was skipped: {earlier}.", "yellow")
    difference = f"turntree diff {short(culprit.parent or name)} {name}"
    yield f"See it with:       {paint(difference, 'cyan')}"
    yield f"Take it out with:  {paint(f'turntree revert {name}', 'cyan')}"


@click.command(cls=JsonCommand)
@click.argument("id", type=ID)
@click.option("-c", "line", metavar="LINE", help="Run this line in the shell, and leave.")
@along_option
def shell(id: str, line: str | None, along: tuple[str, ...]) -> None:
    """Open a shell in a scratch copy of a checkpoint.

    The copy is deleted when you leave the shell. To keep one, use `turntree fork`.
    """
    from turntree.core.api.scratch import open_shell

    project = current_project()
    with output.stdout_to_stderr(), monitored() as monitor:
        status = open_shell(project, id, monitor, along, line)
    output.result({"status": status}, tuple)
    # At a terminal the status is only that of whatever the user happened to run last.
    sys.exit(0 if line is None and sys.stdin.isatty() else status)
