"""The user's repository is never harmed, and cannot harm the store."""

import os
from pathlib import Path

import pytest

from support.folders import picture, shell
from turntree.core.objects.repository import has_linked_packs
from turntree.core.workspace.usergit import head_commit

COMMIT = "echo 1 > f; echo 1 > a.log; echo '*.log' > .gitignore; git add -Af; git commit -qm one"


def fingerprint(folder):
    times = {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}
    return picture(folder), times


def test_a_restore_leaves_head_refs_index_and_packs_alone(project):
    project.shell(f"git init -q; {COMMIT}; git gc -q")
    snapshot, head = project.snap(), head_commit(project.root)
    project.shell("echo 2 > f; git commit -qam two; echo 3 > g; git add g")
    before = fingerprint(project.root / ".git")
    project.restore(snapshot)
    project.snap()
    project.store.repack()
    assert fingerprint(project.root / ".git") == before
    assert head_commit(project.root) != head


def test_inherited_git_variables_are_ignored(project, sandbox, monkeypatch):
    project.shell(f"git init -q; {COMMIT}; git init -q ../other")
    before = fingerprint(sandbox / "other")
    for name, path in {"DIR": "", "INDEX_FILE": "index", "OBJECT_DIRECTORY": "objects"}.items():
        monkeypatch.setenv(f"GIT_{name}", str(sandbox / "other" / ".git" / path))
    project.reopen()
    assert "a.log" in project.files(project.snap())
    project.store.repack()
    assert fingerprint(sandbox / "other") == before


@pytest.mark.parametrize(
    "purge",
    [
        "rm -rf .git",
        "git checkout -q --orphan new; git rm -qrf .; git commit -q --allow-empty -m new;"
        "git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now",
    ],
)
def test_a_snapshot_that_shares_the_users_packs_outlives_them(project, purge):
    project.shell(f"git init -qb main; {COMMIT}; git gc -q")
    before, snapshot = project.picture(), project.snap()
    assert has_linked_packs(project.store.path)
    assert "blob" not in {
        project.store.kind(name)
        for name in project.store.loose_objects()
        if project.store.read(name)[1] == b"1\n"
    }
    project.shell(f"{purge}; rm -f f a.log")
    project.reopen()
    project.restore(snapshot)
    assert project.picture() == before


@pytest.mark.parametrize(
    "setup",
    [
        f"git init -q; {COMMIT}; git update-index --split-index",
        f"git init -q; {COMMIT}; git update-index --index-version 4",
        f"git init -q; mkdir d; echo 1 > d/x; {COMMIT}; git sparse-checkout set --sparse-index n",
        f"git init -q --object-format=sha256; {COMMIT}; git gc -q",
        f"git init -q --separate-git-dir ../elsewhere; {COMMIT}; git gc -q",
        f"git init -q; {COMMIT}; git config core.fsmonitor 'touch ../ran'",
        f"git init -q; {COMMIT}; chown -R 1234 . || true",
    ],
    ids=["split", "version 4", "sparse", "sha256", "separate", "fsmonitor", "another owner"],
)
def test_every_kind_of_repository_works(project, sandbox, setup):
    project.shell(setup)
    before, snapshot = project.picture(), project.snap()
    project.shell("rm f a.log")
    project.restore(snapshot)
    assert project.picture() == before
    assert head_commit(project.root)
    assert not (sandbox / "ran").exists()


@pytest.mark.parametrize("trouble", ["no git", "damaged index", "damaged config"])
def test_recording_carries_on_when_git_cannot_answer(project, monkeypatch, trouble):
    project.shell(f"git init -q; {COMMIT}")
    if trouble == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    else:
        project.write({f".git/{trouble.split()[1]}": "[nonsense"})
    assert set(project.files()) == {".gitignore", "f"}


def test_head_commit_agrees_with_git(root):
    assert head_commit(root) is None
    shell("git init -q")
    assert head_commit(root) is None
    for step in [COMMIT, "git pack-refs --all", "git checkout -q --detach", "git checkout -qb a/b"]:
        assert (shell(f"{step}; git rev-parse HEAD").strip()) == head_commit(root)
    shell("git worktree add -q ../linked; git -C ../linked commit -q --allow-empty -m two")
    expected = shell("git -C ../linked rev-parse HEAD").strip()
    assert head_commit(Path(os.path.abspath("../linked"))) == expected != head_commit(root)
