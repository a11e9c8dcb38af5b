"""The changes that belong to one step, one turn or one session."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from ...db.changes import checkpoints_changed_by
from ...db.checkpoints import checkpoints_of, files_of, lineage, start_of
from ...db.folders import last_root
from ...db.reader import Reader
from ...model.authors import GIT
from ...model.errors import RefusedError
from ...model.files import Entry
from ...model.records import WATCHED, Change, Checkpoint, Folder, Kind, Run, Session, Status, short
from ...model.reports import Extent, ShownDiff, Skipped
from ...objects.diff import file_changes
from ...objects.snapshots import compare, same
from ...objects.store import ObjectStore
from ...text import one_line
from ...workspace.coverage import OTHER_VERSION_CONTROL, PastCoverage, ancestors
from ...workspace.databases import PARTIAL_DATABASE, SIDE_SUFFIXES, holds_data, main_file
from ...workspace.names import Folding
from ..cleanup.retention import THINNED

TITLE_WIDTH = 60
BY_GIT = "git brought it in"
BY_SOMEONE_ELSE = "someone else changed it"


class PathVersion(Struct, frozen=True):
    snapshot: str
    path: str
    entry: Entry | None
    side_files: dict[str, Entry] = {}
    """A database's side files, by path. They always change together with the database."""

    @property
    def files(self) -> list[str]:
        return [self.path, *self.side_files]

    @property
    def by_suffix(self) -> dict[str, Entry]:
        return {path.removeprefix(main_file(path)): e for path, e in self.side_files.items()}

    def is_same(self, other: "PathVersion") -> bool:
        suffixes = filter(holds_data, SIDE_SUFFIXES)
        return same(self.entry, other.entry) and all(
            same(self.by_suffix.get(each), other.by_suffix.get(each)) for each in suffixes
        )


class PathChange(Struct, frozen=True):
    """A change to one file, one database or one folder."""

    before: PathVersion
    after: PathVersion
    uncertain: bool = False
    """Whether someone else may have made it."""

    def reversed(self) -> "PathChange":
        return PathChange(self.after, self.before, self.uncertain)

    @property
    def paths(self) -> set[str]:
        return {self.before.path, self.after.path}

    @property
    def files(self) -> list[str]:
        """Its paths, with those of any side files."""
        return [*self.after.files, *self.before.files]

    @property
    def is_folder(self) -> bool:
        return bool(as_folder(self.before.entry or self.after.entry))


