"""Which paths changed at which checkpoints, and who changed them."""

from ..model.authors import OUTSIDE
from ..model.blame import Revision
from ..model.records import Adoption, Change, Checkpoint, Status
from .checkpoints import lineage
from .reader import Reader
from .rows import text

_CHANGES = """
SELECT c.id AS checkpoint, c.seq, c.branch, c.label, c.created_at, c.snapshot, c.base,
    c.kind = 'step' AS by_step,
    p.snapshot AS previous, h.path, h.status, h.author, h.uncertain, s.agent,
    iif(c.session = h.author, r.prompt, NULL) AS prompt
FROM changes h INDEXED BY changes_by_path
    JOIN checkpoints c ON c.id = h.checkpoint
    LEFT JOIN checkpoints p ON p.id = c.parent
    LEFT JOIN sessions s ON s.id = h.author
    LEFT JOIN runs r ON r.id = c.run
WHERE h.path = ? AND c.project = ? AND c.seq <= ? ORDER BY c.seq DESC
"""


def changes_to(reader: Reader, project: str, path: str, last_seq: int) -> list[Revision]:
    """The changes to a path on every branch, latest first."""
    return reader.query(Revision, _CHANGES, path, project, last_seq)


def git_steps_after_edits(reader: Reader, project: str, path: str, last_seq: int) -> list[Revision]:
    """The steps that ran git after an edit from outside, and list no change to this path.

    Such a step may have stashed the edit, which then only its base holds.
    """
    sql = """SELECT c.id AS checkpoint, c.seq, c.branch, c.label, c.created_at, c.snapshot, c.base,
            p.snapshot AS previous, ?1 AS path, 'modified' AS status, ?4 AS author,
            0 AS uncertain, NULL AS agent, NULL AS prompt, 1 AS by_step
        FROM checkpoints c JOIN checkpoints p ON p.id = c.parent
        WHERE c.project = ?2 AND c.seq <= ?3 AND c.kind = 'step' AND instr(c.label, 'git ')
            AND c.base != p.snapshot
            AND NOT EXISTS (SELECT 1 FROM changes WHERE checkpoint = c.id AND path = ?1)"""
    return reader.query(Revision, sql, path, project, last_seq, OUTSIDE)


def latest_versions_by(reader: Reader, author: str) -> dict[str, str | None]:
    """For each path that an author changed, in any folder, the snapshot of the latest change."""
    sql = """SELECT path, snapshot, max(seq) FROM changes JOIN checkpoints ON id = checkpoint
             WHERE author = ? GROUP BY path"""
    return {text(path): snapshot for path, snapshot, _ in reader.rows(sql, author)}


def changed_paths(reader: Reader, project: str) -> list[str]:
    sql = """SELECT path FROM changes JOIN checkpoints ON id = checkpoint
             WHERE project = ? GROUP BY path ORDER BY max(seq) DESC"""
    return [text(path) for (path,) in reader.rows(sql, project)]


def authors(reader: Reader, project: str) -> list[tuple[int, str, str, str]]:
    sql = """SELECT seq, path, author, status FROM checkpoints JOIN changes ON checkpoint = id
             WHERE project = ? ORDER BY seq"""
    return [(seq, text(path), by, status) for seq, path, by, status in reader.rows(sql, project)]


def checkpoints_changed_by(reader: Reader, author: str) -> list[Checkpoint]:
    where = "id IN (SELECT checkpoint FROM changes WHERE author = ?) ORDER BY seq"
    return reader.where(Checkpoint, where, author)


def snapshot_pairs(reader: Reader, project: str) -> list[tuple[str, ...]]:
    """The checkpoints whose files differ from their parent's, the latest first."""
    sql = """SELECT c.id, c.session, f.root, c.created_at, p.snapshot, c.snapshot
        FROM checkpoints c JOIN checkpoints p ON p.id = c.parent JOIN folders f ON f.id = c.folder
        WHERE c.project = ? AND c.snapshot != p.snapshot ORDER BY c.seq DESC"""
    return [tuple(map(text, row)) for row in reader.rows(sql, project)]


def adoptions_since(reader: Reader, checkpoint: Checkpoint) -> list[Adoption]:
    return reader.where(Adoption, "folder = ? AND seq >= ?", checkpoint.folder, checkpoint.seq)


def written_files(reader: Reader, checkpoint: Checkpoint) -> list[Change]:
    where = "checkpoint = ? AND status NOT IN (?, ?) ORDER BY path"
    return reader.where(Change, where, checkpoint.id, Status.REMOVED, Status.SKIPPED)


def changes_between(reader: Reader, earlier: Checkpoint, later: Checkpoint) -> list[Change]:
    """The changes between two checkpoints in `later`'s folder, on any branch, oldest first."""
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.seq > ? AND c.seq <= ? AND +c.folder = ? ORDER BY c.seq"""
    return reader.query(Change, sql, earlier.seq, later.seq, later.folder)


def changes_since(reader: Reader, target: Checkpoint, head: Checkpoint) -> list[Change]:
    """The changes in `head`'s ancestry that are not in `target`'s."""
    shared = lineage(reader, target)
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.project = ? AND c.branch = ? AND c.seq > ? AND c.seq <= ?"""
    found = []
    for branch, seq in lineage(reader, head).items():
        found += reader.query(Change, sql, head.project, branch, shared.get(branch, -1), seq)
    return found


def changes_in_session(reader: Reader, session: str) -> list[Change]:
    sql = "SELECT t.* FROM checkpoints c JOIN changes t ON t.checkpoint = c.id WHERE c.session = ?"
    return reader.query(Change, sql, session)


def changes_under(reader: Reader, folder: str, path: str) -> list[Revision]:
    """The changes to a path or to anything in it, in one working folder, latest first."""
    sql = """SELECT c.id AS checkpoint, c.seq, c.branch, c.label, c.created_at, c.snapshot, c.base,
            p.snapshot AS previous, h.path, h.status, h.author, h.uncertain, NULL AS agent,
            NULL AS prompt
        FROM changes h JOIN checkpoints c ON c.id = h.checkpoint
            LEFT JOIN checkpoints p ON p.id = c.parent
        WHERE +c.folder = ?1 AND (h.path = ?2 OR typeof(h.path) = 'blob'
                                  OR (h.path > ?2 || '/' AND h.path < ?2 || '0'))
        ORDER BY c.seq DESC"""
    found = reader.query(Revision, sql, folder, path)
    return [each for each in found if f"{each.path}/".startswith(f"{path}/")]
