"""Listing opencode's sessions, and importing a fork as a new one.

Its database also holds tokens, so the program is asked and the database is never opened.
"""

import secrets
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from ...model.errors import AgentError
from ..base import Environment, PastPrompt
from ..discovery import ask
from ..files import write_private
from ..records import DAMAGE, OBJECT, Milliseconds, decode, intact_lines
from ..saved import SavedTranscript
from .journal import stable_id
from .plugin import data_folder

LINKS = ("id", "parentID", "messageID", "tail_start_id")


class _Session(Struct):
    id: str
    directory: str
    created: Milliseconds


def run_offline(
    program: Path, arguments: Sequence[str], env: Environment, directory: Path
) -> bytes:
    # opencode starts to install its plugin SDK, and exits without waiting for that. The lock
    # that it leaves among its state would hold its next start up for a minute.
    with tempfile.TemporaryDirectory() as scratch:
        isolated = {"XDG_STATE_HOME": scratch, "npm_config_offline": "true", "PWD": str(directory)}
        return ask(program, arguments, {**env, **isolated}, directory)


def first_prompts(program: Path, env: Environment, root: Path) -> list[PastPrompt]:
    """Each session's first prompt, timed by the session's creation. Subagents are not listed."""
    listed = run_offline(program, ["session", "list", "--pure", "--format=json"], env, root)
    try:
        sessions = decode(list[_Session], listed.strip() or b"[]")
    except DAMAGE as error:
        raise AgentError(f"opencode's list of sessions cannot be read: {error}") from error
    return [
        PastPrompt(each.id, Path(each.directory), datetime.fromtimestamp(each.created / 1000, UTC))
        for each in sessions
    ]


def write_fork(
    program: Path, saved: SavedTranscript, directory: Path, env: Environment
) -> tuple[str, Path]:
    export = exported(saved.data, directory)
    journal = [{"session": export["info"]}]
    for message in export["messages"]:
        journal += [{"message": message["info"]}, *({"part": part} for part in message["parts"])]
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "session.json")).write_bytes(encode(export))
        run_offline(program, ["import", "--pure", str(file)], env, directory)
    native_id = export["info"]["id"]
    path = data_folder(env) / "turntree" / f"{native_id}.jsonl"
    write_private(path, b"".join(encode(record) + b"\n" for record in journal))
    return native_id, path


def exported(data: bytes, directory: Path) -> dict[str, Any]:
    """The journal as `opencode export` would give it, under new ids.

    Importing an id that opencode knows would move the original instead of copying it.
    """
    session: dict[str, Any] = {"projectID": "global", "slug": "fork", "title": "", "version": ""}
    messages: dict[str, dict[str, Any]] = {}
    parts: dict[str, dict[str, Any]] = {}
    for record, _ in intact_lines(OBJECT, data):
        match record:
            case {"session": dict(info)}:
                session |= info
            case {"message": {"id": str(identifier), "time": {"created": _}} as info}:
                messages[identifier] = dict(info)
            case {"part": {"id": str(identifier), "messageID": str()} as part}:
                parts[identifier] = dict(part)
            case {"removed": str(identifier)}:
                messages.pop(identifier, None)
                parts.pop(identifier, None)
    if not messages:
        raise AgentError("The opencode conversation has no readable message.")

    moment = time.time_ns() // 10**6
    # Session ids count down with time, so that the newest sorts first.
    native_id = f"ses_{~(moment << 12) % 2**48:012x}{secrets.token_hex(7)}"
    tail = secrets.token_hex(4)

    def renamed(item: dict[str, Any]) -> dict[str, Any]:
        links = {key: stable_id(str(item[key])) + tail for key in LINKS if key in item}
        return item | links | {"sessionID": native_id}

    entries: dict[str, dict[str, Any]] = {}
    for identifier, info in sorted(messages.items()):
        if info.get("role") == "assistant" and "completed" not in info["time"]:
            # The cut came after its tools had run, and before opencode closed it.
            info["time"]["completed"] = info["time"]["created"]
            info.setdefault("finish", "tool-calls")
        entries[identifier] = {"info": renamed(info), "parts": []}
    for _, part in sorted(parts.items()):
        if part["messageID"] in entries:
            entries[part["messageID"]]["parts"].append(renamed(part))
    for key in ("parentID", "share", "revert", "summary", "cost", "tokens"):
        session.pop(key, None)
    times = {"created": moment, "updated": moment}
    session |= {"id": native_id, "directory": str(directory), "time": times}
    return {"info": session, "messages": list(entries.values())}
