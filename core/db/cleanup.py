"""Queries for thinning, deleting and purging. A list of ids is passed to SQLite as JSON."""

from typing import Literal, NamedTuple

from ..model.authors import OUTSIDE
from ..model.records import (
    Adoption,
    Change,
    Checkpoint,
    Chunk,
    Conversation,
    Operation,
    Session,
    now,
)
from . import transcripts
from .comments import purge_comments
from .notices import purge_unrestored
from .reader import Reader
from .review_cleanup import erase_reviewed_lines
from .transaction import Transaction

_AMONG = "IN (SELECT value FROM json_each(?1))"
_ON_BRANCH = "FROM checkpoints c WHERE c.project = branches.project AND c.branch = branches.name"
_CAN_COME_BACK = """losses != '[]' AND EXISTS (SELECT 1 FROM json_each(losses)
    WHERE json_extract(value, '$.lost') IS NULL AND NOT json_extract(value, '$.rebuildable'))"""
# An undo refers to the operation that it reverses, so a recent undo protects the whole chain.
_UNPROTECTED = f"""
WITH RECURSIVE undoable (id, reverses, safety, head) AS (
    SELECT id, reverses, safety, head FROM operations WHERE created_at >= ?1 OR NOT done
    UNION SELECT o.id, o.reverses, o.safety, o.head
    FROM operations o JOIN undoable u ON o.id = u.reverses
), harmful (id, parent) AS (
    SELECT id, parent FROM checkpoints
    WHERE ?3 AND created_at >= ?1
        AND (git_events LIKE '%"destructive": true%' OR {_CAN_COME_BACK})
)
SELECT * FROM checkpoints WHERE {{}} AND NOT pinned AND name IS NULL AND kind != 'manual'
    AND (kind != 'safety' OR created_at < ?1)
    AND session NOT IN (SELECT id FROM sessions WHERE pinned)
    AND id NOT IN (
        SELECT tip FROM branches UNION SELECT parent FROM branches WHERE parent IS NOT NULL
        UNION SELECT head FROM folders WHERE head IS NOT NULL
        UNION SELECT id FROM checkpoints WHERE seq IN (  -- a worktree's changes start there
            SELECT (SELECT min(seq) FROM checkpoints c
                    WHERE c.project = f.project AND c.folder = f.id AND snapshot IS NOT NULL)
            FROM folders f WHERE f.worktree IS NOT NULL)
        UNION SELECT tip FROM conversations WHERE tip IS NOT NULL
        UNION SELECT id FROM harmful UNION SELECT parent FROM harmful WHERE parent IS NOT NULL
        UNION SELECT safety FROM undoable UNION SELECT head FROM undoable)
ORDER BY seq
"""


def snapshots_in(reader: Reader, project: str) -> list[tuple[str, str | None, str | None, bool]]:
    """Each checkpoint's id, snapshot and base, and whether the base is its parent's snapshot."""
    sql = """SELECT c.id, c.snapshot, c.base, c.base IS p.snapshot FROM checkpoints c
             LEFT JOIN checkpoints p ON p.id = c.parent WHERE c.project = ? ORDER BY c.seq"""
    return list(map(tuple, reader.rows(sql, project)))


def adoptions_in(reader: Reader, project: str) -> list[Adoption]:
    return reader.where(Adoption, "folder IN (SELECT id FROM folders WHERE project = ?)", project)


def children_of(reader: Reader, ids: list[str]) -> list[Checkpoint]:
    return reader.where(Checkpoint, f"parent {_AMONG}", ids)


def erasing_projects(reader: Reader) -> list[str]:
    """The projects with permanently deleted data whose bytes may still be on the disk."""
    return [project for (project,) in reader.rows("SELECT project FROM cleanups WHERE erasing")]


def begin_erasing(tx: Transaction, project: str) -> None:
    sql = """INSERT INTO cleanups (project, erasing, erased_at) VALUES (?1, 1, ?2)
             ON CONFLICT (project) DO UPDATE SET erasing = 1, erased_at = ?2"""
    tx.execute(sql, project, now())


def end_erasing(tx: Transaction, project: str) -> None:
    tx.execute("UPDATE cleanups SET erasing = 0 WHERE project = ?", project)


def count_thinned(tx: Transaction, project: str, count: int) -> None:
    sql = """INSERT INTO cleanups (project, thinned, thinned_at) VALUES (?1, ?2, ?3)
             ON CONFLICT (project) DO UPDATE SET thinned = thinned + ?2, thinned_at = ?3"""
    tx.execute(sql, project, count, now())


