"""Releases that are too old, and how a release is told. tests/agents runs the real programs."""

import json
from pathlib import Path

import pytest

from support.recording import run, run_json
from turntree.core.agents.registry import adapter
from turntree.core.model.agents import NAMES

IN_EVERY_RELEASE = {
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
    *("PermissionRequest", "Stop", "SubagentStop", "PreCompact", "SessionEnd"),
}


@pytest.fixture
def install(sandbox, root):
    def program(name, answer, folder=sandbox / "bin"):
        """It prints its arguments."""
        (path := folder / name).write_text(
            f'#!/bin/sh\nif [ "$1" = --version ]; then {answer}; else printf "%s\\n" "$@"; fi\n'
        )
        path.chmod(0o755)
        return path

    return program


@pytest.fixture
def settings():
    (path := Path.home() / ".claude" / "settings.json").parent.mkdir()
    return path


def launched_hooks():
    return set(json.loads(run("claude").stdout.splitlines()[1])["hooks"])


def with_a_later_hook():
    settings = json.loads(run("setup", "--print").stdout)
    settings["hooks"]["Interrupt"] = settings["hooks"]["Stop"]
    return json.dumps(settings)


@pytest.mark.parametrize("name", NAMES)
def test_a_release_that_is_too_old_is_named_and_not_set_up(install, name):
    install(name, "echo 0.9.0")
    cause = f"0.9.0 is too old: turntree needs {adapter(name).oldest} or later"
    launch = run(name, "hello")
    assert cause in launch.stderr and "hello" in launch.stdout
    [problem] = run_json("doctor", status=1)["problems"]
    assert cause in problem["message"]
    assert cause in run("setup", name, "--yes", status=1).stderr

    install(name, f"echo {adapter(name).oldest}")
    assert "too old" not in run(name, "hello").stderr


def test_a_release_that_would_drop_deny_rules_for_our_hooks_is_not_started(install):
    run("setup", "--yes")
    install("claude", "echo '2.0.30 (Claude Code)'")
    refused = run("claude", "hello", status=1)
    assert "deny rules" in refused.stderr and not refused.stdout
    assert "setup claude --remove" in run("doctor", status=1).stdout
    assert run("claude", "update").stdout == "update\n"
    run("setup", "--remove", "--yes")
    assert "hello" in run("claude", "hello").stdout


@pytest.mark.parametrize("answer", ["echo 2.1.358", "echo unknown", "exit 1"])
def test_a_wrapper_gets_the_hooks_of_every_release(install, answer):
    """What it runs can change while it stays the same."""
    install("claude", answer)
    assert launched_hooks() == IN_EVERY_RELEASE
    assert set(json.loads(run("setup", "--print").stdout)["hooks"]) == IN_EVERY_RELEASE


@pytest.mark.parametrize(
    ("version", "added"),
    [
        ("2.0.77", set()),
        ("2.1.112", {"StopFailure"}),
        ("2.1.300", {"StopFailure", "PostToolBatch"}),
        ("2.10.0", {"StopFailure", "PostToolBatch", "Interrupt"}),
    ],
)
def test_a_package_gets_the_hooks_of_its_release(install, sandbox, version, added):
    (package := sandbox / "package").mkdir()
    manifest = {"name": "@anthropic-ai/claude-code", "version": version}
    (package / "package.json").write_text(json.dumps(manifest))
    (sandbox / "bin" / "claude").symlink_to(install("cli.js", "exit 1", package))
    assert launched_hooks() - IN_EVERY_RELEASE == added


def test_a_later_hook_copied_into_the_project_stops_an_early_release(install, root):
    (copied := root / ".claude" / "settings.json").parent.mkdir()
    copied.write_text(with_a_later_hook())
    install("claude", "echo 2.1.90")
    refused = run("claude", "hello", status=1)
    assert str(copied) in refused.stderr and not refused.stdout


def test_another_data_folders_hooks_are_replaced_only_with_consent(root, home, settings):
    settings.write_text(theirs := with_a_later_hook().replace(str(home.path), "/elsewhere"))
    assert "deny rules" in run("doctor", status=1).stdout
    assert settings.read_text() == theirs
    run("doctor", "--fix", "--yes")
    assert set(json.loads(settings.read_text())["hooks"]) == IN_EVERY_RELEASE
