"""Copies agents' transcripts into the store as they grow, and reads the new part."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...agents.base import Parsed, TranscriptParser
from ...agents.registry import adapter
from ...db import transcripts
from ...db.transcripts import MAIN_FILE
from ...db.writer import Transaction
from ...model.records import Chunk, Conversation, Message, ModelCall, Role, Session, new_id
from .attendance import Attendee
from .placement import place_checkpoints

if TYPE_CHECKING:
    from ..services import Daemon

PIECE = 2 * 1024 * 1024
TAIL = 256
TEXT_LIMIT = 20_000
RESULT_LIMIT = 4_000

_NEWER_MESSAGE = """(id, conversation) DO UPDATE SET text = excluded.text, "end" = excluded."end",
    arguments = excluded.arguments, failed = excluded.failed"""
# A reply is written in parts with growing counts, copied into forks, and priced afterwards.
_BETTER_KNOWN = """(id) DO UPDATE SET input = excluded.input, output = excluded.output,
    cache_read = excluded.cache_read, cache_write = excluded.cache_write,
    cost_usd = excluded.cost_usd, estimated = excluded.estimated
    WHERE excluded.output > output OR (excluded.output = output
        AND excluded.cost_usd IS NOT NULL AND (cost_usd IS NULL OR estimated))"""


@dataclass
class Cursor:
    """How far one file of a transcript has been stored and parsed."""

    parser: TranscriptParser
    size: int = 0
    tail: bytes = b""
    unfinished: bytes = b""
    """The start of a line whose end has not been written yet."""

    def feed(self, data: bytes) -> Parsed:
        offset = self.size - len(self.unfinished)
        self.size += len(data)
        self.tail = (self.tail + data[-TAIL:])[-TAIL:]
        lines, newline, self.unfinished = (self.unfinished + data).rpartition(b"\n")
        return self.parser.feed(lines + newline, offset) if newline else Parsed()

    def finish(self, parsed: Parsed) -> None:
        """At the end of a file that nobody is writing, add its last line although it has no end."""
        last = self.parser.feed(self.unfinished, self.size - len(self.unfinished))
        parsed.messages += last.messages
        parsed.calls += last.calls
        parsed.damaged += last.damaged

    def continues_in(self, path: Path) -> bool:
        """Whether the file still begins with what we have. If it cannot be read, assume so."""
        if not self.tail:
            return True
        with suppress(OSError), path.open("rb") as file:
            return os.pread(file.fileno(), len(self.tail), self.size - len(self.tail)) == self.tail
        return True


class Transcripts:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._cursors: defaultdict[str, dict[str, Cursor]] = defaultdict(dict)
        self._lock = asyncio.Lock()

    def behind(self, attendee: Attendee) -> bool:
        cursors = self._cursors.get(attendee.conversation, {})
        for name, path in _files(attendee).items():
            with suppress(OSError):
                if path.stat().st_size != (cursors[name].size if name in cursors else 0):
                    return True
        return False

    def forget(self, conversation: str) -> None:
        self._cursors.pop(conversation, None)

    async def follow(self, attendee: Attendee) -> None:
        """If the agent has rewritten its transcript, or moved to another, start a new copy."""
        if attendee.transcript is None:
            return
        daemon = self._daemon
        async with self._lock:
            known = daemon.reader.get(Conversation, attendee.conversation)
            path = str(attendee.transcript)
            cursor = await self._cursor(attendee, MAIN_FILE)
            if not cursor.continues_in(attendee.transcript):
                successor = replace(known, id=new_id(), path=path, damaged=0)
                async with daemon.writer.transaction() as write:
                    await write.insert(successor)
                    await write.update(Conversation, known.id, pid=None, background=False)
                    await write.update(Session, known.session, conversation=successor.id)
                self.forget(known.id)
                attendee.conversation = successor.id
            elif known.path != path:
                await daemon.writer.update(Conversation, known.id, path=path)

    async def copy(self, attendee: Attendee, until: int | None = None) -> None:
        """Store what is new, in the main file only as far as `until`."""
        await self.follow(attendee)
        async with self._lock:
            grown = False
            for name, path in _files(attendee).items():
                grown |= await self._copy_file(attendee, name, path, None if name else until)
            await place_checkpoints(self._daemon, attendee.conversation)
        if grown:
            session = self._daemon.reader.get(Session, attendee.session)
            self._daemon.publish(
                "conversation",
                project=session.project,
                session=session.id,
                id=attendee.conversation,
            )

    async def _copy_file(
        self, attendee: Attendee, name: str, path: Path, until: int | None
    ) -> bool:
        conversation = attendee.conversation
        cursor = await self._cursor(attendee, name)
        try:
            size = path.stat().st_size if until is None else min(until, path.stat().st_size)
        except FileNotFoundError:
            return False
        if name == MAIN_FILE:
            size = min([size, *attendee.fences[:1]])

        def read() -> tuple[Chunk, Parsed] | None:
            start = cursor.size
            with path.open("rb") as file:
                data = os.pread(file.fileno(), min(PIECE, size - start), start)
            if not data:
                return None
            return transcripts.pack(conversation, name, start, data), cursor.feed(data)

        began = cursor.size
        try:
            while cursor.size < size and (piece := await asyncio.to_thread(read)):
                await self._store(attendee, *piece)
        except BaseException:
            del self._cursors[conversation][name]  # it is ahead of the store
            raise
        return cursor.size > began

    async def _store(self, attendee: Attendee, chunk: Chunk, parsed: Parsed) -> None:
        daemon, conversation = self._daemon, chunk.conversation
        run = daemon.interpreter.latest_run(attendee.session)
        run_id = run.id if run else None
        messages = [prepared(message, conversation, run_id) for message in parsed.messages]
        calls = [replace(call, session=attendee.session, run=run_id) for call in parsed.calls]
        first = messages[0] if messages and chunk.start == 0 and not chunk.file else None
        origin = first and daemon.reader.value(
            """SELECT session FROM messages m JOIN conversations c ON c.id = m.conversation
               WHERE m.id = ? AND session != ? ORDER BY m.seq DESC""",
            *(first.id, attendee.session),
        )
        async with daemon.writer.transaction() as write:
            await write_piece(write, chunk, messages, calls)
            if parsed.damaged:
                sql = "UPDATE conversations SET damaged = damaged + ? WHERE id = ?"
                await write.execute(sql, parsed.damaged, conversation)
            if origin:
                sql = "UPDATE sessions SET forked_from = ? WHERE id = ? AND forked_from IS NULL"
                await write.execute(sql, origin, attendee.session)
        attendee.progress.read(parsed, chunk.file == MAIN_FILE)

    async def _cursor(self, attendee: Attendee, name: str) -> Cursor:
        conversation, reader = attendee.conversation, self._daemon.reader

        def read_side_file(other: str) -> bytes:
            with suppress(KeyError, OSError):
                return _files(attendee)[other].read_bytes()
            return transcripts.read(reader, conversation, other)

        def replay() -> Cursor:
            cursor = Cursor(adapter(attendee.agent).parser(name or None, read_side_file))
            for _, data in transcripts.pieces(reader, conversation, name):
                cursor.feed(data)
            return cursor

        if name not in self._cursors[conversation]:
            self._cursors[conversation][name] = await asyncio.to_thread(replay)
        return self._cursors[conversation][name]


def _files(attendee: Attendee) -> dict[str, Path]:
    if attendee.transcript is None:
        return {}
    side_files = adapter(attendee.agent).side_files(attendee.transcript)
    return {MAIN_FILE: attendee.transcript, **side_files}


def prepared(message: Message, conversation: str, run: str | None) -> Message:
    """A message as its row holds it. The stored transcript has a long text whole."""
    text, limit = message.text, RESULT_LIMIT if message.role is Role.RESULT else TEXT_LIMIT
    if len(text) > limit:
        text = f"{text[:limit]}\n[{len(text) - limit:,} more characters]"
    return replace(message, conversation=conversation, text=text, run=run)


async def write_piece(
    write: Transaction, chunk: Chunk, messages: Sequence[Message], calls: Sequence[ModelCall]
) -> None:
    await write.insert(chunk)
    await write.insert(*messages, on_conflict=_NEWER_MESSAGE)
    await write.insert(*calls, on_conflict=_BETTER_KNOWN)
