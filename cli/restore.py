"""Commands that change the files: all preview, ask, and can be undone."""

import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
from msgspec import Struct

from turntree.core.api import Restoration, Scope
from turntree.core.model.authors import OUTSIDE
from turntree.core.model.errors import at_work
from turntree.core.model.guarded import GuardedAction
from turntree.core.model.open_agents import needs_start, switch_lines
from turntree.core.model.records import Status, short
from turntree.core.text import clip, legible, legible_name, one_line, plural

from . import output
from .arguments import ID, PATH
from .common import Function, confirm, confirmation_options, current_project
from .git import ask_about_git, describe_git, git_option, has_choice
from .guarded import count_changed, describe_guarded, guarded_option, shortfall
from .output import JsonCommand, abridged, list_skipped, paint

VERBS = {
    Status.ADDED: ("create", "green"),
    Status.MODIFIED: ("write ", "yellow"),
    Status.REMOVED: ("delete", "red"),
}


def change_options(command: Function) -> Function:
    """--dry-run, --yes, --force and --pause, which the command passes on to `change`."""
    pause = click.option("--pause", is_flag=True, help="Pause any working agent first.")
    words = "Go ahead despite a working agent or an open database. Open databases are skipped."
    force = click.option("--force", is_flag=True, help=words)
    return confirmation_options(force(pause(command)))


@click.command(cls=JsonCommand)
@click.argument("id", type=ID)
@click.argument("paths", type=PATH, metavar="[PATH]...", nargs=-1)
@click.option("--files", is_flag=True, help="Only the files.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
@guarded_option("Also take back guarded files that differ, or that you deleted.")
@git_option("Also put back git's HEAD, branches, tags, stashes and index.")
@change_options
def restore(
    id: str, paths: tuple[str, ...], files: bool, conversation: bool, guarded: bool, **flags: Any
) -> None:
    """Go back to a checkpoint: files and conversation.

    The current state is saved first, and `turntree undo` brings it back. With PATHs, relative
    to the project's root, only those paths are restored.
    """
    if conversation and (files or paths):
        raise click.UsageError("--conversation cannot go with --files or with paths.")
    scope = Scope.FILES if files else Scope.CONVERSATION if conversation else Scope.BOTH
    change(partial(current_project().restore, id, paths, scope=scope, guarded=guarded), **flags)


@click.command(cls=JsonCommand)
@change_options
def undo(**flags: Any) -> None:
    """Undo turntree's last change."""
    project = current_project()
    change(lambda progress, **how: project.undo(**how), "redo", **flags)


@click.command(cls=JsonCommand)
@change_options
def redo(**flags: Any) -> None:
    """Repeat the change that was last undone."""
    project = current_project()
    change(lambda progress, **how: project.redo(**how), **flags)


def change(
    plan: Callable[..., Restoration],
    back: str = "undo",
    about: Callable[[], Struct] | None = None,
    *,
    dry_run: bool,
    yes: bool,
    force: bool,
    pause: bool,
    git: bool | None = False,
) -> None:
    """Preview, ask and go ahead. `plan` takes the keywords `dry_run`, `force` and `progress`.

    It also takes `git`, unless that is false. With None, a user at a terminal is asked.
    The JSON result also holds the fields of `about`.
    """

    def act(dry_run: bool) -> Restoration:
        with output.progress() as progress:
            chosen = {"git": True} if git else {}
            return plan(dry_run=dry_run, force=force, progress=progress, **chosen)

    shown = False
    if dry_run or pause or not yes or (git is None and sys.stdin.isatty()):
        preview = act(True)
        if dry_run:
            return output.result(preview, lambda: describe(preview))
        if preview.pausable and (pause or (not (force or yes) and _offer_to_pause(preview))):
            _pause(preview.pausable)
            preview = act(True)
        if preview.blocked and not force:
            raise at_work(preview.blocked, pausable=bool(preview.pausable))
        shown = not yes
        if git is None and preview.git and has_choice(preview.git, yes):
            has_files = bool(_count(preview) or preview.moves_conversation)
            git = ask_about_git(preview.git, describe(preview), has_files)
            shown = not git  # including git can change what happens to the files
        elif not yes:
            confirm(lambda: describe(preview))
    done = act(False)
    report = (output.fields(about()) if about else {}) | output.fields(done)
    return output.result(report, lambda: [*(() if shown else describe(done)), *outcome(done, back)])


def _offer_to_pause(preview: Restoration) -> bool:
    if not (preview.blocked and sys.stdin.isatty()):
        return False
    return click.confirm(f"{one_line(preview.blocked)} Pause it first?", default=True, err=True)


def _pause(sessions: tuple[str, ...]) -> None:
    project = current_project()
    for session in sessions:
        project.pause(session)
        output.say(f"Paused session {short(session)}. `turntree resume` lets it go on.")


def describe(plan: Restoration) -> Iterator[str]:
    yield paint(one_line(plan.summary), bold=True)
    yield from describe_git(plan.git)
    yield from abridged(
        [
            f"  {paint(*VERBS[each.status])} {legible_name(each.path)}"
            + paint("  changed outside the agent" if OUTSIDE in each.authors else "", dim=True)
            for each in plan.changes
        ]
    )
    if not (_count(plan) or plan.waiting):
        yield "  No file changes."
    if plan.moves_conversation and not plan.changes_nothing:
        moment = f'before "{clip(plan.prompt, 60)}"' if plan.prompt else "that moment"
        yield f"  The conversation goes back to {moment}."
    if not plan.safety:
        yield from (f"  {line}" for line in switch_lines(plan.open_agents, done=False))
    yield from describe_guarded(plan.guarded)
    yield from list_skipped("Kept", plan.kept)
    for warning in filter(None, (*plan.warnings, plan.blocked)):
        if not (plan.git and warning == plan.git.moved):
            yield paint(one_line(warning), "yellow")


def _count(plan: Restoration) -> int:
    return len(plan.changes) + count_changed(plan.guarded)


def outcome(done: Restoration, back: str) -> Iterator[str]:
    git = done.git if done.git and done.git.changes else None
    git_is_left = bool(done.git and done.git.included and done.git.left)
    changed = plural(_count(done), "path")
    if git and git.included:
        changed = f"{changed} and git" if _count(done) else "only git"
    if done.waiting:
        yield "No file has changed yet. `turntree undo` cancels the rejection."
    elif done.cancels:
        yield "The rejection is cancelled, and no file has changed."
    elif git and not (git.included or _count(done)):
        yield "No file was changed, and git is left as it is. Add --git to put it back."
    elif git_is_left and not (git or _count(done)):
        yield "No file was changed, and git is left as it is."
    elif done.changes_nothing and all(e.action is not GuardedAction.LOST for e in done.guarded):
        yield "Nothing was changed."
    else:
        in_part = git_is_left or any(each.action is GuardedAction.LOST for each in done.guarded)
        yield (
            f"Done{' in part' * in_part}: {changed} changed. What was there is in checkpoint "
            f"{paint(short(done.safety or ''), 'yellow')}; `turntree {back}` brings it back."
        )
    yield from shortfall(done.guarded)
    yield from switch_lines(done.open_agents, done=True)
    if done.resume and needs_start(done.open_agents):
        command = paint(legible(shlex.join(done.resume)), "cyan")
        yield f"Start the restored conversation with: {command}"
    if done.prompt:
        yield f"The next prompt was: {legible(done.prompt)}"
