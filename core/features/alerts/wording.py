"""One line for all that steps have destroyed, with the command that brings it back."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from ...model.records import Kind, short
from ...text import clip, legible_name, plural, some
from .losses import StepLosses
from .step import Destroyed, Verb

MOST_NAMED = 3
MOST_IN_A_COMMAND = 5
REASON_WIDTH = 80


def loss_line(steps: list[StepLosses], agents_folder: Path | None, can_go_back: bool) -> str:
    """`steps` are oldest first. With `can_go_back`, `/turntree back` leads to their prompt."""
    every = [each for step in steps for each in step.destroyed]
    saved, lost = [each for each in every if not each.lost], [each for each in every if each.lost]
    parts = []
    if saved:
        useful = [each for each in steps if not all(one.lost for one in each.destroyed)]
        ways = f"`{_command(useful, agents_folder)}` in a shell"
        if any(_does_more(each) and not _paths_to_name(each) for each in useful):
            ways += " (it also takes out the other changes made with that)"
        if can_go_back and all(each.predates_turn and not each.flags for each in saved):
            ways += ", or `/turntree back` to undo the whole turn"
        parts.append(f"The agent {_what(saved)}. To get that back: {ways}.")
    if lost:
        reason = clip(lost[0].lost or "", REASON_WIDTH).rstrip(".")
        subject = "It also" if saved else "The agent"
        parts.append(f"{subject} {_what(lost)}, which turntree could not save: {reason}.")
    return f"turntree: {' '.join(parts)}"


def _what(destroyed: list[Destroyed]) -> str:
    parts = []
    for verb in Verb:
        alike = [each for each in destroyed if each.verb is verb]
        in_git = [each.name for each in alike if "--git" in each.flags]
        files = _by_folder(each.name for each in alike if "--git" not in each.flags)
        names = [name if n == 1 else f"{plural(n, 'file')} in {name}" for name, n in files.items()]
        if alike:
            parts.append(f"{verb} {some([*in_git, *names], MOST_NAMED)}")
    return ", and ".join(parts)


def _by_folder(paths: Iterable[str]) -> dict[str, int]:
    """How many files each name stands for. Several in one top folder go by their common folder."""
    groups: dict[str, list[str]] = {}
    for path in sorted(set(paths)):
        top = path.rpartition("/")[0] if path.startswith("/") else path.partition("/")[0]
        groups.setdefault(top, []).append(path)
    return {_common(group): len(group) for group in groups.values()}


def _common(paths: list[str]) -> str:
    if len(paths) == 1:
        return paths[0]
    folder = paths[0].rstrip("/").rpartition("/")[0]
    while not paths[-1].startswith(f"{folder}/") and "/" in folder:
        folder = folder.rpartition("/")[0]
    return f"{folder}/"


def _command(steps: list[StepLosses], here: Path | None) -> str:
    commands = []
    for each in reversed(steps):
        if each.step.root != here:
            here = each.step.root
            commands.append(f"cd {legible_name(shlex.quote(str(here)))}")
        commands.append(_revert(each))
    return " && ".join(commands)


def _revert(losses: StepLosses) -> str:
    flags = sorted({flag for each in losses.destroyed if not each.lost for flag in each.flags})
    paths = _paths_to_name(losses) if _does_more(losses) else []
    dashes = ["--"] * any(each.startswith("-") for each in paths)
    id = short(losses.step.checkpoint.id)
    return shlex.join(["turntree", "revert", id, *flags, *dashes, *paths])


def _does_more(losses: StepLosses) -> bool:
    """Whether the step did other work too, which is to stay."""
    return losses.has_other_changes or losses.step.checkpoint.kind is Kind.TURN


def _paths_to_name(losses: StepLosses) -> list[str]:
    """The lost files, or their folders. Empty if a short command cannot name them."""
    saved = [each for each in losses.destroyed if not each.lost]
    paths = [each.name for each in saved]
    if len(paths) > MOST_IN_A_COMMAND:
        paths = list(_by_folder(paths))
    is_plain = all(legible_name(each) == each and "`" not in each for each in paths)
    in_git = any("--git" in each.flags for each in saved)
    return paths if is_plain and len(paths) <= MOST_IN_A_COMMAND and not in_git else []
