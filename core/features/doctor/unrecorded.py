"""Finding a prompt that an agent took while it should have been recorded, and that we lack."""

import os
from datetime import UTC, datetime
from pathlib import Path

from ...agents.base import Adapter, PastPrompt
from ...agents.past import past_prompts
from ...agents.records import parse_time
from ...db.reader import Reader
from ...model.home import Home
from ...model.records import Conversation, Folder
from ...workspace.known_roots import root_for
from .launches import launches_in

LONG_AGO = datetime.min.replace(tzinfo=UTC)
NEVER = datetime.max.replace(tzinfo=UTC)
_LATEST_PROMPT = """SELECT max(r.created_at) FROM runs r JOIN sessions s ON s.id = r.session
                    WHERE s.folder = ? AND s.agent = ?"""
_STORED = """SELECT 1 FROM conversations c JOIN messages m ON m.conversation = c.id
             WHERE c.agent = ? AND m.role = 'prompt' AND m.at = ? LIMIT 1"""


def unrecorded_prompt(
    agent: Adapter,
    program: Path | None,
    home: Home,
    reader: Reader,
    root: Path,
    installed_at: datetime | None,
) -> PastPrompt | None:
    """One that came after `setup` or during a launch, and after the last that was recorded here."""
    folder = reader.first(Folder, root=str(root))
    recorded = reader.value(_LATEST_PROMPT, folder.id if folder else None, agent.name)
    erased = reader.value("SELECT max(erased_at) FROM cleanups")  # as a deleted session would be
    floor = max(filter(None, map(parse_time, (recorded, erased))), default=LONG_AGO)
    periods = [
        (launch.at, launch.until or NEVER)
        for launch in (launches_in(home, folder.id) if folder else [])
        if launch.agent == agent.name and launch.at > floor
    ]
    periods += [(max(installed_at, floor), NEVER)] if installed_at else []
    if not periods:
        return None

    def is_here(cwd: Path) -> bool:
        return cwd.is_relative_to(root) and root_for(reader, cwd) == root

    since = min(start for start, _ in periods)
    for prompt in past_prompts(agent, program, os.environ, root, since, is_here):
        expected = any(start < prompt.at < end for start, end in periods)
        if expected and not _is_stored(reader, agent, prompt):
            return prompt
    return None


def _is_stored(reader: Reader, agent: Adapter, prompt: PastPrompt) -> bool:
    """A restored or forked conversation repeats prompts, which keep their times."""
    if prompt.written_at:
        return bool(reader.value(_STORED, agent.name, prompt.written_at))
    return reader.first(Conversation, native_id=prompt.native_id) is not None
