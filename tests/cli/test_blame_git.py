"""Who is credited when git, a restore or an undo moves lines about."""

import os
import subprocess
from pathlib import Path

import pytest

from support.contents import numbered
from support.recording import kill_daemon, run, run_json, settled_log
from support.traps import Traps
from turntree.core.api import Kind
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home
from turntree.core.objects.notes import Notes
from turntree.core.protocol.client import stop_daemon


def shell(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def credits(path, *options):
    """The prompt or origin of each line that is newer than the recording."""
    lines = run_json("blame", path, *options)
    return [(x["text"], x["prompt"] or x["origin"]) for x in lines if x["origin"] != "before"]


def authors(path):
    return [x["agent"] or x["author"] for x in run_json("history", path)]


@pytest.fixture
def repository(root, sandbox):
    """A clone, whose origin has since changed `f`, added `theirs` and deleted `old`."""
    origin = sandbox / "origin"
    origin.mkdir()
    (origin / "f").write_bytes(numbered(30))
    (origin / "old").write_text("obsolete\n")
    shell(f"cd {origin}; git init -qb main; git add .; git commit -qm one; git clone . {root}")
    shell(
        f"cd {origin}; sed -i 's/^line 20$/upstream/' f; echo pulled > theirs; rm old;"
        "git add -A; git commit -qm two"
    )
    shell("git config pull.rebase false; git fetch")


@pytest.fixture
def written(repository, agent):
    """Uncommitted work by the agent and by the user."""
    with agent.turn("first"):
        agent.edit("f", "line 2\n", "def one() {\n\n}\n")
        agent.write("new", "made\n}\n")
    shell("sed -i 's/^line 10$/mine/' f")
    return [("def one() {", "first"), ("", "first"), ("}", "first"), ("mine", "outside")]


COMMIT = "git add -A; git commit -qm work"
NEW = [("made", "first"), ("}", "first")]
AWAY_AND_BACK = {
    "stash": ["git stash -u", "git stash pop"],
    "checkout": [f"git checkout -b work; {COMMIT}", "git checkout main", "git checkout work"],
    "reset": [COMMIT, "git reset --hard HEAD~", "git reset --hard ORIG_HEAD"],
    "file": [COMMIT, "rm new; echo gone > f", "git checkout -- f new"],
    "revert": [COMMIT, "git revert --no-edit HEAD", "git revert --no-edit HEAD"],
    "patch": ["git add new; git diff HEAD > ../p; git reset --hard", "git apply ../p"],
    "show": [COMMIT, "rm f new", "git show HEAD:f > f; git show HEAD:new > new"],
    "merge": [f"git checkout -b work; {COMMIT}; git checkout main", "git merge work"],
    "squash": [f"git checkout -b work; {COMMIT}; git checkout main", "git merge --squash work"],
}


@pytest.mark.parametrize("by", ["agent", "user"])
@pytest.mark.parametrize("way", AWAY_AND_BACK)
def test_lines_that_come_back_keep_their_authors(written, project, agent, way, by):
    with agent.turn("second"):
        for command in AWAY_AND_BACK[way] if by == "agent" else ():
            agent.bash(command)
    for command in AWAY_AND_BACK[way] if by == "user" else ():
        run("checkpoint")
        shell(command)
    assert (credits("f"), credits("new")) == (written, NEW)
    run("checkpoint")
    assert (credits("f"), credits("new")) == (written, NEW)


@pytest.mark.parametrize(
    "commands",
    [
        ["git stash -u", "git pull", "git stash pop"],
        ["git stash -u", "git pull && git stash pop"],
        ["git pull --autostash"],
        [COMMIT, "git pull --rebase"],
        [f"{COMMIT}; git pull --no-edit"],
        [COMMIT, "git checkout -b other origin/main", "git cherry-pick main"],
    ],
    ids=" then ".join,
)
def test_lines_come_back_into_a_file_that_git_has_changed(written, agent, commands):
    with agent.turn("second"):
        for command in commands:
            agent.bash(command)
    assert credits("f") == [*written, ("upstream", "git")]
    assert (credits("new"), credits("theirs")) == (NEW, [("pulled", "git")])


def test_what_an_agent_writes_anew_is_its_own(written, agent):
    with agent.turn("second"):
        agent.edit("f", "\n}\n", "\n")
        agent.edit("f", "{\n\n", "{\n\n}\n")
        agent.bash("git stash")
        agent.bash("git stash pop; printf 'def two() {\\n\\n}\\n' >> f")
        agent.bash("rm new")
        agent.write("new", "made\n}\n")
    again = [("def two() {", "second"), ("", "second"), ("}", "second")]
    assert credits("f") == [*written[:2], ("}", "second"), written[3], *again]
    assert credits("new") == [("made", "second"), ("}", "second")]


@pytest.mark.parametrize(
    "command",
    [
        "git pull",
        "git merge origin/main",
        "git rebase origin/main",
        "git reset --hard origin/main",
        "git checkout origin/main",
        "git merge --no-ff --no-commit origin/main",
        "git merge --squash origin/main && git commit -m squashed",
        "git cherry-pick -n origin/main",
        "git restore --source=origin/main .",
        "git -c core.autocrlf=true pull",
        "sh ../update.sh",
    ],
)
def test_what_git_brings_in_is_gits(repository, project, agent, root, command):
    (root.parent / "update.sh").write_text("git pull")
    with agent.turn("update"):
        agent.bash(command)
    step = settled_log(project, Kind.STEP)[0]
    assert [authors(path) for path in ("f", "theirs", "old")] == [["git"]] * 3
    assert (step.files_changed, step.files_deleted) == (3, 0)
    shell("rm -rf .git")
    assert credits("f", "-w") == [("upstream" + "\r" * ("crlf" in command), "git")]


def test_the_users_own_pull_survives_a_restart_and_an_export(repository, project, agent, home):
    with agent.turn("before"):
        agent.write("new", "made\n")
    kill_daemon(home)
    shell("git pull; git gc; echo typed > typed; git add typed; git commit -m typed")
    with agent.turn("after"):
        pass
    assert (authors("f"), authors("typed")) == (["git"], ["outside"])
    assert "brought in by git" in run("blame", "f").stdout
    first = settled_log(project)[0]
    plan = run_json("restore", first.id, "--dry-run")
    assert {x["path"]: x["authors"] for x in plan["changes"]}["theirs"] == ["git"]

    run("export", first.session, "--to", "../work.bundle", "--yes")
    os.mkdir("../elsewhere")
    elsewhere = {"cwd": "../elsewhere", "env": os.environ | {"TURNTREE_HOME": f"{home.path}-2"}}
    try:
        run("import", "../work.bundle", **elsewhere)
        at = "--at", settled_log(project)[-1].id
        assert run_json("blame", "theirs", *at, **elsewhere)[0]["origin"] == "git"
    finally:
        stop_daemon(Home(Path(elsewhere["env"]["TURNTREE_HOME"])))


@pytest.mark.parametrize(
    "command",
    [
        "{edit}; git commit -qam edit",
        "git checkout -b work; {edit}; git commit -qam edit; git checkout main; git merge work",
        "git switch -c w; {edit}; git commit -am w; git switch main; git merge --squash w; "
        + COMMIT,
        "git pull --squash origin main; git checkout origin/main -- f; {edit}; " + COMMIT,
        "{edit}; git commit -qam edit; git pull --rebase",
        "{edit}; git commit -qam edit; git pull --no-edit",
        "git pull; {edit}",
        "git pull; {edit}; git commit -qa --amend -m edit",
    ],
)
def test_an_edit_in_the_same_command_is_the_agents(repository, agent, command):
    with agent.turn("work"):
        agent.bash(command.format(edit="sed -i 's/^line 2$/edited\\n}/' f"))
    pulled = [("upstream", "git")] * ("pull" in command)
    assert credits("f") == [("edited", "work"), ("}", "work"), *pulled]
    assert authors("f") == ["scripted"]


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("git merge origin/main", "git commit -m merged"),
        ("git -c merge.conflictStyle=diff3 merge origin/main", "git commit -m merged"),
        ("git rebase origin/main", "GIT_EDITOR=true git rebase --continue"),
    ],
)
def test_the_resolution_of_a_conflict_is_the_agents(repository, agent, begin, end, at_once):
    with agent.turn("first"):
        agent.edit("f", "line 20\n", "ours\n")
        agent.bash(COMMIT)
    resolve = f"sed -i '/^[<>|]/d; /^line 20$/d; s/^=======$/resolved/' f; git add f; {end}"
    with agent.turn("second"):
        for command in [f"{begin}; {resolve}"] if at_once else [begin, resolve]:
            agent.bash(command)
    assert dict(credits("f")) == {"ours": "first", "resolved": "second", "upstream": "git"}
    assert authors("f") == ["scripted", *["git"] * (not at_once), "scripted"]
    assert authors("theirs") == ["git"]


