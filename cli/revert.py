"""Commands that take one piece of work out of the files, or bring one in."""

from typing import Any, Literal

import click
from msgspec.structs import replace

from turntree.core.api import Project, Restoration, history
from turntree.core.api.access import access
from turntree.core.model.errors import ConflictError, only_uncertain
from turntree.core.model.guarded_groups import nothing_brought_back
from turntree.core.model.records import Checkpoint
from turntree.core.model.reports import Extent, Resolution

from .arguments import ID, PATH
from .common import current_project
from .git import git_option
from .guarded import count_changed, guarded_option
from .output import JsonCommand
from .restore import change, change_options

SHARED_HELP = """

A turn's checkpoint stands for the whole turn, a session for all its changes, and FROM..TO for all
that `turntree diff FROM TO` shows. With PATHs, relative to the project's root, only those files are
changed. This is a three-way merge: on a conflict nothing is written, unless --on-conflict says what
to do. `turntree undo` reverses the change.
"""


def _command(kind: Literal["revert", "pick"], summary: str) -> click.Command:
    @click.command(kind, help=summary + SHARED_HELP, cls=JsonCommand)
    @click.argument("id", type=ID)
    @click.argument("paths", type=PATH, metavar="[PATH]...", nargs=-1)
    @click.option("--turn", is_flag=True, help="The whole turn that ID is part of.")
    @click.option(
        "--session", is_flag=True, help="All of one session's changes. ID may name the session."
    )
    @click.option(
        "--fork",
        is_flag=True,
        help="All of a fork's or a worktree's changes. ID is its folder's name.",
    )
    @click.option(
        "--hunk",
        "hunks",
        type=click.IntRange(min=1),
        multiple=True,
        metavar="N",
        help="Only the Nth hunk of one file's diff. Can be repeated.",
    )
    @click.option(
        "--on-conflict",
        type=click.Choice([each.value for each in Resolution]),
        help=f"Keep what is here (mine), let the {kind} win (theirs), or write both (markers).",
    )
    @change_options
    def command(
        id: str,
        paths: tuple[str, ...],
        turn: bool,
        session: bool,
        fork: bool,
        hunks: tuple[int, ...],
        on_conflict: str | None,
        uncertain: bool = False,
        guarded: bool = False,
        **flags: Any,
    ) -> None:
        if turn + session + fork > 1:
            raise click.UsageError("Only one of --turn, --session and --fork can be given.")
        project = current_project()
        session |= not (turn or fork) and history.session_named(project, id) is not None
        if fork:
            from turntree.core.api import forks

            id = forks.final_checkpoint(project, forks.find(project, id).root).id
        extents = {Extent.TURN: turn, Extent.SESSION: session, Extent.FORK: fork}
        extent = next((extent for extent, chosen in extents.items() if chosen), None)
        id = _in_session(project, id, kind).id if session else id
        request = replace(
            history.work_named(project, kind, id, extent),
            paths=access(project).relatives(paths, or_outside=kind == "revert"),
            hunks=hunks,
            resolution=Resolution(on_conflict) if on_conflict else None,
            uncertain=uncertain,
            guarded=guarded,
        )

        def plan(git: bool = False, **how: Any) -> Restoration:
            outcome = history.transfer(project, replace(request, git=git), **how)
            if outcome.conflicts and not on_conflict:
                raise ConflictError(outcome.causes)
            has_git = outcome.git and outcome.git.changes
            has_files = outcome.changes or outcome.conflicts or count_changed(outcome.guarded)
            if not (has_files or has_git or flags["dry_run"]):
                if outcome.uncertain:
                    raise only_uncertain(outcome.uncertain)
                if refusal := nothing_brought_back(outcome.guarded):
                    raise refusal
            return outcome

        change(plan, **flags)

    return command


def _in_session(project: Project, id: str, kind: str) -> Checkpoint:
    """The checkpoint with this id, or else this project's latest of the session with this id."""
    found = project.load(id)
    if history.session_named(project, id) is None:
        return found
    ours = [each for each in project.log(id) if each.project == found.project]
    head = project.current()
    # The session may have come back from the worktree that has its work.
    away = [each for each in ours if head and each.folder != head.folder]
    return (away if away and kind == "pick" else ours)[-1]


revert = click.option(
    "--uncertain", is_flag=True, help="Also take out changes that may be yours, not the agent's."
)(_command("revert", "Take out one step or turn, and keep all that came later."))
revert = git_option("Also take back what it did to branches, tags, stashes and the index.")(revert)
revert = guarded_option("Also take back the guarded files that it overwrote.")(revert)
pick = _command("pick", "Bring in one step or turn from another branch or fork.")
