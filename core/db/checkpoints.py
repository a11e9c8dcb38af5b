"""Checkpoints and their ancestry, which costs a query for each branch."""

import os
import shlex
from typing import Literal

from ..model.errors import NotFoundError, RefusedError
from ..model.records import Checkpoint, Folder, Session, short
from .branches import CURRENT, find_branch
from .reader import Reader
from .sessions import sessions_named

UNLIKELY_BY_CHANCE = 6
"""A prefix this long that matches another project's checkpoint is not a coincidence."""

SHORTEST_SESSION_PREFIX = 4

REMARKED = "(losses != '[]' OR git_events != '[]')"
"""The checkpoints that destroyed guarded files, or have events in git."""


def find_checkpoint(reader: Reader, folder: Folder | None, name: str) -> Checkpoint:
    """The checkpoint with this id or prefix, this branch's tip, or `@` for the current one.

    A session stands for where it left off.
    """
    if folder and name == CURRENT and folder.head:
        return reader.get(Checkpoint, folder.head)
    if folder and name:
        if branch := find_branch(reader, folder.project, name):
            return reader.get(Checkpoint, branch.tip)
        where = "id >= ?1 AND id < ?1 || char(127) AND +project = ?2 LIMIT 4"
        found = reader.where(Checkpoint, where, name, folder.project)
        if len(found) == 1:
            return found[0]
        if found:
            examples = ", ".join(short(checkpoint.id) for checkpoint in found)
            raise NotFoundError(f"'{name}' is ambiguous: {examples}.", "Give more of the id.")
    hint = "`turntree log` lists them."
    if session := session_in_place_of_checkpoint(reader, folder.project if folder else "", name):
        if folder and (last := where_left_off(reader, session, folder.project)):
            return last
        hint = f"Session {short(session.id)} has no checkpoint here."
    if other := folder_elsewhere(reader, folder.project if folder else "", name):
        hint = f"It was recorded in {other.root}."
        if not os.path.isdir(other.root):
            hint += (
                " That is gone. Make it again with `mkdir` and restore there, to get its ignored"
                f" files too. `turntree fork {name} --to DIR` copies the recorded ones, and"
                f" `turntree moved {shlex.quote(other.root)}` gives its timeline to this folder."
            )
    raise NotFoundError(f"This project has no checkpoint '{name}'.", hint)


def folder_elsewhere(reader: Reader, project: str, name: str) -> Folder | None:
    """Where a checkpoint was recorded, if the name fits none in this project, and one outside."""
    if session := session_in_place_of_checkpoint(reader, project, name):
        is_here = where_left_off(reader, session, project)
        last = None if is_here else where_left_off(reader, session, session.project)
        return reader.find(Folder, last.folder) if last else None
    if len(name) < UNLIKELY_BY_CHANCE or find_branch(reader, project, name):
        return None
    found = reader.where(Checkpoint, "id >= ?1 AND id < ?1 || char(127) LIMIT 2", name)
    if len(found) != 1 or found[0].project == project:
        return None
    return reader.find(Folder, found[0].folder)


def session_in_place_of_checkpoint(reader: Reader, project: str, name: str) -> Session | None:
    """The one session that a name fits, unless it also fits a checkpoint or a branch."""
    if len(name) < SHORTEST_SESSION_PREFIX or len(found := sessions_named(reader, name)) != 1:
        return None
    checkpoint = reader.first_where(Checkpoint, "id >= ?1 AND id < ?1 || char(127)", name)
    return None if checkpoint or find_branch(reader, project, name) else found[0]


def where_left_off(reader: Reader, session: Session, project: str) -> Checkpoint | None:
    """Where a restore last put the session's conversation, or else its latest checkpoint."""
    where = """session = ?1 AND +project = ?2 ORDER BY
        id IS (SELECT tip FROM conversations WHERE id = ?3) DESC, kind = 'safety', seq DESC"""
    return reader.first_where(Checkpoint, where, session.id, project, session.conversation)


def checkpoints_of(
    reader: Reader, owner: Literal["project", "session", "run"], id: str
) -> list[Checkpoint]:
    """The checkpoints of a project, session or run, oldest first."""
    return reader.where(Checkpoint, f"{owner} = ? ORDER BY seq", id)


def latest_guard_mark(reader: Reader, folder: str) -> int | None:
    sql = "SELECT guard_mark FROM checkpoints WHERE folder = ? ORDER BY seq DESC LIMIT 1"
    mark: int | None = reader.value(sql, folder)
    return mark


def guard_mark_before(reader: Reader, folder: str, seq: int) -> int | None:
    """Where the folder's guard log stood at its previous checkpoint, on whichever branch."""
    sql = """SELECT guard_mark FROM checkpoints
             WHERE +folder = ? AND seq < ? AND guard_mark IS NOT NULL ORDER BY seq DESC LIMIT 1"""
    mark: int | None = reader.value(sql, folder, seq)
    return mark


def with_losses_since(reader: Reader, folder: str, seq: int) -> list[Checkpoint]:
    where = "+folder = ? AND seq > ? AND losses != '[]' ORDER BY seq"
    return reader.where(Checkpoint, where, folder, seq)


def checkpoints_starting(reader: Reader, project: str, prefix: str, limit: int) -> list[Checkpoint]:
    where = "project = ? AND instr(id, ?) = 1 ORDER BY seq DESC LIMIT ?"
    return reader.where(Checkpoint, where, project, prefix, limit)


