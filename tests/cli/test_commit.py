"""What `commit` puts in its commits, what it leaves, and its undo."""

import os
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
from support.contents import numbered
from support.recording import run, run_json, settled_log
from support.repositories import FORGET, every_byte, git, words
from support.terminal import Terminal
from turntree.core.api import Project, RefusedError, review
from turntree.core.api import commit as api
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.errors import InseparableError, NothingToCommitError

STAGED, MINE = ["-line 10", "+staged"], ["-line 20", "+mine"]


@pytest.mark.usefixtures("work")
def test_commits_by_turn_keep_the_users_work_and_are_undone_and_redone(project, root):
    before, in_git = checkout(), every_byte(root / ".git")
    preview = run("commit", "--by-turn", "--dry-run").stdout
    assert "Make 2 commits on main" in preview and "Change the end  +2 -1" in preview
    assert "no terminal" in run("commit", status=1).stderr
    assert every_byte(root / ".git") == in_git

    made = run_json("commit", "--by-turn", "--yes")["commits"]
    assert [f"{c['id']} {c['subject']}" for c in made[::-1]] == git(
        "log", "-2", "--format=%H %s"
    ).split("\n")
    assert subjects() == ["Change the end", "Change the top", "Start"]
    assert changed_lines("HEAD~2", "HEAD~") == ["-line 2", "+top"]
    assert changed_lines("HEAD~", "HEAD") == ["-line 28", "+end", "+made"]
    assert (changed_lines("--cached"), changed_lines()) == (STAGED, MINE)
    assert git("diff-files", "--name-only") == "f"
    after = checkout()
    assert (after["files"], after["left"], pending(project)) == (before["files"], [], [])
    row = settled_log(project)[-1]
    assert (row.label, len(words(row))) == ("Commit 2 files in 2 commits", 2)
    assert "no changes by an agent" in run("commit", "--yes", status=1).stderr

    shell(FORGET)
    assert "Undo: Commit 2 files" in run("undo", "--yes").stdout
    assert checkout() == before and pending(project) == ["top", "end", "made"]
    shell(FORGET)
    run("gc", "--yes")
    project.redo()
    assert checkout() == after and pending(project) == []
    git("fsck", "--no-dangling")


@pytest.mark.usefixtures("work")
def test_one_session_or_only_what_is_accepted(project, root, home):
    with ScriptedAgent(root, home) as other, other.turn("Other work"):
        other.edit("f", "line 15\n", "other\n")
    with pytest.raises(NothingToCommitError, match="no accepted changes"):
        project.commit(accepted=True)
    done = project.commit(session=project.sessions()[0].id[:8], message="# Mine\n\nBody")
    assert changed_lines("HEAD~", "HEAD") == ["-line 15", "+other"]
    assert git("log", "-1", "--format=%B") == "# Mine\n\nBody"
    assert done.uncommitted == ("f", "new") and pending(project) == ["top", "end", "made"]

    review.accept(project, "new")
    project.commit(accepted=True)
    assert changed_lines("HEAD~", "HEAD") == ["+made"]
    project.undo()
    assert pending(project) == ["top", "end"]  # an earlier acceptance stays

    project.commit(by_turn=True, message="Tidy")
    assert git("log", "-2", "--format=%s|%b").split("\n\n") == [
        "Tidy (2/2)|Change the end",
        "Tidy (1/2)|Change the top",
    ]


@pytest.mark.usefixtures("work")
def test_messages_are_edited_and_a_stale_preview_is_refused(project, agent, monkeypatch):
    preview = api.preview(project, by_turn=True)
    for messages, cause in ((["one"], "needs 2 messages"), (["one", " \n"], "is empty")):
        with pytest.raises(RefusedError, match=cause):
            api.commit(project, by_turn=True, messages=messages, previewed=preview.previewed)
    with agent.turn("More"):
        agent.write("new", "more\n")
    with pytest.raises(RefusedError, match="differ from the preview"):
        api.commit(project, by_turn=True, messages=["a", "b"], previewed=preview.previewed)

    monkeypatch.setenv("EDITOR", "false")
    assert "Nothing was committed" in run("commit", "--edit", "--yes", status=1).stderr
    monkeypatch.setenv("EDITOR", "sed -i /^More/d")
    kept = run("commit", "--by-turn", "-ey", status=1).stderr.partition("wrote is in ")[2]
    assert "Change the top" in Path(kept.partition(".\n")[0]).read_text()
    monkeypatch.setenv("EDITOR", "sed -i s/^Change/Edit/")
    with Terminal(["turntree", "commit", "--by-turn", "--edit"], size=(100, 40)) as terminal:
        terminal.wait_for("Edit the messages?")
        terminal.send("y\n")
        terminal.wait_for("Made 3 commits on main")
    assert subjects() == ["More", "Edit the end", "Edit the top", "Start"]


