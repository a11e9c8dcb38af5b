"""Every kind of repository comes back whole, after it and all that it borrowed from have gone."""

import errno
import os
import shutil
import subprocess
import threading

import pytest

from support.repositories import FORGET, commit, every_byte, fill, git, seen
from turntree.core.gitstate import objects
from turntree.core.gitstate.applying import Applier
from turntree.core.gitstate.collecting import Collector
from turntree.core.gitstate.planning import Planner
from turntree.core.gitstate.saving import Saver, state_now
from turntree.core.gitstate.store import StateStore

pytestmark = pytest.mark.usefixtures("identity")


@pytest.fixture
def store(sandbox):
    return StateStore(sandbox / "saved")


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)


def restore(root, store, state):
    Collector(store, lambda: [state.id], [root / ".git/objects"], ()).collect(erasing=False)
    plan = Planner(root, store, state_now(root, store)).restore(store.load(state.id))
    Applier(root, store, os.environ).apply(plan)
    return plan


LAYOUTS = {
    "packed": "git gc -q",
    "split index": "git update-index --split-index; git rm -q --cached a",
    "index version 4": "git update-index --index-version 4; echo > n; git add -N n",
    "flags": "git update-index --skip-worktree a; git update-index --assume-unchanged b; "
    "mkdir d; touch d/empty d/x; chmod +x d/x; git add d/empty; git add -N d/x",
    "sparse index": "mkdir -p in out; echo > in/f; echo > out/f; git add .; git commit -m Wide; "
    "git sparse-checkout set --cone --sparse-index in",
    "conflict": "git checkout -f; git stash pop; git commit -am Mine; git stash pop || true",
    "detached": "git switch --detach; git commit -m Loose",
    "unborn": "git checkout --orphan fresh",
    "odd names": r"""git branch "$(printf 'caf\351')"; git branch 'q"uote'; git tag a/b/c
        name=$(printf 'new\nline\t\377'); echo > "$name"; git add .""",
    "submodule": "git update-index --add --cacheinfo 160000,$(printf %040d 7),module",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_comes_back(root, store, layout):
    fill(root)
    shell(LAYOUTS[layout])
    before, untouched = seen(root), every_byte(root / ".git")
    state = state_now(root, store)
    assert every_byte(root / ".git") == untouched
    shutil.rmtree(root / ".git")
    files = every_byte(root)
    restore(root, store, state)
    assert seen(root) == before
    assert all(every_byte(root)[path] == each for path, each in files.items() if path != root)


@pytest.mark.parametrize("part", ["objects", "objects/*", "refs", "HEAD", "index", "*"])
def test_a_repository_that_has_lost_a_part_is_made_whole(root, store, part):
    fill(root)
    before, state = seen(root), state_now(root, store)
    shell(f"rm -rf .git/{part}; echo mine > .git/notes")
    plan = restore(root, store, state)
    assert seen(root) == before
    undo = Planner(root, store, state_now(root, store)).take_back(plan.changes, own=True)
    assert "repository" not in undo.changes and (root / ".git/notes").exists()


def test_new_files_in_git_are_as_readable_as_the_project(root, store):
    fill(root)
    root.chmod(0o755)
    state = state_now(root, store)
    shutil.rmtree(root / ".git")
    usual = os.umask(0o077)
    try:
        restore(root, store, state)
    finally:
        os.umask(usual)
    assert all(path.stat().st_mode & 0o004 for path in (root / ".git", *root.glob(".git/**/*")))


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_another_format(root, store, option):
    if option.partition("=")[0] not in git("init", "-h", check=False):
        pytest.skip("this git is too old")
    fill(root, option)
    before, state = seen(root), state_now(root, store)
    shutil.rmtree(root / ".git")
    restore(root, store, state)
    assert seen(root) == before


@pytest.mark.parametrize("how", ["--depth=1", "--filter=blob:none", "--shared", "--no-hardlinks"])
@pytest.mark.parametrize("then", ["true", "git init -qb main"])
def test_a_clone_comes_back_with_its_settings(root, store, sandbox, how, then):
    (origin := sandbox / "origin").mkdir()
    fill(origin)
    commit(origin, "a", "changed\n")
    git("config", "uploadpack.allowFilter", "true", cwd=origin)
    git("clone", "-q", how, str(origin) if how == "--shared" else f"file://{origin}", ".")
    shell("""echo private > .git/info/exclude; echo true > .git/hooks/pre-commit
        chmod 755 .git/hooks/pre-commit; ln -s ../../a .git/hooks/post-merge""")
    commit(root, "c", "mine\n")
    before, settings = seen(root), set(git("config", "--local", "--list").split("\n"))
    state = state_now(root, store)
    shell(f"rm -rf .git ../origin; {then}")
    restore(root, store, state)
    assert seen(root) == before
    assert git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/main"
    assert set(git("config", "--local", "--list").split("\n")) >= settings - {
        "core.repositoryformatversion=1"
    }
    assert git("check-ignore", "private") and os.access(".git/hooks/pre-commit", os.X_OK)
    assert os.readlink(".git/hooks/post-merge") == "../../a"
    assert not os.path.exists(".git/objects/info/alternates")


def test_on_another_disk_a_large_pack_is_copied_even_once_deleted(root, store, monkeypatch):
    def cross_device(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    fill(root)
    git("gc", "-q")
    monkeypatch.setattr(os, "link", cross_device)
    monkeypatch.setattr(objects, "BACKGROUND_BYTES", 1000)
    deleted = threading.Event()
    store.objects("sha1")._copier.submit(deleted.wait, 30)
    before, state = seen(root), state_now(root, store)
    assert store.copying
    shutil.rmtree(root / ".git")
    deleted.set()
    restore(root, store, state)
    assert seen(root) == before


def test_without_the_git_program_refs_and_objects_are_still_saved(
    root, store, sandbox, monkeypatch
):
    fill(root)
    before = seen(root)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(sandbox / "nowhere"))
        state = state_now(root, StateStore(store.path))
    shell(f"git branch -D topic; git tag -d v1; {FORGET}")
    assert "index stays" in restore(root, store, state).left[0]
    assert seen(root) == before


def test_a_look_that_finds_nothing_opens_no_file_and_runs_no_program(root, store, monkeypatch):
    fill(root)
    shell("seq -f 'create refs/heads/n%g HEAD' 1000 | git update-ref --stdin")
    monkeypatch.setattr("turntree.core.gitstate.reading.settled", lambda *_: True)
    saver = Saver(root, store)
    assert saver.read() and saver.save()
    stats, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: stats.append(path) or stat(path))
        for name in ("os.scandir", "builtins.open", "subprocess.Popen"):
            patch.setattr(name, None)
        assert not saver.read()
    assert 0 < len(stats) < 25
