"""A session follows its agent into worktrees, other repositories and other folders."""

import json
import subprocess
from pathlib import Path

import pytest

from support.recording import kill_daemon, run, run_json, settled_log
from turntree.core.api import Project, RefusedError
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.recording.folder_finder import SMALL_FILES
from turntree.core.model.records import Kind

TURN = [Kind.PROMPT, Kind.STEP, Kind.TURN]


def sh(command, cwd):
    subprocess.run(["sh", "-ec", command], cwd=cwd, check=True, capture_output=True)


def repository(path):
    path.mkdir(exist_ok=True)
    sh("git init -q; echo one > a.txt; git add .; git commit -qm first", path)
    return path


@pytest.fixture
def other(root):
    repository(root)
    return repository(root.parent / "other")


@pytest.fixture
def worktree(root):
    sh("git worktree add -q .claude/worktrees/w", repository(root))
    return root / ".claude/worktrees/w"


def recorded_in(folder):
    project = Project(folder)
    log = settled_log(project)
    here = project.current()
    return [each for each in log if here and each.folder == here.folder]


def kinds(folder):
    return [each.kind for each in recorded_in(folder)]


def authors(folder, path):
    return [(line.origin, line.uncertain) for line in Project(folder).blame(path)]


def test_an_edit_in_another_repository(other, agent, root):
    with agent.turn("Fix the library"):
        agent.edit(other / "a.txt", "one", "two")

    assert (kinds(root), kinds(other)) == ([Kind.PROMPT, Kind.TURN], TURN)
    [session] = Project(root).sessions()
    assert [each.id for each in Project(other).sessions()] == [session.id]
    assert authors(other, "a.txt") == [("agent", False)]
    assert not any(each.out_of_step or each.gap for each in recorded_in(other))
    assert run_json("search", "library", cwd=other)
    run("restore", recorded_in(other)[0].id, "--files", "--yes", cwd=other)
    assert (other / "a.txt").read_text() == "one\n"


@pytest.mark.parametrize(
    "command",
    ["cd ../other && sed -i.x s/one/two/ a.txt", "echo two > {}/a.txt", "git -C {} rm -q a.txt"],
)
def test_a_command_in_another_repository(other, agent, command):
    with agent.turn("Fix the library"):
        agent.bash(command.format(other))

    assert kinds(other)[1:] == TURN[1:]
    run("revert", recorded_in(other)[-1].id, "--yes", cwd=other)
    assert (other / "a.txt").read_text() == "one\n"


def test_reading_another_repository_records_nothing_there(other, agent):
    with agent.turn("Look"):
        agent.read(other / "a.txt")
        agent.bash(f"cat {other}/a.txt ../other/a.txt")

    assert kinds(other) == []


def test_entering_a_hidden_repository_in_home_records_nothing_there(root, agent):
    passwords = repository(Path.home() / ".password-store")
    with agent.turn("Look"):
        agent.bash("cd ~/.password-store && git log")

    assert kinds(passwords) == []


def test_what_the_user_does_in_a_folder_that_the_agent_left_is_theirs(other, agent):
    with agent.turn("Fix the library"):
        agent.write(other / "b.txt", "agent\n")
        agent.use("Bash", {"command": "make"}, lambda: str((other / "a.txt").write_text("mine\n")))

    assert authors(other, "a.txt") == [("outside", False)]


def test_entering_a_worktree(worktree, agent, root):
    def enter():
        agent.root = worktree
        return ""

    with agent.turn("First"):
        agent.write("main.txt", "main\n")
        agent.use("EnterWorktree", {"name": "w"}, enter)
        agent.bash("echo two >> a.txt")
    with agent.turn("Second"):
        agent.use("Bash", {"command": "ls"}, lambda: str((root / "a.txt").write_text("mine\n")))
        agent.write("b.txt", "b\n")

    assert (kinds(root), kinds(worktree)) == (TURN, TURN * 2)
    log = settled_log(Project(root))
    assert len(log) == 9
    assert len({each.session for each in log}) == 1
    assert not any(each.out_of_step or each.gap for each in log)
    assert authors(worktree, "a.txt")[1] == ("agent", False)


def test_only_the_folders_that_the_agent_works_in_are_closed_to_a_restore(worktree, agent, root):
    with agent.turn("First"):
        agent.write("main.txt", "main\n")
    agent.root = worktree
    agent.begin("Second")
    agent.write("b.txt", "b\n")

    Project(root).restore(recorded_in(root)[0].id, scope="files")
    assert not (root / "main.txt").exists()
    with pytest.raises(RefusedError, match="in the middle of a turn"):
        Project(worktree).restore(recorded_in(worktree)[0].id)


