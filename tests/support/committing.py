"""A repository with an agent's uncommitted work, for the tests of `commit`."""

import subprocess
from pathlib import Path

import pytest

from turntree.core.api import review

from .contents import numbered
from .repositories import git


def shell(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def subjects():
    return git("log", "--format=%s", check=False).splitlines()


def changed_lines(*diff):
    """The added and removed lines of `git diff` with these arguments."""
    lines = git("diff", "-U0", *diff).split("\n")
    return [
        each for each in lines if each.startswith(("+", "-")) and each[:3] not in ("+++", "---")
    ]


def pending(project, **how):
    """The lines that agents added, and that are still to review."""
    files = review.read(project, **how).files
    hunks = (hunk for file in files for hunk in review.hunks(project, file))
    return [x.data.decode().strip() for hunk in hunks for x in hunk.lines if x.sign == "+"]


def hook(name, script):
    (path := Path(".git/hooks", name)).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def checkout():
    """HEAD, the index, every working file, and anything of turntree's that is left in `.git`."""
    files = (p for p in Path().rglob("*") if p.parts[0] != ".git" and p.is_file())
    return {
        "head": git("rev-parse", "-q", "--verify", "HEAD", check=False),
        "index": git("ls-files", "--stage", "-v"),
        "files": {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in files},
        "left": [*Path(".git").glob("turntree*"), *Path(".git").glob("*.lock")],
    }


@pytest.fixture
def repository(root):
    (root / "f").write_bytes(numbered(30))
    (root / "g").write_bytes(numbered(5))
    shell("git init -qb main; git add .; git commit -qm Start")


@pytest.fixture
def work(repository, agent):
    """Two turns, with a staged edit and an unstaged edit of the user's in the agent's file."""
    with agent.turn("Change the top"):
        agent.edit("f", "line 2\n", "top\n")
    shell("sed -i 's/^line 10$/staged/' f")
    staged = numbered(30).replace(b"line 10\n", b"staged\n")
    blob = subprocess.check_output(
        ["git", "hash-object", "-w", "--stdin"], input=staged, text=False
    )
    git("update-index", "--cacheinfo", f"100644,{blob.decode().strip()},f")
    shell("sed -i 's/^line 20$/mine/' f")
    with agent.turn("Change the end"):
        agent.edit("f", "line 28\n", "end\n")
        agent.write("new", "made\n")
