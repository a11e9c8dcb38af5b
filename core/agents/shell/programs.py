"""What the usual programs do to the files that their arguments name, on Linux and on macOS."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from .words import Word


class Use(Enum):
    WRITES = auto()
    """It makes or changes something there, and destroys nothing."""
    REMOVES = auto()
    """It deletes what is there, or renames another file over it."""
    WRITES_IN_PLACE = auto()
    APPENDS = auto()


class Effect(NamedTuple):
    word: Word
    use: Use
    inside: Word = None
    """If set, `word` is a folder, and only this name in it is destroyed."""


class Arguments(NamedTuple):
    options: dict[str, Word]
    """Each option, such as `-t` or `--size`, with its value or else an empty string."""
    operands: list[Word]

    def has(self, *names: str) -> bool:
        return not self.options.keys().isdisjoint(names)


IsFolder = Callable[[Word], bool]

# For each program, the options that take a value: the short ones' letters, then the long ones.
_VALUED = {
    "cp": "tS --target-directory --suffix",
    "doas": "uC",
    "env": "uCSP --unset --chdir",
    "exec": "a",
    "git": "Cce --exclude",
    "install": "tSmogB --target-directory --suffix --mode --owner --group",
    "ionice": "cn",
    "ln": "tS --target-directory --suffix",
    "mkdir": "m --mode",
    "mv": "tS --target-directory --suffix",
    "nice": "n --adjustment",
    "perl": "eEIMm",
    "rsync": "efBTM --exclude --include --filter --exclude-from --include-from --files-from --rsh "
    "--backup-dir --link-dest --log-file --chmod --chown --bwlimit --timeout --max-size --suffix",
    "sed": "ef --expression --file",
    "sh": "oO --rcfile",
    "shred": "ns --iterations --size --random-source",
    "stdbuf": "ioe",
    "sudo": "ugCDhpRrTtU --user --group --chdir",
    "timeout": "sk --signal --kill-after",
    "touch": "dtr --date --reference",
    "truncate": "sr --size --reference",
    "xargs": "IJnPLdEsa --max-args --max-procs --delimiter --arg-file",
}
_ON_EACH_OPERAND = (
    dict.fromkeys(("touch", "mkdir", "chmod"), Use.WRITES)
    | dict.fromkeys(("rm", "rmdir", "unlink"), Use.REMOVES)
    | dict.fromkeys(("shred", "truncate", "tee"), Use.WRITES_IN_PLACE)
)
_COPYING = ("cp", "mv", "ln", "install", "rsync")
_COMPRESSING = ("gzip", "gunzip", "pigz", "bzip2", "bunzip2", "xz", "unxz")
_REMOTE = re.compile(r"[^/]*:")

PREFIXES = frozenset(
    {"sudo", "doas", "env", "time", "command", "builtin", "exec", "nohup", "nice", "ionice"}
    | {"timeout", "stdbuf", "xargs", "caffeinate", "noglob", "setsid"}
)
"""Programs that run the rest of their arguments as a command."""


def program_name(word: Word) -> str:
    """`rm` for `/bin/rm`, and for `grm`, which is Homebrew's name for GNU's."""
    name = os.path.basename(word or "")
    is_known = name[1:] in (*_VALUED, *_ON_EACH_OPERAND, "find", "dd")
    return name[1:] if name.startswith("g") and is_known else name


def parse_arguments(program: str, words: Sequence[Word]) -> Arguments:
    """Separate the options. A prefix's own options end at its first operand."""
    letters, *long = _VALUED.get(program, "").split(" ")
    parsed, rest = Arguments({}, []), iter(words)
    for word in rest:
        if word == "--":
            parsed.operands.extend(rest)
        elif word is None or not word.startswith("-") or word == "-":
            parsed.operands.extend([word, *rest] if program in PREFIXES else [word])
        elif word.startswith("--"):
            name, _, value = word.partition("=")
            parsed.options[name] = next(rest, None) if word in long else value
        else:
            for end, letter in enumerate(word[1:], 2):
                if letter in letters or (letter == "i" and program in ("sed", "perl")):
                    takes_next = letter in letters and not word[end:]
                    parsed.options[f"-{letter}"] = next(rest, None) if takes_next else word[end:]
                    break
                parsed.options[f"-{letter}"] = ""
    return parsed


