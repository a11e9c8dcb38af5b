"""The messages of conversations, such as what had been said at a checkpoint."""

from msgspec.structs import replace

from ..model.records import Checkpoint, Conversation, Message, Role
from .reader import Reader
from .rows import text

END = 2**62
SUBAGENT = "Subagent"


def messages_between(reader: Reader, conversation: str, start: int, end: int) -> list[Message]:
    """The main agent's messages in this stretch of a transcript."""
    where = "conversation = ? AND subagent IS NULL AND start >= ? AND start < ? ORDER BY start, seq"
    return reader.where(Message, where, conversation, start, end)


def messages_at(reader: Reader, checkpoint: Checkpoint, last: int | None = None) -> list[Message]:
    """The conversation up to a checkpoint, or its `last` messages, less what was rewound."""
    if checkpoint.conversation is None:
        return []
    end = END if checkpoint.position is None else checkpoint.position
    where = "conversation = ? AND subagent IS NULL AND start < ? ORDER BY start DESC, seq DESC"
    found: list[Message] = []
    while True:
        wanted = -1 if last is None else last - len(found)
        for message in reader.where(
            Message, f"{where} LIMIT ?", checkpoint.conversation, end, wanted
        ):
            found.append(message)
            if message.follows is not None and message.follows < message.start:
                end = message.follows
                break
        else:
            return found[::-1]


def subagent_messages(reader: Reader, call: Message) -> list[Message]:
    """What the subagent that a call started went on to say and do."""
    if call.role is not Role.CALL or call.call is None:
        return []
    where = "conversation = ? AND subagent = ? ORDER BY start, seq"
    return reader.where(Message, where, call.conversation, call.call)


def with_unannounced_subagents(reader: Reader, messages: list[Message]) -> list[Message]:
    """Some transcripts do not say which call started a subagent. Each such subagent that began
    during these messages gets a call of its own, placed by its time."""
    if not messages:
        return []
    conversation, calls = messages[0].conversation, {message.call for message in messages}
    every = "SELECT DISTINCT subagent FROM messages WHERE conversation = ? AND subagent NOT NULL"
    where = "conversation = ? AND subagent = ? ORDER BY start, seq"
    found = list(messages)
    for (subagent,) in reader.rows(every, conversation):
        first = (
            None
            if subagent in calls
            else reader.first_where(Message, where, conversation, subagent)
        )
        if first and first.at:
            later = (index for index, each in enumerate(found) if each.at and each.at > first.at)
            if index := next(later, 0):
                call = {"role": Role.CALL, "tool": SUBAGENT, "call": subagent, "subagent": None}
                found.insert(index, replace(first, id=f"subagent {subagent}", **call))
    return found


def latest_calls(reader: Reader, project: str, limit: int) -> list[str]:
    """The subject of each tool call, such as its command. The latest first."""
    sql = """SELECT m.text FROM sessions s JOIN conversations c ON c.session = s.id
             JOIN messages m ON m.conversation = c.id
             WHERE s.project = ? AND m.role = ? ORDER BY m.seq DESC LIMIT ?"""
    return [text(subject) for (subject,) in reader.rows(sql, project, Role.CALL, limit)]


def transcript_paths(reader: Reader) -> set[str | None]:
    return {path for (path,) in reader.rows("SELECT path FROM conversations")}


def successful_calls(reader: Reader, conversation: str, run: str | None) -> list[Message]:
    calls = reader.where(Message, "run = ? AND role = 'call' ORDER BY seq", run)
    sql = "SELECT call FROM messages WHERE conversation = ? AND failed"
    failed = {call for (call,) in reader.rows(sql, conversation)}
    return [each for each in calls if each.call not in failed]


def stored_under(reader: Reader, conversation: Conversation) -> str:
    """Its own id or, if a restore wrote it and it has not been resumed, that of its source."""
    sql = """SELECT conversation FROM checkpoints
             WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM chunks WHERE conversation = ?1)"""
    return reader.value(sql, conversation.id, conversation.tip) or conversation.id


def has_prompt_at(reader: Reader, agent: str, at: str) -> bool:
    sql = """SELECT 1 FROM conversations c JOIN messages m ON m.conversation = c.id
             WHERE c.agent = ? AND m.role = 'prompt' AND m.at = ? LIMIT 1"""
    return bool(reader.value(sql, agent, at))
