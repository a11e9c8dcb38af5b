"""The dialog that lists running and queued sessions, and the limits."""

from collections.abc import Callable, Sequence

from turntree.core.api import Project, WaitingPrompt, browsing, runs
from turntree.core.model.records import short
from turntree.core.model.states import SessionState
from turntree.core.text import one_line

from ...base.app import background, ink
from ...base.threads import off_thread
from ...widgets.bars import Caption
from ...widgets.dialogs import Dialog
from ...widgets.lines import BOLD, PLAIN, FixedList, Line
from ...widgets.sessions import title_of
from ..controller import Services

POLL_SECONDS = 0.5

Entry = browsing.Active | WaitingPrompt


class QueueScreen(Dialog):
    SCOPES = ("queue", "dialog")

    def __init__(self, services: Services, situation: Callable[[], browsing.SessionStatus]) -> None:
        self._list = FixedList()
        self._list.if_empty = "Nothing is running or queued."
        self._limits = Caption(self._limit_lines, id="limits")
        super().__init__("Queue and limits", self._list, self._limits)
        self._services, self._situation = services, situation
        self._entries: Sequence[Entry] = ()
        self._usage: Sequence[browsing.Usage] = ()

    def on_mount(self) -> None:
        self._list.styles.height = 1
        self._load()
        self.set_interval(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        if self._current() != self._entries:
            self._load()

    def _current(self) -> tuple[Entry, ...]:
        return *self._situation().active, *self._situation().waiting

    @background("queue")
    async def _load(self) -> None:
        project, subject = self._services.project, self._situation().subject
        self._usage = await off_thread(browsing.usage, project, subject.id if subject else None)
        chosen, self._entries = self._chosen, self._current()
        rows = {_id_of(entry): row for row, entry in enumerate(self._entries)}
        self._list.styles.height = max(1, len(self._entries))
        cursor = rows.get(_id_of(chosen), 0) if chosen else 0
        self._list.show(list(map(self._line, self._entries)), cursor)
        self._limits.styles.height = len(self._usage)
        self._limits.redraw()

    @property
    def _chosen(self) -> Entry | None:
        return self._entries[self._list.cursor] if self._entries else None

    def _line(self, entry: Entry) -> Line:
        style = ink(self)
        if isinstance(entry, WaitingPrompt):
            words = [("waiting ", style.warning), (one_line(entry.text[:300]), PLAIN)]
            return words, [(f" for the agent in {short(entry.session)}", style.muted)]
        session = entry.session
        calm = session.state is SessionState.RUNNING and not session.waiting
        state = f"{session.state:8}", style.added if calm else style.warning
        waits = f" waits for {one_line(session.waiting).split(':')[0]}" if session.waiting else ""
        prompt = one_line(entry.prompt[:300]) or title_of(session)
        return [state, (prompt, PLAIN)], [(waits, style.muted)]

    def _limit_lines(self) -> Sequence[Line]:
        style = ink(self)
        return [
            (
                [(f" limits.{each.resource}", style.muted)],
                [
                    (f"{each.current:,}", style.warning if each.current >= each.limit else BOLD),
                    (f" of {each.limit:<7,}", style.muted),
                ],
            )
            for each in self._usage
        ]

    def why_not_start(self) -> str | None:
        if isinstance(chosen := self._chosen, WaitingPrompt):
            return "It waits for the agent that has the session open."
        queued = chosen and chosen.session.state is SessionState.QUEUED
        return None if queued else "No queued message is selected."

    def why_not_discard(self) -> str | None:
        return None if isinstance(self._chosen, WaitingPrompt) else self.why_not_start()

    def action_start(self) -> None:
        assert self._chosen
        self._services.work.change(Project.resume, _session_of(self._chosen))

    def action_discard(self) -> None:
        assert self._chosen
        if isinstance(chosen := self._chosen, WaitingPrompt):
            self._services.work.change(runs.discard, chosen.session, chosen.id)
        else:
            self._services.work.change(Project.cancel, chosen.session.id)

    def action_choose(self) -> None:
        self.action_close()
        if self._chosen:
            self._services.selection.follow_session(_session_of(self._chosen))


def _id_of(entry: Entry) -> str:
    return entry.id if isinstance(entry, WaitingPrompt) else entry.session.id


def _session_of(entry: Entry) -> str:
    return entry.session if isinstance(entry, WaitingPrompt) else entry.session.id