def remove_checkpoints(tx: Transaction, ids: list[str], *, only_files: bool) -> None:
    """Callers must first reparent their children, and move any head or tip that is on them."""
    tx.execute(
        f"""WITH RECURSIVE chain (id, reverses) AS (
                SELECT id, reverses FROM operations WHERE safety {_AMONG}
                UNION SELECT o.id, o.reverses FROM operations o JOIN chain c
                ON o.reverses = c.id OR o.id = c.reverses)
            DELETE FROM operations WHERE id IN (SELECT id FROM chain)""",
        ids,
    )
    stripped = "snapshot = NULL, base = NULL, git_state = NULL, git_changes = NULL"
    strip = [f"UPDATE checkpoints SET {stripped} WHERE id {_AMONG}"]
    delete = [
        f"DELETE FROM gaps WHERE checkpoint {_AMONG}",
        f"UPDATE operations SET head = safety WHERE head {_AMONG}",
        f"DELETE FROM checkpoints WHERE id {_AMONG}",
        f"DELETE FROM branches WHERE tip {_AMONG} AND NOT EXISTS (SELECT 1 {_ON_BRANCH})",
        f"""UPDATE branches SET parent = (SELECT c.parent {_ON_BRANCH} ORDER BY c.seq LIMIT 1),
                tip = (SELECT c.id {_ON_BRANCH} ORDER BY c.seq DESC LIMIT 1)
            WHERE tip {_AMONG} OR parent {_AMONG}""",
    ]
    for sql in strip if only_files else delete:
        tx.execute(sql, ids)
    # The highest `seq` may now be reused, by a checkpoint that includes the adopted files.
    latest = "(SELECT coalesce(max(seq), 0) FROM checkpoints)"
    tx.execute(f"UPDATE adoptions SET seq = {latest} WHERE seq > {latest}")
    tx.execute(
        """DELETE FROM adoptions AS a WHERE NOT EXISTS (SELECT 1 FROM checkpoints c
           WHERE c.seq <= a.seq AND c.folder = a.folder AND c.snapshot IS NOT NULL)"""
    )


def conversations_at(reader: Reader, ids: list[str]) -> list[Conversation]:
    return reader.where(Conversation, f"tip {_AMONG}", ids)


def move_gaps(tx: Transaction, ids: list[str], to: str) -> None:
    tx.execute(f"UPDATE gaps SET checkpoint = ?2 WHERE checkpoint {_AMONG}", ids, to)


def replace_snapshots(tx: Transaction, rewritten: list[tuple[str, str | None, str | None]]) -> None:
    """Each tuple in `rewritten` is a checkpoint's id, its new snapshot and its new base."""
    sql = """UPDATE checkpoints SET
                 snapshot = json_extract(new.value, '$[1]'), base = json_extract(new.value, '$[2]')
             FROM json_each(?) new WHERE checkpoints.id = json_extract(new.value, '$[0]')"""
    tx.execute(sql, rewritten)


def purge_path(tx: Transaction, project: str, path: str) -> set[str]:
    """Stop recording a path, and delete its change rows. Returns the checkpoints affected."""
    tx.execute("INSERT OR IGNORE INTO purges VALUES (?, ?)", project, path)
    purge_comments(tx, project, path)
    purge_unrestored(tx, project, path)
    sql = """SELECT h.* FROM changes h JOIN checkpoints c ON c.id = h.checkpoint
             WHERE c.project = ?2 AND (typeof(path) = 'blob' OR path = ?1
                                       OR (path > ?1 || '/' AND path < ?1 || '0'))"""
    found = [c for c in tx.query(Change, sql, path, project) if f"{c.path}/".startswith(f"{path}/")]
    for change in found:
        tx.delete(Change, checkpoint=change.checkpoint, path=change.path)
    erase_reviewed_lines(tx, project, lambda lines: f"{lines.path}/".startswith(f"{path}/"))
    return {change.checkpoint for change in found}


def unpurge_path(tx: Transaction, project: str, path: str) -> None:
    tx.execute("DELETE FROM purges WHERE project = ? AND path = ?", project, path)


def operations_saved_in(reader: Reader, session: str) -> list[Operation]:
    where = "safety IN (SELECT id FROM checkpoints WHERE session = ?) AND reverses IS NULL"
    return reader.where(Operation, where, session)


