"""The projects that the checkpoint benchmarks run on, built once from Debian's Linux sources."""

import os
import subprocess
from pathlib import Path

from support.benchmarks import CACHE

SOURCES = Path("/usr/src/linux-source-6.1.tar.xz")
SMALL_PARTS = ["fs", "net", "kernel", "mm", "lib"]
IGNORED_FILES = 100_000
GUARDED_FILES, REFS, GIGABYTE = 10_000, 1000, 1 << 30


def shell(script, cwd):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def large():
    """78,000 files, 1.3 GB."""

    def unpack(folder):
        if not SOURCES.exists():
            raise SystemExit(f"{SOURCES} is missing: apt-get install linux-source-6.1")
        shell(f"tar -xf {SOURCES} --strip-components=1", folder)
        # Debian's last six lines ignore everything but debian/.
        shell("head -n -6 .gitignore > kept; mv kept .gitignore", folder)

    return _repository("large", unpack)


def small():
    """5,200 files."""
    return _repository("small", _copy_parts)


def cluttered():
    """The small tree, and 100,000 ignored files."""

    def fill(folder):
        _copy_parts(folder)
        (folder / ".gitignore").write_text("node_modules\n")
        for number in range(IGNORED_FILES):
            package = folder / "node_modules" / str(number // 50)
            package.mkdir(parents=True, exist_ok=True)
            (package / f"{number}.js").touch()

    return _repository("cluttered", fill)


def with_guarded_files(tree):
    """A copy of a tree, with 10,000 ignored files of 1 GB in all, and 1,000 loose branches."""

    def fill(folder):
        shell(f"cp -a . '{folder}'", tree)
        (folder / ".git/info/exclude").write_text("/data\n")
        for number in range(GUARDED_FILES):
            part = folder / "data" / str(number // 100)
            part.mkdir(parents=True, exist_ok=True)
            (part / f"{number}.dat").write_bytes(os.urandom(GIGABYTE // GUARDED_FILES))
        branch = "git branch b$n $(git commit-tree -p HEAD -m $n HEAD^{tree})"
        shell(f"git status; for n in $(seq {REFS}); do {branch}; done", folder)

    return _cached(f"{tree.name}-guarded", fill)


def _copy_parts(folder):
    shell(f"cp -a {' '.join(SMALL_PARTS)} '{folder}'", large())


def _repository(name, fill):
    """A packed git repository, as a clone would be."""

    def fill_and_commit(folder):
        fill(folder)
        # A threshold of one byte sends each file straight into a pack.
        packed = "git -c core.bigFileThreshold=1 -c gc.auto=0"
        shell(f"git init -q; {packed} add -A; {packed} commit -qm Linux; git repack -qd", folder)

    return _cached(name, fill_and_commit)


def _cached(name, build):
    """A repository that is built once, with any earlier run's edits taken back."""
    folder, draft = CACHE / name, CACHE / f"{name}.{os.getpid()}"
    if not folder.exists():
        print(f"Building {folder}, once", flush=True)
        draft.mkdir(parents=True)
        build(draft)
        draft.rename(folder)
    shell("git reset -q --hard", folder)
    return folder
