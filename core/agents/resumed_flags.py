"""Giving a resumed agent its launch's flags, without letting it do more than it could then."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..model.opening import Flag, StoredLaunch
from .syntax import Grant, Kind, Option, Syntax, Takes

NOT_STORED = "A flag is left out if it may hold a secret, is unknown, or its file is gone."
LOST_LIMITS = "One may have restricted the agent, so none that grants a permission is kept."
ELSEWHERE = "No flag is kept that would let the agent into the original folder."


class ResumedFlags(NamedTuple):
    syntax: Syntax
    kept: tuple[Flag, ...] = ()
    not_kept: tuple[str, ...] = ()
    why: str = ""

    def words_beside(self, arguments: Sequence[str] = ()) -> list[str]:
        """The kept flags that `arguments` do not override. Most agents refuse to have both."""
        theirs = {_group(each.option) for each in self.syntax.parse(arguments)} - {None}
        kept = [flag for flag in self.kept if _group(self.syntax.by_name[flag.name]) not in theirs]
        return [word for flag in kept for word in self._spelled(flag)]

    def without_overridden(self, arguments: Sequence[str]) -> list[str]:
        """`words_beside`, for a command line that has all the kept flags already."""
        words, size = list(arguments), len(kept := self.words_beside())
        for at in range(len(words) - size + 1):
            if words[at : at + size] == kept:
                before, after = words[:at], words[at + size :]
                return [*before, *self.words_beside([*before, *after]), *after]
        return words

    def missing_from(self, arguments: Sequence[str]) -> list[str]:
        """The flags that were not kept, and that the user has not given again."""
        given = {
            each.option.name if each.option else each.name
            for each in self.syntax.parse(arguments)
            if not (each.values and Flag(each.name, each.values[0]) in self.kept)
        }
        return [name for name in self.not_kept if name not in given]

    def _spelled(self, flag: Flag) -> list[str]:
        if flag.value is None:
            return [flag.name]
        # Apart from its value, an option that takes many would also take a prompt that follows.
        apart = self.syntax.by_name[flag.name].takes is Takes.ONE and flag.value[:1] != "-"
        return [flag.name, flag.value] if apart else [f"{flag.name}={flag.value}"]


def resumed_flags(
    syntax: Syntax, launch: StoredLaunch, root: Path, barred: Sequence[Path], elsewhere: bool
) -> ResumedFlags:
    """The flags for an agent in `root`. Paths in the launch's folder become paths in `root`.

    `elsewhere` means a fork or another worktree. There no flag leads into `barred`, and none
    turns off the approvals that keep the agent out of it.
    """
    not_kept, lost_limits = list(launch.flags.dropped), launch.flags.lost_limits
    usable: list[tuple[Flag, Option]] = []
    for flag in launch.flags.kept:
        option, value = syntax.by_name.get(flag.name), flag.value
        if option and value and option.kind is Kind.PATH:
            value = _moved(Path(value), Path(launch.root), root)
        if option is None or option.needs in not_kept or (flag.value and value is None):
            not_kept.append(flag.name)
            lost_limits |= option is None or option.may_limit(flag.value)
        else:
            usable.append((Flag(flag.name, value), option))
    most = Grant.NOTHING if lost_limits else Grant.SOME if elsewhere else Grant.EVERYTHING
    kept: list[Flag] = []
    withheld = []
    for flag, option in usable:
        option, value = _meant(syntax, option, flag.value)
        grant = option.grant(value)
        if grant > most or (grant > Grant.NOTHING and _reaches(option, value, barred, root)):
            withheld.append(flag.name)
            kept += filter(None, [option.instead])
        else:
            kept.append(flag)
    why = LOST_LIMITS if lost_limits and withheld else ELSEWHERE if withheld else NOT_STORED
    return ResumedFlags(
        syntax, _last_of_each(syntax, kept), tuple(dict.fromkeys(not_kept + withheld)), why
    )


def _last_of_each(syntax: Syntax, flags: list[Flag]) -> tuple[Flag, ...]:
    """An option that takes one value is given once, as it was last."""
    last = {flag.name if _group(syntax.by_name[flag.name]) else flag: flag for flag in flags}
    return tuple(last.values())


def _group(option: Option | None) -> str | None:
    if option is None or option.repeats or option.takes is Takes.MANY:
        return None
    return option.group or option.name


def _moved(path: Path, old_root: Path, root: Path) -> str | None:
    if (real := path.resolve()).is_relative_to(old_root) and not real.is_relative_to(root):
        path = root / real.relative_to(old_root)
    return str(path) if os.path.exists(path) else None


def _meant(syntax: Syntax, option: Option, value: str | None) -> tuple[Option, str | None]:
    """A setting counts as the option that it stands for."""
    if option.kind is Kind.SETTING and value:
        key, _, value = value.partition("=")
        option = syntax.settings.get(key, option)
    return option, value


def _reaches(option: Option, value: str | None, barred: Sequence[Path], root: Path) -> bool:
    """Whether a flag names one of these folders, a part of one, or a folder that holds one."""
    if not value:
        return False
    if option.kind is not Kind.PATH:
        return any(str(folder) in value for folder in barred)
    path = Path(value).resolve()
    overlaps = any(path.is_relative_to(each) or each.is_relative_to(path) for each in barred)
    return overlaps and not path.is_relative_to(root)
