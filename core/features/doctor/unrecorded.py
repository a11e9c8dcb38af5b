"""Finding a prompt in an agent's own transcripts that should have been recorded, and was not.

One is expected after `setup`, and during a launch through turntree, so launches are noted here.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ...agents.base import Adapter
from ...agents.files import write_private
from ...agents.parsing import PastPrompt
from ...agents.past_transcripts import past_prompts
from ...agents.records import parse_time
from ...db.conversations import has_prompt_at
from ...db.reader import Reader
from ...db.sessions import last_prompt_and_erasure
from ...model.home import Home
from ...model.records import Conversation, Folder
from ...workspace.roots import root_for

LAUNCHES_KEPT = 50
LONG_AGO = datetime.min.replace(tzinfo=UTC)
NEVER = datetime.max.replace(tzinfo=UTC)


class AgentLaunch(msgspec.Struct, frozen=True):
    agent: str
    at: datetime
    until: datetime | None = None
    """When the agent exited or a prompt was recorded. None if neither has happened."""


def _launches_in(home: Home, folder: str) -> list[AgentLaunch]:
    try:
        return msgspec.json.decode(_file(home, folder).read_bytes(), type=list[AgentLaunch])
    except (FileNotFoundError, msgspec.DecodeError):
        return []


def save_launch(home: Home, folder: str, launch: AgentLaunch) -> None:
    others = [each for each in _launches_in(home, folder) if each.at != launch.at]
    write_private(_file(home, folder), msgspec.json.encode([*others, launch][-LAUNCHES_KEPT:]))


def _file(home: Home, folder: str) -> Path:
    return home.folder_state(folder) / "launches.json"


def unrecorded_prompt(
    agent: Adapter,
    program: Path | None,
    home: Home,
    reader: Reader,
    root: Path,
    installed_at: datetime | None,
) -> PastPrompt | None:
    """A missed prompt: after `setup` or during a launch, and after the last recorded one."""
    folder = reader.first(Folder, root=str(root))
    times = last_prompt_and_erasure(reader, folder.id if folder else None, agent.name)
    floor = max(filter(None, map(parse_time, times)), default=LONG_AGO)
    periods = [
        (launch.at, launch.until or NEVER)
        for launch in (_launches_in(home, folder.id) if folder else [])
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
    """Match by time, because a restored or forked conversation keeps its prompts' times."""
    if prompt.written_at:
        return has_prompt_at(reader, agent.name, prompt.written_at)
    return reader.first(Conversation, native_id=prompt.native_id) is not None
