"""Importing an agent's existing transcript into a session. It is streamed, and can be rerun."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from ...agents.parsing import Parsed
from ...agents.registry import adapter
from ...db import transcripts
from ...db.checkpoints import latest_seq
from ...db.conversations import main_message_ids
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...db.transcripts import MAIN_FILE
from ...engine.checkpoints import LABEL_LIMIT
from ...engine.counts import Counts
from ...engine.recording.transcripts import PIECE, Cursor, prepared
from ...engine.transitions import TITLE_LIMIT
from ...engine.writer import Command
from ...lifecycle.session import NEW_SESSION
from ...model.encoded import ContextCache
from ...model.errors import RefusedError
from ...model.records import (
    Branch,
    Change,
    Checkpoint,
    Chunk,
    Conversation,
    Folder,
    Kind,
    Message,
    Run,
    Session,
    Status,
    short,
)
from ...model.states import RunState
from ...text import one_line
from .imported_turns import Turn, Turns

SideFiles = Mapping[str, Path]


class TranscriptImport:
    def __init__(
        self, reader: Reader, folder: Folder, conversation: Conversation, side_files: SideFiles
    ) -> None:
        assert conversation.path is not None
        self._reader = reader
        self._folder = folder
        self._conversation = conversation
        self._adapter = adapter(conversation.agent)
        self._path = Path(conversation.path)
        self._side_files = {**side_files, **self._adapter.side_files(self._path)}
        modified = self._path.stat().st_mtime
        self._turns = Turns(conversation.id, conversation.agent, folder.root, modified)
        self.damaged = 0

    @property
    def has_prompt(self) -> bool:
        """Once `writes` has ended. Without a prompt, the session is there only for its cost."""
        return bool(self._turns.turns)

    def writes(self) -> Iterator[Command[None]]:
        """The commands that store the transcript, in order. Iterating reads and parses it."""
        began = self._turns.dated(None)
        session = Session(
            id=self._conversation.session,
            project=self._folder.project,
            folder=self._folder.id,
            agent=self._conversation.agent,
            state=NEW_SESSION.state,
            created_at=began,
            updated_at=began,
            conversation=self._conversation.id,
        )
        if (rewritten := self._is_rewritten()) and self._lacks_messages():
            raise RefusedError("it lacks messages of the copy that was imported before")

        def begin(tx: Transaction) -> None:
            for kind in (Chunk, Message) if rewritten else ():
                tx.delete(kind, conversation=self._conversation.id)
            tx.insert_new(session)
            tx.insert_new(self._conversation)

        yield begin
        for name in (MAIN_FILE, *self._side_files):
            stored = transcripts.stored_size(self._reader, self._conversation.id, name)
            yield from self._pieces(name, 0 if rewritten else stored)
        yield self._write_turns

    def _open(self, name: str) -> BinaryIO:
        return self._side_files[name].open("rb") if name else self._adapter.open_past(self._path)

    def _is_rewritten(self) -> bool:
        with self._open(MAIN_FILE) as file:
            stored = transcripts.pieces(self._reader, self._conversation.id)
            return any(file.read(len(data)) != data for _, data in stored)

    def _lacks_messages(self) -> bool:
        wanted = main_message_ids(self._reader, self._conversation.id)
        for _, _, parsed in self._read(MAIN_FILE):
            wanted.difference_update(message.id for message in parsed.messages)
        return bool(wanted)

    def _read(self, name: str) -> Iterator[tuple[int, bytes, Parsed]]:
        """Each piece of a file, with its offset and what it holds."""

        def read_side_file(name: str) -> bytes:
            with suppress(KeyError, OSError):
                return self._side_files[name].read_bytes()
            return b""

        cursor = Cursor(self._adapter.parser(name or None, read_side_file))
        with self._open(name) as file:
            while data := file.read(PIECE):
                start, parsed = cursor.size, cursor.feed(data)
                if len(data) < PIECE:
                    cursor.finish(parsed)
                yield start, data, parsed

    def _pieces(self, name: str, stored: int) -> Iterator[Command[None]]:
        """The whole file is parsed, to build its turns, but only the new part is written."""
        identifier, session = self._conversation.id, self._conversation.session
        take, run_at = self._turns.take, self._turns.run_at
        for start, data, parsed in self._read(name):
            self.damaged += parsed.damaged
            messages = [prepared(each, identifier, take(each)) for each in parsed.messages]
            calls = [replace(call, session=session, run=run_at(call.at)) for call in parsed.calls]
            if start + len(data) > stored:
                skip = max(stored - start, 0)
                chunk = transcripts.pack(identifier, name, start + skip, data[skip:])
                yield partial(transcripts.add_piece, chunk=chunk, messages=messages, calls=calls)

    def _write_turns(self, tx: Transaction) -> None:
        turns, session = self._turns.turns, self._conversation.session
        tx.update(Conversation, self._conversation.id, damaged=self.damaged)
        if not turns:
            return
        runs = list(map(self._run, turns))
        checkpoints, branches = self._tree(tx, runs)
        tx.upsert(*runs, update=["ended_at"])
        tx.upsert(*checkpoints, update=["position", *Counts.__annotations__])
        tx.upsert(*branches, update=["tip"])
        changes = [
            Change(checkpoint=self._id(turn, Kind.TURN), path=path, status=status, author=session)
            for turn in turns
            for path, status in _files(turn).items()
            if not path.startswith(("/", "../"))
        ]
        tx.insert_new(*changes)
        tx.update(Conversation, self._conversation.id, tip=checkpoints[-1].id)
        title = tx.get(Session, session).title or one_line(runs[0].prompt[:TITLE_LIMIT])
        began, ended = runs[0].created_at, runs[-1].ended_at
        tx.update(Session, session, created_at=began, updated_at=ended, title=title)
        tx.delete(ContextCache, session=session)

    def _id(self, turn: Turn, kind: Kind) -> str:
        return self._turns.derived_id(turn.run, kind)

    def _run(self, turn: Turn) -> Run:
        began = self._turns.dated(turn.began)
        return Run(
            id=turn.run,
            session=self._conversation.session,
            task=turn.run,
            state=RunState.DONE,
            prompt=turn.prompt,
            created_at=began,
            started_at=began,
            ended_at=self._turns.dated(turn.ended),
        )

    def _tree(self, reader: Reader, runs: list[Run]) -> tuple[list[Checkpoint], list[Branch]]:
        """A line of checkpoints with no files, which branches where the agent was rewound."""
        project, seq = self._folder.project, latest_seq(reader)
        known = {c.id: c for c in reader.all(Checkpoint, conversation=self._conversation.id)}
        checkpoints: list[Checkpoint] = []
        branches: dict[str, Branch] = {}
        for turn, run in zip(self._turns.turns, runs, strict=True):
            for kind in (Kind.PROMPT, Kind.TURN):
                identifier, parent = self._id(turn, kind), checkpoints[-1] if checkpoints else None
                position = turn.end if kind is Kind.TURN else turn.start
                if kind is Kind.PROMPT and turn.follows is not None:
                    position = turn.follows
                    earlier = (c for c in checkpoints[::-1] if (c.position or 0) <= position)
                    parent = next((c for c in earlier if c.kind is Kind.TURN), None)
                if identifier in known:
                    name = known[identifier].branch
                else:
                    line = self._extend(branches, parent, identifier)
                    branches[line.name], name = line, line.name
                seq += 1
                checkpoint = Checkpoint(
                    id=identifier,
                    seq=seq,
                    project=project,
                    folder=self._folder.id,
                    parent=parent.id if parent else None,
                    session=run.session,
                    branch=name,
                    kind=kind,
                    label=turn.prompt[:LABEL_LIMIT],
                    created_at=(kind is Kind.TURN and run.ended_at) or run.created_at,
                    snapshot=None,
                    run=run.id,
                    conversation=self._conversation.id,
                    position=position,
                    compacted=turn.compacted and kind is Kind.PROMPT,
                    **(_counts(turn) if kind is Kind.TURN else {}),
                )
                checkpoints.append(checkpoint)
        return checkpoints, list(branches.values())

    def _extend(self, made: dict[str, Branch], parent: Checkpoint | None, child: str) -> Branch:
        project = self._folder.project
        if parent:
            name = parent.branch
            line = made.get(name) or self._reader.first(Branch, project=project, name=name)
            if line and line.tip == parent.id:
                return replace(line, tip=child)
        name = f"imported-{short(child)}"
        return Branch(project=project, name=name, parent=parent.id if parent else None, tip=child)


def _files(turn: Turn) -> dict[str, Status]:
    return {path: status for edits in turn.edits.values() for path, status, _, _ in edits}


def _counts(turn: Turn) -> dict[str, Any]:
    edits, files = [edit for call in turn.edits.values() for edit in call], _files(turn)
    return {
        "files_changed": len(files),
        "files_deleted": list(files.values()).count(Status.REMOVED),
        "lines_added": sum(edit[2] for edit in edits),
        "lines_removed": sum(edit[3] for edit in edits),
    }
