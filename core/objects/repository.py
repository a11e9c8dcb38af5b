"""A store's folder on disk: making it, sharing the user's packs with it, and measuring it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pygit2

from ..disk import TEMPORARY_PREFIX, sync, sync_all

_LINKED_PACK = "pack-linked-"
_SHA1_PACK = re.compile(r"pack-([0-9a-f]{40})\.idx")
_NO_CONVERSION = "* -text -eol -crlf -filter -ident -working-tree-encoding"
_ATTRIBUTES = f"{_NO_CONVERSION} -export-ignore -export-subst\n"


def initialise(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX, dir=path.parent))
    try:
        repository = pygit2.init_repository(draft, bare=True, initial_head="main")
        repository.config["gc.auto"] = 0
        (draft / "info").mkdir(exist_ok=True)
        (draft / "info" / "attributes").write_text(_ATTRIBUTES)
        draft.chmod(0o700)
        sync_all([draft, *draft.rglob("*")])
        draft.rename(path)
        sync(path.parent)
    except pygit2.GitError as error:
        raise OSError(str(error)) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def link_packs(objects: Path, path: Path) -> Iterator[str]:
    """Hard-link the packs in another repository's `objects`, and yield each link's path.

    A link outlives the user's `git gc`, as an alternate would not.
    """
    for name in os.listdir(objects / "pack"):
        if match := _SHA1_PACK.fullmatch(name):
            for suffix in ("pack", "idx"):
                link = f"{path}/objects/pack/{_LINKED_PACK}{match[1]}.{suffix}"
                with suppress(FileExistsError):
                    os.link(objects / "pack" / f"pack-{match[1]}.{suffix}", link)
                yield link


def has_linked_packs(path: Path) -> bool:
    """Whether the store still holds the user's history, which a repack drops."""
    return any((path / "objects" / "pack").glob(f"{_LINKED_PACK}*"))


def own_packs(path: Path) -> list[Path]:
    """The files of the packs that a repack wrote."""
    files = (path / "objects" / "pack").glob("pack-*")
    return [file for file in files if not file.name.startswith(_LINKED_PACK)]


def packed_size(path: Path) -> int:
    total = 0
    for file in own_packs(path):
        with suppress(FileNotFoundError):  # a repack has just replaced it
            total += file.stat().st_size
    return total


def disk_size(path: Path) -> int:
    """The store's disk use, without packs that are still hard-linked to the user's repository."""
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(folder, name))
                if status.st_nlink == 1 or not name.startswith(_LINKED_PACK):
                    total += status.st_blocks * 512
    return total
