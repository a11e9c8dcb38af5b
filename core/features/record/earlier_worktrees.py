"""Before schema 9 each worktree was a project. This moves them into their repository's."""

import logging
from functools import partial
from pathlib import Path

from ...db.checkpoints import head_of
from ...db.joining import note_checked, possible_worktrees
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...engine.recognition import predates
from ...model.errors import TurntreeError
from ...model.records import Folder
from ...workspace.roots import find_root, is_repository, main_checkout
from ...workspace.worktrees import listed_worktrees, worktree_at
from .joining import join_projects

USUAL_PARENTS = ("worktrees", ".worktrees")
DELETED = ""
"""The identity of a worktree that git has forgotten. It matches no other."""


async def join_earlier_worktrees(engine: Engine) -> None:
    if not (folders := possible_worktrees(engine.reader)):
        return
    listed = {
        root: worktree.repository
        for folder in folders
        for root, worktree in listed_worktrees(Path(folder.root)).items()
    }
    checked = []
    for folder in folders:
        try:
            if folder.worktree is None and (found := _main_of(engine.reader, folder, listed)):
                main = await engine.folders.at(found[0], checked=False)
                mark = partial(_mark, folder.id, main.id, found[1])
                name = Path(folder.root).name
                await join_projects(engine, folder.project, main.project, name, mark)
            checked.append(folder.id)
        except (TurntreeError, OSError) as error:  # it stays whole, and the next daemon tries again
            logging.error("%s cannot join its repository's project yet: %s", folder.root, error)
    await engine.write(lambda tx: note_checked(tx, checked))


def _main_of(reader: Reader, folder: Folder, listed: dict[Path, Path]) -> tuple[Path, str] | None:
    """If a folder is or was a worktree: its main checkout, and its identity."""
    root, head = Path(folder.root), head_of(reader, folder.id)
    worktree = worktree_at(root)
    if worktree and not predates(head, worktree):
        return main_checkout(reader, worktree.repository), worktree.identity
    if root.exists() and not worktree:
        return None
    if root in listed and not worktree:
        return main_checkout(reader, listed[root]), DELETED
    around = find_root(root.parent, ())
    usual = root.parent.name in USUAL_PARENTS and head and head.git_head
    if is_repository(around) and (usual or (not worktree and root in listed_worktrees(around))):
        outer = worktree_at(around)
        return main_checkout(reader, outer.repository) if outer else around, DELETED
    return None


def _mark(folder: str, main: str, identity: str, tx: Transaction) -> None:
    tx.update(Folder, folder, origin=main, worktree=identity)
