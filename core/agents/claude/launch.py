"""Starting Claude Code with our hooks, for that one run."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...model.errors import AgentError, ConfigError, TurntreeError
from ...model.home import Home
from ..command_line import Launch, LaunchContext, last_value, options
from ..files import own_folder, write_private
from ..hook_settings import is_equivalent_hook, our_hooks
from ..releases import Release
from .folders import settings_file
from .hooks import ADDED_IN, OLDEST, SETTINGS, settings_for
from .plugin import launch_flags

# These subcommands start no conversation, so their arguments are passed on unchanged.
OTHER_COMMANDS = frozenset(
    {"accept-program", "attach", "auth", "auto-mode", "config", "doctor", "gateway", "import"}
    | {"install", "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm"}
    | {"setup-token", "stop", "update", "upgrade", "-v", "--version", "-h", "--help"}
)
SDK_WORKER = Path(__file__).with_name("sdk_worker.py")
HEADLESS = frozenset({"-p", "--print"})
WITHOUT_HOOKS = ("--bare", "--safe-mode")
SKIPS_ONLY_UNKNOWN_HOOKS = "2.1.200"
"""From this release on, an unknown hook name does not invalidate the rest of a settings file."""


def launch(context: LaunchContext, release: Release, arguments: Sequence[str]) -> Launch:
    """The user's command line, recorded and with `/turntree`."""
    if OTHER_COMMANDS.intersection(arguments[:1]):
        return context.command(arguments)
    flags, warnings, hooks_run = _hook_flags(context, release, arguments)
    # With hooks off, `/turntree` would go to the model.
    if hooks_run and not release.before(OLDEST) and HEADLESS.isdisjoint(options(arguments)):
        try:
            flags += launch_flags(Home.default(), context.env, _loads(arguments, "user"))
        except TurntreeError as error:
            warnings.append(f"/turntree may not work in this session. {error.message}")
    return context.command([*flags, *arguments], warnings)


def with_hooks(context: LaunchContext, release: Release, arguments: Sequence[str]) -> Launch:
    """A command line that is only recorded, for an unattended run."""
    flags, warnings, _ = _hook_flags(context, release, arguments)
    return context.command([*flags, *arguments], warnings)


def _hook_flags(
    context: LaunchContext, release: Release, arguments: Sequence[str]
) -> tuple[list[str], list[str], bool]:
    """The flags that add our hooks, the warnings, and whether hooks will run."""
    switches = [flag for flag in WITHOUT_HOOKS if flag in options(arguments)]
    warnings = [
        f"{flag} turns Claude Code's hooks off, so this session is not recorded."
        for flag in switches
    ]
    files = {
        "user": settings_file(context.env),
        "project": context.cwd / ".claude" / "settings.json",
        "local": context.cwd / ".claude" / "settings.local.json",
    }
    loaded: dict[Path | str, dict[str, Any]] = {}
    for source, path in files.items():
        if not _loads(arguments, source):
            continue
        try:
            loaded[path] = SETTINGS.load(path)
        except ConfigError as error:
            warnings.append(error.message)
    if (theirs := last_value(arguments, "--settings")) is not None:
        inline, file = theirs.lstrip().startswith("{"), context.cwd / theirs
        given = SETTINGS.parse(theirs, "--settings") if inline else SETTINGS.load(file)
        loaded["--settings"] = given
    installed = False
    silenced_by: Path | str | None = None
    for origin, settings in loaded.items():
        entries = our_hooks(settings)
        _refuse_unknown_hooks(origin, entries, release)
        installed |= any(is_equivalent_hook(each, context.hook) for each in set(entries.values()))
        if (silent := settings.get("disableAllHooks")) is not None:
            silenced_by = origin if silent else None
    if silenced_by:
        warnings.append(
            f"disableAllHooks is set in {silenced_by}, so this session is not recorded."
        )

    wanted = settings_for(release)
    if installed:
        ours = []
    elif theirs is None:
        ours = ["--settings", json.dumps({"hooks": wanted.groups(context.hook)})]
    else:
        ours = [f"--plugin-dir={_hooks_plugin(wanted.document(context.hook))}"]
    return ours, warnings, not (switches or silenced_by)


def _loads(arguments: Sequence[str], source: str) -> bool:
    sources = last_value(arguments, "--setting-sources")
    return sources is None or source in sources


def keep_out(launch: Launch, folders: Sequence[Path]) -> Launch:
    argv = launch.argv
    if OTHER_COMMANDS.intersection(argv[1:2]):
        return launch
    end = argv.index("--") if "--" in argv else len(argv)
    rules = [f"--disallowedTools={rule}" for rule in deny_rules(folders)]
    return replace(launch, argv=[*argv[:end], *rules, *argv[end:]])


def deny_rules(folders: Sequence[Path]) -> list[str]:
    """Rules that deny reading and editing these folders. Special characters become `?`."""
    patterns = [re.sub(r"[()\[\]*\\,]", "?", str(folder)) for folder in folders]
    return [f"{tool}(/{pattern}/**)" for pattern in patterns for tool in ("Read", "Edit")]


def _refuse_unknown_hooks(origin: Path | str, events: Collection[str], release: Release) -> None:
    """Refuse to launch if our hooks in `origin` would make this release ignore that file."""
    if events and release.before(OLDEST):
        raise AgentError(
            f"Claude Code {release.version} is too old: turntree needs {OLDEST} or later. For "
            f"turntree's hooks it may ignore all of {origin}, with your deny rules.",
            "Update it, or run `turntree setup claude --remove`.",
        )
    unknown = [name for name in events if name in ADDED_IN and release.before(ADDED_IN[name])]
    if unknown and release.before(SKIPS_ONLY_UNKNOWN_HOOKS):
        raise AgentError(
            f"{origin} has turntree's hooks for {' and '.join(unknown)}, which Claude Code "
            f"{release.version} does not know. It may ignore all those settings, with their "
            "deny rules.",
            "Replace turntree's hooks there with what `turntree setup claude --print` gives.",
        )


def _hooks_plugin(hooks: str) -> Path:
    """Write our hooks as a plugin, for when the user passes `--settings`: only one is read.

    Merging would copy their secrets, and move the folder that their rules are relative to.
    """
    folder = own_folder("claude") / hashlib.sha256(hooks.encode()).hexdigest()[:16]
    write_private(folder / ".claude-plugin" / "plugin.json", b'{"name": "turntree-hooks"}')
    write_private(folder / "hooks" / "hooks.json", hooks.encode())
    return folder
