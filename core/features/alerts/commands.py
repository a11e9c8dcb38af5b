"""What the text of a step's commands says of the changes that it made."""

import re
from collections.abc import Iterable
from posixpath import basename

from ...agents.hook_events import ToolCall

LONGEST = 20_000
"""How much of each command is read."""

_GIT = r"git(?: +(?:-[Cc] +\S+|-\S+))* +"
_REST = r"[^;&|\n]*"
_FORCED = rf"(?:reset|checkout|switch){_REST} (?:--hard|--force|--discard-changes|-q?fq?)"
_DISCARDS = rf"{_GIT}(?:{_FORCED}|restore|clean|stash +(?:drop|clear))"
_CHECKOUT = re.compile(rf"\b{_GIT}checkout\b({_REST}?)(?:\d?>|[;&|\n)]|$)")
_PLAIN_WORD = re.compile(r"-|\w[\w./@~^-]*")
_DROPS_DATA = r"drop\s+table|delete\s+from|truncate|(?<!git )[a-z:-]*reset(?:[_-]db)?(?![./])"


class Commands:
    """What a step's tools ran, and the files that its edit tools wrote whole."""

    def __init__(self, calls: Iterable[ToolCall]) -> None:
        calls = tuple(calls)
        self._written = [p for each in calls if "content" in each.arguments for p in each.edits]
        self._text = "\n".join(
            _command(each) for each in calls if not (each.edits or each.read_only)
        )
        self._checked_out = _checked_out(self._text)
        self._discards_any = self._checked_out is None or self.runs(_DISCARDS)
        self.drops_data = self.runs(_DROPS_DATA)
        self.only_moves = self.runs("mv") and not self.runs("rm|clean|reset|delete|unlink")
        """Whether what has gone was moved, perhaps out of sight."""

    def runs(self, pattern: str) -> bool:
        return bool(re.search(rf"(?<![\w.-])(?:{pattern})(?![\w-])", self._text, re.I))

    def names(self, path: str) -> bool:
        return basename(path) in self._text and self.runs(re.escape(basename(path)))

    def discards(self, path: str) -> bool:
        """Whether git was told to throw away the file's changes. A change of branch keeps them."""
        return self._discards_any or any(e in (self._checked_out or ()) for e in path.split("/"))

    def writes_over(self, path: str) -> bool:
        """Whether a command plainly puts something else in the file's place."""
        if basename(path) not in self._text:  # spares a pattern for each of many files
            return False
        name, quote = re.escape(basename(path)), "['\"]?"
        source = rf"(?:\./)?{re.escape(path)}{quote} |\S*{name}{quote} \S*{name}[\w.-]"
        without_backups = re.sub(rf"\bcp (?:-\S+ )*{quote}(?:{source}){_REST}", "", self._text)
        replacing = rf"(?<!>)>(?!>)\|? ?|\b(?:rm|cp|mv|truncate) (?:{_REST} )?"
        return bool(re.search(rf"(?:{replacing}){quote}(?:\S*/)?{name}(?![\w.-])", without_backups))

    def writes_whole(self, path: str) -> bool:
        """Whether an edit tool was given all of the file's new text."""
        return any(each == path or each.endswith(f"/{path}") for each in self._written)

    def may_be_users(self, path: str, uncertain: bool) -> bool:
        """A change that someone else may have made counts only if a command points to it."""
        return uncertain and not (any(map(self.names, path.split("/"))) or self.runs("git|rm"))

    @property
    def rewrites_commits(self) -> bool:
        """Whether the commits that left a branch were folded into others."""
        rewrites = self.runs(rf"{_GIT}(?:rebase|pull|reset{_REST} --soft)")
        return rewrites and not self.runs("--hard|--skip")


def _command(call: ToolCall) -> str:
    """A call's subject is cut short, and has lost the line ends between commands."""
    whole = call.arguments.get("command") or call.arguments.get("cmd")
    return whole[:LONGEST].replace("\\\n", " ") if isinstance(whole, str) else call.subject


def _checked_out(text: str) -> set[str] | None:
    """The last part of each branch or path given to `git checkout`. None if it may be any path."""
    found: set[str] = set()
    for arguments in _CHECKOUT.findall(text):
        words = [each.strip("'\"") for each in arguments.split() if not re.match("-.", each)]
        if not (words and all(map(_PLAIN_WORD.fullmatch, words))):
            return None
        found.update(basename(each.rstrip("/.")) for each in words)
    return found
