"""Which working folder a directory belongs to."""

import os
from pathlib import Path

from ..db.folders import recorded_folders
from ..db.reader import Reader
from ..model.records import Folder
from .names import on_disk, real_path
from .roots import find_root


def root_for(reader: Reader, directory: Path) -> Path:
    directory = on_disk(directory)
    enclosing = [str(path) for path in (directory, *directory.parents)]
    known = recorded_folders(reader, enclosing)
    return find_root(directory, [Path(folder.root) for folder in known])


def moved_from(reader: Reader, root: Path) -> Folder | None:
    """A known folder that has vanished and had this one's inode: perhaps this one, renamed.

    Its old name may have become a symlink.
    """
    candidates = (
        each for each in reader.all(Folder, inode=inode_of(root)) if each.root != str(root)
    )
    return next((folder for folder in candidates if not _is_in_place(folder.root)), None)


def _is_in_place(root: str) -> bool:
    return os.path.exists(root) and str(real_path(root)) == root


def inode_of(root: Path) -> int:
    return root.stat().st_ino % 2**63  # SQLite's integers are signed
