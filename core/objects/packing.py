"""The file operations of `ObjectStore.repack`: writing a pack, and swapping it in."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from threading import Event

import pygit2

from ..disk import TEMPORARY_PREFIX, sync
from ..model.errors import StoreError
from ..stages import reach
from ..text import one_line


def install(new_pack: list[Path], old_names: set[str], packs: Path, draft: Path) -> None:
    """Put the new pack's files in `packs`, and then move the old ones into `draft`."""
    for file in new_pack:
        # A rename would take the pack away from the caller, who still reads it in `draft`.
        spare = draft / file.name
        try:
            os.link(file, spare)
        except OSError:  # There are no hard links: EPERM on Linux, and ENOTSUP on macOS.
            shutil.copyfile(file, spare)
            sync(spare)
        spare.replace(packs / file.name)
    sync(packs)
    reach("repack.installed")
    retired = old_names - {file.name for file in new_pack}
    # An index goes before its pack. Moving a large file away is quicker than deleting it.
    for name in sorted(retired, key=lambda name: not name.endswith(".idx")):
        (packs / name).rename(draft / f"old-{name}")
        reach("repack.deleting")


def write_pack(store: Path, roots: list[str], folder: Path, stop: Event, nice: int) -> None:
    """Pack every object that is reachable from `roots`.

    The git program reuses compressed data and works outside the daemon's memory. libgit2 does
    neither, so it serves only where git is not installed.
    """
    if not roots:
        return
    if git := shutil.which("git"):
        limits = ["-c", "pack.threads=1", "-c", "pack.windowMemory=128m"]
        command = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", f"{folder}/pack"]
        _run_git([git, f"--git-dir={store}", *limits, *command], roots, store, stop, nice)
        return
    try:
        builder = pygit2.PackBuilder(pygit2.Repository(str(store)))
        for root in roots:
            builder.add_recur(pygit2.Oid(hex=root))
        builder.write(folder)
    except (pygit2.GitError, KeyError) as error:
        raise _failed(str(error)) from error


def _run_git(command: list[str], lines: list[str], cwd: Path, stop: Event, nice: int) -> None:
    environment = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    with subprocess.Popen(
        command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, cwd=cwd, env=environment
    ) as git:
        with suppress(ProcessLookupError):  # macOS does not find one that has already failed
            os.setpriority(os.PRIO_PROCESS, git.pid, max(nice, os.nice(0)))
        with ThreadPoolExecutor(1) as feeder:
            output = feeder.submit(git.communicate, "".join(f"{x}\n" for x in lines).encode())
            while not wait([output], timeout=0.1).done:
                if stop.is_set():
                    git.kill()
    if git.returncode:
        raise _failed(output.result()[1].decode(errors="replace") or "git was stopped")


def remove_leftovers(store: Path) -> None:
    """Remove what killed writers left behind."""
    packs = store / "objects" / "pack"
    for leftover in [*store.glob(f"{TEMPORARY_PREFIX}*"), *packs.glob(f"{TEMPORARY_PREFIX}*")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _failed(cause: str) -> StoreError:
    return StoreError(
        f"Cannot repack the store: {one_line(cause)}",
        "Nothing was deleted. Check that the disk has room, and run `turntree doctor`.",
    )
