"""Commands that run an agent and watch it."""

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import click

from turntree.core.api import Answer, Project, Sent, SessionSummary, runs
from turntree.core.model.agents import NAMES
from turntree.core.model.records import short
from turntree.core.text import one_line

from . import output, stream
from .arguments import SECONDS, SESSION
from .common import Function, current_project
from .output import JsonCommand


def run_options(command: Function) -> Function:
    """--agent, --allow and --detach."""
    agent = click.option("--agent", type=click.Choice(NAMES), help="The agent to run.")
    words = "A tool that needs no permission, such as Edit or 'Bash(npm test)'. Repeatable."
    allow = click.option("--allow", multiple=True, metavar="TOOL", help=words)
    detach = click.option("-d", "--detach", is_flag=True, help="Return at once. The run goes on.")
    return agent(allow(detach(command)))


class PromptCommand(JsonCommand):
    """Treats an argument like `- fix this` as the prompt, since no option's name has a space."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        prose = [each for each in args if re.match(r"-[^=\s]*\s", each)]
        if prose and "--" not in args:
            args = [*(each for each in args if each not in prose), "--", *prose]
        return super().parse_args(ctx, args)


def send_options(command: Function) -> Function:
    """--method, --timeout and --unattended, with the `run_options`."""
    method = click.option(
        "--method",
        type=click.Choice(["cli", "api"]),
        default="cli",
        help="Your own agent program (cli, the default), or claude-agent-sdk (api).",
    )
    timeout = click.option(
        "--timeout", type=SECONDS, metavar="SECONDS", help="Cancel the run if it takes longer."
    )
    unattended = click.option(
        "--unattended",
        type=click.Choice(["wait", "deny"]),
        help="What to do with requests for permission. By default they are asked at a terminal, "
        "wait for `turntree permit` if detached, and are denied otherwise.",
    )
    return method(timeout(unattended(run_options(command))))


@click.command(cls=PromptCommand)
@click.argument("prompt")
@click.option("-s", "--session", type=SESSION, metavar="S", help="Continue this session.")
@send_options
def send(prompt: str, **flags: Any) -> None:
    """Run one turn of an agent.

    The daemon runs the turn, so it outlives the terminal. Ctrl-C cancels it. A PROMPT of - is
    read from standard input. If your own agent has the session open, the PROMPT is submitted
    there, or else goes with your next prompt.
    """
    if prompt == "-":
        # Enough to be over the limit in any script, so that an endless pipe is refused too.
        piped = sys.stdin.buffer.read(4 * (runs.LONGEST_PROMPT + 2))
        prompt = piped.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    project = current_project()
    send_and_report(project, partial(runs.deliver, project, prompt), **flags)


def send_and_report(
    project: Project,
    deliver: Callable[..., Sent],
    unattended: Literal["wait", "deny"] | None,
    detach: bool,
    **terms: Any,
) -> None:
    """Call `deliver` with the `send_options`, and show the run, or say where the prompt waits."""
    for_a_run = unattended or terms["allow"] or terms["timeout"] or terms["method"] != "cli"
    unattended = unattended or ("wait" if detach or stream.at_terminal() else "deny")
    sent = deliver(unattended=unattended, **terms)
    if sent.run and not detach:
        return stream.follow(project, sent.session, cancels=True)
    session = project.session(sent.session)
    report = {"session_id": session.id, "state": session.state}
    if sent.waiting is None:
        return output.result(report, lambda: describe(session))
    if for_a_run:
        output.warn("No run starts, so --allow, --method, --timeout and --unattended do not apply.")
    discarding = f"`turntree cancel {short(session.id)} --waiting` discards it."
    return output.result(report | {"waiting": sent.waiting.id}, lambda: [sent.words, discarding])


@click.command(cls=JsonCommand)
@click.argument("session", type=SESSION, metavar="S")
def attach(session: str) -> None:
    """Show a run's output, and wait for its response."""
    project = current_project()
    stream.follow(project, project.session(session).id, cancels=False)


@click.command(cls=JsonCommand)
@click.argument("session", type=SESSION, metavar="S")
@click.option("--deny", is_flag=True, help="Deny the request.")
@click.option("--always", is_flag=True, help="Allow this tool for the rest of the run.")
def permit(session: str, deny: bool, always: bool) -> None:
    """Answer the request for permission that a run is waiting on.

    At a terminal, the request is shown in full first.
    """
    if deny and always:
        raise click.UsageError("--deny cannot go with --always.")
    project = current_project()
    known = project.session(session).id
    answer = Answer.DENY if deny else Answer.ALWAYS if always else Answer.ALLOW
    oldest = next(iter(runs.open_requests(project, known)), None)
    if oldest and answer is Answer.ALLOW and stream.at_terminal():
        answer = stream.ask_permission(oldest)
    asked = project.permit(known, answer, request=oldest.id if oldest else None)
    verdict = "Denied" if answer is Answer.DENY else "Allowed"
    output.result(
        output.fields(asked, answer=answer),
        lambda: [one_line(f"{verdict}: {asked.tool} {asked.text}")],
    )


def describe(session: SessionSummary) -> list[str]:
    name = short(session.id)
    what = session.waiting or session.waits_for
    waiting = f", waiting for {one_line(what)}" if what else ""
    hints = {
        "running": f"`turntree attach {name}` shows it.",
        "queued": f"`turntree resume {name}` starts it now; `turntree cancel {name}` discards it.",
        "paused": f"`turntree resume {name}` goes on; `turntree rollback {name} ID` goes back.",
    }
    lines = [f"Session {output.paint(name, 'yellow')} is {session.state}{waiting}."]
    return lines + [hint for state, hint in hints.items() if state == session.state]
