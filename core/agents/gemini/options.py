"""Gemini CLI's command-line options."""

from ...model.opening import Flag
from ..syntax import Grant, Kind, Option, Syntax, Takes, one_offs

ONE = Takes.ONE
ASKS = Flag("--approval-mode", "default")

SYNTAX = Syntax(
    options=[
        Option("--model -m", ONE),
        Option(
            "--approval-mode",
            ONE,
            grants=Grant.EVERYTHING,
            grants_by_value={
                "default": Grant.NOTHING,
                "plan": Grant.NOTHING,
                "auto_edit": Grant.SOME,
            },
            instead=ASKS,
            limits=True,
            group="permissions",
        ),
        Option("--yolo -y", grants=Grant.EVERYTHING, instead=ASKS, group="permissions"),
        Option("--skip-trust", grants=Grant.SOME),
        Option("--allowed-tools", ONE, Kind.ALLOW_RULE, Grant.SOME, repeats=True),
        Option("--allowed-mcp-server-names", ONE, limits=True, repeats=True),
        Option("--extensions -e", ONE, limits=True, repeats=True),
        Option("--policy", ONE, Kind.PATH, limits=True, repeats=True, commas=True),
        Option("--admin-policy", ONE, Kind.PATH, limits=True, repeats=True, commas=True),
        Option("--include-directories", ONE, Kind.PATH, Grant.SOME, repeats=True, commas=True),
        *map(Option, ("--sandbox -s", "--screen-reader")),
        Option("--resume -r", Takes.OPTIONAL, Kind.RESUME),
        Option("--prompt -p", ONE, Kind.HEADLESS),
        Option("--acp --experimental-acp", kind=Kind.HEADLESS),
        *one_offs(
            Takes.NOTHING,
            *("--debug -d", "--list-extensions -l", "--list-models", "--list-sessions"),
            *("--raw-output", "--accept-raw-output-risk", "--help -h", "--version -v"),
        ),
        *one_offs(
            ONE,
            *("--prompt-interactive -i", "--session-file", "--session-id", "--delete-session"),
            "--output-format -o",
        ),
        *one_offs(Takes.OPTIONAL, "--worktree -w"),
    ],
    latest_value="latest",
    is_own=lambda name, value: (name, value) == ("--extensions", "turntree"),
)
