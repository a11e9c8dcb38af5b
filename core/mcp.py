"""The MCP server: a model may look at its own past and mark a moment, but never go back."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import psutil
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from .api import Checkpoint, Project, runs
from .api.access import access, unwaiting
from .api.search import search, search_changes
from .errors import RefusedError, TurntreeError
from .model import short
from .text import legible, legible_name, one_line
from .timeline.diff import file_changes
from .timeline.patch import patch
from .timeline.search import Hit
from .timeline.tree import history

DIFF_LIMIT = 40_000
LABEL_WIDTH = 200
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

    def checkpoint(self, reason: str, pause: bool = False) -> str:
        """Save the files and the conversation as they are now.

        `reason` is what was decided or is about to be tried; it is kept as a key decision.
        With `pause`, your work is held here until the user has looked and resumed it.
        """
        with self._project() as project:
            if not reason.strip():
                raise RefusedError("A checkpoint needs a reason.")
            ancestors = [process.pid for process in psutil.Process().parents()]
            taken = access(project).call(
                "model_checkpoint", Checkpoint, reason=reason, ancestors=ancestors
            )
            done = f"Took checkpoint {short(taken.id)}."
            if not pause:
                return done
            if taken.run is None:
                raise RefusedError(f"{done} This session is not recorded, so it cannot be paused.")
            # The hook that follows this call is what holds the agent.
            runs.pause(project, taken.session, f"the model asks you to look: {reason}", wait=0)
            return f"{done} When you read this, the user has looked and resumed you."

    def timeline(self, limit: Limit = 30) -> str:
        """List the latest checkpoints that lead to the files as they are, oldest first."""
        with self._project() as project:
            head = project.current()
            line = history(access(project).reader, head)[-limit:] if head else []
            return "\n".join(map(_describe, line)) or "Nothing is recorded yet."

    def diff(self, old: str, new: str | None = None, path: str | None = None) -> str:
        """Show what changed from the checkpoint `old` to `new`, or to the files now.

        `path` narrows it to one file or folder. Ignored files, such as .env, are left out.
        """
        with self._project() as project:
            way_in = access(project)
            under = Path(way_in.relative(path) if path else ".")
            changes = [
                change
                for change in file_changes(way_in.store, way_in.snapshot(old), way_in.snapshot(new))
                if Path(change.path).is_relative_to(under)
                and not any(side and side.private for side in (change.old, change.new))
            ]
            shown = ""
            for piece in patch(way_in.store, changes):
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
        with self._project() as project:
            if in_changes:
                hits = search_changes(project, text, limit, private=False)
            else:
                hits = search(project, text, limit)
            return "\n".join(map(_found, hits)) or "Nothing matches."

    @contextmanager
    def _project(self) -> Iterator[Project]:
        try:
            project = Project(self._directory)
            project.settle()
            yield unwaiting(project)
        except TurntreeError as error:
            raise ToolError(legible(f"{error.message} {error.hint or ''}".strip())) from error


def _describe(checkpoint: Checkpoint) -> str:
    counts = f" (+{checkpoint.lines_added} -{checkpoint.lines_removed})"
    label = one_line(checkpoint.name or checkpoint.label)[:LABEL_WIDTH]
    return (
        f"{short(checkpoint.id)} {checkpoint.created_at} {checkpoint.kind}: {label}"
        + counts * bool(checkpoint.files_changed)
    )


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
