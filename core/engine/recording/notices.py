"""What to tell an agent whose files a revert or a pick has changed behind its back."""

from ...db.operations import origin_of
from ...db.reader import Reader
from ...db.tree import is_ancestor
from ...model.records import Checkpoint, Operation
from ...text import some

MAX_OPERATIONS = 5
MAX_PATHS = 8

_PREAMBLE = "[turntree] The user has deliberately changed the files since the last prompt:"
_ADVICE = "Read these files again before you edit them. Do not redo reverted work unless asked."


def notice_for(reader: Reader, head: Checkpoint, session: str, prompted_at: str = "") -> str | None:
    """For a prompt that has yet to be recorded. A new session hears only what none has heard.

    `prompted_at` is the time of the prompt before, whose checkpoint may be unwritten too.
    """
    merges = "SELECT 1 FROM operations WHERE folder = ? AND kind IN ('revert', 'pick') LIMIT 1"
    if not reader.value(merges, head.folder):
        return None
    latest = "SELECT created_at FROM checkpoints WHERE kind = 'prompt' AND {} = ? ORDER BY seq DESC"
    since = reader.value(f"{latest.format('session')} LIMIT 1", session) or reader.value(
        f"{latest.format('folder')} LIMIT 1", head.folder
    )
    where = "folder = ? AND done AND created_at > ? ORDER BY rowid"
    news: dict[str, Operation] = {}
    for operation in reader.where(Operation, where, head.folder, max(since or "", prompted_at)):
        original = origin_of(reader, operation)
        # A change and its undo cancel out.
        if original.kind in ("revert", "pick") and not news.pop(original.id, None):
            news[original.id] = operation
    lines = [_line(each) for each in news.values() if each.paths and _led_to(reader, each, head)]
    if not lines:
        return None
    earlier = [f"- {len(lines) - MAX_OPERATIONS} earlier changes"] * (len(lines) > MAX_OPERATIONS)
    return "\n".join([_PREAMBLE, *earlier, *lines[-MAX_OPERATIONS:], _ADVICE])


def _led_to(reader: Reader, operation: Operation, head: Checkpoint) -> bool:
    """False once a restore has left the operation on another branch."""
    where = "parent = ? AND created_at >= ? ORDER BY seq"
    result = reader.first_where(Checkpoint, where, operation.safety, operation.created_at)
    return result is not None and is_ancestor(reader, result, head)


def _line(operation: Operation) -> str:
    return f"- {operation.summary}. Files: {some(operation.paths or (), MAX_PATHS)}"
