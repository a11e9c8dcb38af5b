"""The ways in which tools like this lose work, through the command. One daemon serves them all."""

import os
import shutil
from pathlib import Path

from support.folders import picture, shell
from support.recording import run, run_json
from turntree.core.api import Project

COMMIT = "git add -A; git commit -qm x"
NESTED = "git init -q inner; echo 1 > inner/f"

# Each case: the folder at the checkpoint, what happens next, and the paths that must be kept.
CASES = {
    "newly ignored": ("", "echo data/ > .gitignore; mkdir data; echo x > data/x", ["data/x"]),
    "no longer ignored": (
        "echo notes.txt > .gitignore; echo 1 > notes.txt",
        ": > .gitignore",
        ["notes.txt"],
    ),
    "a clone": ("", NESTED, ["inner"]),
    "a linked worktree": (
        f"git init -q; {COMMIT}",
        "git worktree add -q tree; echo 2 > tree/a",
        ["tree"],
    ),
    "grown or ignored since": ("touch b", "seq 9999 > a; echo b > .gitignore; echo 2 > b", []),
    "a symlink for a folder": ("mkdir d; echo 1 > d/f", "rm -r d; ln -s ../outside d", []),
    "the shell, modes, links and names": (
        r"""echo .env > .gitignore; echo 1 | tee .env b c 中文 $'\xff' '[bold]'
            chmod 600 b; chmod 755 c; ln -s nowhere link; mkdir empty""",
        r"rm .env link 中文 $'\xff' '[bold]'; mv a moved; sed -i s/1/2/ b; chmod -x c; rmdir empty",
        [],
    ),
    "git's own rules": (
        rf"""git init -q; echo '* text=auto' > .gitattributes; printf 'x\r\n' > crlf
            echo 1 > old.log; {COMMIT}; {NESTED}; echo '*.log' > .gitignore
            mkdir sub; echo '!keep.log' > sub/.gitignore; echo 1 > sub/keep.log
            git update-index --split-index""",
        "rm crlf old.log sub/keep.log inner/f",
        [],
    ),
    "a deleted repository": (f"git init -q; {COMMIT}; git gc -q", "rm -rf .git a", []),
}


def test_a_restore_is_exact_lists_what_it_keeps_and_can_be_undone(sandbox, home):
    home.create()
    home.config.write_text("[recording]\nmax_file_mb = 0.01")
    shell("mkdir outside; echo theirs > outside/f", sandbox)
    outside = picture(sandbox / "outside")
    for name, (before, since, kept) in CASES.items():
        (root := sandbox / name).mkdir()
        shell(f"echo 1 > a\n{before}", root)
        project, then = Project(root), picture(root)
        target = project.checkpoint().checkpoint.id
        shell(since, root)
        now = picture(root)
        done = run_json("restore", target, "--yes", cwd=root)
        assert [each["path"] for each in done["kept"]] == kept, name
        stays = {path: now[path] for path in now if any(related(path, each) for each in kept)}
        assert picture(root) == then | stays, name
        for act, wanted in ((project.undo, now), (project.redo, then | stays)):
            act()
            assert picture(root) == wanted, name
    assert picture(sandbox / "outside") == outside


def related(one, other):
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)


def test_the_users_repository_is_left_alone(root, sandbox):
    shell(f"git init -q; echo 1 > a; {COMMIT}")
    inherited = os.environ | {"GIT_DIR": f"{sandbox}/other", "GIT_INDEX_FILE": f"{sandbox}/index"}
    target = run_json("checkpoint", env=inherited)["id"]
    shell("echo 2 > a; git commit -qam y --amend; git reflog expire --expire=now --all")
    shell("git gc -q --prune=now; echo 3 > b; git add b")
    repository = picture(root / ".git")
    assert "HEAD has moved" in run("restore", target, "--yes", env=inherited).stdout
    assert (sorted(picture(root)), (root / "a").read_text()) == (["a"], "1\n")
    assert picture(root / ".git") == repository
    assert not any((sandbox / name).exists() for name in ("other", "index"))


def test_a_store_inside_the_project_and_a_folder_that_a_restore_unhides(root):
    inside = {"env": os.environ | {"TURNTREE_HOME": str(root / "store")}}
    try:
        target = run_json("checkpoint", **inside)["id"]
        shell("echo node_modules > .gitignore; mkdir -p node_modules/x; touch node_modules/x/y")
        run("restore", target, "--yes", **inside)
        taken = run_json("checkpoint", **inside)
        assert {each["path"] for each in taken["skipped"]} == {"node_modules", "store"}
        assert not any(run_json("diff", target, taken["id"], **inside).values())
        assert (root / "node_modules/x/y").exists()
    finally:
        run("daemon", "stop", **inside)


def test_undo_after_later_work_keeps_that_work_for_redo(project, root):
    shell("echo 1 > a")
    target = project.checkpoint().checkpoint.id
    shell("echo 2 > a")
    project.restore(target)
    shell("echo 3 | tee a later")
    later = picture(root)
    run("undo", "--yes")
    assert (sorted(picture(root)), (root / "a").read_text()) == (["a"], "2\n")
    run("redo", "--yes")
    assert picture(root) == later


def test_a_conversation_that_cannot_be_written_leaves_the_files(project, agent, root):
    for prompt in ("one", "two"):
        with agent.turn(prompt):
            agent.bash(f"touch {prompt}")
    project.settle()
    target, before = project.log()[2].id, picture(root)
    shutil.rmtree(agent.transcript.parent)
    agent.transcript.parent.touch()
    run("restore", target, "--yes", status=1)
    assert picture(root) == before
    assert "nothing to undo" in run("undo", "--yes", status=1).stderr


def test_a_restore_that_takes_the_users_own_folder_away_says_so_next_time(project, root):
    target = project.checkpoint().checkpoint.id
    said = shell(f"mkdir d; cd d; turntree restore {target} -y; ! turntree undo -y 2>&1")
    assert "The folder that you are in has been deleted." in said
