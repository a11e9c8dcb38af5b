"""Starting Codex with our hooks, for that one run."""

import json
from collections.abc import Sequence

from ...model.errors import AgentError, ConfigError
from ..command_line import Launch, LaunchContext, options
from ..hook_settings import is_equivalent_hook
from .hooks import SETTINGS
from .rollouts import hooks_file
from .trust import distrusted

OTHER_COMMANDS = frozenset(
    {"archive", "completion", "debug", "delete", "doctor", "features", "help", "login", "logout"}
    | {"mcp", "plugin", "queue", "sandbox", "unarchive", "update", "-V", "--version", "-h"}
    | {"--help", "migrate-rollouts", "migrate-nfs-db", "exec-server"}
)
HEADLESS_COMMANDS = frozenset({"exec", "e", "review"})
BYPASS = "--dangerously-bypass-hook-trust"
UNTRUSTED = (
    "Codex does not trust turntree's hooks yet, so this run is not recorded. Approve them once: "
    "start 'turntree codex' and answer its question, or run 'turntree setup codex --trust'."
)


def launch(context: LaunchContext, arguments: Sequence[str], check_trust: bool = True) -> Launch:
    if arguments and arguments[0] in OTHER_COMMANDS:
        return context.command(arguments)
    words = options(arguments)
    warnings = []
    try:
        installed = is_equivalent_hook(SETTINGS.installed(hooks_file(context.env)), context.hook)
    except ConfigError as error:
        installed = False
        warnings.append(error.message)
    ours = [] if installed else overrides(context.hook)
    if "--ephemeral" in words:
        warnings.append("--ephemeral keeps no transcript, so this run is not recorded.")
    # The interactive screen asks for trust by itself. A headless run skips the hooks in silence.
    elif check_trust and HEADLESS_COMMANDS.intersection(words) and BYPASS not in words:
        try:
            if distrusted(context.program, context.env, ours):
                warnings.append(UNTRUSTED)
        except AgentError as error:
            warnings.append(error.message)
    return context.command([*ours, *arguments], warnings)


def overrides(hook: str) -> list[str]:
    command = json.dumps(hook, ensure_ascii=False)  # This is a TOML string too.
    return [
        f'--config=hooks.{event}=[{{hooks=[{{type="command",command={command},timeout={limit}}}]}}]'
        for event, limit in SETTINGS.timeouts.items()
    ]
