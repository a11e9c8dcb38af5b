"""Codex's command-line options."""

import re

from ...model.opening import Flag
from ..base import HOOK_MARK
from ..syntax import Grant, Kind, Option, Syntax, Takes, one_offs
from .launch import HEADLESS_COMMANDS

ONE = Takes.ONE
IN_WORKSPACE = Flag("--sandbox", "workspace-write")
MODEL = Option("--model -m", ONE)
SANDBOX = Option(
    "--sandbox -s",
    ONE,
    grants_by_value={"danger-full-access": Grant.EVERYTHING},
    instead=IN_WORKSPACE,
    limits=True,
    group="permissions",
)
APPROVAL = Option(
    "--ask-for-approval -a",
    ONE,
    grants_by_value={"never": Grant.SOME},
    instead=Flag("--ask-for-approval", "on-request"),
    limits=True,
)
MODEL_KEYS = ("model", "model_provider", "model_reasoning_effort", "model_reasoning_summary")


def _setting_may_limit(value: str) -> bool:
    """A provider's or an MCP server's address and credentials restrict nothing."""
    return not re.match(r"model|mcp_servers\.[^.=]+\.(env|url|args|command|http_|bearer_)", value)


SYNTAX = Syntax(
    options=[
        MODEL,
        SANDBOX,
        APPROVAL,
        Option("--profile -p", ONE, limits=True),
        Option("--local-provider", ONE),
        Option("--enable", ONE, repeats=True),
        Option("--disable", ONE, limits=True, repeats=True),
        Option("--add-dir", ONE, Kind.PATH, grants=Grant.SOME, repeats=True),
        Option("--config -c", ONE, Kind.SETTING, limits=_setting_may_limit, repeats=True),
        Option("--approve-for-me", grants=Grant.SOME, group="permissions"),
        Option(
            "--dangerously-bypass-approvals-and-sandbox --yolo",
            grants=Grant.EVERYTHING,
            instead=IN_WORKSPACE,
            group="permissions",
        ),
        Option("--dangerously-bypass-hook-trust", grants=Grant.EVERYTHING),
        Option("--search", grants=Grant.SOME),
        *map(Option, ("--oss", "--strict-config", "--no-alt-screen", "--no-daemon")),
        Option("--full-auto", kind=Kind.PRIVATE),  # newer releases refuse it
        Option("--remote", ONE, Kind.PRIVATE),
        Option("--remote-auth-token-env", ONE, Kind.PRIVATE),
        Option("--last", kind=Kind.LATEST),
        *one_offs(
            Takes.NOTHING,
            *("--all", "--include-non-interactive", "--cloud", "--worktree", "--json"),
            *("--skip-git-repo-check", "--ephemeral", "--help -h", "--version -V"),
        ),
        *one_offs(
            ONE, "--cd -C", "--env", "--color", "--output-last-message -o", "--output-schema"
        ),
        *one_offs(Takes.MANY, "--image -i"),
    ],
    is_own=lambda _, value: value.startswith("hooks.") and HOOK_MARK in value,
    folder_option="--cd",
    resume_commands=("resume", "fork"),
    headless_commands=tuple(HEADLESS_COMMANDS),
    settings=dict.fromkeys(MODEL_KEYS, MODEL)
    | {"sandbox_mode": SANDBOX, "approval_policy": APPROVAL},
)
