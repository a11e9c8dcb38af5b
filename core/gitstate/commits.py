"""Questions about saved commits, for putting changes into words. No answer is ever required."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..model.records import short
from ..text import clip
from .program import Git, GitError, lines

SUBJECT_WIDTH = 60
MOST_COMMITS = 1000


class Commit(NamedTuple):
    id: str
    parents: str
    subject: str

    @property
    def quoted(self) -> str:
        return f'"{clip(self.subject, SUBJECT_WIDTH)}"' if self.subject else short(self.id)


class Commits:
    def __init__(self, git: Git) -> None:
        self._git = git

    def only_in(self, tip: str, others: Iterable[str | None]) -> list[Commit]:
        """Newest first."""
        excluded = (f"^{each}" for each in others if each)
        return self._list(f"--max-count={MOST_COMMITS}", [tip, *excluded])

    def quoted(self, id: str) -> str:
        """A commit's subject, or that of the commit that a tag points at."""
        found = self._list("--no-walk", [id])
        return found[0].quoted if found else short(id)

    def blobs(self, commit: str | None, paths: list[str]) -> dict[str, str]:
        if not (commit and paths):
            return {}
        named = [path for path in paths if "\n" not in path]
        asked = lines(f"{commit}:{path}" for path in named)
        answers = self._ask("cat-file", "--batch-check=%(objectname)", "--buffer", given=asked)
        found = zip(named, answers.split("\n"), strict=False)
        return {path: blob for path, blob in found if " " not in blob and blob}

    def changed_blobs(self, commit: str) -> dict[str, str]:
        """The files that a commit adds or changes, beside its first parent."""
        options = "-r", "-z", "--no-renames", "--diff-filter=AM"
        listed = self._ask("diff-tree", *options, f"{commit}^", commit, given="")
        return {path: blob for blob, path in re.findall(r" (\w+) [AM]\0([^\0]*)\0", listed)}

    def _list(self, option: str, revisions: list[str]) -> list[Commit]:
        options = option, "--format=%P%x00%s", "--ignore-missing", "--stdin"
        listed = self._ask("rev-list", *options, given=lines(revisions))
        return [Commit(*each) for each in re.findall(r"^commit (\w+)\n(.*)\0(.*)$", listed, re.M)]

    def _ask(self, *arguments: str, given: str) -> str:
        try:
            return self._git(*arguments, given=given)
        except GitError as error:
            logging.info("%s", error)
            return ""
