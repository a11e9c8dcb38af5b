"""The hidden command behind `/turntree`, which an agent's mod or prompt hook runs."""

import json
import re
import shlex
import sys
from collections.abc import Iterator

import click

from turntree.core.api.inside import Caller, find_caller
from turntree.core.model.errors import TurntreeError, describe
from turntree.core.model.open_agents import CommandReply
from turntree.core.text import legible_name, one_line

from . import output
from .typed_words import Typed, help_lines, parse

LISTED = 8
_COMMAND_IN_A_HINT = re.compile(r"`turntree (?=(back|undo|redo|review|status)`)")


@click.command("agent-command", hidden=True)
@click.option("--agent", required=True)
@click.option("--conversation", required=True, help="The agent's own id for it.")
@click.option("--can-ask", is_flag=True, help="The caller can ask, and lend its terminal.")
@click.option("--typed-as", default="/turntree", help="How the user calls turntree there.")
@click.argument("words", nargs=-1)
def agent_command(
    agent: str,
    conversation: str,
    can_ask: bool,
    typed_as: str,
    words: tuple[str, ...],
) -> None:
    """Run what the user typed inside an agent, and print the reply as JSON, even for an error."""
    output.shorten_lists(LISTED)
    try:
        typed = parse(words, typed_as, agent=agent, conversation=conversation, can_ask=can_ask)
        reply = _answer(typed)
    except (TurntreeError, OSError) as error:
        hint = error.hint if isinstance(error, TurntreeError) else None
        reply = CommandReply(lines=(one_line(f"{describe(error)} {hint or ''}"),))
    lines = (_COMMAND_IN_A_HINT.sub(f"`{typed_as} ", click.unstyle(each)) for each in reply.lines)
    click.echo(json.dumps(output.fields(reply, lines=list(lines))))


def _answer(typed: Typed) -> CommandReply:
    if typed.command == "help":
        return CommandReply(lines=tuple(help_lines(typed.prefix)))
    caller = find_caller(typed.agent, typed.conversation)
    if typed.command == "status":
        return CommandReply(lines=tuple(_status(caller)))
    if typed.command in ("", "review"):
        return _open_app(typed, caller)
    from .typed_changes import change

    return change(typed, caller)


def _status(caller: Caller) -> Iterator[str]:
    from turntree.core.api.status import status

    from .status import describe_status

    return describe_status(status(caller.project))


def _open_app(typed: Typed, caller: Caller) -> CommandReply:
    from .popup import open_popup

    root = str(caller.project.root)
    app = (
        *(sys.executable, "-P", "-m", "turntree.cli", "-C", root),
        *("app-in-agent", "--agent", typed.agent),
        *(("--session", caller.session) if caller.session else ()),
        *(("--review",) if typed.command else ()),
    )
    if typed.can_ask:
        return CommandReply(terminal=app)
    if open_popup(app):
        return CommandReply(lines=("The app is open in a tmux popup. q closes it.",))
    elsewhere = legible_name(shlex.join(filter(None, ("turntree", "-C", root, typed.command))))
    return CommandReply(
        lines=(
            f"The app cannot open here. In another terminal, run: {elsewhere}",
            f"`{typed.prefix} help` lists what works here.",
        )
    )
