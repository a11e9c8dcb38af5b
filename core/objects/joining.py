"""Giving one store all that another holds."""

import os
import shutil
from pathlib import Path

from ..disk import TEMPORARY_PREFIX, store_errors, sync, sync_all
from .store import ObjectStore


def copy_store(source: ObjectStore, target: ObjectStore) -> None:
    """Add the source's objects and refs, durably. Neither store may be repacked meanwhile."""
    with store_errors("join two stores"):
        objects = source.path / "objects"
        # An index makes its pack visible, so it comes last.
        files = [*objects.glob("??/*"), *objects.glob("pack/*.pack"), *objects.glob("pack/*.idx")]
        copies = [_link(file, target.path / file.relative_to(source.path)) for file in files]
        sync_all({*copies, *(copy.parent for copy in copies), target.path / "objects"})
        refs = source.refs.read()
        with target.lock:
            target.reopen()
            for name, commit in refs.items():
                target.refs.write(name, commit)
            target.refs.pack()


def _link(file: Path, copy: Path) -> Path:
    copy.parent.mkdir(exist_ok=True)
    if not copy.exists():  # a file's name stands for its content
        try:
            os.link(file, copy)
        except OSError:  # this disk has no hard links
            draft = shutil.copyfile(file, copy.with_name(TEMPORARY_PREFIX + copy.name))
            sync(draft)
            draft.replace(copy)
    return copy
