"""turntree's Claude Code plugin: the `/turntree` skill, and the mod that answers it."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from ...model.home import Home
from ..base import Environment, PluginLink, SettingsEdit
from ..files import write_changed
from .folders import config_folder
from .policy import forbids_plugin_flag

NAME = "turntree"
MOD = Path(__file__).with_name("mod")
# Claude Code writes into a plugin that it loads, so both copies are in the data folder.
FOR_LAUNCH = Path("agents/claude/plugin")
FOR_SETUP = Path("agents/claude/skill")
"""`setup` links this among the user's skills. Early releases see only a skill there."""

# The mod or the prompt hook takes the command. The model gets this only if both are off.
SKILL = """\
description: Open turntree, review the changes, or go back
argument-hint: "[back [N] | undo | redo | review]"
disable-model-invocation: true
---
This command was meant for the program turntree, whose hooks did not answer. Use no tool and
change nothing. Reply only: "turntree did not get this command. Run `turntree doctor` in a
terminal."
"""


def launch_flags(home: Home, env: Environment, loads_user_skills: bool) -> list[str]:
    """Bring the plugin up to date, and give the flags that load it."""
    if loads_user_skills and _target(_link(env)) == home.path / FOR_SETUP:
        write_changed(_setup_files(home))
        return []
    if forbids_plugin_flag(env):
        return []
    home.create()
    write_changed(_launch_files(home))
    return [f"--plugin-dir={home.path / FOR_LAUNCH}"]


def with_plugin(edit: SettingsEdit, env: Environment, home: Home | None) -> SettingsEdit:
    """Add to a plan the link to this data folder's plugin or, given None, its removal."""
    link = _link(env)
    if (before := _target(link)) is None and os.path.lexists(link):
        note = f"{link} is not turntree's, so it is left alone, and /turntree is not added."
        return replace(edit, notes=(*edit.notes, note)) if home else edit
    if home is None:
        return replace(edit, plugin=PluginLink(link, before, None))
    return replace(edit, plugin=PluginLink(link, before, home.path / FOR_SETUP, _setup_files(home)))


def refresh(home: Home, env: Environment) -> None:
    """Update the plugin that `setup` linked. An open Claude Code reloads a mod that changes."""
    if _target(_link(env)) == home.path / FOR_SETUP or (home.path / FOR_SETUP).exists():
        write_changed(_setup_files(home))


def _link(env: Environment) -> Path:
    return config_folder(env) / "skills" / NAME


def _target(link: Path) -> Path | None:
    """Where the link leads, if it is one that `setup` made, for any data folder."""
    target = link.readlink() if os.path.islink(link) else None
    return target if target and target.match(str(FOR_SETUP)) else None


def _launch_files(home: Home) -> dict[Path, bytes]:
    # Without its name, the command would be only `/turntree:turntree`.
    skill = {f"skills/{NAME}/SKILL.md": f"---\nname: {NAME}\n{SKILL}".encode()}
    return {home.path / FOR_LAUNCH / name: data for name, data in (skill | _files(home)).items()}


def _setup_files(home: Home) -> dict[Path, bytes]:
    # The link names it. opencode reads the same folder, and lists a skill with a name to its model.
    skill = {"SKILL.md": f"---\n{SKILL}".encode()}
    return {home.path / FOR_SETUP / name: data for name, data in (skill | _files(home)).items()}


def _files(home: Home) -> dict[str, bytes]:
    constants = {
        "COMMAND": [sys.executable, "-P", "-m", "turntree.cli"],
        "ENV": {"TURNTREE_HOME": str(home.path)},
    }
    installation = "".join(f"export const {k} = {json.dumps(v)}\n" for k, v in constants.items())
    manifest = {"name": NAME, "description": "Review and go back with /turntree"}
    return {
        "hooks/installation.js": installation.encode(),
        **{f"hooks/{path.name}": path.read_bytes() for path in sorted(MOD.glob("*.js"))},
        "hooks/hooks.json": json.dumps({"hooks": {}, "modules": ["./register.js"]}).encode(),
        ".claude-plugin/plugin.json": json.dumps(manifest).encode(),
    }
