"""The sessions that opencode has. Its database also holds tokens, so the program is asked."""

import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from ...model.errors import AgentError
from ..base import Environment, PastPrompt
from ..discovery import ask
from ..records import DAMAGE, Milliseconds, decode


class _Session(Struct):
    id: str
    directory: str
    created: Milliseconds


_SESSIONS = Decoder(list[_Session])


def run_briefly(
    program: Path, arguments: Sequence[str], env: Environment, directory: Path
) -> bytes:
    # opencode starts to install its plugin SDK, and exits without waiting for that. The lock
    # that it leaves among its state would hold its next start up for a minute.
    with tempfile.TemporaryDirectory() as scratch:
        apart = {"XDG_STATE_HOME": scratch, "npm_config_offline": "true", "PWD": str(directory)}
        return ask(program, arguments, {**env, **apart}, directory)


def first_prompts(program: Path, env: Environment, root: Path) -> list[PastPrompt]:
    """A session is made at its first prompt. The list leaves out those of subagents."""
    listed = run_briefly(program, ["session", "list", "--pure", "--format=json"], env, root)
    try:
        sessions = decode(_SESSIONS, listed.strip() or b"[]")
    except DAMAGE as error:
        raise AgentError(f"opencode's list of sessions cannot be read: {error}") from error
    return [
        PastPrompt(each.id, Path(each.directory), datetime.fromtimestamp(each.created / 1000, UTC))
        for each in sessions
    ]
