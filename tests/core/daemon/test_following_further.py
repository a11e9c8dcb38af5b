"""A session in folders that overlap, are new or are gone, and what other commands say of it."""

import os
import subprocess
import sys

import pytest

from support.recording import kill_daemon, run, run_json, settled_log
from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Kind


def repository(path):
    path.mkdir(exist_ok=True)
    script = "git init -q; echo one > a.txt; git add .; git commit -qm first"
    subprocess.run(["sh", "-ec", script], cwd=path, check=True)
    return path


def origins(folder, path):
    assert Project(folder).settle()
    return [line.origin for line in Project(folder).blame(path)]


def test_a_project_and_the_repository_around_it_both_credit_the_agent(root, home):
    app = repository(repository(root) / "app")
    with ScriptedAgent(app, home) as agent, agent.turn("Both"):
        agent.root = root
        agent.bash("sed -i.x s/one/two/ */a.txt")
        agent.write("app/b.txt", "b\n")

    assert origins(app, "a.txt") == origins(root, "app/b.txt") == ["agent"]


def test_a_new_folder_is_one_project_whichever_file_comes_first(root, agent):
    new = root.parent / "new"
    with agent.turn("Start afresh"):
        for path in ("src/a.py", "README.md", "tests/b.py"):
            agent.write(new / path, "x\n")

    assert [each.kind for each in settled_log(Project(new / "src"))].count(Kind.STEP) == 3
    assert not any(each.gap for each in settled_log(Project(root)))


def test_a_folder_is_recorded_after_one_inside_it(root, agent):
    (inner := root.parent / "notes/old").mkdir(parents=True)
    with agent.turn("Note it"):
        agent.write(inner / "a.txt", "a\n")
        agent.write(inner.parent / "b.txt", "b\n")

    assert origins(inner.parent, "b.txt") == ["agent"]
    assert not any(each.gap for each in settled_log(Project(root)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_command_names_a_link_that_cannot_be_read(root, agent):
    # The links of a process that has ended and not been waited for exist, and cannot be read.
    with subprocess.Popen(["true"]) as ended, agent.turn("Look"):
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        agent.bash(f"ls /proc/{ended.pid}/cwd/; echo b > b.txt")

    log = settled_log(Project(root))
    assert [each.kind for each in log] == [Kind.PROMPT, Kind.STEP, Kind.TURN]
    assert not any(each.gap for each in log)


def test_the_folder_that_holds_a_worktree_is_no_changed_file(root, agent):
    repository(root)
    with agent.turn("Branch off"):
        agent.bash("git worktree add -q .claude/worktrees/w")

    assert not any(each.files_changed for each in settled_log(Project(root)))


def test_no_prompt_is_sent_to_a_worktree_that_is_gone(root, home):
    worktree = repository(root).parent / "w"
    subprocess.run(["git", "worktree", "add", "-q", worktree], check=True)
    with ScriptedAgent(worktree, home) as agent, agent.turn("Work"):
        agent.write("b.txt", "b\n")
    [session] = run_json("sessions")
    subprocess.run(["git", "worktree", "remove", "--force", worktree], check=True)

    refused = run("send", "More", "--session", session["id"], status=1)

    assert f"{worktree}, which is gone" in refused.stderr
    assert [each["state"] for each in run_json("sessions")] == ["idle"]


class TestInTwoProjects:
    @pytest.fixture
    def other(self, root, agent):
        other = repository(root.parent / "other")
        with agent.turn("Mend the library"):
            agent.write("here.txt", "here\n")
            agent.write(other / "there.txt", "there\n")
        return other

    def test_a_search_leads_to_this_projects_checkpoint(self, other, root):
        for folder in (root, other):
            [hit] = run_json("search", "library", cwd=folder)
            first = settled_log(Project(folder))[0]
            assert (hit["checkpoint"], hit["root"]) == (first.id, str(folder))

    def test_the_context_says_where_the_other_projects_files_are(self, other):
        [session] = run_json("sessions")

        lines = run("context", session["id"]).stdout.splitlines()
        assert {"- here.txt", f"- {other}/there.txt"} <= set(lines)

    def test_stats_count_the_visitor(self, other):
        assert "in 1 session:" in run("stats", cwd=other).stdout

    def test_a_restore_names_the_other_project_once(self, other, root):
        first = settled_log(Project(root))[0]

        warnings = run_json("restore", first.id, "--dry-run")["warnings"]
        assert sum(str(other) in each for each in warnings) == 1

    def test_the_agent_is_told_of_a_revert_there_once(self, other, agent):
        run("revert", settled_log(Project(other))[-1].id, "--yes", cwd=other)

        assert f"Files in {other}: there.txt" in agent.begin("Go on")
        agent.finish()
        assert not agent.begin("Again")

    def test_a_command_there_outlives_the_daemon(self, other, agent, home):
        def make():
            kill_daemon(home)
            return str((other / "a.txt").write_text("made\n"))

        with agent.turn("Build"):
            agent.use("Bash", {"command": "make -C ../other"}, make)

        assert origins(other, "a.txt") == ["agent"]

    def test_its_patches_are_those_of_the_folder_that_exports_them(self, other, root, sandbox):
        [session] = run_json("sessions")
        for folder, name in ((root, "here.txt"), (other, "there.txt")):
            done = run("export", session["id"], "--to", sandbox / f"{name}.patch", "-y", cwd=folder)

            lines = (sandbox / f"{name}.patch").read_text().splitlines()
            assert [each for each in lines if each.startswith("+++")] == [f"+++ b/{name}"]
            assert "without 1 step in other folders" in done.stdout + done.stderr
