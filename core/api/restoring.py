"""Restoring and reverting what the user has ticked in a preview."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from ..features.restore.requests import Restore
from ..model.reports import OnProgress, Restoration, Scope, Transfer
from .access import access
from .project import Project


class Choices(NamedTuple):
    git: bool = False
    guarded_ticked: tuple[str, ...] = ()
    """The guarded files to take although they differ or, with `parts`, all those to take."""
    guarded_unticked: tuple[str, ...] = ()
    parts: tuple[list[str], dict[str, list[int]]] | None = None
    """Whole files, and indexes into the preview's hunks of others. None stands for everything."""
    previewed: str | None = None
    """The preview's `before`. A file changed since then is refused: its hunks may have moved."""


def restore_ticked(
    project: Project,
    id: str,
    scope: Scope,
    choices: Choices,
    *,
    dry_run: bool = False,
    force: bool = False,
    progress: OnProgress | None = None,
) -> Restoration:
    """A restore of only some parts leaves the conversation where it is."""
    request = Restore(
        project.load(id).id,
        (),
        scope,
        dry_run,
        force,
        dict(os.environ),
        git=choices.git,
        guarded_ticked=choices.guarded_ticked,
        guarded_unticked=choices.guarded_unticked,
    )
    if choices.parts:
        paths, hunks = choices.parts
        request = replace(
            request, paths=tuple(paths), scope=Scope.FILES, hunks=hunks, previewed=choices.previewed
        )
    return access(project).call(request, progress)


def with_choices(request: Transfer, choices: Choices) -> Transfer:
    ticked, unticked = choices.guarded_ticked, choices.guarded_unticked
    request = replace(request, git=choices.git, guarded_ticked=ticked, guarded_unticked=unticked)
    if choices.parts:
        paths, hunks = choices.parts
        named = tuple(paths) if paths or hunks else ticked
        request = replace(request, paths=named, ticked=hunks, previewed=choices.previewed)
    return request
