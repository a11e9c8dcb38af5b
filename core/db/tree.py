"""Finding checkpoints, and how they are related. Costs follow the branches, not the history."""

from typing import Literal

from ..model.errors import NotFoundError, RefusedError
from ..model.records import Branch, Checkpoint, Folder, short
from ..text import one_line
from .reader import Reader

CURRENT = "@"
UNLIKELY_BY_CHANCE = 6
"""A prefix this long that fits another project's checkpoint was meant for it."""


def find_checkpoint(reader: Reader, folder: Folder | None, name: str) -> Checkpoint:
    """The checkpoint with this id or prefix, this branch's tip, or `@` for the current one."""
    if folder and name == CURRENT and folder.head:
        return reader.get(Checkpoint, folder.head)
    if folder and name:
        if branch := reader.first(Branch, project=folder.project, name=name):
            return reader.get(Checkpoint, branch.tip)
        where = "id >= ?1 AND id < ?1 || char(127) AND +project = ?2 LIMIT 4"
        found = reader.where(Checkpoint, where, name, folder.project)
        if len(found) == 1:
            return found[0]
        if found:
            examples = ", ".join(short(checkpoint.id) for checkpoint in found)
            raise NotFoundError(f"'{name}' is ambiguous: {examples}.", "Give more of the id.")
    where = "id = (SELECT folder FROM checkpoints WHERE id >= ?1 AND id < ?1 || char(127))"
    other = reader.first_where(Folder, where, name) if len(name) >= UNLIKELY_BY_CHANCE else None
    hint = f"It was recorded in {other.root}." if other else "`turntree log` lists them."
    raise NotFoundError(f"This project has no checkpoint '{name}'.", hint)


def checkpoints_of(
    reader: Reader, owner: Literal["project", "session", "run"], id: str
) -> list[Checkpoint]:
    """The oldest first."""
    return reader.where(Checkpoint, f"{owner} = ? ORDER BY seq", id)


def checkpoints_starting(reader: Reader, project: str, prefix: str, limit: int) -> list[Checkpoint]:
    where = "project = ? AND instr(id, ?) = 1 ORDER BY seq DESC LIMIT ?"
    return reader.where(Checkpoint, where, project, prefix, limit)


def branches_of(reader: Reader, project: str) -> list[Branch]:
    return reader.where(Branch, "project = ? ORDER BY rowid", project)


def files_of(checkpoint: Checkpoint) -> str:
    if checkpoint.snapshot is None:
        raise RefusedError(
            f"Checkpoint {short(checkpoint.id)} holds no files.",
            "Its conversation can be read, and restored with --conversation.",
        )
    return checkpoint.snapshot


def lineage(reader: Reader, checkpoint: Checkpoint) -> dict[str, int]:
    """The branches that lead to a checkpoint, newest first, each with the last `seq` passed."""
    last_seqs = {checkpoint.branch: checkpoint.seq}
    branch = checkpoint.branch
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
    return ancestor.seq <= lineage(reader, checkpoint).get(ancestor.branch, -1)


def history(reader: Reader, tip: Checkpoint, since: Checkpoint | None = None) -> list[Checkpoint]:
    """The tip and its ancestors, oldest first, less `since` and its ancestors."""
    excluded = lineage(reader, since) if since else {}
    where = "project = ? AND branch = ? AND seq > ? AND seq <= ? ORDER BY seq"
    return [
        checkpoint
        for branch, seq in reversed(lineage(reader, tip).items())
        for checkpoint in reader.where(
            Checkpoint, where, tip.project, branch, excluded.get(branch, -1), seq
        )
    ]


def branch_name(typed: str) -> str:
    name = one_line(typed)
    if name in ("", CURRENT):
        raise RefusedError("A branch needs a name, and `@` is taken.")
    return name


def new_branch_name(reader: Reader, project: str) -> str:
    # Imported branches have names of their own, so the first recorded one is still `main`.
    sql = "SELECT count(*) FROM branches WHERE project = ? AND name NOT LIKE 'imported-%'"
    number = reader.value(sql, project) + 1
    name = "main" if number == 1 else f"branch-{number}"
    while reader.first(Branch, project=project, name=name):
        number += 1
        name = f"branch-{number}"
    return name


def unused_branch_name(reader: Reader, project: str, wanted: str) -> str:
    name, number = wanted, 1
    while name == CURRENT or reader.first(Branch, project=project, name=name):
        number += 1
        name = f"{wanted}-{number}"
    return name


def branch_after(
    reader: Reader, project: str, parent: Checkpoint | None, child: str, name: str | None = None
) -> Branch:
    """The branch of a new checkpoint: its parent's if that is a tip and no new one is named."""
    if parent and name is None:
        where = "project = ? AND name = ? AND tip = ?"
        if branch := reader.first_where(Branch, where, project, parent.branch, parent.id):
            return Branch(project=project, name=branch.name, parent=branch.parent, tip=child)
    name = name or new_branch_name(reader, project)
    return Branch(project=project, name=name, parent=parent.id if parent else None, tip=child)