def test_merging_its_own_branch_is_the_agents_work(repository, agent):
    with agent.turn("work"):
        agent.write("new", "made\n")
        agent.bash(f"git checkout -b work; {COMMIT}; git checkout main")
        agent.bash("git merge work")
    assert authors("new") == ["scripted", "git", "scripted"]


def test_discarding_uncommitted_work_can_be_reverted(repository, project, agent, root):
    shell("sed -i 's/^line 10$/mine/' f")
    with agent.turn("tidy"):
        agent.bash("git checkout -- f")
    assert credits("f") == [("line 10", "git")]
    run("revert", settled_log(project, Kind.STEP)[0].id, "--yes")
    assert "mine" in (root / "f").read_text() and credits("f") == []


def test_a_writer_that_is_behind_credits_each_step(repository, project, root, home, tmp_path):
    start = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    with Traps(home, tmp_path) as traps, ScriptedAgent(root, home) as agent:
        with traps.armed("stall", ("checkpoint.flushed", 1)), agent.turn("work"):
            agent.bash("sh -c 'echo made > n''ew'")
            agent.bash(f"git checkout -b work; {COMMIT}; git checkout main")
            agent.bash("git pull")
        assert (authors("new"), authors("f")) == (["scripted", "git"], ["git"])
        heads = [step.git_head for step in settled_log(project, Kind.STEP)]
        assert [head == start for head in heads] == [True, True, False]


