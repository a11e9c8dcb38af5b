"""`commit` with hooks and signing, and when it is interrupted."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.committing import (  # noqa: F401
    changed_lines,
    checkout,
    hook,
    pending,
    repository,
    shell,
    subjects,
    work,
)
from support.recording import kill_daemon, run
from support.repositories import git
from support.terminal import Terminal
from support.waiting import wait_for
from turntree.core.api import RefusedError
from turntree.core.model.errors import CommitError

SECOND = "git diff --cached --name-only | grep -q new"
DIE_AT = """
import os, sys
from turntree.core import stages
from turntree.core.api import Project
stages.observer = lambda stage: stage == sys.argv[1] and os.kill(os.getpid(), 9)
Project().commit(by_turn=True)
"""


@pytest.mark.usefixtures("work")
def test_a_failing_hook_at_the_second_commit_leaves_everything(project):
    before = checkout()
    hook("pre-commit", f"if {SECOND}; then printf 'lint: \\033]0;x\\a bad\\nno\\n'; exit 1; fi")
    shown = run("commit", "--by-turn", "--yes", status=1).stderr
    assert (
        "lint: \\x1b]0;x\\x07 bad" in shown
        and "\nno\n" in shown
        and "a hook or git failed" in shown
    )
    assert checkout() == before and pending(project) == ["top", "end", "made"]
    with pytest.raises(RefusedError, match="nothing to undo"):
        project.undo()

    hook("pre-commit", "git checkout -q -- f; echo gave up; exit 1")
    with pytest.raises(CommitError) as caught:
        project.commit()
    assert caught.value.output == "gave up" and "changed f." in caught.value.hint
    project.restore(caught.value.hint.partition("restore ")[2][:8], "f")
    assert Path("f").read_bytes() == before["files"][Path("f")][0]


@pytest.mark.usefixtures("work")
def test_hooks_that_restage_stash_format_and_reword(project):
    before = checkout()
    hook("pre-commit", "git add f")
    with pytest.raises(CommitError, match="a hook staged f, with changes"):
        project.commit()
    assert checkout() == before

    # As lint-staged does: hide what is unstaged, format, restage, and put the rest back.
    hook(
        "pre-commit",
        "git diff > .git/p; git checkout -q -- .; sed -i 's/^top$/top;/; s/^made$/linted/' f new;"
        "git add f new; git apply .git/p",
    )
    hook("commit-msg", 'sed -i "1s/^/[$(git branch --show-current)] /" "$1"')
    hook("post-commit", "while test -f .git/SQUASH_MSG; do sleep 1; done &")
    Path(".git/SQUASH_MSG").write_text("draft")
    done = project.commit()
    assert Path(".git/SQUASH_MSG").read_text() == "draft"
    os.unlink(".git/SQUASH_MSG")
    assert done.commits[0].subject == subjects()[0] == "[main] Change the top"
    assert changed_lines("HEAD~", "HEAD") == ["-line 2", "+top;", "-line 28", "+end", "+linted"]
    assert (changed_lines("--cached")[1:], changed_lines()[1:]) == (["+staged"], ["+mine"])
    assert "A hook changed f, new in commit" in done.warnings[0]


@pytest.mark.usefixtures("work")
def test_signing_asks_for_the_passphrase_at_the_terminal(sandbox):
    key, signers = sandbox / "key", sandbox / "signers"
    shell(
        f"ssh-keygen -qt ed25519 -a 1 -N sesame -f {key}; echo test $(cat {key}.pub) > {signers};"
        f"git config gpg.format ssh; git config user.signingKey {key};"
        f"git config gpg.ssh.allowedSignersFile {signers}; git config commit.gpgSign true"
    )
    before = checkout()
    assert "git failed: " in run("commit", "--yes", status=1, start_new_session=True).stderr
    assert checkout() == before
    with Terminal(["turntree", "commit", "--yes"]) as terminal:
        terminal.wait_for("passphrase")
        terminal.send("sesame\n")
        terminal.wait_for("Made 1 commit")
    assert git("log", "-1", "--format=%G? %an") == "G test"


@pytest.mark.usefixtures("work")
def test_an_interrupted_or_killed_commit_is_taken_back_or_finished(project, home):
    def is_concluded():
        return not list(home.path.glob("folders/*/commits/*.json"))

    before, command = checkout(), ["turntree", "commit", "--by-turn", "--yes"]
    waiting = Path(".git/waiting")
    hook(
        "pre-commit", f"! {SECOND} || touch {waiting}; while test -f {waiting}; do sleep .05; done"
    )
    for how in ("ctrl-c", "client", "client and daemon"):
        with subprocess.Popen(command, start_new_session=True) as client:
            wait_for(waiting.exists, "the second commit's hook")
            if "daemon" in how:
                kill_daemon(home)
            if how == "ctrl-c":
                os.killpg(client.pid, signal.SIGINT)
            else:
                client.kill()  # git goes on, and makes its commit
        waiting.unlink()
        assert project.settle()
        wait_for(is_concluded, "recovery")
        assert checkout() == before, how

    os.unlink(".git/hooks/pre-commit")
    for stage in ("locked", "made", "decided", "indexed"):
        assert subprocess.run([sys.executable, "-c", DIE_AT, f"commit.{stage}"]).returncode == -9
        wait_for(is_concluded, "recovery")
        if stage in ("decided", "indexed"):
            assert len(subjects()) == 3 and changed_lines("--cached") == ["-line 10", "+staged"]
            assert pending(project) == []
            project.undo()
        assert checkout() == before, stage


def test_a_first_commit_is_taken_back_with_sha256_and_a_split_index(project, agent):
    shell("git init -qb main --object-format=sha256; git config core.splitIndex true")
    shell("echo mine > mine; git add mine")
    for name in ("first", "new"):
        with agent.turn(name):
            agent.write(name, "text\n")
    before = checkout()
    hook("commit-msg", f"! {SECOND}")
    with pytest.raises(CommitError, match="a hook or git failed"):
        project.commit(by_turn=True)
    assert checkout() == before
    hook("commit-msg", "true")
    project.commit(by_turn=True)
    assert (subjects(), git("status", "--porcelain")) == (["new", "first"], "A  mine")
