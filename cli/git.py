"""git's part of a preview, and the choice of whether to include it."""

import sys
from collections.abc import Callable, Iterable, Iterator

import click

from turntree.core.model.errors import RefusedError
from turntree.core.model.git import GitComparison
from turntree.core.text import legible_name, one_line

from . import output
from .common import Function
from .output import paint


def git_option(words: str) -> Callable[[Function], Function]:
    return click.option("--git/--no-git", default=None, help=f"{words} --no-git does not ask.")


def describe_git(git: GitComparison | None) -> Iterator[str]:
    if git is None:
        return
    if git.moved:
        yield paint(one_line(git.moved), "yellow")
    if git.changes:
        yield "In git:" if git.included else "git is left as it is. With --git, this would also:"
        yield from (f"  {one_line(each)}" for each in git.changes)
    if git.included or git.changes or git.on_another_branch:
        yield from (paint(f"  {one_line(each)}", "yellow") for each in git.left)
    if git.included and not (git.changes or git.left):
        yield "There is nothing to put back in git."
    if git.on_another_branch and not git.included:
        yield paint(f"Without git, the files go onto {_name(git.now.branch)}:", "yellow")
    elif git.changes:
        yield "In the files:"


def has_choice(git: GitComparison | None, yes: bool) -> bool:
    """On another branch, --yes is no answer: only --git or --no-git is."""
    return bool(git and sys.stdin.isatty() and (git.on_another_branch or (git.changes and not yes)))


def ask_about_git(git: GitComparison, preview: Iterable[str], has_files: bool) -> bool:
    """Returns whether to include git, or raises if the user cancels."""
    output.say("\n".join(preview))
    keys = {"g": "with git"} if git.changes else {}
    if git.on_another_branch:
        keys |= {"f": f"files only, onto {_name(git.now.branch)}", "c": "cancel"}
    else:
        keys |= ({"y": "without git"} if has_files else {}) | {"n": "no"}
    question = "Go ahead? " + ", ".join(f"[{key}] {words}" for key, words in keys.items())
    default = None if git.on_another_branch else "n"
    answer = ""
    while answer not in keys:
        typed = click.prompt(question, default, show_default=False, err=True).strip().lower()
        answer = {"yes": "y", "no": "n", "git": "g", "files": "f", "cancel": "c"}.get(typed, typed)
        answer = "c" if answer == "n" and "c" in keys else answer
    if answer in "nc":
        raise RefusedError("Nothing was changed.")
    return answer == "g"


def _name(branch: str | None) -> str:
    return f"branch {legible_name(branch)}" if branch else "a detached HEAD"
