"""Claude Code's command-line options."""

import json

from ...model.opening import Flag
from ..base import HOOK_MARK
from ..syntax import Grant, Kind, Option, Syntax, Takes, one_offs
from .launch import deny_rules

ONE, MANY, OPTIONAL = Takes.ONE, Takes.MANY, Takes.OPTIONAL
ASKS = Flag("--permission-mode", "default")
SETTINGS_THAT_LIMIT_NOTHING = {
    *("env", "model", "apiKeyHelper", "statusLine", "outputStyle", "theme", "language"),
    *("effortLevel", "alwaysThinkingEnabled", "attribution", "includeCoAuthoredBy"),
}


def _settings_may_limit(value: str) -> bool:
    return (keys := _keys(value)) is None or not keys <= SETTINGS_THAT_LIMIT_NOTHING


def _is_own(name: str, value: str) -> bool:
    return name == "--settings" and HOOK_MARK in value and _keys(value) == {"hooks"}


def _keys(settings: str) -> set[str] | None:
    try:
        return set(json.loads(settings).keys())
    except (ValueError, AttributeError):
        return None


SYNTAX = Syntax(
    options=[
        Option("--model", ONE),
        Option("--fallback-model", ONE),
        Option("--effort", ONE),
        Option("--autocompact", ONE),
        Option("--betas", MANY),
        Option("--agent", ONE, limits=True, needs="--agents"),
        Option(
            "--permission-mode",
            ONE,
            grants=Grant.EVERYTHING,
            grants_by_value=dict.fromkeys(("default", "manual", "plan", "dontAsk"), Grant.NOTHING)
            | dict.fromkeys(("acceptEdits", "auto"), Grant.SOME),
            instead=ASKS,
            limits=True,
            group="permissions",
        ),
        Option(
            "--dangerously-skip-permissions",
            grants=Grant.EVERYTHING,
            instead=ASKS,
            group="permissions",
        ),
        Option("--allow-dangerously-skip-permissions", grants=Grant.EVERYTHING),
        Option("--allowedTools --allowed-tools", MANY, Kind.ALLOW_RULE, Grant.SOME),
        Option("--disallowedTools --disallowed-tools", MANY, limits=True),
        Option("--tools", MANY, limits=True),
        Option("--setting-sources", ONE, limits=True),
        Option("--add-dir", MANY, Kind.PATH, grants=Grant.SOME),
        Option("--mcp-config", MANY, Kind.PATH),
        Option("--settings", ONE, Kind.PATH, limits=_settings_may_limit),
        Option("--plugin-dir", ONE, Kind.PATH, limits=True, repeats=True),
        Option("--system-prompt-file", ONE, Kind.PATH),
        Option("--append-system-prompt-file", ONE, Kind.PATH),
        Option("--system-prompt-snapshot", ONE),
        Option("--chrome", group="chrome"),
        Option("--no-chrome", group="chrome"),
        *map(Option, ("--restricted", "--strict-mcp-config", "--disable-slash-commands")),
        *map(Option, ("--ide", "--brief", "--ax-screen-reader")),
        Option("--exclude-dynamic-system-prompt-sections"),
        Option("--agents", ONE, Kind.PRIVATE, limits=True),
        Option("--plugin-url", ONE, Kind.PRIVATE, limits=True, repeats=True),
        Option("--system-prompt", ONE, Kind.PRIVATE),
        Option("--append-system-prompt", ONE, Kind.PRIVATE),
        Option("--resume -r", OPTIONAL, Kind.RESUME),
        Option("--continue -c", kind=Kind.LATEST),
        Option("--print -p", kind=Kind.HEADLESS),
        *one_offs(
            Takes.NOTHING,
            *("--allow-account-switch", "--background --bg", "--bare", "--safe-mode", "--desktop"),
            *("--fork-session", "--forward-subagent-text", "--include-hook-events", "--verbose"),
            *("--include-partial-messages", "--no-session-persistence", "--replay-user-messages"),
            *("--tmux", "--help -h", "--version -v"),
        ),
        *one_offs(
            ONE,
            *("--debug-file", "--environment", "--input-format", "--output-format", "--name -n"),
            *("--json-schema", "--max-budget-usd", "--max-turns", "--permission-prompts"),
            *("--permission-prompt-tool", "--remote-control-session-name-prefix", "--session-id"),
            "--prefill",
        ),
        *one_offs(
            OPTIONAL,
            *("--cloud", "--debug -d", "--from-pr", "--prompt-suggestions", "--remote-control"),
            *("--teleport", "--worktree -w"),
        ),
        *one_offs(MANY, "--file"),
    ],
    deny_rules=deny_rules,
    is_own=_is_own,
)
