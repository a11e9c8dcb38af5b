"""Starting Gemini CLI with our hooks.

It takes no hooks from its command line, and ignores a system settings file that root does not own.
So they live in an extension, which does nothing unless turntree started the program.
"""

import json
from collections.abc import Sequence

from ...model.errors import ConfigError
from ..command_line import Launch, LaunchContext, options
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


def launch(context: LaunchContext, arguments: Sequence[str]) -> Launch:
    if arguments and arguments[0] in OTHER_COMMANDS:
        return context.command(arguments)
    words, path, warnings = options(arguments), settings_file(context.env), []
    if {"-s", "--sandbox"}.intersection(words):
        warnings.append("Hooks cannot reach turntree from the sandbox, so this may go unrecorded.")
    try:
        installed = is_equivalent_hook(SETTINGS.installed(path), context.hook)
        match SETTINGS.load(path):
            case {"hooksConfig": {"enabled": False}}:
                warnings.append(f"Hooks are turned off in {path}, so this session is not recorded.")
    except ConfigError as error:
        installed = False
        warnings.append(error.message)
    if installed:
        return context.command(arguments, warnings, **{HOOK_VARIABLE: ""})

    folder = extension_folder(context.env)
    if not folder.exists():
        warnings.append(
            f"Added the extension {folder}, which acts only under 'turntree gemini'. "
            "'turntree setup gemini --remove' takes it away."
        )
    manifest = {"name": folder.name, "version": "1.0.0"}
    write_private(folder / "gemini-extension.json", json.dumps(manifest).encode())
    write_private(folder / "hooks" / "hooks.json", SETTINGS.document(RELAY).encode())
    chosen = [f"--extensions={folder.name}"] if {"-e", "--extensions"}.intersection(words) else []
    return context.command([*chosen, *arguments], warnings, **{HOOK_VARIABLE: context.hook})