def files_of(checkpoint: Checkpoint) -> str:
    if checkpoint.snapshot is None:
        raise RefusedError(
            f"Checkpoint {short(checkpoint.id)} holds no files.",
            "Its conversation can be read, and restored with --conversation.",
        )
    return checkpoint.snapshot


def head_of(reader: Reader, folder: str) -> Checkpoint | None:
    return reader.first_where(Checkpoint, "id = (SELECT head FROM folders WHERE id = ?)", folder)


def latest_seq(reader: Reader) -> int:
    return reader.value("SELECT max(seq) FROM checkpoints") or 0


def children(reader: Reader, parent: Checkpoint) -> list[Checkpoint]:
    return reader.where(Checkpoint, "parent = ? ORDER BY seq", parent.id)


def latest_checkpoint(reader: Reader, session: str | None, but: str = "") -> Checkpoint | None:
    """The session's latest checkpoint, ignoring checkpoints of the kind `but`."""
    return reader.first_where(
        Checkpoint, "session = ? AND kind != ? ORDER BY seq DESC", session, but
    )


def opening_checkpoint(reader: Reader, session: str) -> Checkpoint | None:
    where = "session = ? AND kind = 'prompt' AND conversation IS NOT NULL ORDER BY seq"
    return reader.first_where(Checkpoint, where, session)


def count_checkpoints(reader: Reader, session: str) -> int:
    return int(reader.value("SELECT count(*) FROM checkpoints WHERE session = ?", session))


def latest_files(reader: Reader, project: str) -> Checkpoint | None:
    where = "project = ? AND snapshot IS NOT NULL ORDER BY seq DESC"
    return reader.first_where(Checkpoint, where, project)


def start_of(reader: Reader, fork: str) -> Checkpoint | None:
    """A fork's or a worktree's first checkpoint, which its own changes are measured from."""
    where = """project = (SELECT project FROM folders WHERE id = ?1) AND folder = ?1
               AND snapshot IS NOT NULL AND branch NOT LIKE 'imported-%' ORDER BY seq"""
    return reader.first_where(Checkpoint, where, fork)


def same_safety_checkpoint(
    reader: Reader,
    head: str,
    snapshot: str,
    folder: str,
    conversation: str | None,
    at: int | None,
    git_state: str | None,
) -> Checkpoint | None:
    """A safety checkpoint, the head or its child, that holds the same as a new one would."""
    where = """kind = 'safety' AND (id = ?1 OR parent = ?1) AND snapshot = ?2 AND +folder = ?3
               AND +conversation IS ?4 AND position IS ?5 AND git_state IS ?6"""
    held = snapshot, folder, conversation, at, git_state
    return reader.first_where(Checkpoint, where, head, *held)


def project_snapshots(reader: Reader, project: str) -> list[str]:
    sql = """SELECT snapshot FROM checkpoints WHERE project = ?1 UNION
             SELECT base FROM checkpoints WHERE project = ?1 UNION
             SELECT snapshot FROM adoptions
             WHERE folder IN (SELECT id FROM folders WHERE project = ?1)"""
    return [snapshot for (snapshot,) in reader.rows(sql, project) if snapshot]


def branch_now(reader: Reader, checkpoint: Checkpoint) -> str:
    """The name of a checkpoint's branch, which may have changed since the checkpoint was read."""
    name: str | None = reader.value("SELECT branch FROM checkpoints WHERE id = ?", checkpoint.id)
    return name or checkpoint.branch


def lineage(reader: Reader, checkpoint: Checkpoint) -> dict[str, int]:
    """The branches in a checkpoint's ancestry, newest first, each with its last ancestor `seq`."""
    branch = branch_now(reader, checkpoint)
    last_seqs = {branch: checkpoint.seq}
    sql = """SELECT c.branch, c.seq FROM branches b JOIN checkpoints c ON c.id = b.parent
             WHERE b.project = ? AND b.name = ?"""
    while found := reader.rows(sql, checkpoint.project, branch):
        branch, seq = found[0]
        if branch in last_seqs:
            break
        last_seqs[branch] = seq
    return last_seqs


def is_ancestor(reader: Reader, ancestor: Checkpoint, checkpoint: Checkpoint) -> bool:
    """A checkpoint counts as its own ancestor."""
    if ancestor.branch == checkpoint.branch:
        return ancestor.seq <= checkpoint.seq
    return ancestor.seq <= lineage(reader, checkpoint).get(branch_now(reader, ancestor), -1)


def history(reader: Reader, tip: Checkpoint, since: Checkpoint | None = None) -> list[Checkpoint]:
    """The tip and its ancestors, oldest first, excluding `since` and its ancestors."""
    excluded = lineage(reader, since) if since else {}
    where = "project = ? AND branch = ? AND seq > ? AND seq <= ? ORDER BY seq"
    found = []
    for branch, seq in reversed(lineage(reader, tip).items()):
        found += reader.where(Checkpoint, where, tip.project, branch, excluded.get(branch, -1), seq)
    return found


def with_losses_or_git_events(
    reader: Reader, folder: str, after: int, until: int
) -> list[Checkpoint]:
    """A folder's checkpoints in a range of `seq`, on any branch, that have either."""
    where = f"seq > ? AND seq <= ? AND +folder = ? AND {REMARKED} ORDER BY seq"
    return reader.where(Checkpoint, where, after, until, folder)


def state_records(reader: Reader, session: str) -> dict[str, bytes]:
    """A session's compressed state records, by checkpoint id."""
    sql = """SELECT t.* FROM checkpoints c JOIN state_records t ON t.checkpoint = c.id
             WHERE c.session = ?"""
    return {row["checkpoint"]: row["data"] for row in reader.rows(sql, session)}
