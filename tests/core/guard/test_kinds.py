"""What is guarded, what is rebuildable, and files that go from one kind to another."""

import os
import subprocess

from support.guarded import bytes_at, put
from turntree.core.guard import tree
from turntree.core.model.guard_log import Happened
from turntree.core.model.guarded import Harm, Loss

KILOBYTE = 1 / 1024


def rebuildable(path):
    return Loss(path=path, harm=Harm.DELETED, files=0, rebuildable=True)


def test_each_file_has_one_kind(guarded_folder, root):
    guarded = [
        "data/a.csv",
        "data/target/labels",
        "dev.log",
        "build/secret.log",
        "notes/.gitignore",
        "notes/idea",
        "out/result",
        "data/clone/.git/refs/heads/build/x",
        os.fsdecode(b"data/caf\xe9"),
    ]
    others = ["app.py", ".env", "build/make.sh", "node_modules/x/y", "data/__pycache__/m.pyc"]
    others += ["target/a", "data/env/pyvenv.cfg", "data/c/CACHEDIR.TAG", ".venv/lib/x", "dist/a.js"]
    rules = "data/\n*.log\nout/\nnode_modules\n/target\n.env\ndist/*\n"
    files = dict.fromkeys(guarded + others, "x") | {".gitignore": rules, "large": "x" * 2000}
    files |= {"notes/.gitignore": "*\n", ".venv/.gitignore": "*\n"}
    folder = guarded_folder(files, max_file_mb=KILOBYTE)
    os.mkfifo(root / "data/pipe")
    folder.look()
    assert folder.guarded() == {*guarded, "large"}
    assert folder.shell("rm -r .venv dist data/env data/pipe") == tuple(
        map(rebuildable, [".venv/", "data/env/", "dist/"])
    )


def test_the_setting_adds_patterns_and_takes_them_away(guarded_folder):
    files = dict.fromkeys(["build/a", "gen/a", "a.o", "keep/CACHEDIR.TAG"], "x")
    files[".gitignore"] = "build\ngen\n*.o\nkeep\n"
    folder = guarded_folder(files, rebuildable=("!build", "gen/", "*.o", "!keep"))
    folder.look()
    assert folder.guarded() == {"build/a", "keep/CACHEDIR.TAG"}


def test_a_linked_worktree_in_an_ignored_folder_is_left_alone(guarded_folder, root):
    folder = guarded_folder({".gitignore": "trees/\n", "trees/note": "x"})
    git = "git -c user.name=a -c user.email=a@b.c"
    commands = f"git init -q; git add .; {git} commit -qm a; git worktree add -q trees/one"
    subprocess.run(commands, shell=True, cwd=root, check=True)
    folder.look()
    assert folder.guarded() == {"trees/note"}


def test_changing_kind_is_no_loss(guarded_folder):
    files = {".gitignore": "data/\n", "data/a": "one", "data/b": "two", "grows": "x"}
    folder = guarded_folder(files, max_file_mb=KILOBYTE)
    folder.look()
    mark = folder.store.mark
    assert folder.workspace.adopt(["data/a"]) and folder.shell("seq 1000 >> grows") == ()
    assert folder.guarded() == {"data/b", "grows"}
    assert folder.shell(": > .gitignore") == () and folder.guarded() == {"grows"}
    assert bytes_at(folder.store, "data/b", mark) == b"two"
    assert folder.shell("echo data > .gitignore") == () and "data/b" in folder.guarded()
    assert Happened.CREATED not in {each.happened for each in folder.store.entries()}


def test_many_rebuildable_folders_do_not_make_their_parent_look_rebuildable(guarded_folder):
    files = {f"src/{n}/{name}": "x" for n in range(5) for name in ("m.py", "__pycache__/m.pyc")}
    folder = guarded_folder(files | {".gitignore": "__pycache__\n"})
    folder.look()
    assert folder.shell("rm -r src/*/__pycache__") == (rebuildable("**/__pycache__/"),)


def test_a_folder_past_the_limit_is_reported_and_starves_no_other(
    guarded_folder, root, monkeypatch
):
    monkeypatch.setattr(tree, "MOST_FILES", 50)
    files = {f"data/many/{n}": "x" for n in range(200)} | {".gitignore": "data\n", "data/a/b": "x"}
    folder = guarded_folder(files)
    folder.look()
    put(root, {"data/later/c": "x"})
    folder.look()
    assert folder.guarded() == {"data/a/b", "data/later/c"}
    assert [(each.path, each.reason) for each in folder.guard.left_out()] == [
        ("data/many/", tree.TOO_MANY)
    ]
    assert [(each.path, each.lost) for each in folder.shell("rm -r data/many")] == [
        ("data/many/", tree.TOO_MANY)
    ]
