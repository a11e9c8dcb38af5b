"""Starting Claude Code with our hooks, for that one run."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import ConfigError
from ..arguments import last_value, options
from ..base import Environment, Launch
from ..files import own_folder, write_private
from ..hook_settings import records_alike
from .folders import settings_file
from .hooks import SETTINGS

# These hold no conversation, so they get their arguments untouched.
OTHER_COMMANDS = frozenset(
    {"accept-program", "attach", "auth", "auto-mode", "config", "doctor", "gateway", "import"}
    | {"install", "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm"}
    | {"setup-token", "stop", "update", "upgrade", "-v", "--version", "-h", "--help"}
)
SDK_WORKER = Path(__file__).with_name("sdk_worker.py")
WITHOUT_HOOKS = ("--bare", "--safe-mode")


def launch(
    program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
) -> Launch:
    if arguments and arguments[0] in OTHER_COMMANDS:
        return Launch([str(program), *arguments], dict(env))
    warnings = [
        f"{flag} turns Claude Code's hooks off, so this session is not recorded."
        for flag in WITHOUT_HOOKS
        if flag in options(arguments)
    ]
    sources = last_value(arguments, "--setting-sources")
    files = {
        "user": settings_file(env),
        "project": cwd / ".claude" / "settings.json",
        "local": cwd / ".claude" / "settings.local.json",
    }
    installed = False
    silenced_by: Path | str | None = None
    for source, path in files.items():
        if sources is not None and source not in sources:
            continue
        try:
            installed |= records_alike(SETTINGS.installed(path), hook)
            if (silent := SETTINGS.load(path).get("disableAllHooks")) is not None:
                silenced_by = path if silent else None
        except ConfigError as error:
            warnings.append(error.message)
    if (theirs := last_value(arguments, "--settings")) is not None:
        inline = theirs.lstrip().startswith("{")
        given = SETTINGS.parse(theirs, "--settings") if inline else SETTINGS.load(cwd / theirs)
        if (silent := given.get("disableAllHooks")) is not None:
            silenced_by = "--settings" if silent else None
    if silenced_by:
        warnings.append(
            f"disableAllHooks is set in {silenced_by}, so this session is not recorded."
        )

    if installed:
        ours = []
    elif theirs is None:
        ours = ["--settings", json.dumps({"hooks": SETTINGS.groups(hook)})]
    else:
        ours = [f"--plugin-dir={_plugin(hook)}"]
    return Launch([str(program), *ours, *arguments], dict(env), tuple(warnings))


def keep_out(launch: Launch, folders: Sequence[Path]) -> Launch:
    argv = launch.argv
    if OTHER_COMMANDS.intersection(argv[1:2]):
        return launch
    end = argv.index("--") if "--" in argv else len(argv)
    rules = [f"--disallowedTools={rule}" for rule in deny_rules(folders)]
    return replace(launch, argv=[*argv[:end], *rules, *argv[end:]])


def deny_rules(folders: Sequence[Path]) -> list[str]:
    """A character that means something in a rule or in a list of them is matched by `?`."""
    patterns = [re.sub(r"[()\[\]*\\,]", "?", str(folder)) for folder in folders]
    return [f"{tool}(/{pattern}/**)" for pattern in patterns for tool in ("Read", "Edit")]


def _plugin(hook: str) -> Path:
    """Our hooks as a plugin, for when the user has taken the one `--settings` that counts.

    Merging would copy their secrets, and move the folder that their rules are relative to.
    """
    folder = own_folder("claude") / hashlib.sha256(ascii(hook).encode()).hexdigest()[:16]
    write_private(folder / ".claude-plugin" / "plugin.json", b'{"name": "turntree"}')
    write_private(folder / "hooks" / "hooks.json", SETTINGS.document(hook).encode())
    return folder
