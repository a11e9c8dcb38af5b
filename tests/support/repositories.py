"""A user's git repository, and what can be seen of it."""

import os
import subprocess

import pytest

from turntree.core.api import Kind

from .recording import settled_log

FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now"


def git(*arguments, cwd=None, check=True):
    done = subprocess.run(["git", *arguments], cwd=cwd, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout).rstrip("\n")


def commit(root, name, text, subject=None):
    (root / name).write_text(text)
    git("add", name, cwd=root)
    git("commit", "-qm", subject or f"Write {name}", cwd=root)


def fill(root, *options):
    """Two branches, two tags, two stashes, and a staged version that is nowhere else."""
    git("init", "-qb", "main", *options, cwd=root)
    commit(root, "a", "one\n", "First")
    git("tag", "light", cwd=root)
    git("switch", "-qc", "topic", cwd=root)
    commit(root, "t", "topic\n", "On topic")
    git("tag", "-am", "A release", "v1", cwd=root)
    git("switch", "-q", "main", cwd=root)
    commit(root, "b", "two\n", "Second")
    for name in ("older", "newer"):
        (root / "a").write_text(f"{name}\n")
        git("stash", "push", "-qm", name, cwd=root)
    (root / "b").write_text("staged\n")
    git("add", "b", cwd=root)
    (root / "b").write_text("working\n")


def seen(root):
    """All that `restore --git` promises, from a repository that git finds whole."""
    git("fsck", "--no-dangling", "--no-reflogs", cwd=root)
    refs = git("for-each-ref", "--format=%(refname) %(objectname)", cwd=root)
    return {
        "head": git("symbolic-ref", "-q", "HEAD", cwd=root, check=False)
        or git("rev-parse", "HEAD", cwd=root),
        "refs": dict(line.split(" ") for line in refs.split("\n") if line),
        "stashes": git("stash", "list", "--date=raw", "--format=%H %gd %gs", cwd=root),
        "index": git("ls-files", "--stage", "-v", cwd=root),
        "status": git("--no-optional-locks", "status", "--porcelain", cwd=root),
    }


def every_byte(folder):
    paths = [folder, *folder.rglob("*")]
    return {
        p: (p.lstat().st_mtime_ns, p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in paths
    }


def step(project, agent, command):
    """The checkpoint of a turn's one command."""
    with agent.turn("work"):
        agent.bash(command)
    return settled_log(project, Kind.STEP)[-1].id


def words(checkpoint):
    return [event.words for event in checkpoint.git_events]


def rows(project):
    return [(each.kind.value, words(each)) for each in settled_log(project) if each.git_events]


@pytest.fixture
def identity():
    git("config", "--global", "user.name", "A User")
    git("config", "--global", "user.email", "user@example.com")


@pytest.fixture
def repository(root, identity):
    fill(root)
    return root
