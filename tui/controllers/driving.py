"""Sending prompts, and steering the session that is in view."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from turntree.core.api import Answer, Project, Restoration, Scope, SessionSummary, activity, runs
from turntree.core.api.access import access
from turntree.core.db.listing import View
from turntree.core.model.agents import NAMES, TITLES
from turntree.core.model.records import Kind, Method, Run, short
from turntree.core.model.reports import OnProgress
from turntree.core.model.states import SessionState

from ..jobs import off_thread
from ..widgets.sessions import title_of
from .base import Controller
from .stream import ACTIVE, Stream

if TYPE_CHECKING:
    from ..screens.main import MainScreen
    from ..screens.prompt import Recipient


class Driving(Controller):
    SCOPES = ("driving",)

    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.stream = Stream(screen)
        self._situation = activity.Situation()
        self._draft = ""

    @property
    def subject(self) -> SessionSummary | None:
        """The session in view or, in the whole project's, the one at work."""
        return self._situation.subject

    @property
    def active(self) -> Sequence[activity.Active]:
        return self._situation.active

    @property
    def _session(self) -> SessionSummary:
        assert self.subject is not None
        return self.subject

    def first_owners(self) -> Iterator[object]:
        if self.stream.dismissible:
            yield self.stream

    def reload(self) -> None:
        self.spawn(self._reload, "driving")

    async def _reload(self) -> None:
        viewed = self.screen.navigation.view.session
        self._situation = await off_thread(activity.situation, self.project, viewed)
        self.stream.show(self._situation)

    def look_at(self, session: str) -> None:
        self.screen.navigation.following = True
        self.screen.navigation.show(View(session))
        self.screen.sessions.select(session)
        self.screen.live.refresh()

    def _start(self, work: Callable[[], str]) -> None:
        """Start a run off the UI's thread, and turn to the session that it is in."""

        async def job() -> None:
            self.look_at(await off_thread(work))

        self.spawn(job)

    def _needs(self, *states: SessionState) -> str | None:
        if self.subject is None:
            return "No session with an agent is in view."
        return None if self.subject.state in states else f"The session is {self.subject.state}."

    async def action_send(self) -> None:
        from ..screens.prompt import Recipient, SendBox

        subject, usual = self.subject, access(self.project).config.send.agent
        recipients = [
            Recipient(f"a new {TITLES[name]} session", agent=name)
            for name in sorted(NAMES, key=lambda name: name != usual)
        ]
        if subject and subject.agent in NAMES and subject.state not in ACTIVE:
            title = f"{TITLES[subject.agent]}, continuing: {title_of(subject)}"
            recipients.insert(0, Recipient(title, subject.id))
        text = self._draft or self._prompt_taken_back()
        await self.app.push_screen(SendBox("Send", text, recipients, self._send, self._keep))

    def _prompt_taken_back(self) -> str:
        """Having gone back to just before a prompt, one can edit it and send it again."""
        current = self.project.current()
        if current is None or current.kind is not Kind.PROMPT or self.active:
            return ""
        run = self.reader.find(Run, current.run)
        return run.prompt if run else ""

    def _keep(self, text: str) -> None:
        self._draft = text

    def _send(self, prompt: str, to: "Recipient", method: Method) -> None:
        def send() -> str:
            started = self.project.start(prompt, session=to.session, agent=to.agent, method=method)
            self._draft = ""  # only now, so that a refusal loses nothing
            return started.id

        self._start(send)

    def why_not_pause(self) -> str | None:
        if self.subject and self.subject.state is SessionState.IDLE:
            latest = self._situation.latest
            unfinished = latest is not None and latest.state != "done"
            return None if unfinished else "The session is idle, with nothing left to resume."
        return self._needs(*SessionState)

    async def action_pause(self) -> None:
        from ..screens.dialogs import Confirm

        session = self._session
        if session.state is SessionState.RUNNING:
            self.spawn(partial(self.pause, session.id))
        elif session.state in ACTIVE or self.stream.trouble():
            self._resume(session.id)
        else:  # nothing on the screen has said that this key starts a run
            words = f"{title_of(session)}\n\nA new run carries its last task on."
            then = partial(self._resume, session.id)
            await self.app.push_screen(Confirm("Resume this session?", words, then))

    async def pause(self, session: str) -> None:
        if not await off_thread(runs.pause, self.project, session):
            self.app.tell("A tool is still running. The agent is held once it ends.", warning=True)

    def _resume(self, session: str, **wishes: object) -> None:
        resume = partial(self.project.resume, session, **wishes)  # type: ignore[arg-type]
        self._start(lambda: resume().id)

    def _asking(self) -> list[SessionSummary]:
        """The sessions that wait for a permission, the one in view first."""
        waiting = [entry.session for entry in self.active if entry.session.waiting]
        asking = [each for each in waiting if each.state is not SessionState.QUEUED]
        return sorted(asking, key=lambda each: each != self.subject)

    def why_not_answer(self) -> str | None:
        return None if self._asking() else "No agent is waiting for a permission."

    async def action_answer(self) -> None:
        session = self._asking()[0]
        if session != self.subject:
            self.look_at(session.id)
        await self.answer(session)

    async def answer(self, session: SessionSummary) -> None:
        """Show a session's oldest request for permission."""
        from ..screens.permission import PermissionScreen

        requests = await off_thread(runs.open_requests, self.project, session.id)
        if not requests:
            self.app.tell("That request has been answered.")
            return

        def permit(verdict: Answer) -> None:
            self.change(partial(Project.permit, request=requests[0].id), session.id, verdict)

        await self.app.push_screen(PermissionScreen(TITLES[session.agent], requests[0], permit))

    def why_not_edit(self) -> str | None:
        return self._needs(*set(SessionState) - {SessionState.RUNNING})

    async def action_edit(self) -> None:
        from ..screens.prompt import PromptBox, Recipient

        session, latest = self._session, self._situation.latest

        def resume(prompt: str, *_: object) -> None:
            self._draft = prompt
            self._start(partial(self._resume_with, session.id, prompt))

        to = [Recipient(f"{TITLES.get(session.agent)}: {title_of(session)}")]
        text = latest.prompt if latest else ""
        await self.app.push_screen(PromptBox("Resume with an edited prompt", text, to, resume))

    def _resume_with(self, session: str, prompt: str) -> str:
        going_on = self.project.resume(session, prompt=prompt)
        self._draft = ""
        return going_on.id

    def why_not_from_start(self) -> str | None:
        return self._needs(SessionState.IDLE, SessionState.FAILED, SessionState.ENDED)

    why_not_fresh = why_not_from_start

    def action_from_start(self) -> None:
        self._resume(self._session.id, from_start=True)

    def action_fresh(self) -> None:
        self._resume(self._session.id, fresh=True)

    def why_not_rollback(self) -> str | None:
        return self._needs(SessionState.PAUSED) or self.needs_checkpoint()

    async def action_rollback(self) -> None:
        from ..screens.preview import PreviewScreen

        roll_back = partial(self.project.rollback, self._session.id, self.selected.id)

        def plan(dry_run: bool, force: bool, progress: OnProgress) -> Restoration:
            return roll_back(dry_run=dry_run, force=force, progress=progress)

        await self.app.push_screen(PreviewScreen(self.screen.history, "Roll back", plan))

    def why_not_hand_over(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        return None if self.selected.run else "No agent was at work at this checkpoint."

    async def action_hand_over(self) -> None:
        from ..screens.dialogs import Choice, Picker
        from ..screens.preview import PreviewScreen

        project, at = self.project, self.selected

        def plan(agent: str, dry_run: bool, force: bool, progress: OnProgress) -> Restoration:
            preview = project.restore(at.id, scope=Scope.FILES, dry_run=True, progress=progress)
            if not dry_run:
                going_on = project.resume(at.session, agent=agent, at=at.id, fresh=True)
                self.screen.call_later(self.look_at, going_on.id)
            return preview

        def preview(agent: str) -> None:
            heading = f"Hand {short(at.id)} over to {TITLES[agent]}"
            self.app.push_screen(PreviewScreen(self.screen.history, heading, partial(plan, agent)))

        choices = [Choice(TITLES[name], partial(preview, name)) for name in NAMES]
        await self.app.push_screen(Picker("Carry on from here with", choices))

    def why_not_cancel(self) -> str | None:
        return self._needs(*ACTIVE)

    async def action_cancel(self) -> None:
        if self._session.state is SessionState.QUEUED:
            await self._confirm("Discard the queued message?", "It is never sent.", Project.cancel)
        else:
            kept = "The agent and its commands are stopped. What it has done so far is kept."
            await self._confirm("Cancel this run?", kept, Project.cancel)

    def why_not_end(self) -> str | None:
        return self._needs(*set(SessionState) - {SessionState.ENDED})

    async def action_end(self) -> None:
        kept = "All that its runs have left running is stopped. Its checkpoints stay."
        await self._confirm("End this session?", kept, Project.end)

    async def _confirm(self, heading: str, words: str, work: Callable[..., object]) -> None:
        from ..screens.dialogs import Confirm

        then = partial(self.change, work, self._session.id)
        await self.app.push_screen(Confirm(heading, f"{title_of(self._session)}\n\n{words}", then))

    async def action_queue(self) -> None:
        from ..screens.queue import QueueScreen

        await self.app.push_screen(QueueScreen(self))

    def why_not_output(self) -> str | None:
        return None if self.stream.run else "turntree is not running this session."

    def action_output(self) -> None:
        self.stream.hidden = not self.stream.hidden
        self.stream.redraw()
