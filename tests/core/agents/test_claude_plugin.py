"""Where Claude Code's plugin is written, and when it is loaded. tests/agents/inside runs it."""

import json
import os
import plistlib
import shutil
from pathlib import Path

import pytest

from support.recording import run, run_json
from turntree.core.agents.claude import plugin, policy
from turntree.core.agents.claude.launch import launch
from turntree.core.agents.command_line import LaunchContext
from turntree.core.agents.files import apply_edit
from turntree.core.agents.registry import adapter
from turntree.core.agents.releases import Release, upgrade_setup
from turntree.core.api.agents import plan_setup


@pytest.fixture
def link():
    return Path.home() / ".claude" / "skills" / "turntree"


def launched(*arguments, version="2.1.358"):
    context = LaunchContext(Path("/claude"), os.environ, Path.cwd(), "hook # turntree")
    return launch(context, Release(version), arguments)


def has_flag(*arguments, **release):
    return any(
        word.endswith(str(plugin.FOR_LAUNCH)) for word in launched(*arguments, **release).argv
    )


def test_a_launch_loads_it_only_where_it_can_work(root):
    assert has_flag() and has_flag("--", "-p") and has_flag("--plugin-dir", "mine")
    assert launched("--plugin-dir", "mine").argv[-2:] == ["--plugin-dir", "mine"]
    for words in (["-p", "hi"], ["--bare"], ['--settings={"disableAllHooks": true}'], ["mcp"]):
        assert not has_flag(*words)
    assert not has_flag(version="2.0.1")
    apply_edit(plan_setup("claude", remove=False))
    assert not has_flag() and has_flag("--setting-sources=project")


@pytest.mark.parametrize(
    "name", ["managed-settings.json", "managed-settings.d/a.json", f"me/{policy.PROFILE}"]
)
def test_a_policy_against_the_flag_is_obeyed(root, monkeypatch, name):
    monkeypatch.setattr(policy, "MANAGED_FOLDERS", [root])
    monkeypatch.setattr(policy, "MAC_PROFILES", root)
    (path := root / name).parent.mkdir(exist_ok=True)
    path.write_text('<?xml version="1.0"?><plist')
    assert has_flag()
    rule = {"disableSideloadFlags": True}
    path.write_bytes(plistlib.dumps(rule) if path.suffix == ".plist" else json.dumps(rule).encode())
    assert not has_flag()


def test_the_agent_starts_even_if_the_plugin_cannot_be_written(root, home):
    (blocked := home.path / plugin.FOR_LAUNCH).parent.mkdir(parents=True)
    blocked.touch()
    assert not has_flag() and "/turntree may not work" in launched().warnings[0]


def test_setup_links_it_and_remove_leaves_nothing(root, link):
    (settings := link.parents[1] / "settings.json").parent.mkdir()
    settings.write_text(mine := '{"model": "opus"}')
    assert f"Link {link}" in run("setup", "--dry-run").stdout and not link.parent.exists()
    assert "/turntree" in run("setup", "--yes").stdout
    assert (link / "hooks" / "register.js").is_file()
    assert json.loads(settings.read_text()).keys() == {"model", "hooks"}
    run("setup", "--remove", "--yes")
    assert list(settings.parent.iterdir()) == [settings] and settings.read_text() == mine


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("elsewhere")])
def test_the_users_own_skill_of_that_name_is_kept(root, link, make):
    link.parent.mkdir(parents=True)
    make(link)
    before = link.lstat()
    apply_edit(edit := plan_setup("claude", remove=False))
    assert "is not turntree's" in edit.notes[0]
    apply_edit(plan_setup("claude", remove=True))
    assert link.lstat() == before


def test_the_daemon_updates_it_after_an_upgrade_or_a_loss(root, home, link):
    upgrade_setup(home, os.environ)
    assert not (home.path / plugin.FOR_SETUP).exists()
    apply_edit(plan_setup("claude", remove=False))
    script, skill = link / "hooks" / "command.js", link / "SKILL.md"
    current, untouched = script.read_bytes(), skill.stat().st_ino
    script.write_text("// an earlier version")
    upgrade_setup(home, os.environ)
    assert (script.read_bytes(), skill.stat().st_ino) == (current, untouched)
    shutil.rmtree(link.resolve())
    upgrade_setup(home, os.environ)
    assert script.read_bytes() == current


def test_doctor_says_that_an_earlier_setup_lacks_it(root, link):
    apply_edit(plan_setup("claude", remove=False))
    link.unlink()
    report = run_json("doctor")
    [note] = [each for each in report["findings"] if "/turntree command" in each["message"]]
    assert report["ok"] and "turntree setup claude" in note["hint"] and not link.exists()
    assert run_json("setup", "--yes")["changed"] and link.is_dir()


def test_only_the_mods_own_question_goes_unrecorded():
    def event(header):
        call = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"header": header}]}}
        payload = {"hook_event_name": "PermissionRequest", "session_id": "s", "cwd": "/p"} | call
        return adapter("claude").parse_hook(json.dumps(payload).encode())

    assert event("turntree") and not event("/turntree")
