"""The top bar, captions and banners."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.style import Style
from textual.dom import DOMNode

from turntree.core.model.git import GitPosition
from turntree.core.model.guarded import Protection
from turntree.core.model.open_agents import OpenAgent
from turntree.core.model.records import Session, short
from turntree.core.model.reports import Health
from turntree.core.text import legible_name, one_line, plural

from ..base.app import app_of, glyphs, ink
from .lines import BOLD, PLAIN, Bar, Line, Part, joined, shorten, width_of
from .sessions import title_of

LONGEST_NAME = 20
ROOM_FOR_TITLE = 24


def who_waits(node: DOMNode, agents: Sequence[OpenAgent], here: Path | None, action: str) -> Part:
    """A count, with the key that leads there. Given `here`, it names a single other folder."""
    glyph, roots, where = glyphs(node), {agent.root for agent in agents}, ""
    if here and len(roots) == 1 and (root := Path(roots.pop())) != here:
        name = shorten([(legible_name(root.name), PLAIN)], LONGEST_NAME, glyph.ellipsis)
        where = f" in {name[0][0]}" if name else ""
    words = f"{glyph.waiting} {len(agents):,} waiting{where} ({app_of(node).keymap.key(action)})"
    return words * bool(agents), ink(node).warning + BOLD


class TopBar(Bar):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root
        self.session: Session | None = None
        self.health: Health | None = None
        self.git: GitPosition | None = None
        self._activity = ""
        self._unreviewed: int | None = 0
        self._waiting: Sequence[OpenAgent] = ()

    def show_waiting(self, agents: Sequence[OpenAgent]) -> None:
        self._waiting = agents
        self.redraw()

    def show_activity(self, words: str) -> None:
        """Show the name of the slow work in progress."""
        self._activity = words
        self.redraw()

    def show_unreviewed(self, hunks: int | None) -> None:
        self._unreviewed = hunks
        self.redraw()

    def lines(self) -> Sequence[Line]:
        """The session's title is the first to give way, then the longer words, then the names."""
        style, ellipsis = ink(self), glyphs(self).ellipsis
        badge = [(" turntree ", style.badge), (" ", PLAIN)]
        names = [(legible_name(self._root.name), BOLD), self._git_branch()]
        right = self._states(brief=False)
        room = self.size.width - width_of((*badge, *right)) - 6  # two separators
        if room < width_of(names) + ROOM_FOR_TITLE:
            right = self._states(brief=True)
            room = self.size.width - width_of((*badge, *right)) - 3
        folder = shorten(names[:1], max(room - width_of(names[1:]), room // 3, 2), ellipsis)
        title = title_of(self.session) if self.session else "whole project"
        title = title if room - width_of(names) > 8 else ""
        return [([*badge, *joined(self, [*folder, names[1], (title, style.muted)])], right)]

    def _git_branch(self) -> Part:
        if (git := self.git) is None:
            return "", PLAIN
        name = legible_name(git.branch) if git.branch else f"detached at {short(git.head or '')}"
        return f"git: {name}", ink(self).keyword

    def _states(self, *, brief: bool) -> list[Part]:
        activity = self._activity and f"{self._activity}{glyphs(self).ellipsis}"
        protection = self.health.protection if self.health else None
        waiting = who_waits(self, self._waiting, None if brief else self._root, "driving.answer")
        states = [(activity, ink(self).warning), waiting, self._to_review()]
        states += [self._unprotected(protection, brief)] if protection else []
        states += [self._health(crowded=brief and any(text for text, _ in states[1:]))]
        spaced = [part for state in states if state[0] for part in (("  ", PLAIN), state)]
        return [*spaced, (" ", PLAIN)]

    def _to_review(self) -> Part:
        key = f"({app_of(self).keymap.key('reviewing.open')})"
        if self._unreviewed is None:
            return f"{glyphs(self).warning} cannot review {key}", ink(self).warning
        words = f"{self._unreviewed:,} to review {key}" if self._unreviewed else ""
        return words, ink(self).accent

    def _unprotected(self, protection: Protection, brief: bool) -> Part:
        style, glyph = ink(self), glyphs(self)
        key = f"({app_of(self).keymap.key('panes.protection')})"
        at_risk = protection.at_risk
        if protection.problems:
            return f"{glyph.warning} not all protected {key}", style.warning
        if protection.waiting and not at_risk:
            return f"copying {protection.waiting:,}{glyph.ellipsis} {key}", style.warning
        if not (named := at_risk or protection.unprotected):
            return "", PLAIN
        first = shorten([(legible_name(named[0].path), PLAIN)], LONGEST_NAME, glyph.ellipsis)[0][0]
        paths = first + (f" +{len(named) - 1:,}" if len(named) > 1 else "")
        if at_risk:
            files = f"{sum(max(each.files, 1) for each in at_risk):,}"
            return f"{glyph.warning} {files if brief else paths} unprotected {key}", style.warning
        words = f"{len(named):,} rebuildable" if brief else f"{paths} rebuildable, not saved"
        return f"{words} {key}", style.muted

    def _health(self, *, crowded: bool) -> Part:
        style, glyph, health = ink(self), glyphs(self), self.health
        if health is None:
            return f"connecting{glyph.ellipsis}", style.faint
        why = f"({app_of(self).keymap.key('panes.health')})"
        if not health.daemon_running:
            return f"{glyph.failed} not recording {why}", style.error
        if health.problems:
            problem = one_line(health.problems[0])[: 16 if crowded else 32]
            return f"{glyph.warning} {problem} {why}", style.warning
        if health.agents_open:
            agents = f" {plural(health.agents_open, 'agent')}"
            return f"{glyph.bullet} recording{'' if crowded else agents}", style.added
        return f"{glyph.ok} ready{'' if crowded else ' to record'}", style.muted


class Caption(Bar):
    """A bar whose lines come from a function."""

    def __init__(
        self, words: Callable[[], Sequence[Line]] = tuple, *, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.words = words

    def lines(self) -> Sequence[Line]:
        return self.words()


class Banner(Caption):
    """A report that stays above the footer, and takes no keys from the panes."""

    DEFAULT_CSS = "Banner { display: none; }"

    def background_style(self) -> Style:
        return Style(bgcolor=ink(self).heading.bgcolor)

    def show(self, words: Callable[[], Sequence[Line]]) -> None:
        self.words = words
        self.styles.height = len(words())
        self.display = bool(words())
        self.redraw()
