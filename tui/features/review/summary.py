"""The words that say how far the review has come, and what is left to do."""

from collections.abc import Sequence

from textual.dom import DOMNode

from turntree.core.api import OpenAgent, SessionSummary
from turntree.core.model.states import SessionState
from turntree.core.text import plural

from ...base.app import app_of, glyphs, ink
from ...widgets.bars import who_waits
from ...widgets.lines import BOLD, PLAIN, Part, Parts, joined
from .state import ReviewState

_BAR_WIDTH = 10


def asking(active: Sequence[SessionSummary]) -> list[SessionSummary]:
    return [each for each in active if each.waiting and each.state is not SessionState.QUEUED]


def activity(
    node: DOMNode, active: Sequence[SessionSummary], waiting: Sequence[OpenAgent]
) -> list[Part]:
    """For the top line: whether an agent is at work, or needs the user."""
    style, glyph = ink(node), glyphs(node)
    if asking(active):
        key = app_of(node).keymap.key("review.answer")
        return [(f" {glyph.warning} agent asks ({key}) ", style.warning)]
    if waiting:
        return [(" ", PLAIN), who_waits(node, waiting, None, "review.answer"), (" ", PLAIN)]
    working = any(each.state is SessionState.RUNNING for each in active)
    return [(f" {glyph.running} agent working ", style.added)] * working


def progress(node: DOMNode, state: ReviewState, decided: int) -> list[Part]:
    """For the top line: unsent comments, the hunks that are left, and a bar."""
    if state.review is None:
        return []
    style, glyph = ink(node), glyphs(node)
    unsent = f"{plural(state.unsent, 'comment')} to send" if state.unsent else ""
    left = f"{plural(state.left, 'hunk')} left", PLAIN
    done = f"{glyph.ok} {'session' if state.session else 'all'} reviewed", style.added
    parts = [(" ", PLAIN), *joined(node, [(unsent, style.keyword), left if state.left else done])]
    if state.left:
        full = _BAR_WIDTH * decided // (decided + state.left)
        block, rest = ("#", ".") if glyph.bullet.isascii() else ("━", "━")
        parts += (f" {block * full}", style.added), (rest * (_BAR_WIDTH - full), style.faint)
    return [*parts, (" ", PLAIN)]


def ending_lines(node: DOMNode, state: ReviewState) -> list[Parts]:
    style, glyph, key = ink(node), glyphs(node), app_of(node).keymap.key
    files = state.files.values()
    waiting = sum(len(shown.waiting) for shown in files) if not state.left else 0

    def hint(action: str, words: str) -> Parts:
        return [(f"  {key(action)} ", style.key), (words, style.muted)]

    lines: list[Parts] = []
    if state.left:
        lines.append([(f"  {plural(state.left, 'hunk')} left above.", BOLD)])
        lines.append(hint("diff.next_hunk", "goes to the first"))
        lines.append(hint("review.accept_all", "accepts them all"))
    elif files:
        what = "This session" if state.session else "Everything"
        lines.append([(f"{glyph.ok} ", style.added), (f"{what} is reviewed.", BOLD)])
    else:
        whose = "this session changes" if state.session else "agents change"
        lines.append([(f"  Nothing to review{' in this session' * bool(state.session)}.", BOLD)])
        lines.append([(f"  What {whose} will appear here.", style.muted)])
    if waiting:
        words = f"  The rejection of {plural(waiting, 'hunk')} waits for the turn to end."
        lines.append([(words, style.warning)])
    if state.unsent:
        lines.append(hint("review.send", f"sends {plural(state.unsent, 'comment')}"))
    if files and not state.left:
        lines.append(hint("review.commit", "commits"))
    if state.session and not state.left:
        lines.append(hint("review.session", "shows all sessions"))
    return lines
