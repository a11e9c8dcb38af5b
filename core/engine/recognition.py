"""Whether the folder at a path is one that was recorded, where the system cannot say."""

import logging
import os
from datetime import datetime
from pathlib import Path

from ..db.checkpoints import head_of, latest_files
from ..db.reader import Reader
from ..model.errors import StoreError
from ..model.records import Checkpoint, Folder
from ..objects.snapshots import list_folder
from ..objects.store import ObjectStore
from ..workspace.worktrees import Worktree, linked_git_folder, worktree_at
from .location import Located

MOST = 0.5


def is_same_folder(reader: Reader, folder: Located, root: Path, rival: Located | None) -> bool:
    """Whether a root that has a folder's inode is that folder. Inodes are reused.

    `rival` is the folder that was last recorded at that root.
    """
    if worktree := worktree_at(root):
        return folder.record.worktree == worktree.identity
    likeness = _likeness(reader, folder.record, folder.store, root)
    to_beat = _likeness(reader, rival.record, rival.store, root) if rival else 0
    return likeness > max(MOST, to_beat)


def is_replaced(reader: Reader, folder: Folder, store: ObjectStore) -> bool:
    """Whether another folder has this one's root.

    Only worktrees come and go like that. Any other folder that is made again at its path, as
    by a new clone or for a restore, carries on its timeline.
    """
    root = Path(folder.root)
    worktree = worktree_at(root)
    if worktree and folder.worktree is not None:
        return folder.worktree != worktree.identity
    if worktree:
        head = head_of(reader, folder.id)
        return head is None or predates(head, worktree)
    if folder.worktree is None or linked_git_folder(root):  # its repository may have been renamed
        return False
    return _likeness(reader, folder, store, root) <= MOST


def predates(head: Checkpoint | None, worktree: Worktree) -> bool:
    """Whether a folder was last recorded before the worktree that has its path was made."""
    return bool(
        head and datetime.fromisoformat(head.created_at).timestamp() < worktree.created_ns / 1e9
    )


def _likeness(reader: Reader, folder: Folder, store: ObjectStore, root: Path) -> float:
    """The share of a folder's recorded top-level names that a root has."""
    # A main checkout may be known only by its worktrees.
    head = head_of(reader, folder.id) or latest_files(reader, folder.project)
    if head is None or head.snapshot is None:
        return 0
    try:
        names = list_folder(store, head.snapshot).keys()
        return len(names & set(os.listdir(root))) / max(len(names), 1)
    except (OSError, StoreError) as error:
        logging.warning("%s cannot be compared with its timeline: %s", root, error)
        return 0
