"""The `open` command."""

import shlex
import sys

import click

from turntree.core.api import Project, activity, opening
from turntree.core.model.agents import NAMES
from turntree.core.model.errors import AlreadyOpenError, RefusedError

from . import agents, output
from .arguments import SESSION
from .common import current_project

AGENT_ARGUMENTS = "turntree.agent_arguments"


class OpenCommand(click.Command):
    """What follows `--` is the agent's, even if no session is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[AGENT_ARGUMENTS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGUMENT...]"]


@click.command("open", cls=OpenCommand)
@click.argument("session", type=SESSION, metavar="[S]", required=False)
@click.pass_context
def open_session(ctx: click.Context, session: str | None) -> None:
    """Start a session's agent where it left off. No file is changed.

    By default, S is this folder's latest session. The agent starts in the session's folder, with
    the flags of its last launch and any arguments after `--`.
    """
    project = current_project()
    try:
        with output.progress() as progress:
            command = opening.prepare_open(project, session, ctx.meta[AGENT_ARGUMENTS], progress)
    except AlreadyOpenError as error:
        if _go_to_pane(project, error):
            output.warn(error.message)
            return
        raise
    if command.agent in NAMES:
        agents.start(command)
    from .demo import scripted

    agents.enter(command)
    scripted.main(command.arguments, standalone_mode=False)


def _go_to_pane(project: Project, error: AlreadyOpenError) -> bool:
    """From outside tmux, it only puts the way there into the error's hint."""
    if not sys.stdout.isatty():
        return False
    try:
        attach = activity.go_to_pane(project, error.session_id)
    except RefusedError:  # it has no pane on this server, and the error says where it is
        return False
    if attach:
        error.hint = f"{error.hint} `{shlex.join(attach)}` shows it."
    return attach is None
