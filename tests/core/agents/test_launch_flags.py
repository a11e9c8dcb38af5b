"""Which flags are stored, which a resumed agent gets, and how a request to resume is read."""

import shlex

import pytest

from turntree.core.agents.claude.launch import deny_rules
from turntree.core.agents.codex.permissions import configured_sandbox
from turntree.core.agents.command_line import LaunchContext
from turntree.core.agents.hook_settings import hook_command
from turntree.core.agents.launch_flags import flags_among
from turntree.core.agents.registry import adapter
from turntree.core.agents.resumed_flags import resumed_flags
from turntree.core.model.agents import NAMES
from turntree.core.model.config import Config
from turntree.core.model.opening import LaunchFlags, StoredLaunch


def stored(root, line):
    agent, *words = shlex.split(line)
    flags = flags_among(adapter(agent), words, root)
    return StoredLaunch(session="s", agent=agent, folder="f", root=str(root), flags=flags)


def resumed(launch, root, barred=()):
    return resumed_flags(adapter(launch.agent).syntax, launch, root, barred, bool(barred))


@pytest.mark.parametrize(
    ("line", "kept", "not_kept"),
    [
        ("claude -p HIDDEN --model=opus -r abc --max-turns 3 -- --effort low", "--model opus", ""),
        ("claude --model a --model b -c HIDDEN", "--model b", ""),
        (
            "claude --allowed-tools Edit Read --tools ''",
            "--allowedTools=Edit --allowedTools=Read --tools=",
            "",
        ),
        (
            "claude --disallowedTools 'Read(./secrets/**)'",
            "'--disallowedTools=Read(./secrets/**)'",
            "",
        ),
        ("claude --append-system-prompt '--effort HIDDEN'", "", "--append-system-prompt"),
        (
            """claude --mcp-config '{"a":"HIDDEN"}' --strict-mcp-config""",
            "--strict-mcp-config",
            "--mcp-config",
        ),
        ("claude --mcp-config /dev/null", "", "--mcp-config"),
        ("claude --allowedTools 'Bash(curl -H Authorization: HIDDEN)'", "", "--allowedTools"),
        (
            "claude --allowedTools 'Bash(A=HIDDEN make)' 'Bash(mysql -pHIDDEN)'",
            "",
            "--allowedTools",
        ),
        ("claude --allowedTools 'Bash(curl https://a.test/HIDDEN)'", "", "--allowedTools"),
        ("claude --allowedTools 'Read,Bash(sshpass -p HIDDEN ssh:*)'", "", "--allowedTools"),
        ("claude --allowedTools 'Bash(login (me) HIDDEN)'", "", "--allowedTools"),
        ("gemini --allowed-tools 'run_shell_command(unlock HIDDEN)'", "", "--allowed-tools"),
        ("claude --allowedTools 'Bash(deploy ghp_HIDDEN123456)'", "", "--allowedTools"),
        (
            """claude --settings '{"env":{"A":"HIDDEN"}}' --permission-mode acceptEdits""",
            "--permission-mode acceptEdits",
            "--settings",
        ),
        (
            """claude --settings '{"permissions":{"deny":["HIDDEN"]}}' --model x --allowedTools Bash
               --dangerously-skip-permissions""",
            "--model x --permission-mode default",
            "--settings --allowedTools --dangerously-skip-permissions",
        ),
        ("claude --new=HIDDEN --permission-mode plan", "--permission-mode plan", "--new"),
        ("claude --agents HIDDEN --agent mine", "", "--agents --agent"),
        ("codex exec -mgpt-5 -p work -o out HIDDEN", "--model gpt-5 --profile work", ""),
        (
            "codex -c 'model=\"o3\"' -c model_providers.a.key=HIDDEN --yolo",
            "--config model=o3 --dangerously-bypass-approvals-and-sandbox",
            "--config",
        ),
        (
            "codex -c rules=HIDDEN -c sandbox_mode=danger-full-access",
            "--sandbox workspace-write",
            "--config",
        ),
        ("codex -c rules=HIDDEN -s read-only", "--sandbox read-only", "--config"),
        ("gemini -y -m pro -i HIDDEN --resume", "--yolo --model pro", ""),
        ("gemini --yolo false -kHIDDEN", "", "--yolo -k"),
        ("opencode run -m a/b --agent plan -p HIDDEN HIDDEN", "--model a/b --agent plan", ""),
    ],
)
def test_what_is_kept(root, line, kept, not_kept):
    launch = stored(root, line)
    flags = resumed(launch, root)
    assert "HIDDEN" not in repr(launch)
    assert (shlex.join(flags.words_beside()), " ".join(flags.not_kept)) == (kept, not_kept)


