"""The history of one file, and who wrote each of its lines. Both follow renames."""

from collections.abc import Iterator

from ...db.changes import changed_paths, changes_to
from ...db.checkpoints import files_of, lineage
from ...db.reader import Reader
from ...db.runs import prompt_at
from ...model.authors import OUTSIDE, TURNTREE
from ...model.blame import BlamedLine, Origin, Revision
from ...model.errors import NotFoundError, RefusedError
from ...model.files import EntryKind
from ...model.records import Checkpoint, Status, short
from ...objects.diff import HUGE, content, file_changes, is_binary, quick_edits, split_lines
from ...objects.snapshots import blob_at, entry_at
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.names import EXACT, Folding
from ...workspace.spelling import in_snapshot


def revisions(reader: Reader, store: ObjectStore, tip: Checkpoint, path: str) -> Iterator[Revision]:
    """The changes to a path in a checkpoint's ancestry, latest first."""
    last_seqs, last = lineage(reader, tip), tip.seq
    while True:
        for revision in changes_to(reader, tip.project, path, last):
            if revision.seq > last_seqs.get(revision.branch, -1):
                continue
            if revision.agent and revision.prompt is None:
                revision.prompt = prompt_at(reader, revision.author, revision.created_at)
            if revision.status is Status.ADDED:
                revision.old_path = _source(store, revision.previous, revision.snapshot, path)
            if revision.old_path:
                revision.status = Status.RENAMED
                yield revision
                path, last = revision.old_path, revision.seq - 1
                break
            yield revision
        else:
            return


def file_history(
    reader: Reader, store: ObjectStore, tip: Checkpoint, path: str, folding: Folding = EXACT
) -> list[Revision]:
    path = in_snapshot(store, files_of(tip), path, folding) if tip.snapshot else path
    if folding != EXACT and not (tip.snapshot and entry_at(store, tip.snapshot, path)):
        changed = changed_paths(reader, tip.project)
        path = next((each for each in changed if folding.match(path, [each])), path)
    found = list(revisions(reader, store, tip, path))
    if not (found or entry_at(store, files_of(tip), path)):
        raise NotFoundError(f"No checkpoint up to {short(tip.id)} holds '{legible_name(path)}'.")
    return found


def blame(
    reader: Reader,
    store: ObjectStore,
    tip: Checkpoint,
    path: str,
    now: str | None = None,
    folding: Folding = EXACT,
) -> list[BlamedLine]:
    """Blame the file at `tip`, or in the later snapshot `now`."""
    path = in_snapshot(store, now or files_of(tip), path, folding)
    trace = _Trace(store, now or files_of(tip), path)
    path = trace.back_to(files_of(tip), path, Origin.UNSAVED, None, renamed=True)
    for revision in revisions(reader, store, tip, path):
        if not (revision.snapshot and (revision.base or revision.previous)):
            break  # its files were thinned, so who wrote the remaining lines is no longer known
        origin = {OUTSIDE: Origin.OUTSIDE, TURNTREE: Origin.TURNTREE}.get(revision.author)
        if origin is None and revision.base != revision.previous:
            # Changes made before the step began are not the step's own.
            renamed = revision.old_path is not None
            path = trace.back_to(revision.base, path, Origin.AGENT, revision, renamed)
            origin = Origin.OUTSIDE
        path = revision.old_path or revision.path
        trace.back_to(revision.previous or revision.base, path, origin or Origin.AGENT, revision)
        if not (trace.open and revision.previous):
            break
    return trace.lines()


def _source(store: ObjectStore, old: str | None, new: str | None, path: str) -> str | None:
    changes = file_changes(store, old, new) if old and new else ()
    return next((change.old_path for change in changes if change.path == path), None)


class _Trace:
    """Traces a file's lines back through its versions to where each was added."""

    def __init__(self, store: ObjectStore, snapshot: str, path: str) -> None:
        entry, name = entry_at(store, snapshot, path), legible_name(path)
        if entry is None:
            raise NotFoundError(
                f"There is no recorded file '{name}'.", "`turntree history` finds deleted files."
            )
        if entry.kind is EntryKind.FOLDER:
            raise RefusedError(f"'{name}' is a folder.")
        self._store, self._snapshot, self._blob = store, snapshot, entry.blob
        self._data = content(store, entry)
        if is_binary(self._data) or len(self._data) > HUGE:
            raise RefusedError(f"'{name}' is binary, or over {HUGE >> 20} MB.")
        self._final = split_lines(self._data)
        self._found: dict[int, tuple[Origin, Revision | None]] = {}
        # For each line of the version reached, the final line that it became, if any.
        self._became: list[int | None] = list(range(len(self._final)))

    @property
    def open(self) -> bool:
        return len(self._found) < len(self._final)

    def back_to(
        self,
        snapshot: str | None,
        path: str,
        origin: Origin,
        revision: Revision | None,
        renamed: bool = False,
    ) -> str:
        """Attribute the lines that an earlier snapshot lacks. Returns the file's path there."""
        store = self._store
        blob = blob_at(store, snapshot, path) if snapshot else None
        if blob is None and renamed and snapshot:
            path = _source(store, snapshot, self._snapshot, path) or path
            blob = blob_at(store, snapshot, path)
        if blob != self._blob:
            data = store.read_blob(blob) if blob else b""
            for was, now in reversed(quick_edits(data, self._data)):
                for line in self._became[now.start : now.stop]:
                    if line is not None:
                        self._found[line] = origin, revision
                self._became[now.start : now.stop] = [None] * len(was)
            self._blob, self._data = blob, data
        self._snapshot = snapshot or self._snapshot
        return path

    def lines(self) -> list[BlamedLine]:
        lines = []
        for index, data in enumerate(self._final):
            origin, revision = self._found.get(index, (Origin.BEFORE, None))
            by_agent = revision if origin is Origin.AGENT else None
            line = BlamedLine(
                line=index + 1,
                text=data.removesuffix(b"\n").decode(errors="surrogateescape"),
                origin=origin,
                checkpoint=revision.checkpoint if revision else None,
                created_at=revision.created_at if revision else None,
                step=revision.label if revision and origin is not Origin.OUTSIDE else None,
                prompt=by_agent.prompt if by_agent else None,
                agent=by_agent.agent if by_agent else None,
                session=by_agent.author if by_agent else None,
                uncertain=bool(by_agent and by_agent.uncertain),
            )
            lines.append(line)
        return lines
