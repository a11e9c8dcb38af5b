"""A project's folder of saved states as a whole: its size, and joining it to another."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..disk import sync_all


def own_bytes(path: Path) -> int:
    """The disk space that only turntree uses. A file that the user's repository shares is free."""
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(folder, name))
                total += status.st_blocks * 512 if status.st_nlink == 1 else 0
    return total


def copy_into(source: Path, target: Path) -> None:
    """Durably. Files are named by their content, so one that is there already is the same."""
    written = []
    for folder, _, names in os.walk(source):
        (there := target / os.path.relpath(folder, source)).mkdir(0o700, True, True)
        written.append(there)
        for name in names:
            try:
                os.link(Path(folder, name), there / name)
            except (FileExistsError, FileNotFoundError):
                continue
            except OSError:  # a disk without hard links
                written.append(Path(shutil.copyfile(Path(folder, name), there / name)))
    sync_all(written)
