"""What was destroyed among a folder's guarded files since its last checkpoint, and by whom."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ..guard.guard import Logged
from ..guard.losses import losses_among, summarise
from ..model.authors import OUTSIDE
from ..model.guard_log import Happened, LogEntry
from ..model.guarded import Loss
from ..workspace.coverage import is_under
from .authorship import Author, Authorship
from .conversations import OpenConversations

CHURN_SECONDS = 300
CHURN_WRITES = {True: 2, False: 3}
"""A database, or another file, that is overwritten this often between tools has its own writer."""

Judge = Callable[[str], Author]


class _Pending(NamedTuple):
    judge: Judge
    entry: LogEntry


class PendingLosses:
    def __init__(self, authorship: Authorship, conversations: OpenConversations) -> None:
        self._authorship, self._conversations = authorship, conversations
        self._entries: list[_Pending] = []
        self._folders: list[tuple[Judge, Loss]] = []
        self._unlogged: dict[str, Judge] = {}
        """Who was running when each path was found changed. It outlasts a failed write."""
        self._latest: Judge = lambda _: Author(OUTSIDE)
        self._corrections: dict[int, tuple[str, bool]] = {}
        self._written_between_tools: dict[str, list[float]] = {}
        self._command = ""
        self._own_scratch: set[str] = set()
        """The temporary files outside the project that agents made. They are no loss."""

    @property
    def has_corrections(self) -> bool:
        return bool(self._corrections)

    def judge(self, by: Author | None, paths: Collection[str]) -> Judge:
        """Who changed each of the paths that a look has found."""
        self._latest = self._authorship.judge_now(by)
        self._unlogged = dict.fromkeys(paths, self._latest) | self._unlogged
        return self._judge_unlogged

    def add(self, logged: Logged) -> None:
        between_tools = not self._authorship.tools
        for entry in logged.entries:
            churn = self._is_churn(entry, between_tools) and entry.path not in logged.emptied
            if churn or is_under(entry.path, self._own_scratch):
                continue
            if Author(entry.author).is_session or not between_tools:
                self._entries.append(_Pending(self._unlogged.get(entry.path, self._latest), entry))
        self._folders += [(self._latest, loss) for loss in logged.unguarded]
        self._unlogged = {}

    def add_earlier(self, entries: Iterable[LogEntry]) -> None:
        """Entries that an earlier daemon logged, and for which it took no checkpoint."""
        for entry in entries:
            self._entries.append(_Pending(_always(Author(entry.author, entry.uncertain)), entry))

    def note_command(self, text: str, temporary: Collection[str]) -> None:
        self._command = text
        self._own_scratch.update(os.path.realpath(p) for p in temporary if not os.path.lexists(p))

    def changed_by(self, session: str) -> bool:
        """Whether the session has destroyed anything."""
        entries, folders = self._made_by(lambda author: author.name == session)
        return any(folders) or any(losses_among(entries))

    def peek(self) -> tuple[Loss, ...]:
        entries, folders = self._made_by(lambda author: author.is_session)
        return summarise(list(entries), folders)

    def take(self) -> tuple[Loss, ...]:
        losses = self.peek()
        self._judge_again()
        self._entries, self._folders = [], []
        return losses

    def take_corrections(self) -> dict[int, tuple[str, bool]]:
        """The log entries whose author has turned out to be another, as after a refused call."""
        self._judge_again()
        corrections, self._corrections = self._corrections, {}
        return corrections

    def _judge_unlogged(self, path: str) -> Author:
        return self._unlogged.get(path, self._latest)(path)

    def _made_by(
        self, wanted: Callable[[Author], bool]
    ) -> tuple[Iterable[LogEntry], Iterable[Loss]]:
        return (
            (entry for judge, entry in self._entries if wanted(judge(entry.path))),
            (loss for judge, loss in self._folders if wanted(judge(loss.path.rstrip("/")))),
        )

    def _judge_again(self) -> None:
        for judge, entry in self._entries:
            if (author := judge(entry.path)) != (entry.author, entry.uncertain):
                self._corrections[entry.number] = author

    def _is_churn(self, entry: LogEntry, between_tools: bool) -> bool:
        """Whether a program that keeps rewriting the file, such as a dev server, did this too."""
        if entry.happened is not Happened.OVERWRITTEN or entry.before is None:
            return False
        if Author(entry.author).is_session and not self._conversations.all(session=entry.author):
            return False  # a watched command
        needed = CHURN_WRITES[entry.before.database]
        earlier = self._written_between_tools.get(entry.path, [])
        if between_tools:
            self._written_between_tools[entry.path] = [*earlier, entry.at][-needed:]
        elif os.path.basename(entry.path) in self._command:
            return False
        return sum(entry.at - at < CHURN_SECONDS for at in earlier) >= needed


def _always(author: Author) -> Judge:
    return lambda _: author
