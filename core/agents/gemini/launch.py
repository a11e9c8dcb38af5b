"""Starting Gemini CLI with our hooks.

It takes no hooks from its command line, and ignores a system settings file that root does not own.
So they live in an extension, which does nothing unless turntree started the program.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from ...model.errors import ConfigError
from ..base import Environment
from ..command_line import Launch, options
from ..files import write_private
from ..hook_settings import is_equivalent_hook
from .folders import extension_folder, settings_file
from .hooks import SETTINGS

OTHER_COMMANDS = frozenset(
    {"mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models"}
    | {"-v", "--version", "-h", "--help", "-l", "--list-extensions", "--list-sessions"}
)
# Gemini CLI can hide variables from hooks, but never those with its own prefix.
HOOK_VARIABLE = "GEMINI_CLI_TURNTREE_HOOK"
RELAY = f'exec /bin/sh -c "${HOOK_VARIABLE}"'


def launch(
    program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
) -> Launch:
    if arguments and arguments[0] in OTHER_COMMANDS:
        return Launch([str(program), *arguments], dict(env))
    words, path, warnings = options(arguments), settings_file(env), []
    if {"-s", "--sandbox"}.intersection(words):
        warnings.append("Hooks cannot reach turntree from the sandbox, so this may go unrecorded.")
    try:
        installed = is_equivalent_hook(SETTINGS.installed(path), hook)
        match SETTINGS.load(path):
            case {"hooksConfig": {"enabled": False}}:
                warnings.append(f"Hooks are turned off in {path}, so this session is not recorded.")
    except ConfigError as error:
        installed = False
        warnings.append(error.message)
    if installed:
        return Launch([str(program), *arguments], {**env, HOOK_VARIABLE: ""}, tuple(warnings))

    folder = extension_folder(env)
    if not folder.exists():
        warnings.append(
            f"Added the extension {folder}, which acts only under 'turntree gemini'. "
            "'turntree setup gemini --remove' takes it away."
        )
    manifest = {"name": folder.name, "version": "1.0.0"}
    write_private(folder / "gemini-extension.json", json.dumps(manifest).encode())
    write_private(folder / "hooks" / "hooks.json", SETTINGS.document(RELAY).encode())
    chosen = [f"--extensions={folder.name}"] if {"-e", "--extensions"}.intersection(words) else []
    argv = [str(program), *chosen, *arguments]
    return Launch(argv, {**env, HOOK_VARIABLE: hook}, tuple(warnings))