def test_a_subagent_in_a_worktree_that_is_then_removed(worktree, agent, root):
    call = {"tool_name": "Bash", "tool_input": {"command": "x"}, "tool_use_id": "sub"}
    subagent = {"agent_id": "s1", "agent_type": "general", "cwd": str(worktree)}
    with agent.turn("Delegate"):
        agent.hook("PreToolUse", **call, **subagent)
        (worktree / "b.txt").write_text("b\n")
        agent.hook("PostToolBatch", tool_calls=[call], **subagent)
        sh(f"git worktree remove --force {worktree}", root)
        agent.hook("SubagentStop", **subagent)

    log = settled_log(Project(root))
    [step] = [each for each in log if each.kind is Kind.STEP]
    assert (step.label, step.session) == ("Subagent: Bash x", log[0].session)
    assert not any(each.files_deleted or each.gap for each in log)
    run("pick", step.id, "--yes")
    assert (root / "b.txt").read_text() == "b\n"


def test_a_repository_inside_the_project_is_recorded_once(root, agent):
    (root / ".gitignore").write_text("ignored\n")
    inside, ignored = repository(root / "inside"), repository(root / "ignored")
    with agent.turn("Change both"):
        agent.bash("echo two >> inside/a.txt")
        agent.bash("echo two >> ignored/a.txt")

    assert authors(root, "inside/a.txt")[1] == authors(ignored, "a.txt")[1] == ("agent", False)
    assert Project(inside).current() is None


def test_a_small_plain_folder_is_recorded(root, agent):
    (notes := Path.home() / "notes").mkdir()
    (notes / "todo").write_text("mine\n")
    with agent.turn("Note it"):
        agent.write(notes / "todo", "overwritten\n")

    run("revert", recorded_in(notes)[-1].id, "--yes", cwd=notes)
    assert (notes / "todo").read_text() == "mine\n"


@pytest.mark.parametrize("folder", ["", ".ssh", "Downloads", "large"])
def test_an_edit_in_a_folder_that_is_not_recorded_is_guarded(root, agent, folder):
    (place := Path.home() / folder).mkdir(exist_ok=True)
    for number in range(SMALL_FILES + 1 if folder == "large" else 0):
        (place / str(number)).touch()
    (place / "settings").write_text("mine\n")
    with agent.turn("Set it up"):
        agent.write(place / "settings", "x\n")

    _, step, turn = recorded_in(root)
    assert [(each.path, each.lost) for each in step.losses] == [(f"{place}/settings", None)]
    assert not (step.gap or turn.gap)
    assert Project(place).current() is None


def test_an_agents_own_files_are_passed_over(root, agent):
    with agent.turn("Plan"):
        agent.write(Path.home() / ".claude/plans/plan.md", "x\n")

    assert not any(each.gap for each in recorded_in(root))


def test_the_project_is_renamed_under_the_agent(root, agent):
    with agent.turn("First"):
        agent.write("a.txt", "one\n")
    agent.root = root.rename(root.with_name("renamed"))
    with agent.turn("Second"):
        agent.write("b.txt", "two\n")

    assert kinds(agent.root) == TURN * 2
    assert not any(each.files_deleted or each.gap for each in recorded_in(agent.root))


def test_a_new_daemon_follows_in_mid_turn(other, agent, home):
    with agent.turn("Fix the library"):
        kill_daemon(home)
        agent.edit(other / "a.txt", "one", "two")

    assert authors(other, "a.txt") == [("agent", False)]


def test_export_and_delete_a_session_that_worked_in_two_projects(other, root, home, sandbox):
    with ScriptedAgent(root, home) as agent, agent.turn("Both"):
        agent.write("b.txt", "here\n")
        agent.write(other / "b.txt", "there\n")
    [session] = run_json("sessions")

    exported = run("export", session["id"], "--to", sandbox / "s.bundle", "--yes", cwd=other)
    assert "without 3 checkpoints in other projects" in exported.stdout + exported.stderr
    (copy := sandbox / "copy").mkdir()
    run("delete", session["id"], "--yes")
    assert settled_log(Project(other)) == settled_log(Project(root)) == []
    run("import", sandbox / "s.bundle", cwd=copy)
    assert [each.kind for each in settled_log(Project(copy))] == TURN