def effects(program: str, words: Sequence[Word], is_folder: IsFolder) -> Iterator[Effect]:
    arguments = parse_arguments(program, words)
    if program in _ON_EACH_OPERAND:
        appends = program == "tee" and arguments.has("-a", "--append")
        use = Use.APPENDS if appends else _ON_EACH_OPERAND[program]
        yield from (Effect(each, use) for each in arguments.operands if each != "-")
    elif program in _COMPRESSING and not arguments.has("-c", "--stdout", "-l", "-t", "--test"):
        # They refuse a file that has a hard link, so it is held as for a write in place.
        yield from (Effect(each, Use.WRITES_IN_PLACE) for each in arguments.operands if each != "-")
    elif program in _COPYING:
        yield from _copies(program, arguments, is_folder)
    elif program in ("sed", "perl") and arguments.has("-i", "--in-place"):
        yield from (Effect(each, Use.REMOVES) for each in _edited(program, words, arguments))
    elif program == "git" and arguments.operands[:1] == ["clean"]:
        if arguments.has("-x", "-X") and not arguments.has("-n", "--dry-run"):
            yield Effect(arguments.options.get("-C", "."), Use.REMOVES)
    elif program == "dd":
        outputs = (each[3:] for each in words if each and each.startswith("of="))
        yield from (Effect(each, Use.WRITES_IN_PLACE) for each in outputs)
    elif program == "find" and "-delete" in words:
        yield from (Effect(each, Use.REMOVES) for each in searched_by_find(words))


def searched_by_find(words: Sequence[Word]) -> list[Word]:
    rest = [each for each in words if each not in ("-H", "-L", "-P", "-E", "-x", "-s")]
    return list(takewhile(lambda each: not (each or "").startswith(("-", "(", "!")), rest)) or ["."]


def run_by_find(words: Sequence[Word]) -> Iterator[list[Word]]:
    """The commands after `-exec`. A program that only destroys is given the searched folders."""
    for start in (n + 1 for n, word in enumerate(words) if word in ("-exec", "-ok")):
        command = list(takewhile(lambda each: each not in (";", "+"), words[start:]))
        found = searched_by_find(words) if takes_folders(command) else [None]
        yield with_input(command, found, "{}")


def takes_folders(command: Sequence[Word]) -> bool:
    """Whether the folder that `find` searches can stand for the files that it gives a command."""
    return bool(command) and program_name(command[0]) in (*_ON_EACH_OPERAND, "sed", "perl")


def with_input(command: Sequence[Word], given: Sequence[Word], placeholder: str) -> list[Word]:
    """A command with the words that `find` or `xargs` puts in for a placeholder."""
    filled: list[Word] = []
    for word in command:
        filled += given if word == placeholder else [None if placeholder in (word or "") else word]
    return filled


def _copies(program: str, arguments: Arguments, is_folder: IsFolder) -> Iterator[Effect]:
    options, sources = arguments.options, list(arguments.operands)
    if program == "install" and arguments.has("-d", "--directory"):
        yield from (Effect(each, Use.WRITES) for each in sources)
        return
    if program == "rsync" and arguments.has("-n", "--dry-run"):
        return
    if into_folder := program != "rsync" and arguments.has("-t", "--target-directory"):
        target = options.get("-t", options.get("--target-directory"))
    elif len(sources) > 1:
        target = sources.pop()
        exactly = arguments.has("-T", "--no-target-directory")
        exactly |= program == "ln" and arguments.has("-n", "-h")
        into_folder = not exactly and (is_folder(target) or (target or "").endswith("/"))
    else:
        target = None
    if program == "mv" or arguments.has("--remove-source-files"):
        yield from (Effect(each, Use.REMOVES) for each in sources)
    if program == "rsync" and _REMOTE.match(target or ""):
        return
    use = Use.WRITES_IN_PLACE if program == "cp" or arguments.has("--inplace") else Use.REMOVES
    if program == "ln" and not arguments.has("-f", "--force"):
        use = Use.WRITES
    if not into_folder:
        yield Effect(target, use)
        return
    for source in sources:
        if source is None:
            yield Effect(target, Use.WRITES)
        elif source.endswith("/") and (program == "rsync" or _copies_contents(program)):
            yield Effect(target, use)
        else:
            name = os.path.basename(source.rstrip("/"))
            yield Effect(target, use, None if name in (".", "..") else name)


def _copies_contents(program: str) -> bool:
    """On macOS `cp -R a/ b` copies what is in `a`."""
    return program == "cp" and sys.platform == "darwin"


def _edited(program: str, words: Sequence[Word], arguments: Arguments) -> list[Word]:
    operands = arguments.operands
    if program == "sed" and "-i" in words[:-1]:  # on macOS, a suffix for backups follows
        suffix = words[words.index("-i") + 1]
        if suffix is not None and re.fullmatch(r"(\.\w+)?", suffix):
            operands = operands[1:]
    has_script = arguments.has("-e", "-f", "--expression", "--file")
    return operands if has_script or (program == "perl" and arguments.has("-E")) else operands[1:]
