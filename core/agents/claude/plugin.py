"""turntree's Claude Code plugin: the `/turntree` skill, and the mod that answers it."""

import json
import sys
from pathlib import Path

from ...model.home import Home
from ..files import read_settings, write_private

NAME = "turntree"
MOD = Path(__file__).with_name("mod")
MANIFEST = {"name": NAME, "description": "Review and go back with /turntree", "skills": ["./"]}
# The mod or the prompt hook takes the command. The model gets this only if both are off.
SKILL = f"""\
---
name: {NAME}
description: Open turntree, review the changes, or go back
argument-hint: "[back [N] | undo | redo | review]"
disable-model-invocation: true
---
This command was meant for the program turntree, whose hooks did not answer. Use no tool and
change nothing. Reply only: "turntree did not get this command. Run `turntree doctor` in a
terminal."
"""


def plugin_folder(home: Home) -> Path:
    """It is outside the installed package, since Claude Code writes into a plugin that it loads."""
    return home.path / "agents" / "claude" / "plugin"


def write_plugin(home: Home) -> Path:
    """Write the files that differ. An open Claude Code reloads the mod when one changes."""
    home.create()
    folder = plugin_folder(home)
    for name, data in _files(home).items():
        if read_settings(folder / name) != data:
            write_private(folder / name, data)
    return folder


def _files(home: Home) -> dict[str, bytes]:
    constants = {
        "COMMAND": [sys.executable, "-P", "-m", "turntree.cli"],
        "ENV": {"TURNTREE_HOME": str(home.path)},
    }
    installation = "".join(f"export const {k} = {json.dumps(v)}\n" for k, v in constants.items())
    return {
        "hooks/installation.js": installation.encode(),
        **{f"hooks/{path.name}": path.read_bytes() for path in sorted(MOD.glob("*.js"))},
        "hooks/hooks.json": json.dumps({"hooks": {}, "modules": ["./register.js"]}).encode(),
        "SKILL.md": SKILL.encode(),
        ".claude-plugin/plugin.json": json.dumps(MANIFEST).encode(),
    }
