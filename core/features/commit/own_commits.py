"""Accepting the agents' lines that the user has committed with git itself."""

import logging
import os
from datetime import UTC, datetime

from ...gitstate.own_commits import commits_since, load_judged
from ...gitstate.program import GitError
from ...model.review import ChangedLines
from ...objects.notes import Notes
from ...protocol.client import daemon_pid
from ...workspace.git_moves import Move
from ...workspace.roots import repository_of
from ..access import Access
from ..review.reviewer import Reviewer
from .blobs import Blobs
from .repository import Repository
from .requests import AcceptCommitted

SLACK_SECONDS = 2
"""git's times are whole seconds, and a step is dated just after its agent has gone on."""


def accept_own_commits(access: Access, reviewer: Reviewer, starts_daemon: bool = True) -> None:
    """Call it after a `refresh`. Without a new commit, it only reads three small files."""
    store, folder = access.store.path, reviewer.folder
    if (judged := load_judged(store, folder)) is None:
        return
    commits = [*judged.by_user, *commits_since(repository_of(access.root), judged)[0]]
    notes = Notes(store, "reviewed-commits")
    seen = set((notes.read(folder) or b"").decode("latin-1").split())
    if not (new := [each for each in commits if each.new not in seen]):
        return
    if lines := _lines_in(access, reviewer, new):
        if not (starts_daemon or daemon_pid(access.home)):
            reviewer.assume_accepted([each for own in lines.values() for each in own])
            return
        access.call(AcceptCommitted(lines))
        reviewer.read_acceptances()
    notes.write(folder, " ".join(each.new for each in commits).encode())


def _lines_in(
    access: Access, reviewer: Reviewer, commits: list[Move]
) -> dict[str, tuple[ChangedLines, ...]]:
    paths = set(reviewer.paths())
    if not (paths and repository_of(access.root)):
        return {}
    repository, found = Repository(access.root, os.environ), {}
    # Nobody asked for git to run, so it must not fetch.
    repository.git = repository.git.using(GIT_NO_LAZY_FETCH="1", GIT_LFS_SKIP_SMUDGE="1")
    for commit in commits:
        try:
            lines = _held_by(repository, reviewer, commit, paths)
        except (GitError, OSError) as error:  # it has been pruned, say; its lines stay pending
            logging.info("Commit %s accepts nothing: %s", commit.new, error)
            continue
        if lines:
            found[commit.new] = lines
    return found


def _held_by(
    repository: Repository, reviewer: Reviewer, commit: Move, paths: set[str]
) -> tuple[ChangedLines, ...]:
    if repository.commit_at(f"{commit.new}^2"):  # an amended merge
        return ()
    prefix, blobs = repository.prefix, Blobs(repository)
    parent = repository.commit_at(f"{commit.new}^")
    changed = repository.differences(parent, commit.new)
    wanted = [prefix + path for path in sorted(paths) if prefix + path in changed]
    sources = repository.renames(parent, commit.new) if parent and wanted else {}
    blobs.load((path, each) for path in wanted for each in changed[path])
    made = datetime.fromtimestamp(commit.at + SLACK_SECONDS, UTC).isoformat(timespec="milliseconds")
    lines: list[ChangedLines] = []
    for path in wanted:
        before = blobs.content(path, changed[sources.get(path, path)][0])
        after = blobs.content(path, changed[path][1])
        lines += reviewer.accept_committed(path.removeprefix(prefix), before, after, made)
    return tuple(lines)
