"""Sending prompts, and pausing, resuming or cancelling the session that is shown."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from turntree.core.api import Project, Restoration, Scope, SessionSummary, browsing, runs, timeline
from turntree.core.api.access import settings
from turntree.core.model.agents import NAMES, TITLES
from turntree.core.model.records import Kind, Method, short
from turntree.core.model.reports import OnProgress
from turntree.core.model.states import SessionState

from ...base.threads import off_thread
from ...widgets.sessions import title_of
from ..controller import Controller, Services
from .output import ACTIVE, RunOutput

if TYPE_CHECKING:
    from .prompt import Recipient


class RunsController(Controller):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.output = RunOutput(services)
        self.widgets = self.output.widgets
        self._draft = ""
        self.signals.rows_shown.connect(lambda: self.work.spawn(self._reload, "driving"))

    @property
    def subject(self) -> SessionSummary | None:
        """The session shown or, in the whole project's view, the active one."""
        return self.output.situation.subject

    @property
    def _session(self) -> SessionSummary:
        assert self.subject is not None
        return self.subject

    def owners(self) -> Iterator[tuple[str, object]]:
        yield "driving", self
        if self.output.dismissible:
            yield "finished", self.output

    def stop(self) -> None:
        self.output.stop()

    async def _reload(self) -> None:
        viewed = self.selection.view.session
        self.output.show(await off_thread(browsing.situation, self.project, viewed))

    def _start(self, start: Callable[[], SessionSummary], prompt: str = "") -> None:
        """Start a run off the UI's thread, and show the session that it is in."""
        self._draft = prompt or self._draft

        async def job() -> None:
            started = await off_thread(start)
            if prompt:
                self._draft = ""  # cleared last, so that the draft survives a refusal
            self.selection.follow_session(started.id)

        self.work.spawn(job)

    def _needs(self, *states: SessionState) -> str | None:
        if self.subject is None:
            return "No session with an agent is in view."
        return None if self.subject.state in states else f"The session is {self.subject.state}."

    async def action_send(self) -> None:
        from .prompt import Recipient, SendBox

        subject, usual = self.subject, settings(self.project).send.agent
        recipients = [
            Recipient(f"a new {TITLES[name]} session", agent=name)
            for name in sorted(NAMES, key=lambda name: name != usual)
        ]
        if open_agent := self._open_agent():
            recipients.insert(0, open_agent)
        elif subject and subject.agent in NAMES and subject.state not in ACTIVE:
            title = f"{TITLES[subject.agent]}, continuing: {title_of(subject)}"
            recipients.insert(0, Recipient(title, subject.id))
        text = self._draft or self._restored_prompt()
        await self.app.push_screen(SendBox("Send", text, recipients, self._send, self._keep))

    def _open_agent(self) -> "Recipient | None":
        """The user's own agent, if it has the session open."""
        from .prompt import Recipient

        subject = self.subject
        if not (subject and subject.agent in TITLES and self.output.situation.in_terminal):
            return None
        title = f"{TITLES[subject.agent]}, open in your terminal: {title_of(subject)}"
        return Recipient(title, subject.id)

    def _restored_prompt(self) -> str:
        """The prompt to edit and resend, after a restore to just before it."""
        current = self.project.current()
        if current is None or current.kind is not Kind.PROMPT or self.output.situation.active:
            return ""
        return timeline.prompt_of(self.project, current) or ""

    def _keep(self, text: str) -> None:
        self._draft = text

    def _send(self, prompt: str, to: "Recipient", method: Method) -> None:
        def start() -> SessionSummary:
            sent = runs.deliver(self.project, prompt, to.session, to.agent, method=method)
            return self.project.session(sent.session)

        self._start(start, prompt)

    def why_not_pause(self) -> str | None:
        if self.subject and self.subject.state is SessionState.IDLE:
            latest = self.output.situation.latest
            unfinished = latest is not None and latest.state != "done"
            opens = f"{self.app.keymap.key('history.resume_agent')} opens it in its agent."
            return None if unfinished else f"The session is idle, with nothing to resume. {opens}"
        return self._needs(*SessionState)

    async def action_pause(self) -> None:
        session = self._session
        if session.state is SessionState.RUNNING:
            self.work.spawn(partial(self.work.pause, session.id))
        elif session.state in ACTIVE or self.output.trouble():
            self._resume(session.id)
        else:  # ask first, since the screen has not said that this key starts a run
            await self._offer_run("It carries the last task on.")

    async def _offer_run(self, how: str, **options: bool) -> None:
        from turntree.core.model.opening import UNATTENDED

        session, key = self._session, self.app.keymap.key("history.resume_agent")
        agent = TITLES.get(session.agent, session.agent)
        what = UNATTENDED.format(name=short(session.id), state=session.state, agent=agent)
        instead = f"To work in it yourself, back out and press {key}."
        words = f"{title_of(session)}\n\n{what} {how}\n\n{instead}"
        then = partial(self._resume, session.id, **options)
        await self.confirm("Start an unattended run?", words, then)

    def _resume(self, session: str, *, from_start: bool = False, fresh: bool = False) -> None:
        self._start(partial(self.project.resume, session, from_start=from_start, fresh=fresh))

    def _asking(self) -> list[SessionSummary]:
        """The sessions that wait for a permission, the one in view first."""
        waiting = [entry.session for entry in self.output.situation.active if entry.session.waiting]
        asking = [each for each in waiting if each.state is not SessionState.QUEUED]
        return sorted(asking, key=lambda each: each != self.subject)

    def why_not_answer(self) -> str | None:
        return None if self._asking() or self.services.agents.waiting else "No agent is waiting."

    async def action_answer(self) -> None:
        from .permission import show_request

        if not self._asking():
            await self.services.agents.go_to_waiting(self.selection.view.session)
            return
        session = self._asking()[0]
        if session != self.subject:
            self.selection.follow_session(session.id)
        await show_request(self.services, session)

    def why_not_edit(self) -> str | None:
        return self._needs(*set(SessionState) - {SessionState.RUNNING})

    async def action_edit(self) -> None:
        from .prompt import PromptBox, Recipient

        session, latest = self._session, self.output.situation.latest

        def resume(prompt: str, *_: object) -> None:
            self._start(partial(self.project.resume, session.id, prompt=prompt), prompt)

        to = [Recipient(f"{TITLES.get(session.agent)}: {title_of(session)}")]
        text = latest.prompt if latest else ""
        if session.state not in ACTIVE and (open_agent := self._open_agent()):
            await self.app.push_screen(PromptBox("Send", text, [open_agent], self._send))
        else:
            await self.app.push_screen(PromptBox("Resume with an edited prompt", text, to, resume))

    def why_not_from_start(self) -> str | None:
        return self._needs(SessionState.IDLE, SessionState.FAILED, SessionState.ENDED)

    why_not_fresh = why_not_from_start

    async def action_from_start(self) -> None:
        await self._offer_run("It begins again from the original request.", from_start=True)

    async def action_fresh(self) -> None:
        await self._offer_run("Its new conversation is told of the work so far.", fresh=True)

    def why_not_rollback(self) -> str | None:
        return self._needs(SessionState.PAUSED) or self.needs_checkpoint()

    async def action_rollback(self) -> None:
        from ..restore.preview import PreviewScreen

        plan = partial(self.project.rollback, self._session.id, self.selected.id)
        await self.app.push_screen(PreviewScreen(self.services, "Roll back", plan))

    def why_not_hand_over(self) -> str | None:
        if reason := self.needs_checkpoint():
            return reason
        return None if self.selected.run else "No agent was at work at this checkpoint."

    async def action_hand_over(self) -> None:
        from ...widgets.dialogs import Choice, Picker
        from ..restore.preview import PreviewScreen

        project, at = self.project, self.selected

        def plan(agent: str, dry_run: bool, force: bool, progress: OnProgress) -> Restoration:
            preview = project.restore(at.id, scope=Scope.FILES, dry_run=True, progress=progress)
            if not dry_run:
                resumed = project.resume(at.session, agent=agent, at=at.id, fresh=True)
                self.work.call_later(self.selection.follow_session, resumed.id)
            return preview

        def preview(agent: str) -> None:
            heading = f"Hand {short(at.id)} over to {TITLES[agent]}"
            self.app.push_screen(PreviewScreen(self.services, heading, partial(plan, agent)))

        choices = [Choice(TITLES[name], partial(preview, name)) for name in NAMES]
        await self.app.push_screen(Picker("Carry on from here with", choices))

    def why_not_cancel(self) -> str | None:
        return None if self.output.waiting_here else self._needs(*ACTIVE)

    async def action_cancel(self) -> None:
        if self._session.state not in ACTIVE:
            await self._confirm("Discard what is waiting?", "It is never sent.", Project.discard)
        elif self._session.state is SessionState.QUEUED:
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
        then = partial(self.work.change, work, self._session.id)
        await self.confirm(heading, f"{title_of(self._session)}\n\n{words}", then)

    async def action_queue(self) -> None:
        from .queue import QueueScreen

        await self.app.push_screen(QueueScreen(self.services, lambda: self.output.situation))

    def why_not_output(self) -> str | None:
        return None if self.output.run else "turntree is not running this session."

    def action_output(self) -> None:
        self.output.hidden = not self.output.hidden
        self.output.redraw()
