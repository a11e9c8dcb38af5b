"""The part of `Project` that runs agents, and pauses, resumes and stops them."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from ..db import sessions
from ..db.waiting_prompts import waiting_in
from ..features.restore.requests import Rollback
from ..features.runs.requests import Cancel, End, Permit, Resume
from ..model.checking import checked
from ..model.errors import DaemonError, NotFoundError, TransitionError
from ..model.records import Run, short
from ..model.reports import Answer, OnProgress, Output, OutputKind, Restoration, SessionSummary
from ..model.response import Response
from ..model.waiting import Sent, WaitingPrompt
from ..protocol.requests import Settle
from . import runs
from .access import Connected

OnOutput = Callable[[Output], None]
OnPermission = Callable[[Output], bool | Answer]


@checked
class Driving(Connected):
    def send(
        self,
        prompt: str,
        *,
        session: str | Response | None = None,
        agent: str | None = None,
        method: str = "cli",
        allow: Sequence[str] = (),
        timeout: float | None = None,
        on_output: OnOutput | None = None,
        on_permission: OnPermission | None = None,
    ) -> Response:
        """Run one turn, in a new session or in `session`, and wait for its response.

        A tool that neither `allow` nor the agent's settings permit goes to `on_permission`, and
        without that is denied. Raises `RunError` if the run fails, times out or is cancelled.
        Ctrl-C cancels it, as does an exception from a callback.
        """
        terms = {"timeout": timeout, "unattended": "wait" if on_permission else "deny"}
        run = runs.post(self, prompt, session, agent, method=method, allow=allow, **terms)
        try:
            self._follow(run, on_output, on_permission)
        except (KeyboardInterrupt, Exception):
            # The caller has no id to cancel the run with, and permission requests would hang.
            with suppress(TransitionError):  # the run has already ended
                self.cancel(run.session)
            raise
        return runs.response_of(self, run.id)

    def ask(
        self,
        prompt: str,
        *,
        session: str | Response | None = None,
        method: str = "cli",
        timeout: float | None = None,
    ) -> str:
        """Like `send`, but returns only the response's text."""
        return self.send(prompt, session=session, method=method, timeout=timeout).text

    def start(
        self,
        prompt: str,
        *,
        session: str | Response | None = None,
        agent: str | None = None,
        method: str = "cli",
        allow: Sequence[str] = (),
        timeout: float | None = None,
    ) -> SessionSummary:
        """Like `send`, without waiting. A request for permission waits for `permit`."""
        run = runs.post(self, prompt, session, agent, method=method, allow=allow, timeout=timeout)
        return sessions.summary(self._access.reader, run.session)

    def tell(
        self,
        prompt: str,
        *,
        session: str | Response,
        method: str = "cli",
        allow: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Sent:
        """Like `start`, but if your own agent has the session open, give the prompt to it."""
        return runs.deliver(self, prompt, session, method=method, allow=allow, timeout=timeout)

    def waiting_prompts(self) -> list[WaitingPrompt]:
        """The prompts that wait to go with another, oldest first."""
        self._access.catch_up()
        return waiting_in(self._access.reader, self._access.project)

    def discard(self, session: str) -> list[WaitingPrompt]:
        """Delete the prompts that wait for a session, and return them."""
        return runs.discard(self, session)

    def wait(
        self,
        session: str,
        *,
        on_output: OnOutput | None = None,
        on_permission: OnPermission | None = None,
    ) -> Response:
        """Wait for the session's latest run to end, and return its response."""
        known = runs.session_id(self, session)
        if run := runs.latest_sent(self, known):
            self._follow(run, on_output, on_permission)
            return runs.response_of(self, run.id)
        raise NotFoundError(f"turntree did not start the latest run of session {short(known)}.")

    def permit(
        self, session: str, answer: bool | Answer = True, *, request: str | None = None
    ) -> Output:
        """Answer a request for permission, by default the oldest. Returns the request."""
        if isinstance(answer, bool):
            answer = Answer.ALLOW if answer else Answer.DENY
        known = runs.session_id(self, session)
        return self._access.call(Permit(session=known, request=request, answer=answer))

    def pause(self, session: str, reason: str = "") -> SessionSummary:
        """Hold the agent and its subagents at their next tool boundary, and take a checkpoint."""
        known = runs.session_id(self, session)
        runs.pause(self, known, reason)
        return sessions.summary(self._access.reader, known)

    def resume(
        self,
        session: str,
        *,
        prompt: str | None = None,
        from_start: bool = False,
        fresh: bool = False,
        agent: str | None = None,
        at: str | None = None,
        method: str | None = None,
        allow: Sequence[str] = (),
    ) -> SessionSummary:
        """Continue a paused or queued session, or else start a new run on its task.

        That run continues the agent's conversation if it can. With `fresh` or another `agent` it
        gets a resumption prompt instead, and with `from_start` the original request alone. `at`
        first restores that checkpoint. Returns the session that continues, which may be a new one.
        """
        from .context import session_to_resume

        access, known = self._access, session_to_resume(self, session)
        target = None if at is None else access.find(at).id
        terms = None if method is None else runs.method_of(method), runs.tools(allow)
        request = Resume(known, runs.caller(), prompt, from_start, fresh, agent, target, *terms)
        return sessions.summary(access.reader, access.call(request))

    def rollback(
        self,
        session: str,
        id: str,
        *,
        dry_run: bool = False,
        force: bool = False,
        progress: OnProgress | None = None,
    ) -> Restoration:
        """Stop a paused session's agent, and restore the files and the conversation."""
        known, target = runs.session_id(self, session), self._access.find(id).id
        request = Rollback(known, target, dry_run, force, dict(os.environ))
        return self._access.call(request, progress)

    def cancel(self, session: str) -> SessionSummary:
        """Stop the run, or discard the queued message. The session becomes idle."""
        return self._stop(Cancel, session)

    def end(self, session: str) -> SessionSummary:
        """Close a session, and kill every process that its runs left behind."""
        return self._stop(End, session)

    def _stop(self, request: type[Cancel | End], session: str) -> SessionSummary:
        known = runs.session_id(self, session)
        self._access.client.call(request(known))
        return sessions.summary(self._access.reader, known)

    def _follow(
        self, run: Run, on_output: OnOutput | None, on_permission: OnPermission | None
    ) -> None:
        try:
            with closing(runs.Following(self, run.id)) as following:
                for output in following:
                    if on_output:
                        on_output(output)
                    if output.kind is OutputKind.PERMISSION and on_permission:
                        self._ask_permission(run.session, output, on_permission)
        except DaemonError:
            # The next daemon ends the leftover processes, and records how the run ended.
            self._access.call(Settle())

    def _ask_permission(self, session: str, request: Output, on_permission: OnPermission) -> None:
        if request in runs.open_requests(self, session):
            reply = on_permission(request)
            answer = reply if isinstance(reply, Answer) else reply is True  # "no" is truthy
            with suppress(NotFoundError):  # another client was quicker, or the run is over
                self.permit(session, answer, request=request.id)
