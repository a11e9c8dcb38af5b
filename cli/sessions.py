"""The `sessions` command."""

from collections.abc import Iterator

import click

from turntree.core.api import SessionSummary
from turntree.core.model.records import WATCHED, short
from turntree.core.text import cost, legible_name

from . import output
from .common import current_project
from .output import paint
from .timeline import NOTHING_YET

HEADER = ("ID", "AGENT", "STATE", "UPDATED", "TURNS", "FILES", "TOKENS", "COST", "TITLE")


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Every project's sessions.")
@output.json_option
def sessions(everywhere: bool) -> None:
    """List this project's sessions, the latest first."""
    found = current_project().sessions(everywhere=everywhere)
    header = (*HEADER, "FOLDER") if everywhere else HEADER
    rows = (_row(session)[: len(header)] for session in found)
    output.result(
        found,
        lambda: [*output.table(list(rows), header), *_warnings(found)] if found else [NOTHING_YET],
    )


def _warnings(sessions: list[SessionSummary]) -> Iterator[str]:
    continued = {session.forked_from for session in sessions}
    for session in sessions:
        name = short(session.id)
        if session.waiting:
            command = "resume" if session.state == "queued" else "permit"
            what = output.clip(session.waiting, 200)
            yield paint(f"{name} waits for {what} (`turntree {command} {name}`)", "yellow")
        elif session.state == "failed" and session.id not in continued:
            cause = output.clip(session.error or "", 200)
            offer = f"`turntree resume {name}` continues from its latest checkpoint."
            if session.agent == WATCHED:
                offer = f"`turntree watch --session {name} -- CMD` carries it on."
            yield paint(f"{name} failed. {cause} {offer}", "yellow")


def _row(session: SessionSummary) -> tuple[str, ...]:
    total = session.tokens.total
    return (
        paint(short(session.id), "yellow"),
        session.agent,
        session.state,
        output.local_time(session.updated_at),
        str(session.turns),
        str(session.files_changed),
        f"{total:,}" if total else "",
        cost(session.cost_usd, session.cost_estimated) if total else "",
        ("[pinned] " if session.pinned else "") + output.clip(session.title, 50),
        legible_name(session.root),
    )
