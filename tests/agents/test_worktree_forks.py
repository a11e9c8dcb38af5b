"""What Claude Code did in a worktree can be forked and exported from the main checkout."""

import pytest

from support.folders import shell
from support.recording import run, run_json

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

DONE = [{"text": "done"}]


@pytest.mark.parametrize("removed", [False, True])
@pytest.mark.parametrize("entered", [False, True])
def test_a_fork_continues_in_its_own_folder(claude, root, entered, removed):
    shell("git init -q; echo one > a; git add .; git commit -qm first")
    enter = [[{"tool": "EnterWorktree", "input": {"name": "w"}}]] * entered
    claude.script["ONE"] = [*enter, [claude.shell("echo w > w.txt")], DONE]
    claude.script["TWO"] = [[claude.shell("touch later")], DONE]
    claude.run("ONE", *(() if entered else ("--worktree", "w")))
    if removed:
        shell("git worktree remove --force --force .claude/worktrees/w")

    [session] = run_json("sessions")
    [_, worktree] = run_json("forks")
    assert (list(worktree["files"]), worktree["turns"]) == (["w.txt"], 1)
    run("export", session["id"], "--to", "../session.bundle", "--yes")
    forked = run_json("fork", worktree["checkpoint"], "--to", fork := root.parent / "fork")
    claude.run("TWO", *forked["resume"][2:], cwd=fork)
    assert "w.txt" in claude.sent()
    assert list(root.parent.glob("[pf]*/**/later")) == [fork / "later"]
