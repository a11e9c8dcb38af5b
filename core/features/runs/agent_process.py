"""Talking to a running agent over its standard streams, and answering its requests."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...agents.driving import Dialogue, Outcome
from ...engine import process_tree
from ...engine.recording.open_calls import OwnAnswers
from ...model.errors import NotFoundError
from ...model.records import RunOptions
from ...model.reports import Answer, Output, OutputKind
from ...text import one_line
from .output import OutputLog

INTERRUPT_SECONDS = 3
LAST_WORDS_SECONDS = 1
STDERR_KEPT = 600
DENIED = "The user denied this."
OUTDATED = "Not run, as the user has changed their request."
UNATTENDED = "Denied: this needs the user's permission, and nobody is there to give it."

Spawn = Callable[[Awaitable[None]], asyncio.Future[None]]


class AgentProcess:
    def __init__(
        self,
        tree: process_tree.ProcessTree,
        dialogue: Dialogue,
        terms: RunOptions,
        output: OutputLog,
        wait_for: Callable[[str | None], Awaitable[None]],
        answers: OwnAnswers,
    ) -> None:
        """`wait_for` is called with what the run is waiting for, or with None."""
        self._answers = answers
        self._tree, self._dialogue, self._terms = tree, dialogue, terms
        self._output, self._wait_for, self.keeper = output, wait_for, tree.keeper
        self.outcome: Outcome | None = None
        self._pid: int | None = None
        self._trusted: set[str] = set()
        self._errors = bytearray()
        self._opened, self._exited = False, asyncio.Event()

    async def converse(self, after: Awaitable[None], spawn: Spawn) -> str:
        """Give the agent its prompt, and listen until it exits. Returns how it exited."""
        readers = [spawn(each) for each in (self._listen(), self._keep_errors())]
        try:
            await after
            self._write(self._dialogue.opening())
            self._opened = True
            self._pid = int(await self._tree.report.readline() or 0)
            status = int(await self._tree.report.readline() or 1)
            # Something that the agent left running may hold its output open for ever.
            await asyncio.wait(readers, timeout=LAST_WORDS_SECONDS)
            self.outcome = self._dialogue.outcome()
        finally:
            for reader in readers:
                reader.cancel()
            self._tree.close()
            self._exited.set()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{how} during the run. {one_line(self._errors.decode(errors='replace'))}".strip()

    async def permit(self, request: str | None, answer: Answer) -> Output:
        """Answer a request, by default the oldest."""
        if answer is not Answer.DENY:
            await self._answers.look_first()
        requests = self._output.requests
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

    async def refuse_outdated_calls(self) -> None:
        """Deny pending permission requests after a prompt edit, as their hooks have already run."""
        for asked in [each for each in self._output.requests.values() if not each.subagent]:
            self._answer(asked, False, OUTDATED)
        await self._show_requests()

    async def interrupt(self) -> None:
        """Ask the agent to stop cleanly, so that it finishes its transcript and reports usage."""
        if self._exited.is_set() or not self._opened:
            return
        if request := self._dialogue.interrupt():
            self._write(request)
        elif self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGINT)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), INTERRUPT_SECONDS)

    async def kill(self) -> None:
        await asyncio.to_thread(process_tree.kill_tree, self.keeper)
        await self._exited.wait()

    async def _keep_errors(self) -> None:
        while piece := await self._tree.stderr.read(65536):
            self._errors[:] = (self._errors + piece)[-STDERR_KEPT:]

    async def _listen(self) -> None:
        async for line in self._tree.stdout:
            for output in self._dialogue.feed(line):
                await self._on_output(output)
            self._write(b"")

    async def _on_output(self, output: Output) -> None:
        asks, trusted = output.kind is OutputKind.PERMISSION, output.tool in self._trusted
        if asks and (trusted or self._terms.unattended == "deny"):
            self._output.requests[output.id] = output
            self._answer(output, trusted, "" if trusted else UNATTENDED)
        else:
            self._output.add(output)
            if asks or output.kind is OutputKind.ANSWER:
                await self._show_requests()

    def _answer(self, asked: Output, allow: bool, reason: str) -> None:
        self._answers.note(asked, allow)
        self._write(self._dialogue.answer(asked.id, allow, reason))
        text = f"{'Allowed' if allow else 'Denied'}: {asked.tool} {asked.text}".strip()
        self._output.add(Output(OutputKind.ANSWER, text, asked.id, asked.tool, failed=not allow))

    async def _show_requests(self) -> None:
        asked = next(iter(self._output.requests.values()), None)
        await self._wait_for(f"permission: {asked.tool} {asked.text}".strip() if asked else None)

    def _write(self, data: bytes) -> None:
        if not self._tree.stdin.is_closing():
            self._tree.stdin.write(data)
            if not self._dialogue.listening:
                self._tree.stdin.close()
