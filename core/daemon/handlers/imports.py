"""The request to bring in the transcripts that agents already have."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ...agents.base import Provenance
from ...agents.past import PastFile, opening_messages, past_files, recognise
from ...agents.registry import adapter
from ...model.errors import RefusedError
from ...model.records import Conversation, Folder, Import, Role, Session, new_id
from ...model.reports import Imported, Progress, Skipped
from ...workspace.known_roots import root_for
from ..intake.importing import TranscriptImport
from ..methods import Call, method
from ..recording.transcripts import prepared

UNFINISHED = -1

_REPLACE = """(path) DO UPDATE
    SET conversation = excluded.conversation, size = excluded.size, modified = excluded.modified"""
_one_at_a_time = asyncio.Lock()


@dataclass
class _Found:
    path: Path
    agent: str
    provenance: Provenance
    named: bool
    """The user gave its path."""
    side_files: dict[str, Path] = field(default_factory=dict)


@method
async def import_transcripts(call: Call, paths: list[str], env: dict[str, str]) -> Imported:
    async with _one_at_a_time, call.daemon.writer.in_bulk():
        importer = _Importer(call)
        found = await asyncio.to_thread(importer.survey, [Path(path) for path in paths], env)
        for done, each in enumerate(found):
            call.progress(Progress("Importing transcripts", done, len(found)))
            try:
                await importer.read(each)
            except (OSError, RefusedError) as error:
                importer.skip(each.path, error)
    call.daemon.publish("session")
    return Imported(
        tuple(importer.sessions), tuple(importer.skipped), importer.unchanged, importer.damaged
    )


class _Importer:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._daemon = call.daemon
        self._stamps: dict[Path, tuple[int, int]] = {}
        self.sessions: dict[str, None] = {}
        self.skipped: list[Skipped] = []
        self.unchanged = 0
        self.damaged = 0

    def skip(self, path: Path, cause: Exception | str) -> None:
        reason = cause.strerror if isinstance(cause, OSError) else None
        self.skipped.append(Skipped(str(path), reason or str(cause)))

    def survey(self, paths: list[Path], env: dict[str, str]) -> list[_Found]:
        """What is new or has changed. The oldest is first, so a fork comes after its original."""
        known = {each.path: (each.size, each.modified) for each in self._daemon.reader.all(Import)}
        files, changed = list(dict.fromkeys(past_files(paths, env))), []
        for file in files:
            try:
                status = file.path.stat()
            except OSError as error:
                self.skip(file.path, error)
                continue
            self._stamps[file.path] = status.st_size, status.st_mtime_ns
            if known.get(str(file.path)) == self._stamps[file.path]:
                self.unchanged += 1
            else:
                changed.append(file)
        found = list(filter(None, map(self._identify, changed)))
        self._attach_side_files(found, files)
        sessions = [each for each in found if not each.provenance.side_file]
        return sorted(sessions, key=lambda each: self._stamps[each.path][1])

    def _identify(self, file: PastFile) -> _Found | None:
        try:
            agent = file.agent or recognise(file.path)
            if agent and (provenance := adapter(agent).provenance(file.path)):
                return _Found(file.path, agent, provenance, named=file.agent is None)
            self.skip(file.path, "it holds no conversation of a known agent, as JSON in UTF-8")
        except OSError as error:
            self.skip(file.path, error)
        return None

    def _attach_side_files(self, found: list[_Found], files: list[PastFile]) -> None:
        """Some agents keep a subagent's transcript among those of sessions."""
        loose: dict[Path, dict[str, Path]] = defaultdict(dict)
        for each in found:
            if each.provenance.side_file:
                path, name = each.provenance.side_file
                loose[path][name] = each.path
        sessions = {each.path: each for each in found}
        for path, side_files in loose.items():
            listed = next((file for file in files if file.path == path), None)
            owner = sessions.get(path) or (self._identify(listed) if listed else None)
            if owner is None:
                for side_file in side_files.values():
                    self.skip(side_file, "it is a subagent's, and its session is not here")
                continue
            owner.side_files = side_files
            if path not in sessions:
                found.append(owner)

    async def read(self, found: _Found) -> None:
        daemon, native_id = self._daemon, found.provenance.native_id
        reader, path = daemon.reader, str(found.path)
        where = "native_id = ? AND agent = ? ORDER BY path = ? DESC, rowid DESC"
        known = reader.first_where(Conversation, where, native_id, found.agent, path)
        if known and self._is_recorded(known):
            await self._note(found, None)
            self.unchanged += 1
            return
        if known:
            folder = reader.get(Folder, reader.get(Session, known.session).folder)
        else:
            folder = await daemon.stations.folder_for_history(self._root(found))
        conversation = known
        if known and known.path != path:
            # Otherwise it goes on from the first file, as a session of Codex's can.
            is_copy = await asyncio.to_thread(self._is_copy, found, known)
            conversation = replace(known, path=path) if is_copy else None
        conversation = conversation or Conversation(
            id=new_id(),
            session=known.session if known else new_id(),
            agent=found.agent,
            native_id=native_id,
            path=path,
        )
        begun = Import(path=path, conversation=conversation.id, size=UNFINISHED, modified=0)
        await daemon.writer.insert(begun, on_conflict=_REPLACE)
        job = TranscriptImport(daemon, folder, conversation, found.side_files)
        if await job.run():
            self.sessions[conversation.session] = None
        else:
            await self._drop_if_empty(conversation.session)
            self.skip(found.path, "it holds no prompt")
        self.damaged += job.damaged
        await self._note(found, conversation.id)
        daemon.publish("changed", project=folder.project)

    def _is_copy(self, found: _Found, known: Conversation) -> bool:
        if Path(known.path or "").name == found.path.name:
            return True
        sql = """SELECT 1 FROM messages WHERE conversation = ? AND role = 'prompt' AND text = ?
                 AND at IS ?"""
        first = next(
            (m for m in opening_messages(found.agent, found.path) if m.role is Role.PROMPT), None
        )
        return bool(
            first
            and self._daemon.reader.value(sql, known.id, prepared(first, "", None).text, first.at)
        )

    def _is_recorded(self, conversation: Conversation) -> bool:
        """It came through hooks or a bundle, or was imported and has since been resumed."""
        reader = self._daemon.reader
        with_files = "SELECT 1 FROM checkpoints WHERE conversation = ? AND snapshot IS NOT NULL"
        return bool(
            conversation.pid
            or not reader.first(Import, conversation=conversation.id)
            or reader.value(f"{with_files} LIMIT 1", conversation.id)
        )

    def _root(self, found: _Found) -> Path:
        cwd = found.provenance.cwd
        if cwd is None or not cwd.is_absolute() or (found.named and not cwd.is_dir()):
            return self._call.root
        return root_for(self._daemon.reader, cwd.resolve())

    async def _drop_if_empty(self, session: str) -> None:
        async with self._daemon.writer.transaction() as write:
            await write.execute(
                """DELETE FROM sessions WHERE id = ?1
                   AND NOT EXISTS (SELECT 1 FROM runs WHERE session = ?1)
                   AND NOT EXISTS (SELECT 1 FROM model_calls WHERE session = ?1)""",
                session,
            )

    async def _note(self, found: _Found, conversation: str | None) -> None:
        rows = [
            Import(path=str(path), conversation=conversation, size=size, modified=modified)
            for path in (found.path, *found.side_files.values())
            for size, modified in [self._stamps[path]]
        ]
        await self._daemon.writer.insert(*rows, on_conflict=_REPLACE)
