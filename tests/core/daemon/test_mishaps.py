"""Agents, hooks and stores that do not behave as they usually do."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support.folders import picture, shell
from support.recording import run, run_json, settled_log
from support.runs import is_alive, runs_of
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import RefusedError, Scope, timeline
from turntree.core.demo.agent import PATIENCE_SECONDS, ScriptedAgent
from turntree.core.model.errors import DaemonError
from turntree.core.objects.store import ObjectStore
from turntree.core.processes import identify
from turntree.core.protocol import client

BASH = {"tool_name": "Bash", "tool_input": {"command": "work"}, "tool_use_id": "t"}


def authors(project, checkpoint):
    return {c.path: (c.author, c.uncertain) for c in timeline.changes(project, checkpoint.id)}


def test_quitting_the_old_conversation_leaves_the_new_ones_turn_running(project, root, home):
    with ScriptedAgent(root, home) as old:
        with old.turn("one"):
            old.bash("touch a")
        done = project.restore(settled_log(project, "turn")[0].id)
        new = ScriptedAgent(root, home, resume=done.resume[-1])
        new.begin("two")
        new.hook("PreToolUse", **BASH)
    (root / "b").touch()
    new.hook("PostToolBatch", tool_calls=[BASH])
    step = settled_log(project)[-1]
    assert project.session(step.session).state == "running"
    assert authors(project, step) == {"b": (step.session, False)}


def test_an_interrupted_subagent_is_not_blamed_for_the_users_edits(project, agent, root):
    agent.begin("delegate")
    agent.hook("PreToolUse", agent_id="helper", **BASH)
    agent.hook("Interrupt")
    (root / "mine").touch()
    assert authors(project, project.checkpoint().checkpoint) == {"mine": ("outside", False)}


def test_a_subagents_tool_after_the_turn_holds_off_a_restore(project, agent):
    with agent.turn("delegate"):
        pass
    start = settled_log(project)[0].id
    agent.hook("PreToolUse", agent_id="helper", **BASH)
    with pytest.raises(RefusedError, match="background tasks"):
        project.restore(start)
    agent.hook("PostToolBatch", agent_id="helper", tool_calls=[BASH])
    project.restore(start)


DOOMED = """
import os, pathlib, subprocess, sys
from turntree.core.demo.agent import ScriptedAgent, Home
def start(name, **options):
    return subprocess.Popen(["sh", "-c", f"echo $$ > ../{name}; exec sleep 600"], **options)
agent = ScriptedAgent(pathlib.Path.cwd(), Home.default()).__enter__()
start("older")
agent.hook("PreCompact")
subprocess.run(["sleep", "0.05"])  # processes' starts are known to a hundredth of a second
agent.begin("work")
agent.hook("PreToolUse", tool_name="Bash", tool_input={}, tool_use_id="t")
start("command", start_new_session=True)
if sys.argv[1] == "background":
    agent.finish(background_tasks=[{"id": "t"}])
os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("how", ["turn", "background", "watch"])
def test_a_killed_agents_command_holds_off_a_restore_until_it_ends(project, sandbox, how):
    start = run_json("checkpoint")["id"]
    watched = ["sh", "-c", "echo $$ > ../command; kill -9 $PPID; exec sleep 600"]
    argv = (
        ["turntree", "watch", "--", *watched]
        if how == "watch"
        else [sys.executable, "-c", DOOMED, how]
    )
    assert subprocess.run(argv).returncode == -signal.SIGKILL

    def process(name):
        written = wait_for(lambda: (sandbox / name).exists() and (sandbox / name).read_text())
        return psutil.Process(int(written))

    command, *older = map(process, ["command"] if how == "watch" else ["command", "older"])
    users_own = subprocess.Popen(["sleep", "600"])
    ended = identify(command)
    try:
        refusal = run("restore", start, "-y", status=1).stderr
        assert f"(process {command.pid}) running" in refusal and "--pause" not in refusal
        assert ("watch --session" in run("sessions").stdout) == (how == "watch")
        project.restore(start, force=True)
        command.kill()
        assert ended.wait(30)
        project.restore(start)
    finally:
        for each in (users_own, *older, *([command] if ended.alive() else [])):
            each.kill()
        users_own.wait()


