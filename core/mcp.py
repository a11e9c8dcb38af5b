"""The MCP server: a model may read its history and take checkpoints, but never restore."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Annotated

import psutil
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from .db.checkpoints import history
from .db.search import search
from .features.access import Access
from .features.history.differences import differences
from .features.history.occurrences import changes_of
from .features.record.client import open_folder
from .features.record.requests import TakeCheckpoint
from .features.runs.requests import Pause
from .features.sharing.exchange import gate_of
from .features.sharing.gate.gate import Gate
from .model.errors import RefusedError, TurntreeError
from .model.files import FileChange
from .model.home import Home
from .model.records import Checkpoint, short
from .model.remarks import remarks, remarks_on
from .model.search import Hit, Query
from .objects.patch import patch
from .objects.store import ObjectStore
from .text import legible, legible_name, one_line
from .workspace.names import folding_of

DIFF_LIMIT = 40_000
LABEL_WIDTH = 200
REMARK_LIMIT = 40
INSTRUCTIONS = (
    "turntree records this session as checkpoints of the files and the conversation. Take one "
    "before a risky change or after a decision, and look up what was tried before. Only the user "
    "can go back to one."
)

Limit = Annotated[int, Field(ge=1, le=200)]
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


class Tools:
    """The docstrings are what the model reads."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._kept: Gate | None = None
        self._lock = Lock()
        """Each call has a thread of its own, and they share the gate."""

    def checkpoint(self, reason: str, pause: bool = False) -> str:
        """Save the files and the conversation as they are now.

        `reason` is what was decided or is about to be tried; it is kept as a key decision.
        With `pause`, your work is held here until the user has looked and resumed it.
        """
        with self._opened() as access:
            if not reason.strip():
                raise RefusedError("A checkpoint needs a reason.")
            ancestors = [process.pid for process in psutil.Process().parents()]
            taken = access.call(TakeCheckpoint(reason, ancestors)).checkpoint
            done = f"Took checkpoint {short(taken.id)}."
            if not pause:
                return done
            if taken.run is None:
                raise RefusedError(f"{done} This session is not recorded, so it cannot be paused.")
            # The hook that follows this call is what holds the agent.
            access.call(Pause(taken.session, f"the model asks you to look: {reason}", wait=0))
            return f"{done} When you read this, the user has looked and resumed you."

    def timeline(self, limit: Limit = 30) -> str:
        """List the latest checkpoints that lead to the files as they are, oldest first."""
        with self._opened() as access, self._lock:
            if not (head := access.current()):
                return "Nothing is recorded yet."
            gate = self._gate(access)
            line = history(access.reader, head)[-limit:]
            return "\n".join(_describe(checkpoint, gate) for checkpoint in line)

    def diff(self, old: str, new: str | None = None, path: str | None = None) -> str:
        """Show what changed from the checkpoint `old` to `new`, or to the files now.

        `path` narrows it to one file or folder. Private files, such as .env, and files that
        hold a secret are named but not shown.
        """
        with self._opened() as access, self._lock:
            under, folding = access.relative(path) if path else ".", folding_of(access.root)
            changes, losses, git_events = differences(access, old, new)
            if under != ".":
                changes = [change for change in changes if folding.is_within(change.path, under)]
            gate = self._gate(access)
            found = remarks(losses, git_events)[:REMARK_LIMIT]
            shown = "".join(f"Outside the recorded files: {gate.text(r.words)}\n" for r in found)
            for piece in _pieces(access.store, changes, gate):
                text, binary, _ = piece.partition(b"\nGIT binary patch\n")
                shown += text.decode(errors="replace") + "\nBinary file\n" * bool(binary)
                if len(shown) > DIFF_LIMIT:
                    return f"{shown[:DIFF_LIMIT]}\n[Cut short. Ask for one path at a time.]"
            return shown or "No changes."

    def search(self, text: str, in_changes: bool = False, limit: Limit = 20) -> str:
        """Search this project's past prompts, replies, commands and paths, latest first.

        Every word must occur. With `in_changes`, find instead the steps that added this exact
        string to a file or removed it.
        """
        with self._opened() as access, self._lock:
            if not access.project:
                return "Nothing matches."
            reader, gate = access.reader, self._gate(access)
            if in_changes:
                found = changes_of(reader, access.store, access.project, text, hides=gate.withholds)
                hits = list(islice(found, limit))
            else:
                hits = search(reader, access.project, _MaskedQuery(text, gate), limit)
            return "\n".join(map(_found, hits)) or "Nothing matches."

    def _gate(self, access: Access) -> Gate:
        self._kept = gate_of(access, self._kept)
        return self._kept

    @contextmanager
    def _opened(self) -> Iterator[Access]:
        try:
            access = open_folder(self._directory, Home.default())
            access.settle()
            access.waits = False
            yield access
        except TurntreeError as error:
            raise ToolError(legible(f"{error.message} {error.hint or ''}".strip())) from error


class _MaskedQuery(Query):
    """Matches only masked text, so that guessing at a secret finds nothing."""

    def __init__(self, typed: str, gate: Gate) -> None:
        super().__init__(typed)
        self._gate = gate

    def matches(self, candidate: str) -> bool:
        return super().matches(candidate) and super().matches(self._gate.text(candidate))

    def excerpt(self, whole: str) -> str:
        return super().excerpt(self._gate.text(whole))


def _pieces(store: ObjectStore, changes: list[FileChange], gate: Gate) -> Iterator[bytes]:
    for change in changes:
        sides = (change.old_path or change.path, change.old), (change.path, change.new)
        reasons = (gate.withholds(path, entry) for path, entry in sides if entry)
        if reason := next(filter(None, reasons), change.skipped):
            yield f"Left out: {legible_name(change.path)} ({reason})\n".encode()
        else:
            yield from patch(store, [change])


def _describe(checkpoint: Checkpoint, gate: Gate) -> str:
    counts = f" (+{checkpoint.lines_added} -{checkpoint.lines_removed})"
    label = one_line(gate.text(checkpoint.name or checkpoint.label))[:LABEL_WIDTH]
    line = f"{short(checkpoint.id)} {checkpoint.created_at} {checkpoint.kind}: {label}"
    found = remarks_on(checkpoint)[:REMARK_LIMIT]
    beyond = "".join(f"; {gate.text(remark.words)}" for remark in found)
    return line + counts * bool(checkpoint.files_changed) + beyond


def _found(hit: Hit) -> str:
    where = f" in {legible_name(hit.path)}" if hit.path and hit.kind != "path" else ""
    what = f"{hit.tool or hit.kind}{where}"
    return f"{short(hit.checkpoint or '-')} {hit.at} {what}: {legible(hit.text)}"


def serve(directory: Path) -> None:
    """Answer on standard input and output until the client hangs up."""
    server: MCPServer[None] = MCPServer(
        "turntree", instructions=INSTRUCTIONS, version=version("turntree"), log_level="WARNING"
    )
    tools = Tools(directory)
    server.add_tool(tools.checkpoint, annotations=_ADDS, structured_output=False)
    for reading in (tools.timeline, tools.diff, tools.search):
        server.add_tool(reading, annotations=_READS, structured_output=False)
    server.run()
