"""The latest messages of a conversation at a checkpoint, and which of them it added."""

from typing import NamedTuple

from ...db import conversations
from ...db.conversations import END, messages_at, messages_between
from ...model.records import Checkpoint, Conversation, Folder, Message
from ..access import Access

WINDOW = 200
"""How many messages are read at first."""


class Excerpt(NamedTuple):
    messages: list[Message]
    added: set[str]
    """The ids of the messages that came after the previous checkpoint."""
    later: list[Message]
    """The later messages that no checkpoint includes yet."""
    window: int | None
    """How many messages were read, or None if there are no earlier ones."""
    root: str
    """The agent's folder, with a final slash."""


def read_excerpt(here: Access, checkpoint: Checkpoint, window: int | None) -> Excerpt:
    """Read this many of the latest messages, or more if the checkpoint added more."""
    reader = here.reader
    before = conversations.previous_in_conversation(reader, checkpoint)
    last_id = next((each.id for each in messages_at(reader, before, 1)), None) if before else None
    while True:
        messages = messages_at(reader, checkpoint, window)
        ids = [message.id for message in messages]
        if window is None or len(messages) < window or last_id in ids or window >= 16 * WINDOW:
            break
        window *= 4
    window = window if window == len(messages) else None
    messages = conversations.with_unannounced_subagents(reader, messages)
    ids = [message.id for message in messages]
    added = set(ids[ids.index(last_id) + 1 :] if last_id in ids else ids)
    later = []
    at_tip = reader.first(Conversation, id=checkpoint.conversation, tip=checkpoint.id)
    if at_tip and checkpoint.position is not None:
        later = messages_between(reader, at_tip.id, checkpoint.position, END)
    folder = reader.find(Folder, checkpoint.folder)
    return Excerpt(messages, added, later, window, f"{folder.root}/" if folder else "")