HASTY = """
import pathlib, subprocess
from turntree.core.demo.agent import ScriptedAgent, Home
agent = ScriptedAgent(pathlib.Path.cwd(), Home.default())
agent.begin("one")
agent.finish()
agent.begin("two")
subprocess.run(["sh", "-c", "sleep 0.05; echo $$ > ../command; exec sleep 600"])
"""


def test_cancel_ends_a_tool_that_began_before_its_run_was_written(project, home, sandbox):
    pid = sandbox / "command"
    with Traps(home, sandbox) as traps:
        with traps.armed("stall", ("checkpoint.flushed", 1)):
            agent = subprocess.Popen([sys.executable, "-c", HASTY])
            command = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text())))
        try:
            project.cancel(project.sessions()[0].id)
            assert not is_alive(command)
            prompt = settled_log(project, "prompt")[-1]
            assert runs_of(project, prompt.session)[-1].started_at <= prompt.created_at
        finally:
            if is_alive(command):
                command.kill()
            agent.wait(60)


def test_a_tool_that_outruns_a_late_daemon_still_gets_its_step(project, agent, root, home):
    agent.begin("work")
    project.settle()
    pid, patient = client.daemon_pid(home), agent.command
    agent.command = patient.replace(f" scripted {PATIENCE_SECONDS} ", " scripted 0.3 ")
    os.kill(pid, signal.SIGSTOP)
    try:
        agent.hook("PreToolUse", **BASH)
        (root / "theirs").touch()
    finally:
        os.kill(pid, signal.SIGCONT)
    agent.command = patient
    agent.hook("PostToolBatch", tool_calls=[BASH])
    [step] = settled_log(project, "step")
    assert authors(project, step) == {"theirs": (step.session, True)} and step.gap


def test_a_wrapper_round_the_hook_is_not_taken_for_the_agent(project, agent):
    agent.command = f"timeout 60 sh -c {shlex.quote(agent.command)}; true"
    agent.begin("work")
    [prompt] = settled_log(project)
    assert project.session(prompt.session).state == "running"


def test_a_hook_whose_own_folder_was_deleted_records(project, agent):
    agent.command = f"mkdir gone; cd gone; rmdir ../gone; {agent.command}"
    agent.begin("work")
    assert [each.label for each in settled_log(project)] == ["work"]


def test_a_transcript_that_cannot_be_read_costs_no_checkpoint(project, agent):
    with agent.turn("one"):
        pass
    project.settle()
    agent.transcript.unlink()
    agent.transcript.mkdir()
    agent.hook("UserPromptSubmit", prompt="two")
    agent.hook("Stop")
    assert [each.kind for each in settled_log(project)] == ["prompt", "turn"] * 2


def test_a_transcript_that_was_never_written_is_owned_up_to(project, agent):
    agent.hook("UserPromptSubmit", prompt="one")
    agent.hook("Stop")
    done = project.restore(settled_log(project)[-1].id)
    assert "never found" in done.warnings[0] and done.resume == ("turntree", "scripted")


def test_hooks_with_no_ids_that_follow_their_records(project, agent, root):
    call = {"tool_name": "Bash", "tool_input": {"command": "touch"}}
    for prompt in ("one", "two"):
        agent.append("user", prompt)
        agent.hook("UserPromptSubmit", prompt=prompt)
        agent.append("assistant", [{"type": "tool_use", "id": prompt, "name": "Bash", "input": {}}])
        (root / prompt).touch()
        agent.append("user", [{"type": "tool_result", "tool_use_id": prompt, "content": ""}])
        agent.hook("PostToolUse", **call)
        agent.finish()
    first_turn = settled_log(project)[:3]
    assert [[m.role for m in project.messages(each.id)] for each in first_turn] == [
        [],
        ["prompt", "call", "result"],
        ["prompt", "call", "result", "reply"],
    ]


def test_undoing_a_restore_of_the_files_leaves_the_conversation(project, agent):
    with agent.turn("one"):
        agent.bash("touch a")
    project.restore(settled_log(project, "step")[0].id, scope=Scope.FILES)
    for done in (project.undo(), project.redo()):
        assert (done.moves_conversation, done.resume) == (False, None)


