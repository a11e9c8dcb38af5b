"""The stretch of a conversation that is on show, and which of it a checkpoint added."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from turntree.core.db.messages import (
    END,
    messages_at,
    messages_between,
    subagent_messages,
    with_unannounced_subagents,
)
from turntree.core.db.reader import Reader
from turntree.core.model.records import Checkpoint, Conversation, Folder, Message, Role

from ..pager import Block, Source
from ..pager.document import LAST
from .entries import Entry, Rule

WINDOW = 200
"""How many messages are read at first. More come as the reader nears the top."""

EARLIER = "rule: earlier"
_ADDED = "rule: added"
_MAX_DEPTH = 8
_COMPACT = (Role.CALL, Role.THINKING, Role.RESULT)


class Transcript(Source):
    def __init__(
        self, reader: Reader, checkpoint: Checkpoint, unfolded: set[str], window: int | None
    ) -> None:
        self._reader = reader
        self._checkpoint = checkpoint
        folder = reader.find(Folder, checkpoint.folder)
        self._root = f"{folder.root}/" if folder else ""
        self.unfolded = unfolded
        self.unfold_all = False
        """If set, `unfolded` holds the exceptions."""
        self.open_at_end = False
        self.read(window)

    def read(self, window: int | None) -> None:
        """Read this many of the latest messages, or more if the checkpoint added more."""
        known = self._last_known()
        while True:
            messages = messages_at(self._reader, self._checkpoint, window)
            ids = [message.id for message in messages]
            if window is None or len(messages) < window or known in ids or window >= 16 * WINDOW:
                break
            window *= 4
        self.window = window if window == len(messages) else None
        """None once there is nothing earlier."""
        self.messages = with_unannounced_subagents(self._reader, messages)
        self.later = self._later()
        ids = [message.id for message in self.messages]
        self._first_added = ids.index(known) + 1 if known in ids else 0

    def _last_known(self) -> str | None:
        """The last message that the checkpoint before this one had."""
        this = self._checkpoint
        before = self._reader.first_where(
            Checkpoint,
            "id = ? AND session = ? AND conversation NOT NULL",
            this.parent,
            this.session,
        ) or self._reader.first_where(
            Checkpoint,
            "conversation = ? AND seq < ? ORDER BY seq DESC",
            this.conversation,
            this.seq,
        )
        last = messages_at(self._reader, before, 1) if before else []
        return last[0].id if last else None

    def _later(self) -> list[Message]:
        """What has been said since, where no checkpoint holds it yet."""
        this = self._checkpoint
        at_tip = self._reader.first(Conversation, id=this.conversation, tip=this.id)
        if at_tip is None or this.position is None:
            return []
        return messages_between(self._reader, at_tip.id, this.position, END)

    def blocks(self) -> list[Block]:
        added = {message.id for message in self.messages[self._first_added :]}
        entries = list(self._entries(self.messages, 0, added))
        later = list(self._entries(self.later, 0, set()))
        for entry, following in pairwise((*entries, *later)):
            compact = entry.message.role in _COMPACT and following.message.role in _COMPACT
            entry.spaced = not following.depth
            entry.spaced &= not compact or entry.unfolded or bool(entry.depth)
        blocks: list[Block] = list(entries)
        first = next((index for index, entry in enumerate(entries) if entry.marked), None)
        if first is not None:
            blocks.insert(first, Rule(_ADDED, "this checkpoint", marked=True))
        if self.window:
            blocks.insert(0, Rule(EARLIER, "earlier messages"))
        if later:
            blocks += [Rule("rule: later", "since then"), *later]
        self.start = (blocks[-1].key, LAST) if first is None or self.open_at_end else (_ADDED, 0)
        return blocks

    def _entries(self, messages: Sequence[Message], depth: int, added: set[str]) -> Iterator[Entry]:
        calls = {each.call for each in messages if each.role is Role.CALL and each.call}
        results = {each.call: each for each in messages if each.role is Role.RESULT}
        for message in messages:
            if message.role is Role.RESULT and message.call in calls:
                continue
            result = None
            if message.role is Role.CALL:
                result = results.get(message.call)
                message = replace(message, text=message.text.removeprefix(self._root))
            entry = Entry(message, result, depth, unfolded=self._is_unfolded(message.id))
            entry.marked = message.id in added or bool(result and result.id in added)
            inner = (
                entry.unfolded and depth < _MAX_DEPTH and subagent_messages(self._reader, message)
            )
            entry.delegated = bool(inner)
            yield entry
            if inner:
                marked = {each.id for each in inner} if entry.marked else set()
                yield from self._entries(inner, depth + 1, marked)
                if result:
                    unfolded = self._is_unfolded(result.id)
                    yield Entry(result, None, depth + 1, entry.marked, unfolded)

    def _is_unfolded(self, id: str) -> bool:
        return (id in self.unfolded) != self.unfold_all
