"""What is particular to Codex, Gemini CLI and opencode, on the real programs."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.agents import run_to_end
from support.recording import run, run_json, settled_log
from support.scripted_model import OUTPUT_TOKENS, Gate
from support.waiting import wait_for
from turntree.core.agents.codex.trust import app_server
from turntree.core.agents.registry import adapter
from turntree.core.agents.saved import SavedTranscript
from turntree.core.db.conversations import subagent_messages
from turntree.core.db.reader import Reader
from turntree.core.model.records import Kind, Role

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def restore(checkpoint):
    return run_json("restore", checkpoint.id, "--yes")["resume"][2:]


def test_codex_is_never_trusted_in_silence_and_keeps_the_users_hooks(codex, root, project):
    config = Path.home() / ".codex/config.toml"
    with config.open("a") as file:
        file.write('[[hooks.Stop]]\nhooks = [{type = "command", command = "touch theirs"}]\n')
    assert "does not trust" in codex.run("ONE").stderr
    assert settled_log(project, Kind.PROMPT) == []
    codex.run("TWO", "--dangerously-bypass-hook-trust")
    (root / "theirs").unlink()

    assert "until you approve" in run("setup", "codex", "--yes").stdout
    assert "trusted_hash" not in config.read_text()
    [problem] = run_json("doctor", status=1)["problems"]
    assert (problem["check"], problem["hint"]) == ("codex", "Run `turntree setup codex --trust`.")
    assert "until you approve" not in run("setup", "codex", "--trust").stdout
    findings = run_json("doctor")["findings"]
    assert any(each["check"] == "codex" and each["message"][0].isdigit() for each in findings)
    assert "does not trust" not in codex.run("THREE").stderr
    assert [each.label for each in settled_log(project, Kind.PROMPT)] == ["TWO", "THREE"]
    assert not (root / "theirs").exists()


def test_codex_in_code_mode_has_a_step_for_each_tool_of_a_script(codex, root, project):
    script = "; ".join(f"await tools.exec_command({{cmd: 'touch {name}'}})" for name in "ab")
    codex.script["ONE"] = [[{"tool": "exec", "input": f"{script}; text('out' + 'put-1')"}]]
    codex.approve_hooks()
    model = ("--model", "gpt-5.6-sol")
    codex.run("ONE", *model)

    steps = settled_log(project, Kind.STEP)
    assert [step.label for step in steps] == ["Bash touch a", "Bash touch b"]
    codex.run("TWO", *model, *restore(steps[1]))
    assert codex.markers_sent("output-1", "aborted", "TWO") == ["output-1", "TWO"]


def test_codexs_own_rewind_is_a_branch_whose_fork_needs_no_ancestor(codex, root, project):
    codex.approve_hooks()
    codex.run("ONE")
    codex.run("TWO", *codex.latest)
    _, first, _, second = settled_log(project)
    [rollout] = adapter("codex").past_transcripts(os.environ)
    thread = {"threadId": adapter("codex").provenance(rollout).native_id}
    with app_server(Path(shutil.which("codex")), os.environ, ()) as call:
        call("thread/resume", thread)
        call("thread/revert", thread | {"beforeTurnId": project.messages(second.id)[-1].turn})
    codex.run("THREE", "resume", thread["threadId"])

    *_, prompt, third = settled_log(project)
    assert prompt.parent == first.id and prompt.branch != second.branch
    assert [m.text for m in project.messages(third.id) if m.role is Role.PROMPT] == ["ONE", "THREE"]
    shutil.rmtree(Path.home() / ".codex/sessions")
    codex.run("FOUR", *restore(prompt))
    assert codex.markers_sent("ONE", "TWO", "THREE", "FOUR") == ["ONE", "FOUR"]


def test_codex_resumes_a_fork_with_a_damaged_header_in_another_folder(codex, root, sandbox):
    codex.script["TWO"] = [[codex.shell("touch here")]]
    run_to_end(["codex", *codex.headless("ONE")])
    [rollout] = adapter("codex").past_transcripts(os.environ)
    (other := sandbox / "other").mkdir()
    fork = adapter("codex").fork(
        SavedTranscript("old", rollout.read_bytes()[9:]), other, os.environ
    )
    run_to_end(["codex", *codex.headless("TWO", *fork.arguments)], cwd=other)
    assert codex.markers_sent("ONE", "TWO") == ["ONE", "TWO"]
    assert (other / "here").exists()


@pytest.mark.parametrize("how", ["recorded", "imported"])
@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-5.6-sol"])
def test_codexs_subagents_belong_to_their_calls(codex, root, project, home, model, how):
    """The two models have different generations of the tools for subagents."""
    if model == "gpt-5.5":
        spawn = {"namespace": "multi_agent_v1", "input": {"fork_context": True}}
        touch = codex.shell("touch a")
    else:
        spawn = {"namespace": "collaboration", "input": {"task_name": "errand"}}
        touch = {"tool": "exec", "input": "await tools.exec_command({cmd: 'touch a'})"}
    spawn["input"]["message"] = "INNER"
    gate = Gate()
    codex.script = {
        "OUTER": [[{"tool": "spawn_agent", **spawn}], [{"gate": gate}, {"text": "outer-done"}]],
        "INNER": [[touch], [{"text": "inner-done"}]],
    }
    codex.approve_hooks()
    program = ["turntree", "codex"] if how == "recorded" else ["codex"]
    with ThreadPoolExecutor() as pool:
        working = pool.submit(run_to_end, [*program, *codex.headless("OUTER", "--model", model)])
        try:
            wait_for(
                lambda: any(
                    b'"task_complete"' in rollout.read_bytes()
                    for rollout in adapter("codex").past_transcripts(os.environ)
                ),
                "the subagent to finish",
            )
        finally:
            gate.open()
        working.result()
    project.settle()
    assert run_json("import")["skipped"] == []

    said = project.messages(settled_log(project, Kind.TURN)[-1].id)
    assert [m.text for m in said if m.role is Role.PROMPT] == ["OUTER"]
    [call] = [message for message in said if message.role is Role.CALL]
    inner = subagent_messages(Reader(home.database), call)
    assert (inner[0].role, inner[-1].text) == (Role.PROMPT, "inner-done")
    assert "touch a" in [m.text for m in inner] and "spawn_agent" not in [m.tool for m in inner]
    [session] = project.sessions()
    assert session.tokens.output == OUTPUT_TOKENS * len(codex.requests)


def test_gemini_says_that_it_cannot_go_back_into_a_batch_of_tools(gemini, root, project):
    gemini.script["ONE"] = [[gemini.write(root / name, "x") for name in "ab"]]
    gemini.run("ONE")
    first, second = settled_log(project, Kind.STEP)
    assert "1 later step" in run("restore", first.id, "--dry-run").stdout
    assert "later step" not in run("restore", second.id, "--dry-run").stdout

    run_to_end(["gemini", *gemini.headless("unrecorded")])
    assert len(settled_log(project, Kind.PROMPT)) == 1


def test_opencode_catches_up_and_records_subagents_and_failures(opencode, root, project, home):
    task = {"description": "d", "prompt": "INNER", "subagent_type": "general"}
    opencode.script |= {
        "OUTER": [[{"tool": "task", "input": task}]],
        "INNER": [[opencode.write(root / "a", "x")]],
        "FAIL": [[{"status": 400}]],
    }
    run_to_end(["opencode", *opencode.headless("UNSEEN")])
    opencode.run("OUTER", *opencode.latest)

    _, step, turn = settled_log(project)
    assert step.label == "Subagent: write a"
    said = project.messages(turn.id)
    assert [m.text for m in said if m.role is Role.PROMPT] == ["UNSEEN", "OUTER"]
    [call] = [message for message in said if message.role is Role.CALL]
    assert "write" in [m.tool for m in subagent_messages(Reader(home.database), call)]

    arguments = opencode.headless("FAIL", *opencode.latest)
    subprocess.run(["turntree", "opencode", *arguments], stdin=subprocess.DEVNULL)
    last = settled_log(project)[-1]
    assert (last.kind, project.messages(last.id)[-1].failed) == (Kind.TURN, True)
    assert not list(home.path.rglob("opencode.db*"))


def test_a_restore_leaves_opencode_no_lock_to_wait_for(opencode, project):
    opencode.run("ONE")
    shutil.rmtree(Path.home() / ".config/opencode/node_modules")  # so that it starts to install
    restore(settled_log(project)[-1])
    assert not list(Path.home().glob(".local/state/opencode/locks/*"))


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_send_allows_nothing_that_the_user_did_not(name, request, root):
    real = request.getfixturevalue(name)
    if name == "codex":
        config = Path.home() / ".codex/config.toml"
        config.write_text(config.read_text().replace("danger-full-access", "read-only"))
    real.script["ONE"] = [[real.write(root / "a", "x")]]
    said = run("send", "ONE", "--agent", name).stderr
    assert ("--trust" in said) == (name == "codex")
    assert real.requests and not (root / "a").exists()
