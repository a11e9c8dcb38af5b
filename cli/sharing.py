"""Commands that send sessions elsewhere, and fetch them."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from turntree.core.errors import RefusedError
from turntree.core.reports import Received
from turntree.core.text import legible_name, plural

from . import output
from .arguments import SESSION
from .common import Function, confirm, confirmation_options, current_project
from .output import abridged, paint

if TYPE_CHECKING:
    from turntree.core.api.sharing import Outgoing

space_option = click.option(
    "--space",
    default="default",
    metavar="NAME",
    help="Keeps projects apart that share one remote.",
)


def leaving_options(command: Function) -> Function:
    secrets = click.option(
        "--redact/--allow-secrets",
        default=None,
        help="Mask the secrets that are found, or send them as they are.",
    )
    return secrets(confirmation_options(output.json_option(command)))


@click.command()
@click.argument("what", type=SESSION, metavar="S|A..B")
@click.option("--to", "file", required=True, type=click.Path(path_type=Path), metavar="FILE")
@click.option(
    "--format",
    type=click.Choice(["bundle", "markdown", "patch"]),
    help="By default markdown for .md, patch for .patch or a range, and otherwise bundle.",
)
@leaving_options
def export(
    what: str, file: Path, format: str | None, redact: bool | None, dry_run: bool, yes: bool
) -> None:
    """Write a session to one file: a bundle, Markdown or patches.

    `turntree import` reads a bundle on another machine, and `git am` takes the patches. All is
    scanned for secrets first, and private files such as .env stay behind.
    """
    from turntree.core.api.sharing import Format, prepare_export

    chosen = Format(format) if format else Format.of(what, file)
    with output.progress() as progress:
        outgoing = prepare_export(current_project(), what, file, chosen, progress)
    _send(outgoing, redact, dry_run, yes)


@click.command()
@click.argument("remote", required=False)
@click.option(
    "--session", "sessions", multiple=True, type=SESSION, metavar="S", help="Only this session."
)
@space_option
@leaving_options
def push(
    remote: str | None,
    sessions: tuple[str, ...],
    space: str,
    redact: bool | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Send this project's sessions to a git remote.

    REMOTE is a URL, a path, or a remote of the project's repository; by default, the one last
    used here. Its branches and tags are not touched.
    """
    from turntree.core.api.sharing import prepare_push

    with ExitStack() as stack:
        with output.progress() as progress:
            preparing = prepare_push(current_project(), remote, sessions, space, progress)
            outgoing = stack.enter_context(preparing)
        _send(outgoing, redact, dry_run, yes)


@click.command()
@click.argument("remote", required=False)
@space_option
@output.json_option
def pull(remote: str | None, space: str) -> None:
    """Fetch the sessions that other machines have pushed. No file is changed."""
    from turntree.core.api import sharing

    received = sharing.pull(current_project(), remote, space)
    output.result(received, lambda: [describe_received(received)])


def describe_received(received: Received) -> str:
    hint = (
        " `turntree log` shows them, and "
        "`turntree restore ID` brings the files and conversation of any."
    )
    return received.words + hint * bool(received.checkpoints)


def _send(outgoing: "Outgoing", redact: bool | None, dry_run: bool, yes: bool) -> None:
    from turntree.core.remote.leaks import SecretsFoundError

    report = {
        "to": outgoing.destination,
        "sessions": outgoing.sessions,
        "findings": outgoing.findings,
    }
    if dry_run:
        return output.result(report, lambda: _preview(outgoing))
    if outgoing.findings and redact is None:
        output.say("\n".join(_preview(outgoing)))
        if yes or not sys.stdin.isatty():
            raise SecretsFoundError(outgoing.findings)
        choices = click.Choice(["redact", "send", "stop"])
        answer = click.prompt("These may be secrets", "redact", type=choices, err=True)
        if answer == "stop":
            raise RefusedError("Nothing has left.")
        redact = answer == "redact"
    elif not yes:
        confirm(lambda: _preview(outgoing))
    elif outgoing.findings:
        output.say("\n".join(_preview(outgoing)))
    sent = outgoing.send(bool(redact))
    masked = len(outgoing.findings) if redact else 0
    where = legible_name(outgoing.destination)
    done = f"Written to {where}" + (f", with {plural(masked, 'secret')} masked." if masked else ".")
    return output.result(
        {**report, "sent": sent, "redacted": masked},
        lambda: [done if sent else f"{where} is up to date."],
    )


def _preview(outgoing: "Outgoing") -> Iterator[str]:
    yield paint(outgoing.summary, bold=True)
    yield f"To: {legible_name(outgoing.destination)}"
    rows = [
        (f"  {paint(leak.kind, 'red')}", legible_name(leak.hint), f"in {legible_name(leak.where)}")
        for leak in outgoing.findings
    ]
    yield "Possible secrets:" if rows else "The scan found no secrets."
    yield from abridged(list(output.table(rows)))
