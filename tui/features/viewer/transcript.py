"""Arranging a conversation's messages: calls with their results, and subagents' messages."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from turntree.core.api import Project, browsing
from turntree.core.model.records import Checkpoint, Message, Role

from ...widgets.conversation.entries import Entry, Rule
from ...widgets.pager import Block, Source
from ...widgets.pager.document import LAST

EARLIER = "rule: earlier"
_ADDED = "rule: added"
_MAX_DEPTH = 8
_COMPACT = (Role.CALL, Role.THINKING, Role.RESULT)


class Transcript(Source):
    def __init__(
        self, project: Project, checkpoint: Checkpoint, unfolded: set[str], window: int | None
    ) -> None:
        self._project, self._checkpoint = project, checkpoint
        self.unfolded = unfolded
        self.unfold_all = False
        """If set, `unfolded` lists the entries that are folded instead."""
        self.open_at_end = False
        self.read(window)

    def read(self, window: int | None) -> None:
        self.excerpt = browsing.excerpt(self._project, self._checkpoint, window)

    def blocks(self) -> list[Block]:
        excerpt = self.excerpt
        entries = list(self._entries(excerpt.messages, 0, excerpt.added))
        later = list(self._entries(excerpt.later, 0, set()))
        for entry, following in pairwise((*entries, *later)):
            compact = entry.message.role in _COMPACT and following.message.role in _COMPACT
            entry.spaced = not following.depth
            entry.spaced &= not compact or entry.unfolded or bool(entry.depth)
        blocks: list[Block] = list(entries)
        first = next((index for index, entry in enumerate(entries) if entry.marked), None)
        if first is not None:
            blocks.insert(first, Rule(_ADDED, "this checkpoint", marked=True))
        if excerpt.window:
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
                message = replace(message, text=message.text.removeprefix(self.excerpt.root))
            entry = Entry(message, result, depth, unfolded=self._is_unfolded(message.id))
            entry.marked = message.id in added or bool(result and result.id in added)
            opened = entry.unfolded and depth < _MAX_DEPTH
            inner = browsing.subagent_messages(self._project, message) if opened else []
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
