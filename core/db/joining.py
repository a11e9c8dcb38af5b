"""Making two projects one, and two folders one."""

from ..model.branch_names import FIRST
from ..model.comments import StoredComment
from ..model.records import Adoption, Branch, Checkpoint, Folder, Gap, Operation, Session
from ..model.rejections import Rejection
from ..model.review import Acceptance
from .branches import every_branch, unused_branch_name
from .folders import displaced_root
from .reader import Reader
from .transaction import Transaction


def possible_worktrees(reader: Reader) -> list[Folder]:
    """The folders from before schema 9 that have yet to be checked for being worktrees."""
    return reader.where(Folder, "id IN (SELECT folder FROM possible_worktrees) ORDER BY rowid")


def note_checked(tx: Transaction, folders: list[str]) -> None:
    sql = "DELETE FROM possible_worktrees WHERE folder IN (SELECT value FROM json_each(?))"
    tx.execute(sql, folders)


def move_project(tx: Transaction, source: str, target: str, main_branch: str) -> None:
    """Move all of a project's rows to another. Its `main` is renamed, as is any name in use."""
    for branch in every_branch(tx, source):
        wanted = main_branch if branch.name == FIRST else branch.name
        moved = {"project": target, "name": unused_branch_name(tx, target, wanted)}
        alias = moved["name"] if branch.is_provisional and branch.name != FIRST else None
        tx.update_all(Branch, {"project": source, "name": branch.name}, **moved, alias=alias)
        on_branch = {"project": source, "branch": branch.name}
        tx.update_all(Checkpoint, on_branch, project=target, branch=moved["name"])
    for kind in (Checkpoint, Session, Folder):
        tx.update_all(kind, {"project": source}, project=target)
    tx.execute("UPDATE OR REPLACE purges SET project = ? WHERE project = ?", target, source)
    tx.execute(
        """INSERT INTO cleanups (project, thinned, thinned_at, erasing, erased_at)
           SELECT ?, thinned, thinned_at, erasing, erased_at FROM cleanups WHERE project = ?
           ON CONFLICT (project) DO UPDATE SET thinned = thinned + excluded.thinned,
               thinned_at = coalesce(thinned_at, excluded.thinned_at),
               erasing = max(erasing, excluded.erasing),
               erased_at = coalesce(erased_at, excluded.erased_at)""",
        target,
        source,
    )
    tx.execute("DELETE FROM cleanups WHERE project = ?", source)


def move_folder_rows(tx: Transaction, old: Folder, new: Folder) -> None:
    """Give one folder another's timeline. The old row stays, for agents that are open in it."""
    for kind in (Checkpoint, Session, Gap, Operation, Acceptance, Rejection, StoredComment):
        tx.update_all(kind, {"folder": old.id}, folder=new.id)
    for adoption in tx.all(Adoption, folder=old.id):
        tx.delete(Adoption, folder=new.id, path=adoption.path)
    tx.update_all(Adoption, {"folder": old.id}, folder=new.id)
    tx.update_all(Folder, {"origin": old.id}, origin=new.id)
    if old.is_fork and new.origin is None:
        tx.update(Folder, new.id, origin=old.origin)
    tx.update(Folder, old.id, root=displaced_root(old), inode=0, origin=new.id, worktree=None)