@pytest.mark.parametrize("options", ["", "--object-format=sha256"])
@pytest.mark.parametrize("inner", [".", "vendor/lib"])
def test_a_clone_and_its_updates_are_gits(agent, sandbox, inner, options):
    commit = f"cd {sandbox}/origin; echo %s >> f; {COMMIT}"
    shell(f"git init {options} {sandbox}/origin; {commit % 'one'}; {commit % 'two'}")
    with agent.turn("work"):
        agent.bash(f"git clone {sandbox}/origin {inner}")
        shell(commit % "three")
        agent.bash(f"cd {inner}; git pull")
        agent.bash(f"cd {inner}; echo four >> f; {COMMIT}")
    assert [by for _, by in credits(f"{inner}/f")] == ["git", "git", "git", "work"]


@pytest.mark.parametrize("first", ["true", "git pull"])
def test_its_own_lines_from_a_worktree_are_the_agents(repository, agent, root, sandbox, first):
    with agent.turn("apart"):
        agent.bash("git worktree add ../apart -b apart")
        agent.root = sandbox / "apart"
        agent.edit("f", "line 2\n", "apart\n}\n")
        agent.bash(f"echo made > new; {COMMIT}")
        agent.root = root
    with agent.turn("merge"):
        agent.bash(first)
        agent.bash("git merge --no-edit apart; git worktree remove ../apart")
    pulled = [("upstream", "git")] * (first != "true")
    assert credits("f") == [("apart", "apart"), ("}", "apart"), *pulled]
    assert credits("new") == [("made", "apart")]
    assert authors("f")[-1] == authors("new")[-1] == "scripted"


def test_a_stashed_edit_that_no_checkpoint_held(repository, agent):
    with agent.turn("work"):
        shell("sed -i 's/^line 10$/mine/' f")
        agent.bash("git stash")
        agent.bash("git stash pop")
    assert credits("f") == [("mine", "outside")]


