"""The list of sessions, under a row for the whole project."""

import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from textual.dom import DOMNode

from turntree.core.model.open_agents import AgentActivity
from turntree.core.model.records import NO_AGENT, Session
from turntree.core.model.reports import SessionSummary
from turntree.core.model.states import SessionState
from turntree.core.text import cost, legible_name, one_line, plural

from ..base import formats
from ..base.app import glyphs, ink
from .lines import BOLD, PLAIN, Line, LineList, Part, joined, width_of

SHORTEST_ID = 4
"""A row does not show its id, so a shorter word would seem to match at random."""

_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})


def title_of(session: Session) -> str:
    untitled = "Checkpoints without an agent" if session.agent == NO_AGENT else "Untitled"
    return one_line(session.title[:300]) or untitled


def activity_sign(node: DOMNode, activity: AgentActivity) -> Part:
    style, glyph = ink(node), glyphs(node)
    return {
        AgentActivity.WAITING: (glyph.waiting, style.warning + BOLD),
        AgentActivity.WORKING: (glyph.running, style.added),
        AgentActivity.OPEN: (glyph.bullet, style.info),
        AgentActivity.CLOSED: (glyph.closed, style.faint),
    }[activity]


class SessionList(LineList):
    ROW_HEIGHT = 2

    def __init__(self, root: Path) -> None:
        super().__init__(id="sessions")
        self.sessions: Sequence[SessionSummary] = ()
        self._root = root

    @property
    def selected(self) -> SessionSummary | None:
        """The selected session, or None on the row for the whole project."""
        return self.sessions[self.cursor - 1] if self.cursor else None

    def show(self, sessions: Sequence[SessionSummary], selected: str | None) -> None:
        self.sessions = sessions
        rows = {session.id: row for row, session in enumerate(sessions, 1)}
        self.set_rows(len(sessions) + 1, rows.get(selected or "", 0))

    def row(self, index: int, width: int) -> Sequence[Line]:
        style = ink(self)
        if index == 0:
            return [
                ([(f"{glyphs(self).bullet} ", style.faint), ("Whole project", BOLD)], ()),
                ([("  every session and branch in one tree", style.muted)], ()),
            ]
        return self._session_row(self.sessions[index - 1], width)

    def matches(self, session: SessionSummary, query: str) -> bool:
        """Whether each word is in the session's row, or begins its id."""
        sides = (side for line in self._session_row(session, sys.maxsize) for side in line)
        shown = _folded(" ".join("".join(text for text, _ in side) for side in sides))
        return all(
            word in shown or (len(word) >= SHORTEST_ID and session.id.startswith(word))
            for word in _folded(query).split()
        )

    def _session_row(self, session: SessionSummary, width: int) -> Sequence[Line]:
        style = ink(self)
        symbol, colour = activity_sign(self, session.activity)
        pin = f"{glyphs(self).pinned} " if session.pinned else ""
        folder = Path(session.root).name
        evident = session.root == str(self._root) or session.title.endswith(f" {folder}")
        elsewhere = "" if evident else folder
        title = [
            (f"{symbol} ", colour),
            (pin, style.warning),
            (elsewhere and f"{legible_name(elsewhere)}: ", style.info),
            (title_of(session), BOLD),
        ]
        state = [
            (f" {session.activity}", colour),
            (f" {formats.age(session.updated_at)}", style.faint),
        ]
        unusual = self._unusual_state(session.state)
        facts = joined(self, [unusual, *((fact, style.muted) for fact in _facts(session))])
        if width_of(facts) > width - 2:  # the cost comes last, and would be cut off
            facts = joined(self, [unusual, (", ".join(_facts(session)), style.muted)])
        if wait := session.waits_for or session.waiting:
            facts = joined(self, [unusual, (f"waits for {one_line(wait[:300])}", style.warning)])
        return [(title, state), ([("  ", PLAIN), *facts], ())]

    def _unusual_state(self, state: SessionState) -> Part:
        """What the activity does not say."""
        style, glyph = ink(self), glyphs(self)
        return {
            SessionState.QUEUED: (state, style.warning),
            SessionState.PAUSED: (f"{glyph.paused} {state}", style.warning),
            SessionState.FAILED: (f"{glyph.failed} {state}", style.error),
        }.get(state, ("", PLAIN))


def _folded(text: str) -> str:
    """The text without case or accents."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _facts(session: SessionSummary) -> list[str]:
    if session.agent == NO_AGENT:
        return ["no agent"]
    tokens = session.tokens.total
    facts = [one_line(session.agent), plural(session.turns, "turn")]
    facts.append(plural(session.files_changed, "file"))
    if tokens:
        facts.append(f"{formats.amount(tokens)} tok")
        spent = cost(session.cost_usd, session.cost_estimated)
        facts.append(f"cost {spent}" if session.cost_usd is None else spent)
    return facts
