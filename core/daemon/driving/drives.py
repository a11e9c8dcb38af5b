"""One run that turntree drives, from its place in the queue to its agent's exit."""

import asyncio
import logging
import os
import signal
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ...agents.driving import Dialogue, Outcome, Turn
from ...agents.hook_command import hook_command
from ...agents.registry import adapter
from ...agents.releases import prepare_for_release
from ...db.forks import off_limits
from ...engine.authorship import Author
from ...model.agents import TITLES
from ...model.errors import NotFoundError, TurntreeError
from ...model.records import (
    Checkpoint,
    Conversation,
    Dispatch,
    Folder,
    Kind,
    ModelCall,
    Run,
    Session,
    Terms,
    Tokens,
    new_id,
    now,
)
from ...model.reports import Answer, Output, OutputKind
from ...model.response import Response
from ...text import one_line
from ..checkpoints import record, sight
from ..deriving.pricing import price_calls
from ..interpreter import Control
from ..restoring.continuations import conversation_to_continue
from . import families
from .streams import Stream

if TYPE_CHECKING:
    from ..services import Daemon

INTERRUPT_SECONDS = 3
LAST_WORDS_SECONDS = 1
STDERR_KEPT = 600
SPOKEN = (OutputKind.TEXT, OutputKind.CALL)
DENIED = "The user denied this."
OUTDATED = "Not run, as the user has changed their request."
UNATTENDED = "Denied: this needs the user's permission, and nobody is there to give it."


@dataclass(frozen=True)
class Caller:
    """What an agent inherits from whoever asked for it. It is never stored."""

    env: dict[str, str] = field(repr=False)
    umask: int = 0o022


def open_dialogue(daemon: "Daemon", agent: str, turn: Turn, caller: Caller, root: Path) -> Dialogue:
    config, driver = daemon.config, adapter(agent)
    env = caller.env | {"TURNTREE_HOME": str(daemon.home.path)}
    configured = config.agents[agent].program if agent in config.agents else None
    program = driver.find_for(turn.method, env, configured)
    notes: tuple[str, ...] = ()
    if not turn.checking:
        notes = prepare_for_release(driver, driver.program_behind(turn.method, program), env)
    dialogue = driver.drive(program, turn, env, root, hook_command(agent, daemon.home, config))
    dialogue.launch = replace(dialogue.launch, warnings=(*notes, *dialogue.launch.warnings))
    if barred := off_limits(daemon.reader, daemon.reader.first(Folder, root=str(root))):
        dialogue.launch = driver.keep_out(dialogue.launch, barred)
    return dialogue


