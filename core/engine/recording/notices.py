"""What to tell an agent whose files a revert or a pick has changed since its last prompt."""

from ...db.checkpoints import is_ancestor
from ...db.operations import origin_of, result_of, unreported_operations
from ...db.reader import Reader
from ...model.records import Checkpoint, Operation
from ...text import some

MAX_OPERATIONS = 5
MAX_PATHS = 8

_PREAMBLE = "[turntree] The user has deliberately changed the files since the last prompt:"
_ADVICE = "Read these files again before you edit them. Do not redo reverted work unless asked."


def notice_for(reader: Reader, head: Checkpoint, session: str, prompted_at: str = "") -> str | None:
    """The notice for a new prompt. A new session gets only changes not reported to any session.

    `prompted_at` is the time of the previous prompt, whose checkpoint may not be written yet.
    """
    news: dict[str, Operation] = {}
    for operation in unreported_operations(reader, head.folder, session, prompted_at):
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
    result = result_of(reader, operation)
    return result is not None and is_ancestor(reader, result, head)


def _line(operation: Operation) -> str:
    return f"- {operation.summary}. Files: {some(operation.paths or (), MAX_PATHS)}"