@dataclass
class Work:
    reader: Reader
    store: ObjectStore
    folding: Folding
    title: str = ""
    pieces: list[PathChange] = field(default_factory=list)
    """The changes, in the order that they were made."""
    left: dict[str, Skipped] = field(default_factory=dict)
    """The paths that changed meanwhile, but are not part of this work."""
    elsewhere: list[str] = field(default_factory=list)
    """The other folders that the turn or session changed."""
    inexact: bool = False
    thinned: bool = False
    """Whether some of its steps are no longer stored."""
    with_git: list[Checkpoint] = field(default_factory=list)
    """The steps in which the files that git wrote count as the work's own."""

    def gather(
        self, checkpoint: Checkpoint, extent: Extent, head: Checkpoint, backwards: bool
    ) -> None:
        """Collect the changes to take out of `head`'s folder, or to bring into it."""
        files_of(checkpoint)
        reader = self.reader
        author: str | None = checkpoint.session  # with None, everyone's changes count
        if extent is Extent.STEP:
            if checkpoint.base is None:
                raise RefusedError(f"History starts at {short(checkpoint.id)}: it changed nothing.")
            author = author if checkpoint.kind in (Kind.STEP, Kind.TURN) else None
            self.title = _title("step" if author else "checkpoint", checkpoint.id, checkpoint.label)
            steps = [checkpoint]
        elif extent is Extent.FORK:
            start = start_of(reader, checkpoint.folder) or checkpoint
            self.title, author = _title("fork", checkpoint.id, start.branch), None
            steps = [replace(checkpoint, base=start.snapshot)]
        elif extent is Extent.TURN:
            run = reader.find(Run, checkpoint.run)
            if run is None:
                raise RefusedError(f"Checkpoint {short(checkpoint.id)} is not part of a turn.")
            made = [
                step for step in checkpoints_changed_by(reader, run.session) if step.run == run.id
            ]
            here = backwards and any(step.folder == head.folder for step in made)
            folder = head.folder if here else checkpoint.folder
            turn = [each for each in checkpoints_of(reader, "run", run.id) if each.folder == folder]
            is_last = checkpoint.kind is Kind.TURN and checkpoint.folder == folder
            first, last = turn[0], checkpoint if is_last else turn[-1]
            self.title = _title("turn", last.id, run.prompt)
            prompt = first if first.kind is Kind.PROMPT else None
            steps = _steps_by(reader, checkpoint.session, last, prompt)
            steps = [step for step in steps if step.seq >= first.seq]
            self._note_other_folders(made, steps, folder)
        else:
            session = reader.get(Session, checkpoint.session)
            self.title = _title("session", session.id, session.title)
            tip, since = (head, None) if backwards else (checkpoint, head)
            steps = _steps_by(reader, session.id, tip, since)
            self._note_other_folders(checkpoints_changed_by(reader, session.id), steps, head.folder)

        every = {step.seq: step for step in (*self.with_git, *steps)}
        for step in (every[seq] for seq in sorted(every)):
            self.inexact |= step.inexact
            follows_gap = extent is not Extent.STEP and step.gap == THINNED
            self.thinned |= step.snapshot is None or follows_gap
            self.pieces += self._own_pieces(step, author)

    def gather_diff(self, checkpoint: Checkpoint, diff: ShownDiff) -> None:
        """Collect everyone's changes between two snapshots, which lead up to this checkpoint."""
        self.title, self.inexact = diff.title, checkpoint.inexact
        step = replace(checkpoint, base=diff.old, snapshot=diff.new)
        self.pieces += self._own_pieces(step, None)

    def _note_other_folders(
        self, made: list[Checkpoint], taken: list[Checkpoint], folder: str
    ) -> None:
        others = {step.folder for step in made} - {step.folder for step in taken} - {folder}
        self.elsewhere = sorted(str(last_root(self.reader.get(Folder, each))) for each in others)

    def _own_pieces(self, step: Checkpoint, author: str | None) -> Iterator[PathChange]:
        if step.base is None or step.snapshot is None:
            return
        rows = {row.path: row for row in self.reader.all(Change, checkpoint=step.id)}
        # A watched command was running throughout, as an agent's shell command is.
        session = self.reader.find(Session, author)
        may_doubt = author is not None and not (session and session.agent == WATCHED)
        coverage = cache(partial(PastCoverage, self.store))
        also = (GIT,) if step in self.with_git else ()
        own: list[PathChange] = []
        implied: list[PathChange] = []
        for piece in pieces_between(self.store, self.folding, step.base, step.snapshot):
            path = piece.after.path
            if not OTHER_VERSION_CONTROL.isdisjoint(path.split("/")):
                continue  # An earlier release recorded these.
            row = next((rows[name] for name in piece.files if name in rows), None)
            # A path that only started or stopped being recorded was neither created nor deleted.
            absent = next((side for side in (piece.before, piece.after) if not side.entry), None)
            deleted = row and row.status is Status.REMOVED and not piece.after.entry
            if deleted and step.guard_mark is not None:
                absent = None  # Since there has been a guard, the disk confirms each deletion.
            if absent and (blind := coverage(absent.snapshot).blind_spot(path, piece.is_folder)):
                self.left[blind.path] = blind
            elif any(coverage(each).lacks_side_file(path) for each in (step.base, step.snapshot)):
                self.left[path] = Skipped(path, PARTIAL_DATABASE)
            elif author and piece.is_folder and row is None:
                implied.append(piece)
            # A file has no row if the step only returned it to the parent's version.
            elif author and (row.author if row else step.session) not in (author, *also):
                by_git = row is not None and row.author == GIT
                self.left[path] = Skipped(path, BY_GIT if by_git else BY_SOMEONE_ELSE)
            else:
                doubted = any(rows[name].uncertain for name in piece.files if name in rows)
                own.append(replace(piece, uncertain=may_doubt and doubted))
        entered = {folder for piece in own for path in piece.paths for folder in ancestors(path)}
        certain = {
            f for piece in own if not piece.uncertain for p in piece.paths for f in ancestors(p)
        }
        yield from own
        for piece in implied:
            if piece.after.path in entered:
                yield replace(piece, uncertain=piece.after.path not in certain)