def test_a_write_during_a_restore_leaves_an_earlier_safety_checkpoint(project, root, home, sandbox):
    with Traps(home, sandbox) as traps, ThreadPoolExecutor() as pool:
        shell("echo old > a")
        target = project.checkpoint().checkpoint.id
        shell("echo mine > a")
        earlier = project.load(project.restore(target).safety)
        project.undo()
        with traps.armed("stall", ["restore.staged", 1]):
            restoring = pool.submit(project.restore, target)
            wait_for(lambda: traps.sprung(["restore.staged", 1]))
            shell("echo late > a")
        assert restoring.result().safety != earlier.id
        assert project.load(earlier.id) == earlier
        project.undo()
        assert (root / "a").read_text() == "late\n"


def test_a_killed_restore_to_the_first_prompt_takes_the_conversation_too(
    project, root, home, sandbox
):
    with Traps(home, sandbox) as traps:
        with ScriptedAgent(root, home) as agent, agent.turn("one"):
            agent.bash("touch a")
        first = settled_log(project)[0]
        with traps.armed("kill", ["restore.applied", 1]), pytest.raises(DaemonError):
            project.restore(first.id)
        project.checkpoint()
        assert (picture(root), project.session(first.session).conversation) == ({}, None)


def test_undoing_chosen_paths_brings_back_a_file_that_came_late(project, root, home, sandbox):
    with Traps(home, sandbox) as traps, ThreadPoolExecutor() as pool:
        target = project.checkpoint().checkpoint.id
        shell("mkdir d; touch d/early")
        with traps.armed("stall", ["restore.staged", 1]):
            restoring = pool.submit(project.restore, target, ["d"])
            wait_for(lambda: traps.sprung(["restore.staged", 1]))
            shell("touch d/late")
        restoring.result()
        assert picture(root) == {}
        project.undo()
        assert sorted(picture(root)) == ["d", "d/early", "d/late"]


@pytest.mark.parametrize("lost", [".", "objects"])
def test_a_store_deleted_under_the_daemon_is_filled_again(project, root, home, lost):
    shell("mkdir d; echo 1 > d/same; echo 1 > a")
    old = project.checkpoint().checkpoint
    shutil.rmtree((home.store(old.project) / lost).resolve())
    shell("echo 2 > a")
    before = picture(root)
    assert "missing" in run("restore", old.id, "--yes", status=1).stderr
    assert picture(root) == before
    new = project.checkpoint().checkpoint
    shell("rm -r a d")
    project.restore(new.id)
    assert picture(root) == before


def test_sharing_a_lease_does_not_wait_for_a_capture(sandbox):
    store, leases = ObjectStore.create(sandbox / "store.git"), []
    with store.lock:
        thread = threading.Thread(target=lambda: leases.append(store.share("0" * 40)))
        thread.start()
        thread.join(30)
        assert store.leased() == {"0" * 40}


def test_the_daemon_knows_where_git_and_the_agent_keep_their_settings(root, sandbox):
    shell("git init -q; mkdir settings; touch settings/key hidden shown")
    (sandbox / "ignore").write_text("hidden\n")
    (sandbox / "gitconfig").write_text(f"[core]\nexcludesFile = {sandbox}/ignore\n")
    chosen = {"GIT_CONFIG_GLOBAL": f"{sandbox}/gitconfig", "CLAUDE_CONFIG_DIR": f"{root}/settings"}
    taken = run_json("checkpoint", env=os.environ | chosen)
    shell("echo 1 | tee settings/key hidden shown")
    assert run_json("diff", taken["id"])["modified"] == ["shown"]


def test_a_frozen_daemon_is_named(project, home, monkeypatch):
    project.checkpoint()
    pid = client.daemon_pid(home)
    os.kill(pid, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch, pytest.raises(DaemonError, match=f"process {pid}"):
            patch.setattr(client, "ANSWER_SECONDS", 0.1)
            client.daemon_pid(home)
    finally:
        os.kill(pid, signal.SIGCONT)