@pytest.mark.usefixtures("repository")
def test_what_cannot_be_separated_or_stay_staged_is_refused(project, agent):
    shell("sed -i 's/^line 3$/mine/' g")
    with agent.turn("Build on mine"):
        agent.edit("g", "mine\n", "mine, and more\n")
    with pytest.raises(InseparableError, match=r"\bg\b"):
        project.commit()
    shell("git add g")
    project.commit(with_mine=True)
    assert git("status", "--porcelain") == ""

    shell("sed -i 's/^line 5$/staged/' f; git add f; git show HEAD:f > f")
    with agent.turn("Same line"):
        agent.edit("f", "line 5\n", "agent\n")
    before = checkout()
    with pytest.raises(RefusedError, match="staged in f would conflict"):
        project.commit()
    assert checkout() == before

    shell("sed -i 's/^line 7$/staged/' f; git add f; echo unstaged >> f")
    project.commit()
    assert changed_lines("--cached") == ["-line 7", "+staged"]


@pytest.mark.usefixtures("work")
def test_undo_refuses_under_later_commits_and_warns_of_a_push(project, sandbox):
    project.commit()
    shell(f"git init -q --bare {sandbox}/far; git remote add far {sandbox}/far; git push far main")
    assert "pushed to far/main" in project.undo(dry_run=True).warnings[-1]
    shell("git commit -qm Later")
    before = checkout()
    assert "main has later commits" in run("undo", "--yes", status=1).stderr
    assert checkout() == before
    shell("git reset -q --soft HEAD~; git switch -qc other")
    with pytest.raises(RefusedError, match="made on main"):
        project.undo()
    shell("git switch -q main")
    project.undo()
    shell("git reset -q")
    with pytest.raises(RefusedError, match="used since"):
        project.redo()
    assert subjects() == ["Start"]


@pytest.mark.usefixtures("repository")
def test_ignored_private_hidden_and_nested_files_are_left_out(project, agent, sandbox):
    shell(
        f"git init -q {sandbox}/lib; cd {sandbox}/lib; echo a > a; git add a; git commit -qm a;"
        f"cd -; git -c protocol.file.allow=always submodule -q add {sandbox}/lib;"
        "git clone -q lib nested;"
        "echo '*.log' > .gitignore; git add .gitignore; git commit -qm Set;"
        "echo A=1 > .env; git update-index --assume-unchanged g"
    )
    with agent.turn("Everything"):
        agent.write("run.log", "x\n")
        agent.edit(".env", "A=1", "A=2")
        agent.bash("echo A= > .env.example; echo b > lib/a; echo c > nested/a; echo d > g")
    done = project.commit()
    assert git("show", "--name-only", "--format=") == ".env.example"
    assert sorted(done.warnings) == [
        "Left out, as ignored by git: run.log.",
        "Left out, as in a submodule or another repository: lib/a, nested/a.",
        "Left out, as marked skip-worktree or assume-unchanged: g.",
        "Left out, as untracked, and named like a file of secrets: .env.",
    ]
    assert git("ls-files", "-v", "g") == "h g" and changed_lines("--cached") == []
    assert "b" in pending(project)


@pytest.mark.usefixtures("repository")
def test_names_modes_links_renames_and_deletions(project, agent, monkeypatch):
    with agent.turn("Odd files"):
        agent.bash(
            r"printf x > $(printf 'caf\351'); printf y > ':(top)*'; printf z > 'a"
            "\n"
            r"b';"
            r"printf '\0\1' > bin; chmod +x bin; ln -s f link; mv f moved; rm g; mkdir g;"
            "echo in > g/inner; touch empty; git add -N empty"
        )
    for name in ("DIR", "INDEX_FILE", "WORK_TREE"):
        monkeypatch.setenv(f"GIT_{name}", "/nowhere")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    shown = run("commit", "--yes").stdout
    for name in ("DIR", "INDEX_FILE", "WORK_TREE"):
        monkeypatch.delenv(f"GIT_{name}")
    assert r"caf\xe9" in shown and r"a\nb" in shown
    assert git("status", "--porcelain") == "" and pending(project) == []
    assert git("ls-tree", "--format=%(objectmode)", "HEAD", "bin", "link") == "100755\n120000"
    project.undo()
    assert git("status", "--porcelain", "empty") == " A empty"


