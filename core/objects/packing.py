"""Repacking a store while checkpoints go on.

The slow phase writes one new pack of all that is needed, and takes no lock. The short phase
holds the store's lock: it rescues whatever came to be wanted meanwhile, and only then deletes.
Nothing is deleted until its replacement is durable, so a crash leaves only spare copies.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

import pygit2

from ..disk import TEMPORARY_PREFIX, store_errors, sync, sync_all
from ..model.errors import StoreError
from ..stages import reach
from ..text import one_line
from .store import ObjectStore

_DELETIONS_PER_TURN = 200


class Pace(NamedTuple):
    stop: threading.Event
    """Setting it abandons the slow phase."""
    nice: int


def repack(store: ObjectStore, also_keep: Iterable[str], pace: Pace) -> None:
    with store_errors("repack the store"), open(store.path / "repack.flock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with store.lock:
            _sweep(store)
            store.wanted = set()
        try:
            with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=store.path) as draft:
                _replace_objects(store, also_keep, Path(draft), pace)
        finally:
            with store.lock:
                store.wanted = None
                store.reopen()
                _sweep(store)


def _replace_objects(store: ObjectStore, also_keep: Iterable[str], draft: Path, pace: Pace) -> None:
    packs = store.path / "objects" / "pack"
    old_packs = set(os.listdir(packs))
    old_loose = list(store.loose_objects())
    needed = {*store.refs.read().values(), *store.leased(), *also_keep}
    (draft / "pack").mkdir()
    reach("repack.started")
    _write_pack(store, sorted(filter(store.has, needed)), draft / "pack", pace)
    new_pack = sorted((draft / "pack").iterdir(), key=lambda file: file.suffix == ".idx")
    sync_all(new_pack)
    reach("repack.packed")
    packed = pygit2.Odb(str(draft))
    rescued: set[str] = set()

    with store.lock:
        _rescue(store, packed, rescued)
        for file in new_pack:
            # A rename would take the pack away from `packed`.
            spare = draft / file.name
            try:
                os.link(file, spare)
            except PermissionError:  # The file system has no hard links.
                shutil.copyfile(file, spare)
                sync(spare)
            spare.replace(packs / file.name)
        sync(packs)
        reach("repack.installed")
        retired = old_packs - {file.name for file in new_pack}
        # An index goes before its pack. Moving a large file away is quicker than deleting it.
        for name in sorted(retired, key=lambda name: not name.endswith(".idx")):
            (packs / name).rename(draft / f"old-{name}")
            reach("repack.deleting")
        store.reopen()

    for start in range(0, len(old_loose), _DELETIONS_PER_TURN):
        with store.lock:
            _rescue(store, packed, rescued)
            for identifier in old_loose[start : start + _DELETIONS_PER_TURN]:
                if identifier not in rescued:
                    os.unlink(store.loose_file(identifier))
            store.reopen()
        reach("repack.pruning")
    with store.lock:
        store.refs.pack()
    reach("repack.finished")


def _write_pack(store: ObjectStore, roots: list[str], folder: Path, pace: Pace) -> None:
    """Pack all that the roots reach.

    The git program reuses compressed data and works outside the daemon's memory. libgit2 does
    neither, so it serves only where git is not installed.
    """
    if not roots:
        return
    if git := shutil.which("git"):
        limits = ["-c", "pack.threads=1", "-c", "pack.windowMemory=128m"]
        command = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", f"{folder}/pack"]
        _run_git([git, f"--git-dir={store.path}", *limits, *command], roots, store.path, pace)
        return
    try:
        builder = pygit2.PackBuilder(pygit2.Repository(str(store.path)))
        for root in roots:
            builder.add_recur(pygit2.Oid(hex=root))
        builder.write(folder)
    except (pygit2.GitError, KeyError) as error:
        raise _failed(str(error)) from error


def _run_git(command: list[str], lines: list[str], cwd: Path, pace: Pace) -> None:
    environment = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    with subprocess.Popen(
        command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, cwd=cwd, env=environment
    ) as git:
        os.setpriority(os.PRIO_PROCESS, git.pid, max(pace.nice, os.nice(0)))
        with ThreadPoolExecutor(1) as feeder:
            output = feeder.submit(git.communicate, "".join(f"{x}\n" for x in lines).encode())
            while not wait([output], timeout=0.1).done:
                if pace.stop.is_set():
                    git.kill()
    if git.returncode:
        raise _failed(output.result()[1].decode(errors="replace") or "git was stopped")


def _rescue(store: ObjectStore, packed: pygit2.Odb, rescued: set[str]) -> None:
    """Give a durable loose copy to each newly wanted object that the new pack lacks."""
    assert store.wanted is not None
    waiting, store.wanted = store.wanted, set()
    copied = False
    while waiting:
        identifier = waiting.pop()
        if identifier in rescued or packed.exists(identifier):
            continue
        rescued.add(identifier)
        kind = store.kind(identifier)
        if not os.path.exists(store.loose_file(identifier)):
            store.write_loose(identifier, *store.read(identifier))
            copied = True
        if kind == "tree":
            waiting.update(raw.hex() for _, _, raw in store.read_tree(identifier))
        elif kind == "commit":
            waiting.add(store.tree_of(identifier))
    if copied:
        store.flush()


def _sweep(store: ObjectStore) -> None:
    """Remove what killed writers left behind."""
    packs = store.path / "objects" / "pack"
    for leftover in [*store.path.glob(f"{TEMPORARY_PREFIX}*"), *packs.glob(f"{TEMPORARY_PREFIX}*")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _failed(cause: str) -> StoreError:
    return StoreError(
        f"Cannot repack the store: {one_line(cause)}",
        "Nothing was deleted. Check that the disk has room, and run `turntree doctor`.",
    )
