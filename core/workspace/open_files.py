"""Which files other programs have open for writing. Such a program would go on writing to a
file that a restore has replaced, and all that it wrote would be lost.

psutil tells a reader from a writer only on Linux, and misses a container's files there.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..model.errors import RefusedError
from ..text import one_line
from .databases import main_file

PROC = Path("/proc")

_LOCK_KINDS = re.compile("POSIX|FLOCK|OFDLCK")
_SHARED_WRITABLE = re.compile(rb" rw.s [0-9a-f]+ ([0-9a-f]+):([0-9a-f]+) (\d+) ")
_PATHS_PER_LSOF = 200
_LSOF_SECONDS = 30


def writers(root: Path, files: Mapping[str, os.stat_result]) -> dict[str, str]:
    """For each of these paths that is open for writing, the program's name and process id."""
    if not files:
        return {}
    found = _from_proc(files) if (PROC / "self" / "fd").is_dir() else _from_lsof(root, files)
    return {path: describe_process(name, pid) for path, name, pid in found}


def describe_process(name: str, pid: str) -> str:
    """A program's name, with its pid if known. The kernel gives none for some kinds of lock."""
    return one_line(name) + f" (process {pid})" * (int(pid) > 0)


def _from_proc(files: Mapping[str, os.stat_result]) -> Iterator[tuple[str, str, str]]:
    holders = dict(_maps_for_writing()) | dict(_descriptors_for_writing())
    # Another user's descriptors are hidden, but their locks are not.
    locks = list(_locks())
    exclusive = {file: pid for file, pid, writing in locks if writing}
    any_lock = {file: pid for file, pid, _ in locks}
    for path, status in files.items():
        file = status.st_dev, status.st_ino
        # An idle connection to a database holds a shared lock on its `-shm`.
        locked = exclusive if main_file(path) == path else any_lock
        if pid := holders.get(file) or locked.get(file):
            name = "a program"
            with suppress(OSError):  # It has ended, or is hidden.
                name = os.fsdecode((PROC / pid / "comm").read_bytes())
            yield path, name, pid


def _descriptors_for_writing() -> Iterator[tuple[tuple[int, int], str]]:
    for pid in filter(str.isdigit, os.listdir(PROC)):
        with suppress(OSError), os.scandir(PROC / pid / "fd") as links:
            for link in links:
                with suppress(OSError):  # It has been closed.
                    # The link's own permission bits are the descriptor's access mode.
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        status = link.stat()
                        yield (status.st_dev, status.st_ino), pid


def _maps_for_writing() -> Iterator[tuple[tuple[int, int], str]]:
    """Files with a shared, writable memory map, which can outlive the file's descriptor."""
    for pid in filter(str.isdigit, os.listdir(PROC)):
        with suppress(OSError):
            for file in _SHARED_WRITABLE.findall((PROC / pid / "maps").read_bytes()):
                yield _file_id(*file), pid


def _locks() -> Iterator[tuple[tuple[int, int], str, bool]]:
    with suppress(FileNotFoundError):  # Not every sandbox has the file.
        for line in (PROC / "locks").read_text().splitlines():
            *_, access, pid, file, _, _ = line.split()
            if _LOCK_KINDS.search(line) and file.count(":") == 2:
                yield _file_id(*file.split(":")), pid, access == "WRITE"


def _file_id(major: str | bytes, minor: str | bytes, inode: str | bytes) -> tuple[int, int]:
    return os.makedev(int(major, 16), int(minor, 16)), int(inode)


def _from_lsof(root: Path, files: Mapping[str, os.stat_result]) -> Iterator[tuple[str, str, str]]:
    paths, holders = list(files), {}
    for start in range(0, len(paths), _PATHS_PER_LSOF):
        fields: dict[str, str] = {}
        for line in _lsof([root / path for path in paths[start : start + _PATHS_PER_LSOF]]):
            fields[line[:1]] = line[1:]
            if line.startswith("i") and fields.get("a") in ("w", "u"):
                holders[int(fields["i"])] = fields["c"], fields["p"]
    for path, status in files.items():
        if status.st_ino in holders:
            yield path, *holders[status.st_ino]


def _lsof(paths: list[Path]) -> list[str]:
    """Run lsof. Each line is a field after its letter: pid, command, access mode or inode."""
    program = shutil.which("lsof") or "/usr/sbin/lsof"
    try:
        # It exits with 1 if any of the files is not open.
        done = subprocess.run(
            [program, "-n", "-P", "-w", "-F", "pcai", "--", *paths],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LSOF_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RefusedError(
            f"lsof cannot say which files are open, so none is replaced: {error}",
            "Check that lsof is installed and works.",
        ) from error
    return os.fsdecode(done.stdout).splitlines()
