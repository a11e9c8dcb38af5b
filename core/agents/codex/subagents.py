"""Finding the rollouts of Codex's subagents, from the spawn records in their parent's rollout."""

import threading
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path, PurePosixPath

from msgspec import Struct

from ..records import UUID, NativeId, intact_lines

_FOLDER = "subagents"
_PIECE = 1024 * 1024
_MARKS = (b'"receiver_thread_ids"', b'"agent_thread_id"')


class _Item(Struct):
    """A record of a subagent's start. Each version of the tools uses its own pair of fields."""

    id: NativeId
    tool: str | None = None
    receiver_thread_ids: list[NativeId] = []
    kind: str | None = None
    agent_thread_id: NativeId | None = None


class _Event(Struct):
    item: _Item


class _Record(Struct):
    payload: _Event


class _Spawns:
    """The threads that a rollout has started. Each hook asks, so only new lines are read."""

    def __init__(self, transcript: Path) -> None:
        self._transcript = transcript
        self._calls: dict[str, str] = {}
        self._read = 0
        self._lock = threading.Lock()

    def calls(self) -> dict[str, str]:
        """Map each subagent's thread id to the id of the call that started it."""
        with self._lock, self._transcript.open("rb") as file:
            file.seek(self._read)
            while data := (file.read(_PIECE) + file.readline()).rpartition(b"\n")[0]:
                self._read = file.seek(self._read + len(data) + 1)
                if _is_marked(data):
                    self._take(data)
            return dict(self._calls)

    def _take(self, data: bytes) -> None:
        for record, _ in intact_lines(_Record, filter(_is_marked, data.splitlines())):
            item = record.payload.item
            if item.tool == "spawn_agent" or item.kind == "started":
                for thread in filter(None, (*item.receiver_thread_ids, item.agent_thread_id)):
                    self._calls.setdefault(thread, item.id)


_spawns_in = lru_cache(maxsize=256)(_Spawns)


def rollouts_under(transcript: Path) -> dict[str, Path]:
    """The rollouts of a transcript's subagents, recursively, by side file name."""
    found: dict[str, Path] = {}
    parents = [transcript] if transcript.is_file() else []
    for parent in parents:
        for thread, call in _spawns_in(parent).calls().items():
            if (child := rollout_near(transcript, thread)) and child not in parents:
                parents.append(child)
                found[side_file(thread, call)] = child
    return found


def side_file(thread: str, call: str) -> str:
    return f"{_FOLDER}/{thread}/{call}"


def starting_call(side_file: str) -> str | None:
    """The id of the call that started a subagent. None if the side file is not a subagent's."""
    name = PurePosixPath(side_file)
    return name.name if name.is_relative_to(_FOLDER) else None


def rollout_near(other: Path, thread: str) -> Path | None:
    """Find a thread's rollout. It is filed under the local date of the time in its id."""
    if not UUID.fullmatch(thread):
        return None
    folders = [other.parent]
    if home := home_above(other):
        seconds = min(int(thread[:13].replace("-", ""), 16) // 1000, 2**33)
        days = (datetime.fromtimestamp(seconds, UTC) + timedelta(n) for n in (0, -1, 1))
        folders += (home / f"sessions/{day:%Y/%m/%d}" for day in days)
        folders.append(home / "archived_sessions")
    return next((p for folder in folders for p in folder.glob(f"rollout-*{thread}.jsonl")), None)


def home_above(rollout: Path) -> Path | None:
    return next((each.parent for each in rollout.parents if each.name.endswith("sessions")), None)


def _is_marked(data: bytes) -> bool:
    return any(mark in data for mark in _MARKS)
