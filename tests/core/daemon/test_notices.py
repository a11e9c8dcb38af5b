"""What a model is told when turntree has changed the files without its conversation."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support.folders import shell
from support.recording import kill_daemon, run, run_json, settled_log
from support.waiting import wait_for
from turntree.core.agents.hook_settings import hook_command
from turntree.core.api import Project, RefusedError, Scope, cleanup
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.links import Links, Move, Switch
from turntree.core.engine.recording.notice_wording import MAX_BYTES
from turntree.core.model.config import Config, Recording
from turntree.core.processes import identify
from turntree.core.protocol.client import daemon_pid

BACK_TO_ONE = ["- Changed: b", "- Now missing: c", "- Now present: a"]
ON_TO_TWO = ["- Changed: b", "- Now missing: a", "- Now present: c"]


def for_model(printed):
    return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def told(agent):
    printed = agent.begin("go on")
    agent.finish()
    return for_model(printed)


def files_in(notice):
    return [line for line in notice.splitlines() if line.startswith(("- Changed", "- Now"))]


@pytest.fixture
def resumed(root, home):
    return lambda done: ScriptedAgent(root, home, resume=done.resume[-1])


@pytest.fixture
def one(project, agent):
    """The end of the first of two turns."""
    with agent.turn("one"):
        agent.bash("echo 1 > a; echo 1 > b")
    with agent.turn("two"):
        agent.bash("rm a; echo 2 > b; echo 2 > c")
    return settled_log(project, "turn")[0].id


def test_files_alone_are_told_once_and_pairs_cancel(project, agent, one, root, home):
    two = project.current().id
    project.restore(one, scope=Scope.FILES)
    project.undo()
    assert not told(agent)
    project.restore(one, scope=Scope.FILES)
    project.restore(two, scope=Scope.FILES)
    assert not told(agent)

    project.restore(one, scope=Scope.FILES)
    kill_daemon(home)
    assert not told(ScriptedAgent(root, home)), "a new conversation has seen no files"
    assert files_in(told(agent)) == BACK_TO_ONE
    assert not told(agent)
    project.undo()
    assert files_in(told(agent)) == ON_TO_TWO
    project.redo()
    assert files_in(told(agent)) == BACK_TO_ONE


def test_a_path_is_told_without_the_users_own_edits(project, agent, one, root):
    (root / "mine").touch()
    project.restore(one, ["b"])
    notice = told(agent)
    assert files_in(notice) == ["- Changed: b"] and f"Restore b from {one[:8]}" in notice


def test_a_conversation_that_moved_with_the_files_is_told_nothing(project, agent, one, resumed):
    shell("echo mine >> b")
    with agent.turn("three"):
        agent.bash("echo 3 > b; touch d")
    project.revert(settled_log(project, "step")[-1].id, ["d"])
    before_three = resumed(project.restore(settled_log(project, "prompt")[-1].id))
    shell("echo more >> b")
    assert not told(before_three)
    assert not told(resumed(project.restore(one)))
    assert not told(resumed(project.undo()))
    assert not told(resumed(project.redo()))


def test_going_back_past_a_notice_gives_it_again(project, agent, one, resumed):
    def back():
        return resumed(project.restore(settled_log(project, "prompt")[-1].id))

    project.revert(settled_log(project, "step")[-1].id, ["c"])
    assert "Revert c" in told(agent)
    assert "Revert c" in told(back())
    assert "Revert c" in told(again := back())
    assert not told(again)
    project.restore(one, scope=Scope.FILES)
    assert (files := files_in(told(again))) == ["- Changed: b", "- Now present: a"]
    assert files_in(told(back())) == files


def test_a_conversation_restored_alone_is_told_how_the_files_are_ahead(project, one, resumed):
    behind = resumed(project.restore(one, scope=Scope.CONVERSATION))
    notice = told(behind)
    assert files_in(notice) == ON_TO_TWO and "taken this conversation back" in notice
    assert not told(behind)
    project.restore(one, scope=Scope.CONVERSATION)
    project.restore(one)
    assert files_in(told(resumed(project.undo()))) == ON_TO_TWO


def test_the_conversations_that_stay_behind_are_told(project, agent, one, root, home, resumed):
    with ScriptedAgent(root, home) as other:
        told(other)
    project.restore(one, scope=Scope.CONVERSATION)
    project.undo()
    with (restored := resumed(project.restore(one))).turn("three"):
        restored.bash("touch d")
    later = ["- Changed: b", "- Now missing: c", "- Now present: a, d"]
    assert files_in(told(ScriptedAgent(root, home, resume=other.id))) == later
    assert files_in(told(agent)) == later
    assert [each.out_of_step for each in settled_log(project)[-2:]] == [True, True]


def test_a_worktrees_restore_is_told_only_there(project, agent, root, home, sandbox):
    shell(f"git init -q; git commit -qm start --allow-empty; git worktree add -q {sandbox}/tree")
    told(agent)
    with ScriptedAgent(sandbox / "tree", home) as there:
        with there.turn("one"):
            there.bash("touch a")
        start = settled_log(project, "prompt")[-1].id
        Project(there.root).restore(start, scope=Scope.FILES)
        assert files_in(told(there)) == ["- Now missing: a"]
    assert not told(agent)


def test_guarded_files_and_git_are_named_and_never_quoted(project, agent, root, resumed):
    shell("git init -q; printf '*.db\n.env\n' > .gitignore; git add .; git commit -qm start")
    shell("echo canary > data.db; echo KEY=canary > .env")
    project.checkpoint()
    told(agent)
    with agent.turn("two"):
        agent.bash("echo x > data.db; echo x > .env; git commit -qm canary --allow-empty")
    start = settled_log(project, "turn")[0].id

    partly = resumed(project.restore(start))
    notice = told(partly)
    assert "later work left them: data.db" in notice and "HEAD did not go back" in notice
    assert not files_in(notice) and "canary" not in notice
    project.restore(start, scope=Scope.FILES, guarded=True, git=True)
    assert "Files: data.db. git's HEAD, branches or index changed" in told(partly)
    notice = told(agent)
    assert files_in(notice) == ["- Changed: .env"] and "canary" not in notice


def test_a_purge_takes_a_name_from_what_a_restore_left(project, agent, resumed):
    shell("git init -q; echo '*.db' > .gitignore; echo 1 | tee secret.db > other.db")
    project.checkpoint()
    told(agent)
    with agent.turn("two"):
        agent.bash("echo 2 | tee secret.db > other.db")
    done = project.restore(settled_log(project, "turn")[0].id)
    run("purge", "secret.db", "--yes")
    notice = told(resumed(done))
    assert "later work left them: other.db" in notice and "secret.db" not in notice


@pytest.mark.parametrize("prompt", ["<task-notification>done", None])
def test_a_turn_that_gets_in_before_the_switch_is_told(project, agent, one, resumed, prompt):
    done = project.restore(one)
    if prompt:
        agent.hook("UserPromptSubmit", prompt=prompt)
    agent.bash("echo late > b; touch late")
    agent.finish()
    restored = resumed(done)
    assert files_in(told(restored)) == ["- Changed: b", "- Now present: late"]
    assert not told(restored)


def test_a_prompt_that_was_taken_back_does_not_use_it_up(project, agent, one):
    project.restore(one, scope=Scope.FILES)
    assert files_in(for_model(agent.begin("taken back"))) == BACK_TO_ONE
    agent.hook("Interrupt")
    project.settle()
    assert files_in(told(agent)) == BACK_TO_ONE
    assert not told(agent)


def test_a_prompt_whose_hook_timed_out_does_not_use_it_up(project, agent, one, home):
    project.restore(one, scope=Scope.FILES)
    hasty = hook_command("scripted", home, Config(recording=Recording(hook_deadline_seconds=0.5)))
    patient, agent.command, daemon = agent.command, hasty, daemon_pid(home)
    os.kill(daemon, signal.SIGSTOP)
    try:
        assert not agent.begin("three")
    finally:
        os.kill(daemon, signal.SIGCONT)
    agent.command = patient
    agent.finish()
    assert files_in(told(agent)) == BACK_TO_ONE
    assert not told(agent)


def test_an_agent_in_mid_turn_is_told_after_its_next_tool(project, agent, one, home):
    def after_a_tool():
        return for_model(agent.hook("PostToolBatch", tool_calls=[{"tool_name": "Read"}]))

    agent.begin("three")
    project.restore(one, scope=Scope.FILES, force=True)
    assert files_in(after_a_tool()) == BACK_TO_ONE
    kill_daemon(home)
    assert not after_a_tool()

    session = project.load(one).session
    run("pause", session)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(after_a_tool)
        wait_for(lambda: not project.undo(dry_run=True).blocked, "the agent to be held")
        project.undo()
        run("resume", session)
        assert files_in(held.result()) == ON_TO_TWO
    agent.finish()
    assert not told(agent)


def test_a_huge_restore_gives_a_short_notice(project, agent):
    start = project.checkpoint().checkpoint.id
    with agent.turn("many"):
        agent.bash(f"for n in $(seq 300); do touch {'x' * 200}$n; done")
    project.restore(start)
    notice = told(agent)
    assert "and 297 more" in notice and len(notice) < MAX_BYTES / 4


def warned(agent):
    """Nobody is at a screen, so the prompt goes on."""
    reply = json.loads(agent.begin("go on") or "{}")
    agent.finish()
    assert "decision" not in reply
    return reply.get("systemMessage", "")


def test_the_user_is_told_once_of_a_replaced_conversation(project, agent, one, resumed, root, home):
    session = project.load(one).session
    with ScriptedAgent(root, home) as other, other.turn("another session"):
        pass
    project.restore(one)
    assert not warned(other)
    assert "restore had replaced" in warned(agent) and not warned(agent)
    project.settle()
    assert project.session(session).conversation == project.load(one).conversation

    left = resumed(project.restore(one))
    project.undo()
    assert not warned(agent)
    assert warned(left)
    project.restore(settled_log(project, "prompt")[0].id)
    assert warned(left)


def test_the_user_is_told_when_a_prompt_calls_off_a_switch(agent, one, home):
    links, process = Links(home), identify(psutil.Process())
    for to, is_said in {"restored": True, agent.id: False}.items():
        switch = Switch(conversation=agent.id, to=to, prompt=None, line="", if_refused="TYPE THIS")
        links.move(Move(agent="scripted", process=process, session="s", to=to), switch)
        printed = json.loads(agent.begin("sent during the restore") or "{}")
        agent.finish()
        assert printed == ({"systemMessage": "turntree: TYPE THIS"} if is_said else {})
        assert not list(home.links.glob("*/switch-*"))


def test_a_rollback_and_a_fork_keep_what_was_still_to_tell(
    project, agent, one, resumed, home, sandbox
):
    session, last = project.load(one).session, settled_log(project, "step")[-1].id
    project.revert(last, ["c"])
    reverted = project.current().id
    agent.begin("three")
    project.pause(session)
    assert "Revert c" in told(resumed(project.rollback(session, reverted)))
    for name, target in {"plain": one, "reverted": reverted}.items():
        native_id = run_json("fork", target, "--to", sandbox / name)["resume"][-1]
        notice = told(ScriptedAgent(sandbox / name, home, resume=native_id))
        assert "Revert c" in notice if target == reverted else not notice


def test_an_old_conversation_is_told_after_the_operation_is_forgotten(project, agent, one, home):
    agent.hook("SessionEnd", reason="other")
    home.config.write_text("[storage]\nsafety_days = 0\n")
    shell("touch mine")
    project.restore(one, ["a", "b", "c"])
    cleanup.collect(project, older_than=0)
    with pytest.raises(RefusedError, match="nothing to undo"):
        project.undo()
    assert files_in(told(agent)) == BACK_TO_ONE
    assert not told(agent)