def test_everyday_rules_are_kept(root):
    rules = (
        *("Bash(npm run test:unit:*)", "Bash(git diff --stat *) Edit,mcp__s3-files__*", "Bash(*)"),
        *("Bash(python -m pytest tests/*)", "Bash(node ./a b.js)", "WebFetch(domain:a.test)"),
        "Edit(//Users/me/My work/**)",
    )
    launch = stored(root, shlex.join(("claude", "--allowedTools", *rules)))
    assert tuple(flag.value for flag in launch.flags.kept) == rules


@pytest.mark.parametrize("name", NAMES)
def test_turntrees_own_flags_are_not_the_launchs(name, root, home, sandbox):
    agent, program = adapter(name), sandbox / "program"
    program.write_text("#!/bin/sh\necho 9.9.9\n")
    program.chmod(0o755)
    hook = hook_command(name, home, Config())
    context = LaunchContext(program, {"HOME": str(sandbox / "home")}, root, hook)
    launch = agent.keep_out(agent.launch(context, []), [sandbox])
    assert flags_among(agent, launch.argv[1:], root, [sandbox]) == LaunchFlags()
    assert name != "claude" or deny_rules([sandbox])[0] in launch.argv[-2]


def test_paths_follow_the_folder_and_none_leads_from_a_fork_to_the_original(root, sandbox):
    fork, library = sandbox / "fork", sandbox / "library"
    for folder in (fork, library, root / "ignored"):
        folder.mkdir()
    for folder in (root, fork):
        (folder / "rules.json").write_text("{}")
    launch = stored(
        root,
        f"claude --settings rules.json --add-dir .. ../library ignored --allowedTools Edit "
        f"'Edit(/{root}/**)' --permission-mode bypassPermissions",
    )
    assert resumed(launch, root).not_kept == ()
    assert resumed(launch, fork, [root]).words_beside() == [
        *("--settings", str(fork / "rules.json"), f"--add-dir={library}", "--allowedTools=Edit"),
        *("--permission-mode", "default"),
    ]
    (root / "rules.json").unlink()
    assert resumed(launch, root).words_beside() == ["--permission-mode", "default"]


def test_a_flag_that_a_program_adds_to_resume_replaces_the_kept_one(root):
    flags = resumed(stored(root, "gemini -m pro --yolo"), root)
    given = [*flags.words_beside(), "--resume", "id", "--approval-mode", "plan"]
    assert flags.without_overridden(given) == ["--model", "pro", *given[3:]]
    assert flags.without_overridden(["-m", "a", "-m", "b"]) == ["-m", "a", "-m", "b"]


@pytest.mark.parametrize(
    ("line", "name", "rewritten"),
    [
        ("claude -p go -c --model x", None, "-p go --resume ID --model x"),
        ("claude -cp go", None, "--resume ID -p go"),
        ("claude -pr abcd -- -cp", "abcd", "-p --resume ID -- -cp"),
        ("claude --resume=abcd go", "abcd", "--resume ID go"),
        ("codex -c a=b exec resume go --last", None, "-c a=b exec resume ID go"),
        ("codex resume -m x abcd go", "abcd", "resume ID -m x go"),
        ("gemini -r latest -p go", None, "--resume ID -p go"),
        ("gemini --resume", None, "--resume ID"),
        ("opencode run -c go", None, "run --session ID go"),
        ("opencode -s abcd", "abcd", "--session ID"),
    ],
)
def test_a_request_to_resume_is_pointed_at_another_conversation(line, name, rewritten):
    agent, *words = line.split()
    request = adapter(agent).syntax.resuming(words)
    assert (request.name, " ".join(request.of("ID"))) == (name, rewritten)


@pytest.mark.parametrize(
    "line",
    ["claude --resume", "claude -- -c", "claude --model -c", "codex resume", "codex -m resume go"],
)
def test_other_command_lines_ask_for_no_conversation(line):
    agent, *words = line.split()
    assert adapter(agent).syntax.resuming(words) is None


def test_codexs_configured_sandbox(root, sandbox):
    assert configured_sandbox(sandbox, root) == "--sandbox=read-only"
    (root / ".codex").mkdir()
    (root / ".codex" / "config.toml").write_text('default_permissions = "team"')
    (sandbox / "config.toml").write_text('sandbox_mode = "workspace-write"')
    assert configured_sandbox(sandbox, root) == "--sandbox=workspace-write"
    (sandbox / "config.toml").write_text(f'[projects."{root}"]\ntrust_level = "trusted"')
    assert configured_sandbox(sandbox, root) == '--config=default_permissions="team"'