def delete_session(tx: Transaction, session: Session) -> None:
    """Delete a session and the conversations that it owns. Remove its checkpoints first."""
    gone = "conversation IN (SELECT id FROM conversations WHERE session = ?1)"
    for sql in (
        f"""UPDATE checkpoints SET conversation = NULL, position = NULL, anchor = NULL,
            out_of_step = 0 WHERE {gone}""",
        f"UPDATE sessions SET conversation = NULL WHERE {gone}",
        f"UPDATE operations SET conversation = NULL WHERE {gone}",
        # A session that took over this session's task has cached a summary of its runs.
        """DELETE FROM context_caches WHERE session IN (SELECT session FROM runs
               WHERE task IN (SELECT task FROM runs WHERE session = ?1))""",
    ):
        tx.execute(sql, session.id)
    erase_reviewed_lines(tx, session.project, lambda lines: lines.session == session.id)
    tx.update_all(Session, {"forked_from": session.id}, forked_from=session.forked_from)
    tx.update_all(Change, {"author": session.id}, author=OUTSIDE)
    tx.delete(Session, id=session.id)


def return_conversation(tx: Transaction, conversation: Conversation) -> None:
    """Give a conversation back to the session that it was taken from, as it was then."""
    lived = "conversation = ? AND run IS NOT NULL AND session {} ? ORDER BY seq {}"
    key = conversation.id, conversation.session
    if last := tx.first_where(Checkpoint, lived.format("!=", "DESC"), *key):
        tx.update(Conversation, conversation.id, session=last.session, tip=last.id, pid=None)
        first = tx.first_where(Checkpoint, lived.format("=", ""), *key)
        if first and first.seq > last.seq and first.position is not None:
            _truncate(tx, conversation.id, max(first.position, last.position or 0))


def _truncate(tx: Transaction, conversation: str, end: int) -> None:
    beyond = "conversation = ?1 AND file = '' AND start + size > ?2"
    split = tx.first_where(Chunk, f"{beyond} AND start < ?2", conversation, end)
    for sql in (
        f"DELETE FROM chunks WHERE {beyond}",
        # A subagent's offsets refer to its own file, so use the offset of its starting call.
        """DELETE FROM messages WHERE conversation = ?1 AND iif(subagent IS NULL, start >= ?2,
               subagent IN (SELECT call FROM messages
                            WHERE conversation = ?1 AND subagent IS NULL AND start >= ?2))""",
        """UPDATE checkpoints SET position = ?2, anchor = NULL
           WHERE conversation = ?1 AND position > ?2""",
    ):
        tx.execute(sql, conversation, end)
    sql = """DELETE FROM chunks WHERE conversation = ?1 AND file != '' AND NOT EXISTS (
                 SELECT 1 FROM messages WHERE conversation = ?1 AND subagent IS NOT NULL)"""
    tx.execute(sql, conversation)
    if split:
        kept = transcripts.unpack(split)[: end - split.start]
        tx.insert(transcripts.pack(conversation, split.file, split.start, kept))


def unprotected_checkpoints(
    reader: Reader,
    recent: str,
    by: Literal["project", "session", "ids"],
    value: str | list[str],
    spare_harm: bool,
) -> list[Checkpoint]:
    """Thinnable checkpoints, oldest first. Undo data newer than `recent` is protected.

    With `spare_harm`, so are the steps since then that destroyed guarded files or git's state.
    """
    where = "id IN (SELECT value FROM json_each(?2))" if by == "ids" else f"{by} = ?2"
    return reader.query(Checkpoint, _UNPROTECTED.format(where), recent, value, spare_harm)


def latest_editing_runs(reader: Reader, project: str) -> set[str | None]:
    """Each folder's latest run that changed or deleted a file."""
    sql = """SELECT run, max(seq) FROM checkpoints c
        WHERE project = ? AND run IS NOT NULL AND kind != 'prompt'
            AND EXISTS (SELECT 1 FROM changes WHERE checkpoint = c.id AND status != 'added')
        GROUP BY folder"""
    return {run for run, _ in reader.rows(sql, project)}


class GuardedPoint(NamedTuple):
    """What a checkpoint means for its folder's guard store."""

    id: str
    mark: int
    pinned: bool
    manual: bool
    after_gap: bool
    can_come_back: bool
    """Whether its losses say so of any file."""


def guard_points(reader: Reader, folder: str) -> list[GuardedPoint]:
    """Oldest first."""
    sql = f"""SELECT id, guard_mark, pinned OR session IN (SELECT id FROM sessions WHERE pinned),
                     kind = 'manual', inexact OR gap IS NOT NULL, {_CAN_COME_BACK}
              FROM checkpoints WHERE folder = ? AND guard_mark IS NOT NULL ORDER BY seq"""
    return list(map(GuardedPoint._make, reader.rows(sql, folder)))
