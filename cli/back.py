"""The `back` command."""

from functools import partial
from typing import Any

import click

from turntree.core.api.back import before_prompt

from .arguments import SESSION
from .common import current_project
from .git import git_option
from .guarded import guarded_option
from .output import JsonCommand
from .restore import change, change_options


@click.command(cls=JsonCommand)
@click.argument("n", type=click.IntRange(min=1), default=1, metavar="[N]")
@click.option("--session", type=SESSION, help="Count only this session's prompts.")
@guarded_option("Also take back guarded files that differ, or that you deleted.")
@git_option("Also put back git's HEAD, branches, tags, stashes and index.")
@change_options
def back(n: int, session: str | None, guarded: bool, **flags: Any) -> None:
    """Go back to before the last prompt: files and conversation.

    With N, to before the Nth last. Run it again to go further. `turntree undo` reverses it.
    """
    project = current_project()
    target = before_prompt(project, n, session)
    change(partial(project.restore, target.id, guarded=guarded), **flags)