class Drive(Control):
    def __init__(self, daemon: "Daemon", session: Session, run: str, terms: Terms) -> None:
        self.session, self.run, self.terms = session, run, terms
        self.caller: Caller | None = None
        self.stream = Stream()
        self.done = asyncio.Event()
        self.owned = False
        """Whether it has left the queue, and so takes up a slot."""
        self.claimed = False
        """Whether the recorder has met its agent."""
        self.family: families.Family | None = None
        self.outcome: Outcome | None = None
        self.last_words = ""
        self._daemon = daemon
        self._dialogue: Dialogue | None = None
        self._agent: int | None = None
        self._trusted: set[str] = set()
        self._before: tuple[Checkpoint | None, str, object] | None = None
        """The folder's position and files as the run began, and the lease that keeps them."""
        self._halted = False
        self._starting = asyncio.Lock()
        self._exited = asyncio.Event()
        self._winding_up: asyncio.Task[None] | None = None

    @property
    def at_work(self) -> bool:
        return self.owned and not self._exited.is_set()

    @property
    def starting(self) -> bool:
        """Whether it is too early to tell if the agent calls its hooks."""
        return self.at_work and not (self.claimed or self.unhooked)

    @property
    def unhooked(self) -> bool:
        """Whether the agent has spoken without having called a hook."""
        return not self.claimed and any(o.kind in SPOKEN for o in self.stream.so_far())

    async def work(self, prompt: str, fresh: bool) -> None:
        """Run the agent until it exits."""
        try:
            self.stream.prompt(prompt)
            dialogue = await self._prepare(prompt, fresh)
            root = (await self._daemon.stations.of(self.session.folder)).root
            async with self._starting:
                if self._halted or self.caller is None:
                    return
                dialogue.launch.env["TURNTREE_SESSION"] = self.session.id
                family = await families.start(dialogue.launch, root, self.caller.umask)
                self.family, self._dialogue, self.caller = family, dialogue, None
                pid, started = family.keeper
                await self._daemon.writer.update(Dispatch, self.run, pid=pid, pid_started=started)
            await self._converse(family, dialogue)
        finally:
            self._exited.set()

    async def permit(self, request: str | None, answer: Answer) -> Output:
        """Answer a request, by default the oldest."""
        requests = self.stream.requests
        asked = requests.get(request or next(iter(requests), ""))
        if asked is None:
            raise NotFoundError("That request is no longer waiting for an answer.")
        if answer is Answer.ALWAYS and asked.tool:
            self._trusted.add(asked.tool)
        alike = [each for each in requests.values() if each.tool in self._trusted]
        for each in alike if answer is Answer.ALWAYS else [asked]:
            self._answer(each, answer is not Answer.DENY, DENIED)
        await self._show_requests()
        return asked

    async def change_course(self, prompt: str) -> None:
        """A call that waits for permission is past its hook, so the edit must refuse it here."""
        for asked in [each for each in self.stream.requests.values() if not each.subagent]:
            self._answer(asked, False, OUTDATED)
        self.stream.prompt(prompt)
        await self._show_requests()

    async def wait_for(self, what: str | None) -> None:
        session = self.session
        await self._daemon.writer.update(Dispatch, self.run, waiting=what)
        self._daemon.publish("session", project=session.project, session=session.id, text=what)

    async def abort(self) -> None:
        """Ask the agent to stop, so that it leaves its transcript and its figures in order."""
        async with self._starting:
            self._halted = True
        if self._dialogue is None or self._exited.is_set():
            return
        if request := self._dialogue.interrupt():
            self._write(request)
        elif self._agent:
            with suppress(ProcessLookupError):
                os.kill(self._agent, signal.SIGINT)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), INTERRUPT_SECONDS)

    async def kill(self) -> None:
        async with self._starting:
            self._halted = True
        if self.family:
            await asyncio.to_thread(families.kill_family, self.family.keeper)
            await self._exited.wait()

    async def flush(self) -> None:
        if self.owned:
            self._winding_up = self._winding_up or self._daemon.spawn(self._wind_up())
            await asyncio.wait([self._winding_up])

    async def _prepare(self, prompt: str, fresh: bool) -> Dialogue:
        daemon, caller = self._daemon, self.caller
        assert caller is not None
        station = await daemon.stations.of(self.session.folder)
        if station.head() is None:
            self.stream.notice("Taking the first snapshot.")
        async with station.exclusive():
            snapshot = (await station.look()).snapshot
            self._before = station.head(), snapshot, station.store.lease(snapshot)
        resume = None
        if not fresh:
            resume = await conversation_to_continue(daemon, self.session.id, caller.env)
        text = prompt.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if text != prompt:
            self.stream.notice("Part of the prompt is not UTF-8, and reaches the agent as \ufffd.")
        turn = Turn(text, resume, self.terms.method, self.terms.allow)
        dialogue = await asyncio.to_thread(
            open_dialogue, daemon, self.session.agent, turn, caller, station.root
        )
        for warning in dialogue.launch.warnings:
            self.stream.notice(warning)
        return dialogue

    async def _converse(self, family: families.Family, dialogue: Dialogue) -> None:
        errors = bytearray()

        async def keep_errors() -> None:
            while piece := await family.stderr.read(65536):
                errors[:] = (errors + piece)[-STDERR_KEPT:]

        readers = [self._daemon.spawn(each) for each in (self._listen(family), keep_errors())]
        try:
            self._write(dialogue.opening())
            self._agent = int(await family.report.readline() or 0)
            status = int(await family.report.readline() or 1)
            # Something that the agent left running may hold its output open for ever.
            await asyncio.wait(readers, timeout=LAST_WORDS_SECONDS)
        finally:
            for reader in readers:
                reader.cancel()
            family.close()
        self.outcome = dialogue.outcome()
        if self.unhooked and (agent := adapter(self.session.agent)).asks_for_trust:
            self.stream.notice(
                f"{agent.title} ran no hooks, so only the turn's end was recorded. "
                f"`turntree setup {agent.name} --trust` approves them."
            )
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        said = one_line(errors.decode(errors="replace"))
        self.last_words = f"{TITLES[self.session.agent]} {how} during the run. {said}".strip()

    async def _listen(self, family: families.Family) -> None:
        assert self._dialogue is not None
        async for line in family.stdout:
            for output in self._dialogue.feed(line):
                await self._hear(output)
            self._write(b"")

    async def _hear(self, output: Output) -> None:
        asks = output.kind is OutputKind.PERMISSION
        if asks and output.tool in self._trusted:
            self.stream.requests[output.id] = output
            self._answer(output, True, "")
        elif asks and self.terms.unattended == "deny":
            self.stream.requests[output.id] = output
            self._answer(output, False, UNATTENDED)
        else:
            self.stream.add(output)
            if asks or output.kind is OutputKind.ANSWER:
                await self._show_requests()

    def _answer(self, asked: Output, allow: bool, reason: str) -> None:
        assert self._dialogue is not None
        self._write(self._dialogue.answer(asked.id, allow, reason))
        text = f"{'Allowed' if allow else 'Denied'}: {asked.tool} {asked.text}".strip()
        self.stream.add(Output(OutputKind.ANSWER, text, asked.id, asked.tool, failed=not allow))

    async def _show_requests(self) -> None:
        asked = next(iter(self.stream.requests.values()), None)
        await self.wait_for(f"permission: {asked.tool} {asked.text}".strip() if asked else None)

    def _write(self, data: bytes) -> None:
        assert self.family is not None and self._dialogue is not None
        if not self.family.stdin.is_closing():
            self.family.stdin.write(data)
            if not self._dialogue.listening:
                self.family.stdin.close()

    async def _wind_up(self) -> None:
        """Keep what the agent has done, however it ended."""
        daemon, session, outcome = self._daemon, self.session, self.outcome or Outcome()
        self.stream.requests.clear()
        await daemon.recorder.see_off(session.id)
        if self.family and not self.claimed:
            await self._record_unhooked(outcome)
        if outcome.cost_usd is None:
            try:
                await price_calls(daemon)
            except TurntreeError as error:  # the response matters more than its cost
                logging.warning("A run's cost is unknown: %s", error)
        calls = daemon.reader.all(ModelCall, session=session.id, run=self.run)
        usage = Tokens(**{n: sum(getattr(c, n) for c in calls) for n in Tokens.__struct_fields__})
        costs = [call.cost_usd for call in calls if call.cost_usd is not None]
        cost = round(sum(costs), 9) if calls and len(costs) == len(calls) else None
        response = Response(
            timestamp=now(),
            text=outcome.text,
            session_id=session.id,
            method=self.terms.method.value,
            provider=session.agent,
            cost_usd=cost if outcome.cost_usd is None else outcome.cost_usd,
            usage=outcome.usage or usage,
            raw_response=outcome.raw,
        )
        await daemon.writer.update(
            Dispatch, self.run, waiting=None, response=msgspec.to_builtins(response)
        )

    async def _record_unhooked(self, outcome: Outcome) -> None:
        """With the agent's hooks turned off, there are still the turn's two ends to keep."""
        daemon, session = self._daemon, self.session
        native = outcome.native_id
        if native and not daemon.reader.first(Conversation, native_id=native):
            made = Conversation(
                id=new_id(), session=session.id, agent=session.agent, native_id=native
            )
            async with daemon.writer.transaction() as write:
                await write.insert(made)
                await write.update(Session, session.id, conversation=made.id)
        station = await daemon.stations.of(session.folder)
        run = daemon.reader.get(Run, self.run)
        assert self._before is not None
        head, before, _ = self._before
        async with station.exclusive():
            if (await station.look()).snapshot == before:
                return
            if getattr(station.head(), "id", None) == getattr(head, "id", None):
                station.ledger.restart(head.snapshot if head else None)
                opening = sight(station, before)
                await record(station, opening, Kind.PROMPT, run.prompt, session.id, run=run.id)
                station.ledger.restart(before)
                await station.look(by=Author(session.id, uncertain=True))
            await record(station, sight(station), Kind.TURN, run.prompt, session.id, run=run.id)
