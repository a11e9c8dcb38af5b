"""Commands that start an agent with recording, install its hooks, or serve it the timeline."""

import difflib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from turntree.core.model.agents import NAMES, TITLES
from turntree.core.model.errors import AgentError
from turntree.core.text import legible, legible_name

from . import output
from .common import confirm, confirmation_options
from .output import JsonCommand, paint

if TYPE_CHECKING:
    from turntree.core.api.agents import SettingsEdit
    from turntree.core.api.opening import AgentCommandLine


class AgentCommand(click.Command):
    """Every argument is the agent's, `--help` and `--` included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        from turntree.core.api.opening import resolve_resume

        assert self.name is not None
        with output.progress() as progress:
            command = resolve_resume(self.name, ctx.args, progress)
        start(command)


def enter(command: "AgentCommandLine") -> None:
    """Change to the command's folder, and show its notes."""
    os.chdir(command.directory)
    for note in command.notes:
        output.warn(note)


def start(command: "AgentCommandLine") -> NoReturn:
    """Replace this process with the agent, recorded."""
    from turntree.core.api.agents import prepare_launch

    enter(command)
    with output.progress() as progress:
        launch = prepare_launch(command.agent, command.arguments, progress)
    for warning in launch.warnings:
        output.warn(warning)
    # Python ignores these, and a program that replaces it would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(launch.argv[0], launch.argv, launch.env)
    except OSError as error:
        raise AgentError(f"{launch.argv[0]} cannot be run: {error.strerror}.") from error


AGENT_COMMANDS = [
    AgentCommand(name, help=f"Run {TITLES[name]}, recorded. All arguments are passed to it.")
    for name in NAMES
]


@click.command(cls=JsonCommand)
@click.argument("agent", type=click.Choice(NAMES), default=NAMES[0])
@click.option("--remove", is_flag=True, help="Remove turntree's hooks.")
@click.option("--print", "only_print", is_flag=True, help="Only print the agent's settings.")
@click.option(
    "--trust", is_flag=True, help="Also approve the hooks, where the agent asks for that."
)
@confirmation_options
def setup(
    agent: str, remove: bool, only_print: bool, trust: bool, dry_run: bool, yes: bool
) -> None:
    """Install hooks, so that plain `claude` is recorded too.

    Claude Code also gets the /turntree command. The agent's other settings are left as they are.
    """
    from turntree.core.api import agents

    if only_print:
        return click.echo(agents.hook_settings(agent).rstrip("\n"))
    edit = agents.plan_setup(agent, remove=remove)
    path, notes = legible_name(str(edit.path)), list(edit.notes)
    changes = edit.before != edit.after or bool(edit.leftovers or edit.new_link)
    if not dry_run:
        if changes and not yes:
            confirm(lambda: _preview(edit))
        agents.apply_edit(edit)
    untrusted = None
    if not (remove or dry_run):
        if trust:
            agents.trust_hooks(agent)
        untrusted = agents.awaited_trust(agent)
    if not changes:
        lines = [f"{path} {'has none of' if remove else 'already has'} turntree's hooks."]
    elif dry_run:
        lines = list(_preview(edit))
    elif remove:
        places = [edit.path] * (edit.before != edit.after) + list(edit.leftovers)
        lines = [f"Removed the hooks from {legible_name(str(place))}." for place in places]
    elif untrusted:
        lines = [f"Added the hooks to {path}."]
    else:
        lines = [f"`{agent}` is now recorded ({path})."]
    if edit.new_link and not dry_run:
        done = "Removed /turntree" if remove else "Added /turntree to its commands"
        lines.append(f"{done} ({legible_name(str(edit.new_link.path))}).")
    notes += [untrusted] if untrusted else []
    report = {"agent": agent, "path": str(edit.path), "changed": changes, "notes": notes}
    return output.result(report, lambda: [*lines, *map(legible, notes)])


def _preview(edit: "SettingsEdit") -> Iterator[str]:
    before, after = (
        (side or b"").decode(errors="replace").splitlines() for side in (edit.before, edit.after)
    )
    for line in difflib.unified_diff(before, after, str(edit.path), str(edit.path), lineterm=""):
        yield paint(legible(line), {"+": "green", "-": "red"}.get(line[:1]))
    for folder in edit.leftovers:
        yield paint(f"Remove {legible_name(str(folder))}", "red")
    if link := edit.new_link:
        path, target = (legible_name(str(each)) for each in (link.path, link.after))
        if link.after:
            yield paint(f"Link {path} to {target}, for /turntree", "green")
        else:
            yield paint(f"Remove {path}", "red")


@click.command()
def mcp() -> None:
    """Serve the timeline to a model, over MCP.

    The model can take a checkpoint, list, diff and search. It cannot restore. To add it:

        claude mcp add turntree -- turntree mcp
    """
    from turntree.core.api.mcp import serve

    serve(Path.cwd())