def test_filters_line_endings_and_file_mode_apply(root, project, agent):
    shell(
        "git init -qb main; printf 'a\\r\\nb\\r\\n' > legacy; git add .; git commit -qm Legacy;"
        "git config core.autocrlf true; git config core.fileMode false;"
        "for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done;"
        "echo '*.rot filter=rot' > .gitattributes; printf 'a\\r\\nb\\r\\n' > crlf;"
        "printf 'a\\nb\\n' > lf; printf 'a\\nb\\n' > x.rot; git add .; git commit -qm Start;"
        "echo staged >> x.rot; git add x.rot"
    )
    with agent.turn("Edit"):
        agent.bash("sed -i s/^a$/c/ x.rot; sed -i s/a/c/ lf crlf legacy; chmod +x lf")
    project.commit()
    held = {name: git("show", f"HEAD:{name}") for name in ("lf", "crlf", "legacy", "x.rot")}
    assert held == {"lf": "c\nb", "crlf": "c\nb", "legacy": "c\r\nb\r", "x.rot": "p\no"}
    assert git("status", "--porcelain") == "M  x.rot"
    assert git("ls-tree", "HEAD", "lf").startswith("100644")


def test_without_a_repository_then_unborn_detached_busy_and_locked(root, project, agent):
    def refusal():
        with pytest.raises(RefusedError) as caught:
            project.commit()
        return caught.value.message

    with agent.turn("First"):
        agent.write("a", "one\n")
    assert "not in a git repository" in refusal()
    shell("git init -qb main; echo mine > b; git add b")
    project.commit()
    assert (subjects(), git("status", "--porcelain")) == (["First"], "A  b")
    project.undo()
    assert (subjects(), git("status", "--porcelain")) == ([], "A  b\n?? a")
    project.redo()

    shell("git switch -q --detach; touch .git/index.lock")
    agent.begin("Second")
    agent.write("a", "two\n")
    assert "index.lock" in refusal() and os.path.exists(".git/index.lock")
    shell("rm .git/index.lock; git rev-parse HEAD > .git/MERGE_HEAD")
    assert "a merge is in progress" in refusal()
    shell("rm .git/MERGE_HEAD")
    assert "in the middle of a turn" in refusal()
    assert project.commit(dry_run=True, force=True).commits
    review.accept(project)
    assert project.commit(dry_run=True, accepted=True).commits
    hook("pre-commit", "true")
    with pytest.raises(RefusedError, match="in the middle of a turn"):
        project.commit(accepted=True)
    agent.finish()
    done = project.commit()
    assert done.branch is None and "detached" in done.warnings[0] and len(subjects()) == 2
    project.undo()
    assert subjects() == ["First"] and git("branch", "--show-current") == ""


@pytest.mark.usefixtures("repository")
def test_in_a_sparse_linked_worktree(sandbox, home, monkeypatch):
    shell(
        "mkdir in out; echo a > in/a; echo b > out/b; git add .; git commit -qm Folders;"
        f"git worktree add -q {sandbox}/side; cd {sandbox}/side;"
        "git sparse-checkout set --sparse-index in"
    )
    monkeypatch.chdir(sandbox / "side")
    with ScriptedAgent(sandbox / "side", home) as agent, agent.turn("Inside"):
        agent.write("in/a", "changed\n")
    run("commit", "--yes")
    assert git("diff", "--name-only", "main", "side") == "in/a"
    assert (git("status", "--porcelain"), git("ls-files", "-v", "out")) == ("", "S out/b")
    run("undo", "--yes")
    assert git("status", "--porcelain") == " M in/a"


def test_in_a_folder_that_a_repository_was_made_around(root, home, monkeypatch):
    (inner := root / "inner").mkdir()
    monkeypatch.chdir(inner)
    (inner / "f").write_bytes(numbered(9))
    (project := Project()).checkpoint()
    shell("cd ..; git init -qb main; git add inner; git commit -qm Start; echo x > x; git add x")
    with ScriptedAgent(inner, home) as agent, agent.turn("Inside"):
        agent.edit("f", "line 2\n", "two\n")
    before = checkout()
    assert project.commit().commits[0].paths == ("f",)
    assert git("status", "--porcelain", "-uno") == "A  x" and pending(project) == []
    project.undo()
    assert checkout() == before and pending(project) == ["two"]
    shell("git commit -qam Mine")
    assert pending(project) == []
