"""Admitting the runs that turntree starts, and queueing those that a limit holds back."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from ...agents.driving import Turn
from ...db.conversations import make_current
from ...db.folders import last_root
from ...db.sessions import open_sessions
from ...db.transaction import Transaction
from ...engine import transitions
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.transitions import Details, EffectContext
from ...lifecycle import limits
from ...lifecycle.refusals import check_prompt, require_free
from ...lifecycle.session import SessionEvent
from ...model.agents import TITLES
from ...model.errors import RefusedError
from ...model.records import (
    WATCHED,
    Conversation,
    Dispatch,
    Run,
    RunOptions,
    Session,
    new_id,
    short,
)
from ...model.states import FINISHED
from ...text import legible_name
from .managed_run import TICK_SECONDS, ManagedRun, open_dialogue
from .requests import Caller


@dataclass(frozen=True)
class RunRequest:
    prompt: str
    caller: Caller
    terms: RunOptions = field(default_factory=RunOptions)
    task: str | None = None
    """The task to resume. None begins a new task."""
    agent: str | None = None
    """Defaults to the session's agent, or else the configured agent."""
    fresh: bool = False
    """Whether to start a new conversation although the session has one."""
    id: str = field(default_factory=new_id)
    """The id for the run."""


class RunQueue:
    """A run claims its slot before any await, so two runs cannot claim the last slot."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._sessions = engine, engine.sessions
        self._starter: asyncio.Future[None] | None = None
        self._stopping = False

    def all(self) -> list[ManagedRun]:
        """The queued and running runs, oldest first."""
        return [c for c in self._sessions.controls.values() if isinstance(c, ManagedRun)]

    def of(self, session: str) -> ManagedRun | None:
        return next((each for each in self.all() if each.session == session), None)

    async def post(self, worker: FolderWorker, request: RunRequest, known: Session | None) -> Run:
        """Start or queue a run, in a new session or in `known`.

        If `known` is finished, or belongs to another agent, a new session is forked from it.
        """
        engine, agent = self.engine, self.check(worker, request, known)
        if known:
            require_free(known.state)
        reused = known if known and known.state not in FINISHED and known.agent == agent else None
        limit = self._blocking_limit(worker.project, behind_others=True)
        sent = Dispatch(
            id=request.id,
            session=reused.id if reused else new_id(),
            terms=request.terms,
            fresh=request.fresh,
            waiting=limit and f"a free slot: {limit}",
        )
        allowed, managed = engine.config.limits, ManagedRun(engine, worker, agent, sent)
        managed.owned = not limit

        def save(tx: Transaction) -> EffectContext:
            if not reused:
                limits.check_new_session(allowed, open_sessions(tx, worker.project))
                _open_session(tx, worker, sent.session, agent, known)
            event = SessionEvent.QUEUE if limit else SessionEvent.POST_MESSAGE
            details = Details(run=sent.id, prompt=request.prompt, task=request.task, dispatch=sent)
            return transitions.fire(tx, sent.session, event, details)

        try:
            context = await engine.write(save, durable=True)
        except Exception:
            managed.discard()
            raise
        managed.attach(request.caller)
        await engine.sessions.carry_out(context, managed)
        if limit:
            managed.output.notice(f"Queued until a slot is free: {limit}.")
            if self._starter is None or self._starter.done():
                self._starter = engine.spawn(self._start_queued())
        assert context.run is not None
        return context.run

    def check(self, worker: FolderWorker, request: RunRequest, session: Session | None) -> str:
        """Validate a request before anything is changed. Returns the agent's name."""
        check_prompt(request.prompt)
        if session and not worker.root.is_dir():
            place = legible_name(str(last_root(worker.record)))
            raise RefusedError(
                f"Session {short(session.id)} was in {place}, which is gone.",
                "`turntree fork ID --to DIR` brings back a checkpoint's files and conversation.",
            )
        worker.check_config()
        agent = request.agent or (session.agent if session else self.engine.config.send.agent)
        if session and agent not in TITLES and agent == session.agent:
            name = short(session.id)
            again = f", or run `turntree watch --session {name} -- CMD`" * (agent == WATCHED)
            raise RefusedError(
                f"Session {name} has no agent to send to.", f"Name one with --agent{again}."
            )
        if session and session.agent == agent and (pid := self.interactive_pid(session.id)):
            raise RefusedError(
                f"Session {short(session.id)} is open in {TITLES[agent]} (process {pid}).",
                f"Go on there, or quit it first. `turntree open {short(session.id)}` finds it, and "
                "`turntree send` or `Project.tell` gives it a prompt.",
            )
        turn = Turn(request.prompt, None, request.terms.method, request.terms.allow, checking=True)
        open_dialogue(self.engine, worker, agent, turn, request.caller)
        return agent

    def interactive_pid(self, session: str) -> int | None:
        """The process of the user's own agent, if it has this session open."""
        own = (each for each in self.engine.conversations.all(session=session) if not each.managed)
        return next((each.process.pid for each in own if each.process and each.alive), None)

    async def start_now(self, managed: ManagedRun) -> None:
        managed.owned, details = True, Details(run=managed.run)
        try:
            await self._sessions.fire(managed.session, SessionEvent.RESUME_FROM_QUEUE, details)
        except Exception:
            managed.owned = False
            raise

    async def stop_all(self) -> None:
        """Fail the running runs as the daemon stops. Queued runs stay for the next daemon."""
        self._stopping = True
        for managed in [each for each in self.all() if each.owned]:
            await managed.end(None, "The daemon was stopped during the run.")
            await managed.done.wait()
        for managed in self.all():
            managed.discard()

    def _queued(self) -> list[ManagedRun]:
        return [each for each in self.all() if each.caller and not each.owned]

    def _blocking_limit(self, project: str, *, behind_others: bool = False) -> str | None:
        projects = [each.project for each in self.all() if each.owned]
        if behind_others:  # queued runs have priority for a slot that has just been freed
            projects += [q.project for q in self._queued() if not self._blocking_limit(q.project)]
        allowed = self.engine.config.limits
        running = limits.Counts(projects.count(project), len(projects))
        name = limits.reason_to_queue(allowed, running)
        return name and f"limits.{name} is {getattr(allowed, name)}"

    async def _start_queued(self) -> None:
        """Poll the queue, as a slot is freed when a run ends or the configuration changes."""

        async def start_if_free(managed: ManagedRun) -> None:
            full = self._stopping or self._blocking_limit(managed.project)
            if managed in self._queued() and not full:
                await self.start_now(managed)

        while self._queued():
            await asyncio.sleep(TICK_SECONDS)
            for managed in self._queued():
                await self._sessions.in_order(managed.session, partial(start_if_free, managed))


def _open_session(
    tx: Transaction, worker: FolderWorker, session: str, agent: str, origin: Session | None
) -> None:
    title, forked_from = (origin.title, origin.id) if origin else ("", None)
    transitions.create_session(tx, worker.record, agent, title, forked_from, session)
    if origin and origin.agent == agent and origin.conversation:
        tx.update(Session, session, conversation=origin.conversation)
        # If the session was already continued, its successor owns the conversation.
        if tx.first(Conversation, id=origin.conversation, session=origin.id):
            make_current(tx, session, origin.conversation)