def _title(noun: str, identifier: str, words: str) -> str:
    line = one_line(words[: TITLE_WIDTH * 4])
    line = line if len(line) <= TITLE_WIDTH else f"{line[: TITLE_WIDTH - 3]}..."
    return f"{noun} {short(identifier)}" + (f' "{line}"' if line else "")


def _steps_by(
    reader: Reader, session: str, tip: Checkpoint, since: Checkpoint | None
) -> list[Checkpoint]:
    """The checkpoints with the session's changes, which may belong to other sessions."""
    up_to, after = lineage(reader, tip), lineage(reader, since) if since else {}
    # A worktree's branch begins in its main checkout, but has none of the uncommitted work there.
    start = start_of(reader, tip.folder) if reader.get(Folder, tip.folder).worktree else None
    return [
        step
        for step in checkpoints_changed_by(reader, session)
        if step.project == tip.project and (start is None or step.seq >= start.seq)
        if after.get(step.branch, -1) < step.seq <= up_to.get(step.branch, -1)
    ]


def pieces_between(store: ObjectStore, folding: Folding, old: str, new: str) -> list[PathChange]:
    """The changes between two snapshots. Files and folders are separate, even at one path."""
    views = {snapshot: PastCoverage(store, snapshot) for snapshot in (old, new)}

    def side(snapshot: str, path: str) -> PathVersion:
        side_files = views[snapshot].side_files(path, folding)
        entry = as_file(views[snapshot].entry(path))
        return PathVersion(
            snapshot, path, entry, side_files if side_files and is_database(path) else {}
        )

    def is_database(path: str) -> bool:
        return any(view.has_database(path) for view in views.values())

    def owner(path: str) -> str:
        if main_file(path) == path:
            return path
        mains = (views[each].spelling(main_file(path), folding) for each in (new, old))
        return next(filter(is_database, mains), path)

    moves: dict[str, str] = {}
    others: set[str] = set()
    for change in file_changes(store, old, new):
        ends = change.old_path or change.path, change.path
        # What looks like a rename may be a file that only started or stopped being recorded.
        unseen = change.old_path and (
            views[old].blind_spot(change.path, False) or views[new].blind_spot(ends[0], False)
        )
        if not unseen and ends == tuple(map(owner, ends)):
            moves[change.path] = ends[0]
        else:
            others.update(map(owner, ends))
    moves |= {path: path for path in others - {*moves, *moves.values()}}
    files = [PathChange(side(old, moves[path]), side(new, path)) for path in sorted(moves)]
    folders = [
        PathChange(
            PathVersion(old, each.path, as_folder(each.old)),
            PathVersion(new, each.path, as_folder(each.new)),
        )
        for each in compare(store, old, new, all_folders=True)
    ]
    return [piece for piece in files + folders if piece.before.entry or piece.after.entry]


def as_file(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.blob else None


def as_folder(entry: Entry | None) -> Entry | None:
    return entry if entry and not entry.blob else None


def chained(pieces: list[PathChange]) -> list[PathChange]:
    """Join consecutive changes to a file into one, so that they conflict only once."""
    joined: list[PathChange] = []
    latest: dict[tuple[str, bool], int] = {}
    for piece in pieces:
        keys = [(path, piece.is_folder) for path in piece.paths]
        index = latest.get(keys[0]) if len(keys) == 1 else None
        if index is not None and joined[index].after.is_same(piece.before):
            uncertain = joined[index].uncertain or piece.uncertain
            joined[index] = replace(joined[index], after=piece.after, uncertain=uncertain)
            continue
        for key in keys:
            latest.pop(key, None)
        if len(keys) == 1:
            latest[keys[0]] = len(joined)
        joined.append(piece)
    return [p for p in joined if len(p.paths) > 1 or not p.before.is_same(p.after)]
