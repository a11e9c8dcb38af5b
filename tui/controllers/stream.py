"""The pane of a run's output, and the bar that says what its session can do next."""

import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from textual.containers import Vertical
from textual.content import Content

from turntree.core.api import Output, SessionSummary, TurntreeError, activity, runs
from turntree.core.model.agents import TITLES
from turntree.core.model.states import SessionState
from turntree.core.text import one_line, plural

from ..jobs import off_thread
from ..look import glyphs, ink
from ..widgets.bars import Banner
from ..widgets.lines import BOLD, PLAIN, Line
from ..widgets.output import OutputPane
from .base import Controller

if TYPE_CHECKING:
    from ..screens.main import MainScreen

GATHER_SECONDS = 0.08
ACTIVE = (SessionState.QUEUED, SessionState.RUNNING, SessionState.PAUSED)


class Stream(Controller):
    SCOPES = ("finished",)

    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.output = OutputPane(screen.project.root)
        self.pane = Vertical(self.output, id="output-pane", classes="pane")
        self.bar = Banner(id="run-bar")
        self.run: str | None = None
        """The run whose output the pane holds."""
        self.hidden = False
        self._situation = activity.Situation()
        self._dismissed: set[tuple[str, str]] = set()
        self._following: runs.Following | None = None

    @property
    def dismissible(self) -> bool:
        subject = self._situation.subject
        over = subject is not None and subject.state not in ACTIVE
        return over and bool(self.run or self.trouble())

    def show(self, situation: activity.Situation) -> None:
        self._situation, run = situation, situation.run
        if run is None or run.id != self.run:
            self.stop()
            self.output.clear()
            live = run and situation.subject and situation.subject.state in ACTIVE
            self.run, self.hidden = run.id if run and live else None, False
            if self.run:
                self.spawn(self._follow, "stream")
        self.redraw()

    def redraw(self) -> None:
        if subject := self._situation.subject:
            agent = TITLES.get(subject.agent, one_line(subject.agent))
            self.pane.border_title = Content(f"{self.app.keymap.key('driving.output')} {agent}")
        self.screen.set_class(self.run is not None and not self.hidden, "-streaming")
        self.bar.show(self._lines)

    def stop(self) -> None:
        if self._following:
            self._following.close()

    def action_dismiss(self) -> None:
        if subject := self._situation.subject:
            self._dismissed.add((subject.id, subject.updated_at))
        self.run = None
        self.redraw()

    async def _follow(self) -> None:
        run, arrived = self.run, queue.SimpleQueue[Output]()
        assert run is not None
        following = self._following = await off_thread(runs.Following, self.project, run)

        def listen() -> None:
            with suppress(TurntreeError):  # the top bar reports a lost daemon
                for output in following:
                    arrived.put(output)

        def draw() -> None:
            if self.run != run or not listener.is_alive():
                timer.stop()
            if self.run == run and (count := arrived.qsize()):
                self.output.add([arrived.get() for _ in range(count)])

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        timer = self.screen.set_interval(GATHER_SECONDS, draw)

    def trouble(self) -> str | None:
        """Why the latest run stopped short, while that is on show."""
        subject = self._situation.subject
        if subject is None or self._situation.continued:
            return None
        seen = (subject.id, subject.updated_at) in self._dismissed
        return None if seen or subject.state is SessionState.ENDED else subject.error

    def _lines(self) -> Sequence[Line]:
        subject, style = self._situation.subject, ink(self.screen)
        lines = self._about(subject) if subject else []
        others = [
            entry.session
            for entry in self._situation.active
            if entry.session.waiting and entry.session != subject
        ]
        if others:
            words = f" {glyphs(self.screen).warning} {plural(len(others), 'other session')} waiting"
            asking = any(each.state is not SessionState.QUEUED for each in others)
            keys = self.key_hints("driving", answer="answer" * asking, queue="queue")
            lines.append(([(words, style.warning)], keys))
        return lines

    def _about(self, session: SessionSummary) -> list[Line]:
        style, glyph = ink(self.screen), glyphs(self.screen)
        waiting = one_line(session.waiting or "")
        if session.state is SessionState.PAUSED:
            keys = self.key_hints(
                "driving", pause="resume", edit="edit prompt", rollback="roll back", cancel="cancel"
            )
            return [([(f" {glyph.paused} Paused", style.warning + BOLD)], keys)]
        if session.state is SessionState.QUEUED:
            keys = self.key_hints("driving", pause="start now", cancel="discard", queue="queue")
            return [
                (
                    [
                        (f" {glyph.running} Queued", style.warning + BOLD),
                        (f" for {waiting}", PLAIN),
                    ],
                    keys,
                )
            ]
        if waiting:
            need, _, what = waiting.partition(":")
            asks = [(f" {glyph.warning} Needs {need}:", style.warning + BOLD), (what, PLAIN)]
            return [(asks, self.key_hints("driving", answer="answer", cancel="cancel"))]
        if session.state is SessionState.RUNNING:
            keys = self.key_hints("driving", pause="pause", cancel="cancel")
            return [([(f" {glyph.running} Running", style.added + BOLD)], keys)]
        dismiss = self.key_hints("finished", dismiss="dismiss")
        if trouble := self.trouble():
            offer = self.key_hints("driving", pause="continues from the latest checkpoint")
            cause = [(f" {glyph.failed} {one_line(trouble)}", style.error)]
            return [(cause, ()), ([("  ", PLAIN), *offer], dismiss)]
        if self.run and (run := self._situation.run):
            outcome = f" {glyph.ok} Done" if run.state == "done" else f" {glyph.failed} Cancelled"
            return [([(outcome, BOLD)], [*self.key_hints("driving", send="reply"), *dismiss])]
        return []
