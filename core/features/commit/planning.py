"""Working out the commits to make. Nothing in the repository is changed."""

import hashlib
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass

from ...model.errors import NothingToCommitError, RefusedError
from ...model.review import ChangedLines
from ...objects.diff import is_binary, quick_edits
from ...text import some
from ..review.contents import Content
from ..review.reviewer import Reviewer
from ..review.separation import Batch, Selection
from .blobs import Blobs
from .exclusions import described, exclusions
from .repository import Differences, Repository, Version
from .staging import Written, clashes, index_changes, staged_renames


@dataclass(frozen=True)
class PlannedCommit:
    files: Differences
    prompts: Sequence[str]
    added: int
    removed: int


@dataclass(frozen=True)
class Plan:
    repository: Repository
    blobs: Blobs
    ref: str
    base: str | None
    commits: list[PlannedCommit]
    files: dict[str, Version]
    """Those of the last commit."""
    sessions: set[str]
    lines: tuple[ChangedLines, ...]
    left_out: dict[str, str]
    """The reason for each excluded file, by its path in the project."""
    written: Written
    renamed: dict[str, str]
    """The renames that the user has staged."""

    @property
    def fingerprint(self) -> str:
        planned = self.ref, self.base, [sorted(each.files.items()) for each in self.commits]
        return hashlib.sha256(ascii(planned).encode()).hexdigest()[:16]

    def leaves_changes_in(self, path: str) -> bool:
        inner = self.repository.prefix + path
        return not self.blobs.is_working_file(inner, self.files.get(inner))

    def paths_of(self, *commits: PlannedCommit) -> tuple[str, ...]:
        """In the project."""
        paths = {path for each in commits for path in each.files}
        return tuple(sorted(path.removeprefix(self.repository.prefix) for path in paths))


def plan_commits(
    repository: Repository, reviewer: Reviewer, selection: Selection, unsettled: Container[str]
) -> Plan:
    """Of the files that are left out, only the `unsettled` are named."""
    ref, base = repository.head()
    repository.check_ready(ref)
    blobs, prefix = Blobs(repository), repository.prefix
    committed, staged = repository.files_of(base), repository.staged()
    paths = [prefix + path for path in reviewer.paths()]
    reasons = exclusions(repository, paths, committed, staged)
    blobs.load((path, committed.get(path)) for path in paths if path not in reasons)
    left_out = {
        path.removeprefix(prefix): reason
        for path, reason in reasons.items()
        if path.removeprefix(prefix) in unsettled and os.path.lexists(repository.top / path)
    }

    def read(path: str) -> Content | None:
        return blobs.content(prefix + path, committed.get(prefix + path))

    excluded, files = {path.removeprefix(prefix) for path in reasons}, dict(committed)
    batches = reviewer.separate(selection, read, excluded)
    planned = [(batch, _apply(blobs, prefix, batch, files)) for batch in batches]
    if not (commits := [commit for _, commit in planned if commit.files]):
        whose = "accepted changes" if selection.accepted else "changes by an agent"
        where = " in that session" if selection.session else ""
        hint = " ".join(described(left_out)) or None
        raise NothingToCommitError(f"There are no {whose} to commit{where}.", hint)
    ends = ((path, committed.get(path), files.get(path)) for c in commits for path in c.files)
    written = {prefix + path: each for path, each in batches[0].written.items()}
    renamed = {
        old: new for old, new in staged_renames(staged, committed).items() if new not in files
    }
    net = {path: (old, new) for path, old, new in ends if old != new}
    index_changes(blobs, staged, net, written, renamed)
    sessions = {session for batch, commit in planned if commit.files for session in batch.sessions}
    lines = tuple(each for batch in batches for each in batch.lines)
    return Plan(
        repository, blobs, ref, base, commits, files, sessions, lines, left_out, written, renamed
    )


def _apply(blobs: Blobs, prefix: str, batch: Batch, files: dict[str, Version]) -> PlannedCommit:
    """The batch as a commit on top of `files`, which become that commit's."""
    changed: Differences = {}
    for path, content in batch.files.items():
        old = files.get(prefix + path)
        if (new := blobs.version(prefix + path, content, old)) != old:
            changed[prefix + path] = old, new
    if in_the_way := clashes(files, {path: new for path, (_, new) in changed.items()}):
        raise RefusedError(
            f"Nothing was committed, as that would also delete {some(in_the_way)} from git.",
            "A new file or folder has taken that name. Commit the deletion first.",
        )
    added = removed = 0
    for path, (old, new) in changed.items():
        files.pop(path, None)
        files.update({path: new} if new else {})
        before, after = (blobs.stored(each.blob) if each else b"" for each in (old, new))
        if not (is_binary(before) or is_binary(after)):
            for gone, come in quick_edits(before, after):
                added, removed = added + len(come), removed + len(gone)
    return PlannedCommit(changed, batch.prompts, added, removed)
