"""Kinds of argument, and how a shell completes each."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from turntree.core.api import Project, timeline
from turntree.core.api.access import without_waiting
from turntree.core.model.errors import TurntreeError
from turntree.core.model.records import short
from turntree.core.text import clip, legible_name

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMPLETIONS = 30


class Number(click.FloatRange):
    """A float range that also rejects `nan` and `inf`."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


class Name(click.types.StringParamType):
    """A string argument, completed from the project's names, each with a short description."""

    def __init__(self, known: Callable[[Project, str], Iterable[tuple[str, str]]]) -> None:
        self._known = known

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        try:
            project = Project(ctx.find_root().params.get("directory") or ".")
            known = list(self._known(without_waiting(project), incomplete))
        except TurntreeError:  # the command itself will report it
            return []
        return [
            CompletionItem(name, help=clip(words, 60) or None)
            for name, words in known
            if name.startswith(incomplete) and name == legible_name(name)
        ]


def _checkpoints(project: Project, start: str) -> Iterable[tuple[str, str]]:
    for each in timeline.checkpoints_starting(project, start, COMPLETIONS):
        yield short(each.id), each.name or each.label
    yield from ((branch.name, "branch") for branch in project.branches())


def _sessions(project: Project, start: str) -> Iterable[tuple[str, str]]:
    return ((short(s.id), s.title) for s in timeline.sessions_starting(project, start, COMPLETIONS))


ID = Name(_checkpoints)
SESSION = Name(_sessions)
PATH = click.Path(readable=False)
"""A path argument that need not exist."""
SECONDS = Number(0, min_open=True)