def test_a_pull_at_the_end_of_a_long_command(written, agent):
    with agent.turn("second"):
        agent.bash(f"git add f new; git commit -m '{'words ' * 200}'; git pull --rebase")
    assert credits("f") == [*written, ("upstream", "git")]


def test_gc_drops_the_notes_of_thinned_steps(repository, project, agent, home):
    for command in "git pull", "echo more > new", "echo again > new":
        with agent.turn("work"):
            agent.bash(command)
    notes = Notes(home.store(settled_log(project)[0].project), "git-lines")
    run("gc")
    assert len(notes.names()) == 1
    run("gc", "--older-than", "0", "--yes")
    assert notes.names() == []


def test_a_rename_that_comes_back(written, agent):
    with agent.turn("second"):
        for command in "git mv f g", "git stash -u", "git pull", "git stash pop":
            agent.bash(command)
    assert credits("g") == [*written, ("upstream", "git")]


def test_reverting_a_turn_leaves_what_it_pulled(repository, project, agent, root):
    with agent.turn("work"):
        agent.bash("git pull")
        agent.edit("f", "line 2\n", "edited\n")
    run("revert", settled_log(project, Kind.TURN)[0].id, "--yes")
    assert (credits("f"), credits("theirs")) == ([("upstream", "git")], [("pulled", "git")])


def test_without_a_reflog(repository, agent):
    shell("git config core.logAllRefUpdates false; rm -r .git/logs")
    with agent.turn("work"):
        agent.bash("git pull")
        agent.bash(f"echo made > new; {COMMIT}")
    assert (authors("f"), authors("new")) == (["git"], ["scripted"])


@pytest.fixture
def turns(project, agent, root):
    (root / "f").write_bytes(numbered(30))
    with agent.turn("first"):
        agent.edit("f", "line 2\n", "one\n")
    with agent.turn("second"):
        agent.edit("f", "line 10\n", "two\n")
        agent.edit("f", "line 20\n", "line 20\n}\n")
        agent.write("new", "made\n")
    return [each.id for each in settled_log(project, Kind.TURN)]


BOTH = [("one", "first"), ("two", "second"), ("}", "second")]


@pytest.mark.parametrize(
    "commands",
    [
        ["restore {first} --conversation"],
        ["restore {first}", "undo"],
        ["restore {first}", "restore {second} --files"],
        ["restore {first}", "restore {second} f new"],
        ["restore {first} f new", "undo", "redo", "undo"],
        ["restore {first}", "pick {second}"],
        ["revert {second}", "undo"],
    ],
    ids=" then ".join,
)
def test_turntree_takes_no_credit(turns, agent, commands):
    for command in commands:
        run(*command.format(first=turns[0], second=turns[1]).split(), "--yes")
    assert (credits("f"), credits("new")) == (BOTH, [("made", "second")])
    shell("sed -i 's/^line 30$/mine/' f")
    with agent.turn("third"):
        pass
    assert (credits("f"), credits("new")) == ([*BOTH, ("mine", "outside")], [("made", "second")])


def test_a_revert_gives_lines_back_in_a_file_that_has_changed(turns, project, agent):
    with agent.turn("third"):
        agent.edit("f", "two\n", "")
        agent.edit("f", "}\n", "")
    with agent.turn("fourth"):
        agent.edit("f", "line 30\n", "four\n")
    run("revert", settled_log(project, Kind.TURN)[2].id, "--yes")
    assert credits("f") == [*BOTH, ("four", "fourth")]


def test_ignoring_whitespace(project, agent):
    with agent.turn("first"):
        agent.write("f", "a = 1\nb = 2\nlast")
    with agent.turn("second"):
        agent.write("f", "\ta=1 \r\n\n  b = 3\nlast\n")
    assert [prompt for _, prompt in credits("f")] == ["second"] * 4
    assert credits("f", "-w") == [
        ("\ta=1 \r", "first"),
        ("", "second"),
        ("  b = 3", "second"),
        ("last", "first"),
    ]
    assert project.blame("f", ignore_whitespace=True)[0].prompt == "first"
