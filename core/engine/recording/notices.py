"""What to tell an agent whose files a revert, pick or rejection changed since its last prompt."""

from ...db.checkpoints import head_of, is_ancestor
from ...db.operations import origin_of, result_of, unreported_operations
from ...db.reader import Reader
from ...model.records import Checkpoint, Folder, Operation
from ...text import some
from ..conversations import OpenConversation
from .rejection_notice import RejectionNotice

MAX_OPERATIONS = 5
MAX_PATHS = 8

_PREAMBLE = "[turntree] The user has deliberately changed the files since the last prompt:"
_ADVICE = "Read these files again before you edit them. Do not redo reverted work unless asked."


def notice_for(reader: Reader, conversation: OpenConversation) -> str | None:
    """The notice for a new prompt, about every folder that the conversation has worked in."""
    lines, rejections = [], RejectionNotice()
    for folder in sorted(conversation.visited | {conversation.current}):
        for operation in _news(reader, folder, conversation):
            root = reader.get(Folder, folder).root if folder != conversation.current else ""
            if (original := origin_of(reader, operation)).kind == "reject":
                rejections.add(original, root, undone=operation.kind == "undo")
            else:
                lines.append(_line(operation, f" in {root}" if root else ""))
    if not ((rejected := rejections.lines()) or lines):
        return None
    earlier = [f"- {len(lines) - MAX_OPERATIONS} earlier changes"] * (len(lines) > MAX_OPERATIONS)
    return "\n".join([_PREAMBLE, *earlier, *lines[-MAX_OPERATIONS:], *rejected, _ADVICE])


def _news(reader: Reader, folder: str, conversation: OpenConversation) -> list[Operation]:
    """A new session gets only the changes that were reported to no session."""
    news: dict[str, Operation] = {}
    since = conversation.prompted_at  # that prompt's checkpoint may not be written yet
    for operation in unreported_operations(reader, folder, conversation.session, since):
        original = origin_of(reader, operation)
        # A change and its undo cancel out.
        if original.kind in ("revert", "pick", "reject") and not news.pop(original.id, None):
            news[original.id] = operation
    head = head_of(reader, folder) if news else None
    return [each for each in news.values() if head and _paths(each) and _led_to(reader, each, head)]


def _led_to(reader: Reader, operation: Operation, head: Checkpoint) -> bool:
    """False once a restore has left the operation on another branch."""
    result = result_of(reader, operation)
    return result is not None and is_ancestor(reader, result, head)


def _line(operation: Operation, place: str) -> str:
    return f"- {operation.summary}. Files{place}: {some(_paths(operation), MAX_PATHS)}"


def _paths(operation: Operation) -> tuple[str, ...]:
    return (*(operation.paths or ()), *operation.guarded_paths)
