"""Git's part in an agent's step that both ran git and changed a file."""

from collections.abc import Container
from itertools import compress
from typing import NamedTuple

from ...objects.git_lines import MERGED, REMOVED, RESET, digest
from ..history.returning import with_common


class GitShare(NamedTuple):
    path: str
    noted: Container[bytes]

    @property
    def is_own_merge(self) -> bool:
        """Whether the agent merged in its own work, which the review may know already."""
        return digest(self.path, how=MERGED) in self.noted

    def of(
        self, old: list[bytes], new: list[bytes], was: range, now: range
    ) -> tuple[set[int], set[int]]:
        """Which of an edit's old lines git removed, and which of its new lines git added."""
        added = set(compress(now, with_common([new[n] for n in now], self._added)))
        if now and len(added) == len(now):
            return set(was), added
        return set(compress(was, with_common([old[n] for n in was], self._removed))), added

    def _added(self, line: bytes) -> bool:
        """To discard uncommitted work is the agent's doing, though the lines come from git."""
        is_noted = digest(self.path, line) in self.noted
        return is_noted and digest(self.path, line, RESET) not in self.noted

    def _removed(self, line: bytes) -> bool:
        return digest(self.path, line, REMOVED) in self.noted
