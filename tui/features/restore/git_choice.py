"""git's part of a preview: how it has moved, and the choice of whether to put it back."""

from collections.abc import Callable, Iterator

from textual.widget import Widget

from turntree.core.model.git import GitComparison
from turntree.core.model.remarks import Remark, Severity
from turntree.core.text import legible_name, one_line

from ...base.app import app_of, glyphs, ink
from ...widgets.diff.preface import Preface
from ...widgets.lines import BOLD, PLAIN, Line
from ...widgets.pager.spans import wrapped
from ...widgets.remarks import sign_of

MOST_IN_SUMMARY = 3
"""A longer list of changes goes above the diff, where it can scroll."""


def git_remarks(git: GitComparison) -> list[Remark]:
    """What including git does, and what it cannot do."""
    worded = [(one_line(words), Severity.DESTRUCTIVE) for words in git.left]
    worded += [(one_line(words), Severity.NOTE) for words in git.changes]
    return [Remark(words, words, severity) for words, severity in worded]


class GitChoice:
    SCOPES = ("git",)

    def __init__(self, screen: Widget, changed: Callable[[], object], *, can_include: bool) -> None:
        self._screen, self._changed, self._can_include = screen, changed, can_include
        self.git: GitComparison | None = None
        self.included: bool | None = None
        """None until the user has chosen."""

    @property
    def is_offered(self) -> bool:
        git = self.git
        return bool(git and (git.on_another_branch or (git.changes and self._can_include)))

    def _key(self, action: str) -> str:
        return app_of(self._screen).keymap.key(f"git.{action}")

    def _branch(self) -> str:
        branch = self.git.now.branch if self.git else None
        return f"branch {legible_name(branch)}" if branch else "a detached HEAD"

    def undecided(self) -> str | None:
        if not (self.git and self.git.on_another_branch and self.included is None):
            return None
        with_git = f"{self._key('include')} to go back with git, or " * self._can_include
        return (
            f"git is on {self._branch()} now. Press {with_git}{self._key('leave')} to put the"
            " files there."
        )

    def why_not_include(self) -> str | None:
        return None if self._can_include else "Only a restore or a revert puts git back."

    def action_include(self) -> None:
        must_choose = self.git is not None and self.git.on_another_branch
        self._choose(True if must_choose or not self.included else None)

    def action_leave(self) -> None:
        self._choose(False)

    def _choose(self, included: bool | None) -> None:
        self.included = included
        self._changed()

    def _remarks(self) -> list[Remark]:
        git = self.git
        return git_remarks(git) if git and (git.included or self._can_include) else []

    def preface(self) -> Preface | None:
        remarks = self._remarks()
        if len(remarks) <= MOST_IN_SUMMARY:
            return None
        return Preface(tuple(each._replace(words=f"With git: {each.words}") for each in remarks))

    def lines(self, width: int) -> Iterator[Line]:
        style, glyph, git = ink(self._screen), glyphs(self._screen), self.git
        if git is None:
            return
        if git.moved:
            colour = style.warning + BOLD
            yield from wrapped((f" {glyph.git} ", colour), (one_line(git.moved), colour), width)
        if self.is_offered:
            yield self._options(git)
        elif git.included and git.changes:
            yield [(" In git:", style.keyword + BOLD)], ()
        elif git.moved and not git.included:
            yield [("   git is left as it is.", style.muted)], ()
        for remark in () if self.preface() else self._remarks():
            sign, colour = sign_of(remark.severity, style, glyph)
            colour = colour if git.included or remark.severity > Severity.NOTE else style.muted
            yield from wrapped((f"   {sign} ", colour), (remark.words, colour), width)

    def _options(self, git: GitComparison) -> Line:
        style, glyph = ink(self._screen), glyphs(self._screen)
        options = {"include": (True, "put git back too")} if self._can_include else {}
        if git.on_another_branch:
            options["leave"] = False, f"files only, onto {self._branch()}"
        parts = [(" Choose:" if self.undecided() else "", style.warning + BOLD)]
        for action, (included, words) in options.items():
            box = glyph.ticked if self.included is included else glyph.unticked
            parts += (f" {self._key(action)} ", style.key), (f"{box} {words}  ", PLAIN)
        return parts, ()
