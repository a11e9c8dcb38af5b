"""What was destroyed among a folder's guarded files since its last checkpoint, and by whom."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..guard.losses import is_loss, summarise
from ..model.authors import OUTSIDE
from ..model.guard_log import Happened, LogEntry
from ..model.guarded import Loss
from ..workspace.coverage import is_under
from .authorship import Author, Authorship
from .conversations import OpenConversations

CHURN_SECONDS = 300
"""A file that is overwritten twice within this long, while no tool runs, has another writer."""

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
        self._overwritten_between_tools: dict[str, tuple[float, float]] = {}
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
        return lambda path: self._unlogged.get(path, self._latest)(path)

    def add(self, entries: list[LogEntry], folders: list[Loss]) -> None:
        between_tools = not self._authorship.tools
        for entry in entries:
            if self._is_churn(entry, between_tools) or is_under(entry.path, self._own_scratch):
                continue
            if Author(entry.author).is_session or not between_tools:
                self._entries.append(_Pending(self._unlogged.get(entry.path, self._latest), entry))
        self._folders += [(self._latest, loss) for loss in folders]
        self._unlogged = {}

    def note_command(self, text: str, temporary: Collection[str]) -> None:
        self._command = text
        self._own_scratch.update(os.path.realpath(p) for p in temporary if not os.path.lexists(p))

    def changed_by(self, session: str) -> bool:
        """Whether the session has destroyed anything."""
        files = (judge(entry.path) for judge, entry in self._entries if is_loss(entry))
        folders = (judge(loss.path.rstrip("/")) for judge, loss in self._folders)
        return any(author.name == session for each in (files, folders) for author in each)

    def peek(self) -> tuple[Loss, ...]:
        files = (e for judge, e in self._entries if is_loss(e) and judge(e.path).is_session)
        folders = (loss for judge, loss in self._folders if judge(loss.path.rstrip("/")).is_session)
        return summarise(files, folders)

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

    def _judge_again(self) -> None:
        for judge, entry in self._entries:
            if (author := judge(entry.path)) != (entry.author, entry.uncertain):
                self._corrections[entry.number] = author

    def _is_churn(self, entry: LogEntry, between_tools: bool) -> bool:
        """Whether a program that keeps rewriting the file, such as a dev server, did this too."""
        if entry.happened is not Happened.OVERWRITTEN:
            return False
        now, recent = entry.at, self._overwritten_between_tools
        earlier, last = recent.get(entry.path, (0.0, 0.0))
        if between_tools:
            by_session = Author(entry.author).is_session
            if by_session and not self._conversations.all(session=entry.author):
                return False  # a watched command
            recent[entry.path] = last, now
        named = not between_tools and os.path.basename(entry.path) in self._command
        return now - earlier < CHURN_SECONDS and not named