class TestInAFork:
    @pytest.fixture
    def forked(self, root, home):
        (root / "a.txt").write_text("one\n")
        run("checkpoint")
        run("fork", "@", "--to", root.parent / "copy")
        with ScriptedAgent(root.parent / "copy", home) as agent:
            agent.begin("Go on")
            yield agent

    def test_a_write_to_the_original_is_refused(self, forked, root):
        for tool, arguments in [
            ("Write", {"file_path": str(root / "a.txt")}),
            ("Bash", {"command": f"cd {root} && rm a.txt"}),
        ]:
            reply = json.loads(forked.hook("PreToolUse", tool_name=tool, tool_input=arguments))
            assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"

    @pytest.mark.parametrize("named", [True, False])
    def test_any_other_change_to_it_is_checkpointed_and_flagged(self, forked, root, named):
        (root / "a.txt").write_text("unsaved\n")
        script = f"echo fork > {root}/a.txt"
        (forked.root / "script").write_text(script)
        forked.bash(f"sh -c '{script}'" if named else "sh script")

        *_, before, step = recorded_in(root)
        assert step.label.startswith("From a fork: Bash" if named else "Perhaps from a fork: Bash")
        assert authors(root, "a.txt") == [("agent", not named)]
        forked.finish()
        run("restore", before.id, "--files", "--yes", "--force")
        assert (root / "a.txt").read_text() == "unsaved\n"

    def test_the_original_can_be_restored_while_the_fork_works(self, forked, root):
        forked.bash("touch b.txt")
        (root / "a.txt").write_text("two\n")

        run("restore", recorded_in(root)[0].id, "--yes")
        assert (root / "a.txt").read_text() == "one\n"


def test_a_restore_says_which_folders_it_leaves_alone(other, agent, root):
    with agent.turn("Both"):
        agent.write("b.txt", "here\n")
        agent.write(other / "b.txt", "there\n")

    warnings = run_json("restore", recorded_in(root)[0].id, "--dry-run")["warnings"]
    assert f"The session went on to change {other} too. Nothing is restored there." in warnings


def test_a_worktrees_files_do_not_replace_the_checkouts_unannounced(worktree, agent, root):
    agent.begin("Elsewhere")
    agent.write(worktree / "b.txt", "there\n")
    step = recorded_in(worktree)[-1]

    warnings = run_json("restore", step.id, "--dry-run")["warnings"]
    assert any(f"taken in the worktree {worktree}" in each for each in warnings)
    run("pause", step.session)
    refused = run("rollback", step.session, step.id, "--yes", status=1)
    assert f"the session is in {root}" in refused.stderr


class TestWhatLeaves:
    @pytest.fixture(autouse=True)
    def visited(self, other, agent):
        (other / ".env").write_text("DB_PASSWORD=tulip-harbour-quietly\n")
        with agent.turn("A private plan", "It is tulip-harbour-quietly, I see."):
            agent.write(other / "b.txt", "there\n")

    def test_the_other_projects_private_values_are_masked(self, sandbox):
        [session] = run_json("sessions")
        run("export", session["id"], "--to", sandbox / "s.md", "--allow-secrets", "--yes")

        assert ", I see" in (sandbox / "s.md").read_text()
        assert "tulip" not in (sandbox / "s.md").read_text()

    def test_a_push_from_there_holds_none_of_the_visitors_conversation(self, other, sandbox):
        run("checkpoint", cwd=other)
        sh("git init -q --bare remote.git", sandbox)
        run("push", sandbox / "remote.git", "--redact", "--yes", cwd=other)

        dump = ["git", "-C", sandbox / "remote.git", "cat-file", "--batch-all-objects", "--batch"]
        pushed = subprocess.run(dump, capture_output=True, check=True).stdout
        assert b"there" in pushed
        assert b"private plan" not in pushed


def test_a_folder_that_a_tool_creates_is_recorded_at_once(other, agent, root):
    with agent.turn("Start afresh"):
        agent.write(root.parent / "new/a.txt", "new\n")
        agent.bash("git worktree add -q ../w && cd ../w && echo two >> a.txt")
        agent.bash("git worktree remove --force ../w")

    assert kinds(root.parent / "new") == TURN[1:]
    [step] = [each for each in settled_log(Project(root)) if each.kind is Kind.STEP]
    run("restore", step.id, "--files", "--yes")
    assert (root / "a.txt").read_text() == "one\ntwo\n"
