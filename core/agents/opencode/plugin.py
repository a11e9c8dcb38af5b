"""Installing `plugin.js`, for one run or permanently."""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from ...model.errors import ConfigError
from ...model.home import Home
from ..base import Environment, SettingsEdit
from ..command_line import Launch, LaunchContext, options
from ..discovery import user_home
from ..files import own_folder, read_settings, write_private
from ..hook_settings import HookSettings, is_equivalent_hook

OTHER_COMMANDS = frozenset(
    {"agent", "auth", "completion", "db", "debug", "export", "import", "mcp", "models", "plug"}
    | {"plugin", "providers", "session", "stats", "uninstall", "upgrade", "attach"}
    | {"-v", "--version", "-h", "--help"}
)
INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_HOOK_LINE = re.compile(r'^const HOOK = ("(?:[^"\\]|\\.)*")', re.MULTILINE)


def config_folder(env: Environment) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or user_home(env) / ".config") / "opencode"


def data_folder(env: Environment) -> Path:
    return Path(env.get("XDG_DATA_HOME") or user_home(env) / ".local" / "share") / "opencode"


def source(hook: str) -> str:
    template = files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    home = f"const HOME = {json.dumps(str(Home.default().path))}"
    template = template.replace('const HOME = ""', home)
    return _HOOK_LINE.sub(lambda _: f"const HOOK = {json.dumps(hook)}", template)


def installed(env: Environment) -> str | None:
    path = _plugin_file(env)
    if (content := read_settings(path)) is None:
        return None
    try:
        return str(json.loads(_HOOK_LINE.findall(content.decode("utf-8-sig"))[0]))
    except (ValueError, IndexError) as error:
        raise ConfigError(f"{path} is not turntree's plugin.", "Move it away.") from error


def plan(env: Environment, hook: str | None) -> SettingsEdit:
    installed(env)  # Refuses a file of the user's that has the same name.
    path = _plugin_file(env)
    return SettingsEdit(path, read_settings(path), source(hook).encode() if hook else None)


def launch(context: LaunchContext, arguments: Sequence[str]) -> Launch:
    env, hook, warnings = context.env, context.hook, []
    if arguments and arguments[0] in OTHER_COMMANDS:
        return context.command(arguments)
    if "--pure" in options(arguments):
        warnings.append("--pure turns opencode's plugins off, so this session is not recorded.")
    try:
        if is_equivalent_hook(installed(env), hook):
            return context.command(arguments, warnings)
    except ConfigError as error:
        warnings.append(error.message)
    path = own_folder("opencode") / f"{hashlib.sha256(ascii(hook).encode()).hexdigest()[:16]}.js"
    write_private(path, source(hook).encode())
    config = inline_settings(env, INLINE_CONFIG)
    if not isinstance(plugins := config.setdefault("plugin", []), list):
        raise ConfigError(f'{INLINE_CONFIG}: "plugin" must be a list.')
    if path.as_uri() not in plugins:
        plugins.append(path.as_uri())
    return context.command(arguments, warnings, **{INLINE_CONFIG: json.dumps(config)})


def inline_settings(env: Environment, variable: str) -> dict[str, Any]:
    return HookSettings({}, comments=True).parse(env.get(variable, ""), variable)


def _plugin_file(env: Environment) -> Path:
    return config_folder(env) / "plugins" / "turntree.js"
