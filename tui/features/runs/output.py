"""A run's streaming output, and the bar with its session's state and keys."""

import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from textual.containers import Vertical
from textual.content import Content

from turntree.core.api import Output, SessionSummary, TurntreeError, WaitingPrompt, browsing, runs
from turntree.core.model.agents import TITLES
from turntree.core.model.states import SessionState
from turntree.core.text import one_line, plural

from ...base.app import glyphs, ink
from ...base.threads import off_thread
from ...widgets.bars import Banner
from ...widgets.keybar import key_hints
from ...widgets.lines import BOLD, PLAIN, Line
from ...widgets.output import OutputPane
from ..controller import Controller, Services

GATHER_SECONDS = 0.08
ACTIVE = (SessionState.QUEUED, SessionState.RUNNING, SessionState.PAUSED)


class RunOutput(Controller):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.lines = OutputPane(self.project.root)
        self.pane = Vertical(self.lines, id="output-pane", classes="pane")
        self.bar = Banner(id="run-bar")
        self.widgets = self.pane, self.bar
        self.run: str | None = None
        """The run whose output the pane holds."""
        self.hidden = False
        self.situation = browsing.SessionStatus()
        self._dismissed: set[tuple[str, str]] = set()
        self._following: runs.Following | None = None

    @property
    def dismissible(self) -> bool:
        subject = self.situation.subject
        over = subject is not None and subject.state not in ACTIVE
        return over and bool(self.run or self.trouble())

    @property
    def waiting_here(self) -> bool:
        """Whether a prompt waits to go with the subject's next one."""
        subject = self.situation.subject
        return any(subject and each.session == subject.id for each in self.situation.waiting)

    def show(self, situation: browsing.SessionStatus) -> None:
        self.situation, run = situation, situation.run
        if run is None or run.id != self.run:
            self.stop()
            self.lines.clear()
            live = run and situation.subject and situation.subject.state in ACTIVE
            self.run, self.hidden = run.id if run and live else None, False
            if self.run:
                self.work.spawn(self._follow, "stream")
        self.redraw()

    def redraw(self) -> None:
        if subject := self.situation.subject:
            agent = TITLES.get(subject.agent, one_line(subject.agent))
            self.pane.border_title = Content(f"{self.app.keymap.key('driving.output')} {agent}")
        self.signals.show_output.emit(self.run is not None and not self.hidden)
        self.bar.show(self._bar_lines)

    def stop(self) -> None:
        if self._following:
            self._following.close()

    def action_dismiss(self) -> None:
        if subject := self.situation.subject:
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
                self.lines.add([arrived.get() for _ in range(count)])

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        timer = self.work.set_interval(GATHER_SECONDS, draw)

    def trouble(self) -> str | None:
        """Why the latest run ended early, unless the user has dismissed that."""
        subject = self.situation.subject
        if subject is None or self.situation.continued:
            return None
        seen = (subject.id, subject.updated_at) in self._dismissed
        return None if seen or subject.state is SessionState.ENDED else subject.error

    def _bar_lines(self) -> Sequence[Line]:
        subject, style = self.situation.subject, ink(self.app)
        lines = self._about(subject) if subject else []
        if waiting := self.situation.waiting:
            lines.append(self._about_waiting(waiting))
        others = [
            entry.session
            for entry in self.situation.active
            if entry.session.waiting and entry.session != subject
        ]
        if others:
            words = f" {glyphs(self.app).warning} {plural(len(others), 'other session')} waiting"
            asking = any(each.state is not SessionState.QUEUED for each in others)
            keys = key_hints(self.app, "driving", answer="answer" * asking, queue="queue")
            lines.append(([(words, style.warning)], keys))
        return lines

    def _about_waiting(self, waiting: Sequence[WaitingPrompt]) -> Line:
        subject, style = self.situation.subject, ink(self.app)
        idle = self.waiting_here and subject is not None and subject.state not in ACTIVE
        keys = key_hints(self.app, "driving", cancel="discard" * idle, queue="queue")
        more = f" (+{len(waiting) - 1})" * (len(waiting) > 1)
        state = f" {glyphs(self.app).running} Waits for the agent{more}: "
        return [(state, style.warning + BOLD), (one_line(waiting[0].text[:300]), PLAIN)], keys

    def _about(self, session: SessionSummary) -> list[Line]:
        style, glyph = ink(self.app), glyphs(self.app)
        waiting = one_line(session.waiting or session.waits_for or "")
        hints = partial(key_hints, self.app, "driving")
        if session.state is SessionState.PAUSED:
            keys = hints(pause="resume", edit="edit prompt", rollback="roll back", cancel="cancel")
            return [([(f" {glyph.paused} Paused", style.warning + BOLD)], keys)]
        if session.state is SessionState.QUEUED:
            keys = hints(pause="start now", cancel="discard", queue="queue")
            state = f" {glyph.running} Queued", style.warning + BOLD
            return [([state, (f" for {waiting}", PLAIN)], keys)]
        if waiting:
            need, colon, what = waiting.partition(":")
            asks = [(f" {glyph.warning} Needs {need}{colon}", style.warning + BOLD), (what, PLAIN)]
            answer = "answer" if session.waiting else "go to it"
            return [(asks, hints(answer=answer, cancel="cancel"))]
        if session.state is SessionState.RUNNING:
            keys = hints(pause="pause", cancel="cancel")
            return [([(f" {glyph.running} Running", style.added + BOLD)], keys)]
        dismiss = key_hints(self.app, "finished", dismiss="dismiss")
        if trouble := self.trouble():
            offer = hints(pause="continues from the latest checkpoint")
            cause = [(f" {glyph.failed} {one_line(trouble)}", style.error)]
            return [(cause, ()), ([("  ", PLAIN), *offer], dismiss)]
        if self.run and (run := self.situation.run):
            outcome = f" {glyph.ok} Done" if run.state == "done" else f" {glyph.failed} Cancelled"
            return [([(outcome, BOLD)], [*hints(send="reply"), *dismiss])]
        return []
