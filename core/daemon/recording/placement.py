"""Gives checkpoints their positions as the transcript arrives, and follows the agent's rewinds."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...db.messages import END, messages_at, messages_between
from ...db.reader import Reader
from ...db.tree import new_branch_name
from ...db.writer import Transaction
from ...engine.recording.positions import Place, locate
from ...model.records import Branch, Change, Checkpoint, Conversation, Kind, Message, Role
from ...objects.diff import status_of
from ..checkpoints import tally

if TYPE_CHECKING:
    from ..services import Daemon

MESSAGES_BEFORE_HOOK = 64
# A place that is still open after so many later checkpoints will not be settled by more records.
PATIENCE = 8


async def place_checkpoints(daemon: "Daemon", conversation: str) -> None:
    reader = daemon.reader
    where = "conversation = ? AND anchor IS NOT NULL ORDER BY seq"
    waiting = reader.where(Checkpoint, where, conversation)
    anchors = [checkpoint.anchor for checkpoint in waiting if checkpoint.anchor]
    if not anchors:
        return
    messages = _messages_from(daemon, conversation, min(anchor.after for anchor in anchors))
    for index, (checkpoint, anchor) in enumerate(zip(waiting, anchors, strict=True)):
        place = locate(anchor, messages, checkpoint.label)
        final = place.final or any(
            later.after > anchor.after for later in anchors[index + PATIENCE :]
        )
        if final or place.position != checkpoint.position:
            origin = _rewound_to(reader, checkpoint, place)
            async with daemon.writer.transaction() as write:
                await write.update(
                    Checkpoint,
                    checkpoint.id,
                    position=place.position,
                    anchor=None if final else anchor,
                )
                if origin:
                    await _branch_off(daemon, write, checkpoint, *origin)
            if origin:
                await _recount(daemon, checkpoint)
                daemon.publish("changed", project=checkpoint.project, id=checkpoint.id)


async def _recount(daemon: "Daemon", before_moving: Checkpoint) -> None:
    """An agent's rewind leaves files behind, which are now changes since the new parent."""
    reader = daemon.reader
    moved = reader.get(Checkpoint, before_moving.id)
    parent = reader.find(Checkpoint, moved.parent)
    if moved.parent == before_moving.parent or not (parent and moved.snapshot):
        return
    store = await daemon.stations.store(moved.project)
    differences, counts = await asyncio.to_thread(tally, store, parent.snapshot, moved.snapshot)
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.seq > ? AND c.seq <= ? AND +c.folder = ? ORDER BY c.seq"""
    latest = {c.path: c for c in reader.query(Change, sql, parent.seq, moved.seq, moved.folder)}
    changes = [
        replace(latest[each.path], checkpoint=moved.id, status=status_of(each))
        for each in differences
        if each.path in latest
    ]
    async with daemon.writer.transaction() as write:
        await write.execute("DELETE FROM changes WHERE checkpoint = ?", moved.id)
        await write.insert(*changes)
        await write.update(Checkpoint, moved.id, **counts)


def _messages_from(daemon: "Daemon", conversation: str, offset: int) -> list[Message]:
    sql = """SELECT min(start) FROM (
                 SELECT start FROM messages WHERE conversation = ? AND subagent IS NULL
                 AND start < ? ORDER BY start DESC LIMIT ?)"""
    start = daemon.reader.value(sql, conversation, offset, MESSAGES_BEFORE_HOOK)
    return messages_between(daemon.reader, conversation, start or 0, END)


def _rewound_to(reader: Reader, prompt: Checkpoint, place: Place) -> tuple[str, int] | None:
    """The conversation and position that the agent's own rewind led to, just before a prompt."""
    if prompt.kind is not Kind.PROMPT or prompt.conversation is None or not place.final:
        return None
    if place.rewound:
        return prompt.conversation, place.position
    # Some agents rewind by going on in a new file, which lacks the prompts that were taken back.
    current = reader.get(Conversation, prompt.conversation)
    namesakes = "SELECT id FROM conversations WHERE native_id = ? AND agent = ?"
    where = f"conversation IN ({namesakes}) AND seq < ? ORDER BY seq DESC"
    previous = reader.first_where(Checkpoint, where, current.native_id, current.agent, prompt.seq)
    if previous is None or previous.conversation == current.id:
        return None
    kept = {message.id for message in messages_between(reader, current.id, 0, END)}
    for message in messages_at(reader, previous):
        if message.role is Role.PROMPT and message.id not in kept:
            where = f'id = ? AND "end" > 0 AND conversation IN ({namesakes}) ORDER BY seq DESC'
            written = reader.first_where(
                Message, where, message.id, current.native_id, current.agent
            )
            return (written.conversation, written.start) if written else None
    return None


async def _branch_off(
    daemon: "Daemon", write: Transaction, prompt: Checkpoint, conversation: str, position: int
) -> None:
    """Move a prompt, and what has followed it, to the point that the agent rewound to."""
    reader = daemon.reader
    # Records that hold no message can lie between a turn's end and the next prompt.
    said = """SELECT coalesce(min(start), ?2) FROM messages
              WHERE conversation = ?1 AND subagent IS NULL AND start >= ?2"""
    limit = reader.value(said, conversation, position)
    earlier = "conversation = ? AND seq < ? AND position <= ?"
    where = f"{earlier} ORDER BY kind = 'prompt', position DESC, seq DESC"
    parent = reader.first_where(Checkpoint, where, conversation, prompt.seq, limit)
    old = reader.first(Branch, project=prompt.project, name=prompt.branch)
    if parent is None or old is None or parent.id == prompt.parent:
        return
    await write.update(Checkpoint, prompt.id, parent=parent.id)
    same_branch = "UPDATE branches SET {} = ? WHERE project = ? AND name = ?"
    if old.parent == prompt.parent:
        await write.execute(same_branch.format("parent"), parent.id, old.project, old.name)
        return
    name = new_branch_name(reader, prompt.project)
    await write.insert(Branch(project=old.project, name=name, parent=parent.id, tip=old.tip))
    await write.execute(same_branch.format("tip"), prompt.parent, old.project, old.name)
    await write.execute(
        "UPDATE checkpoints SET branch = ? WHERE project = ? AND branch = ? AND seq >= ?",
        *(name, old.project, old.name, prompt.seq),
    )
