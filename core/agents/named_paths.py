"""The paths that a tool call names, so that they can be recorded or guarded before it runs."""

import os
import re
import shlex
import weakref
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from .hook_events import ToolCall
from .tools import absolute

MENTION_LIMIT = 32
SEARCHED_FOR_MENTIONS = 8000
DIRECTORY_KEYS = ("workdir", "dir_path", "directory", "cwd")

_MENTION = re.compile(r"""(?<![\w.~/$}-])(?:~|\.\.)?/(?!/)[^\s'"`;|&<>(),:]+""")
_NOT_A_FILE = re.compile(r"/dev/(?!shm/)|.*[\ud800-\udc7f\udd00-\udfff]", re.DOTALL)
"""A device, or a name that cannot be encoded."""


@dataclass
class NamedPaths:
    """Absolute paths, which need not exist. A command's text is only a guess at what it does."""

    written: list[str] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)
    destroyed: list[str] = field(default_factory=list)
    """What a shell command deletes, replaces or writes to. For a folder, anything in it may go."""
    in_place: set[str] = field(default_factory=set)
    """Those of `destroyed` whose bytes are overwritten, so that a hard link would not save them."""


_known: dict[tuple[int, Path], NamedPaths] = {}


def command_of(call: ToolCall) -> str | None:
    if call.edits or call.read_only:
        return None
    command = call.arguments.get("command", call.arguments.get("cmd"))
    if isinstance(command, list) and all(isinstance(each, str) for each in command):
        return shlex.join(command)
    return command if isinstance(command, str) else None


def named_paths(call: ToolCall, cwd: Path) -> NamedPaths:
    """Worked out once for each hook's call. Do not change the result."""
    if (key := (id(call), cwd)) not in _known:
        _known[key] = _named_paths(call, cwd)
        weakref.finalize(call, _known.pop, key, None)
    return _known[key]


def _named_paths(call: ToolCall, cwd: Path) -> NamedPaths:
    named = NamedPaths(list(call.edits))
    if call.edits or call.read_only:
        return named
    named.entered += absolute(cwd, *map(call.arguments.get, DIRECTORY_KEYS))
    directory = named.entered[0] if named.entered else str(cwd)
    if (command := command_of(call)) is None:  # a tool of an MCP server, for example
        texts = [each for each in call.arguments.values() if isinstance(each, str)]
        named.mentioned += absolute(cwd, *(each for each in texts if _MENTION.fullmatch(each)))
        return named
    mentions = dict.fromkeys(_MENTION.findall(command[:SEARCHED_FOR_MENTIONS]))
    expanded = map(os.path.expanduser, islice(mentions, MENTION_LIMIT))
    named.mentioned += absolute(directory, *expanded)
    _add_command(named, command, directory)
    del named.mentioned[MENTION_LIMIT:]
    return named


def _add_command(named: NamedPaths, command: str, directory: str) -> None:
    from .shell.commands import follow  # loads the parser, which most hooks do not need
    from .shell.programs import Use

    found, destroyed = follow(command, directory), []
    named.entered += islice(dict.fromkeys(found.entered), 2 * MENTION_LIMIT)
    named.mentioned += found.operands
    named.written += dict.fromkeys(found.written)
    for path, use, inside in found.effects:
        file = os.path.join(path, inside) if inside else path
        if use is not Use.WRITES and not _NOT_A_FILE.match(file):
            destroyed.append(file)
            if use is Use.WRITES_IN_PLACE:
                named.in_place.add(file)
    named.destroyed += dict.fromkeys(destroyed)
