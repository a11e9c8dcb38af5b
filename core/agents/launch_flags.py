"""Choosing which of a launch's flags are stored. A value that may be a secret never is."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

import msgspec
import psutil

from ..model.opening import Flag, LaunchFlags
from ..processes import Process
from .allow_rules import has_no_free_text
from .base import Adapter
from .files import own_folder
from .syntax import Kind, Option, Syntax

VARIABLE = "TURNTREE_LAUNCH_FLAGS"
STORED_KINDS = (Kind.PLAIN, Kind.ALLOW_RULE, Kind.PATH, Kind.SETTING, Kind.PRIVATE)
_INTERPRETER = re.compile(r"node(js)?[\d.]*|bun|deno|(ba|da|z)?sh|python[\d.]*", re.IGNORECASE)
_NAME = re.compile("--?[A-Za-z][A-Za-z-]{0,60}")
_PLAIN = re.compile(r"[\w ,.:/@*~+?()\[\]-]{0,2000}")
"""Names and permission rules. With no quote or `=`, it has no header, variable or JSON."""
_SECRET = re.compile(
    r"://|(token|secret|passw\w*|bearer|authorization|api.?key|credentials?)[ :]+\w"
    r"|\b(sk|pk|rk|gh[pousr]|glpat|xox\w|npm|hf)[-_][\w-]{8}|(?=[a-z]*\d)[a-z\d]{20}"
    r"| -p\w| \w+:\w\S*@| (-u|--user) ?\S+:\w",
    re.IGNORECASE,
)


def flags_of_process(
    agent: Adapter, process: Process, barred: Sequence[Path]
) -> LaunchFlags | None:
    """None if the process has gone, or is a server, whose flags are not a conversation's."""
    try:
        found = psutil.Process(process.pid)
        words, cwd = found.cmdline(), Path(found.cwd())
    except psutil.Error:
        return None
    if not words or agent.is_server(words):
        return None
    arguments = words[1:]
    if _INTERPRETER.fullmatch(os.path.basename(words[0])):
        arguments = list(dropwhile(lambda word: word.startswith("-"), arguments))[1:]
    if not any(arguments) and (noted := _noted_at_launch(found)):
        return noted
    return flags_among(agent, arguments, cwd, barred)


def noting_flags(agent: Adapter, arguments: Sequence[str], cwd: Path) -> dict[str, str]:
    """For the environment of the agent that this process becomes.

    A program that sets its title, as Claude Code did while it ran on Node, erases its arguments.
    """
    noted = [os.getpid(), msgspec.to_builtins(flags_among(agent, arguments, cwd))]
    return {VARIABLE: json.dumps(noted)}


def _noted_at_launch(process: psutil.Process) -> LaunchFlags | None:
    """None for an agent that has only inherited the variable."""
    with suppress(psutil.Error, KeyError, ValueError):
        pid, flags = msgspec.convert(
            json.loads(process.environ()[VARIABLE]), tuple[int, LaunchFlags]
        )
        return flags if pid == process.pid else None
    return None


def flags_among(
    agent: Adapter, arguments: Sequence[str], cwd: Path, barred: Sequence[Path] = ()
) -> LaunchFlags:
    """`barred` has the folders that turntree keeps this agent out of, by flags of its own."""
    syntax, kept, dropped, lost_limits = agent.syntax, [], [], False
    rules, own = syntax.deny_rules(barred), f"{own_folder(agent.name)}/"
    for name, option, values, *_ in syntax.parse(arguments):
        if name and option is None:
            dropped.append(name if _NAME.fullmatch(name) else "an unknown flag")
            lost_limits = True
        if option is None or option.kind not in STORED_KINDS:
            continue
        if not values and option.kind is Kind.PRIVATE:
            dropped.append(option.name)
        elif not values:
            kept.append(Flag(option.name))
        for value in ",".join(values).split(",") if option.commas else values:
            if value in rules or value.startswith(own) or syntax.is_own(option.name, value):
                continue
            if (safe := _storable(syntax, option, value, cwd)) is not None:
                kept.append(Flag(option.name, safe))
            else:
                dropped.append(option.name)
                lost_limits |= option.may_limit(value)
    return LaunchFlags(tuple(kept), tuple(dict.fromkeys(dropped)), lost_limits)


def _storable(syntax: Syntax, option: Option, value: str, cwd: Path) -> str | None:
    match option.kind:
        case Kind.PLAIN if _is_plain(value):
            return value
        case Kind.ALLOW_RULE if _is_plain(value) and has_no_free_text(value):
            return value
        case Kind.PATH if value:
            path = os.path.normpath(cwd / os.path.expanduser(value))
            lasting = not path.startswith(("/dev/", "/proc/"))  # as from the shell's `<(...)`
            return path if lasting and os.path.exists(path) else None
        case Kind.SETTING:
            key, _, rest = (part.strip(" \"'") for part in value.partition("="))
            return f"{key}={rest}" if key in syntax.settings and _is_plain(rest) else None
    return None


def _is_plain(value: str) -> bool:
    return bool(_PLAIN.fullmatch(value)) and not _SECRET.search(value)
