"""opencode's command-line options."""

from ..syntax import Grant, Kind, Option, Syntax, Takes, one_offs

ONE = Takes.ONE

SYNTAX = Syntax(
    options=[
        Option("--model -m", ONE),
        Option("--agent", ONE, limits=True),
        Option("--auto", grants=Grant.EVERYTHING),
        Option("--replay-limit", ONE),
        *map(Option, ("--mini", "--no-replay")),
        # Only `opencode run` takes these two.
        Option("--dangerously-skip-permissions", kind=Kind.ONE_OFF),
        Option("--variant", ONE, Kind.ONE_OFF),
        Option("--session -s", ONE, Kind.RESUME),
        Option("--continue -c", kind=Kind.LATEST),
        *one_offs(
            Takes.NOTHING,
            *("--print-logs", "--pure", "--mdns", "--fork", "--share", "--thinking"),
            *("--help -h", "--version -v"),
        ),
        *one_offs(
            ONE,
            *("--log-level", "--port", "--hostname", "--mdns-domain", "--prompt", "--command"),
            *("--format", "--title", "--attach", "--password -p", "--username -u", "--dir"),
        ),
        *one_offs(Takes.MANY, "--cors", "--file -f"),
    ],
    headless_commands=("run",),
)
