"""The paths that a tool call names, so that their folders can be recorded before it runs."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from .base import ToolCall
from .tools import absolute

COMMAND_LIMIT = 8000
"""How many characters of a command are parsed, because the agent is waiting."""
MENTION_LIMIT = 32

DIRECTORY_KEYS = ("workdir", "dir_path", "directory", "cwd")
ENTERING = ("cd", "pushd", "popd")
WRITING_ALL = ("rm", "rmdir", "mv", "touch", "mkdir", "tee", "truncate", "unlink", "chmod")
WRITING_LAST = ("cp", "ln", "install", "rsync")
SHELLS = ("sh", "bash", "zsh")
EDITING_IN_PLACE = ("sed", "perl")
PREFIXES = ("sudo", "env", "time", "command", "nohup", "then", "else", "do", "{", "!")
PUNCTUATION = "();<>|&\n"

_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*['"]?(\w+)['"]?(.*\n)(?s:.*?)^\s*\1$""", re.MULTILINE)
_MENTION = re.compile(r"""(?<![\w.~/$}-])(?:~|\.\.)?/(?!/)[^\s'"`;|&<>(),:]+""")
_IN_PLACE = re.compile(r"-(?![IMm])[a-zA-Z]*i|--in-place")
_SCRIPT_OPTION = re.compile(r"-[a-z]*c")
_QUOTED_OPERATOR = re.compile(r"""(?<=\s)(?:(['"])[();<>|&]+\1|\\[();<>|&])(?!\S)""")
_HOME = re.compile(r"^\$(HOME\b|\{HOME\})")


@dataclass
class NamedPaths:
    """Absolute paths. What a shell command's text says is only a guess at what it does."""

    written: list[str] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    mentioned: list[str] = field(default_factory=list)


def command_of(call: ToolCall) -> str | None:
    command = None if call.edits or call.read_only else call.arguments.get("command")
    return command if isinstance(command, str) else None


def named_paths(call: ToolCall, cwd: Path) -> NamedPaths:
    named = NamedPaths(list(call.edits))
    if call.edits or call.read_only:
        return named
    named.entered += absolute(cwd, *map(call.arguments.get, DIRECTORY_KEYS))
    directory = named.entered[0] if named.entered else str(cwd)
    if (command := command_of(call)) is None:  # a tool of an MCP server, for example
        texts = [each for each in call.arguments.values() if isinstance(each, str)]
        named.mentioned += absolute(cwd, *(each for each in texts if _MENTION.fullmatch(each)))
        return named
    command = command[:COMMAND_LIMIT]
    mentions = dict.fromkeys(_MENTION.findall(command))
    named.mentioned += _paths(directory, *islice(mentions, MENTION_LIMIT))
    _read_script(command, directory, named)
    del named.mentioned[MENTION_LIMIT:]
    return named


def _read_script(script: str, directory: str, named: NamedPaths) -> None:
    script = _QUOTED_OPERATOR.sub("_", _HERE_DOCUMENT.sub(r"\2", script))
    outside: list[str] = []  # the directories that open subshells return to
    for words, redirected, separator in _simple_commands(script):
        while words and (words[0] in PREFIXES or "=" in words[0]):
            del words[0]
        program, *arguments = words or [""]
        operands = [each for each in arguments if not each.startswith("-")]
        named.written += _paths(directory, *redirected, *_written(program, arguments, operands))
        named.mentioned += _paths(directory, *(each for each in operands if "/" in each))
        if "-C" in arguments[:-1]:
            named.entered += _paths(directory, arguments[arguments.index("-C") + 1])
        if program in SHELLS and operands and any(map(_SCRIPT_OPTION.fullmatch, arguments)):
            _read_script(operands[0], directory, inner := NamedPaths())
            named.entered += inner.entered + inner.written
        if program in ENTERING:
            if not (target := _paths(directory, *operands[:1])):
                break  # later relative paths could be anywhere
            named.entered.append(directory := target[0])
        for mark in separator:
            if mark == "(":
                outside.append(directory)
            elif mark == ")" and outside:
                directory = outside.pop()


def _written(program: str, arguments: list[str], operands: list[str]) -> list[str]:
    if program in WRITING_ALL:
        return operands
    if program in WRITING_LAST:
        if program != "rsync" and "-t" in arguments[:-1]:
            return [arguments[arguments.index("-t") + 1]]
        return operands[1:][-1:]
    in_place = program in EDITING_IN_PLACE and any(map(_IN_PLACE.match, arguments))
    return operands[1:] if in_place else []


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str], str]]:
    """Each simple command's words, the files that its output goes to, and what ends it."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    redirected: list[str] = []
    operator = ""
    with suppress(ValueError):  # an open quote; what came before it still counts
        for token in lexer:
            if token and not token.strip(PUNCTUATION):
                operator = token if "<" in token or ">" in token else ""
                if not operator:
                    yield words, redirected, token
                    words, redirected = [], []
                elif words and words[-1].isdigit():
                    words.pop()  # the 2 of `2>`
            elif operator:
                redirected += [token] * operator.endswith((">", ">|"))
                operator = ""
            else:
                words.append(token)
    yield words, redirected, ""


def _paths(directory: str, *words: str) -> tuple[str, ...]:
    expanded = (_HOME.sub("~", word) for word in words if "\0" not in word)
    known = (word for word in expanded if not word.startswith(("$", "`")))
    return absolute(directory, *map(os.path.expanduser, known))
