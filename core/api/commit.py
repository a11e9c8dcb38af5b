"""Committing agents' changes, and nothing else, with the user's own git."""

import os
from collections.abc import Sequence
from functools import partial

import psutil
from msgspec.structs import replace

from ..features.access import Access
from ..features.commit import messages as drafting
from ..features.commit.committing import Committer, summary_of
from ..features.commit.exclusions import described
from ..features.commit.git_commit import OnOutput
from ..features.commit.planning import Plan, plan_commits
from ..features.commit.repository import Repository, branch_of
from ..features.commit.requests import BeginCommit
from ..features.review.reviewer import Reviewer
from ..features.review.separation import Selection
from ..model.errors import NothingToCommitError, RefusedError
from ..model.records import Checkpoint, Operation
from ..model.review import Commit, Commits, Review
from ..text import plural, some
from . import review
from .access import Connected, access


def commit(
    project: Connected,
    session: str | None = None,
    *,
    accepted: bool = False,
    by_turn: bool = False,
    with_mine: bool = False,
    message: str | None = None,
    messages: Sequence[str] | None = None,
    previewed: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    on_output: OnOutput | None = None,
) -> Commits:
    """`messages` has one for each commit of the preview whose `previewed` is given.

    `on_output` gets each line that git and its hooks print.
    """
    here = access(project)
    repository = Repository(here.root, os.environ)
    chosen = None if session is None else here.session(session).id
    if here.current() is None:
        raise NothingToCommitError("Nothing has been recorded here, so there is nothing to commit.")
    pending = review.read(project)
    reviewer, selection = review.reviewer(project), Selection(chosen, accepted, by_turn, with_mine)
    plan = plan_commits(repository, reviewer, selection, _unsettled(here, reviewer, chosen))
    if previewed not in (None, plan.fingerprint):
        raise RefusedError(
            "Nothing was committed, as the changes or the branch differ from the preview.",
            "Preview it again.",
        )
    texts = _messages(plan, message, messages)
    # A hook may stash or rewrite any file, which no working agent must see.
    waits_for = None if repository.has_hooks() else [] if accepted else sorted(plan.sessions)
    pids = [os.getpid(), *(each.pid for each in psutil.Process().parents())]
    begun = here.call(BeginCommit(summary_of(plan), pids, [] if force else waits_for, dry_run))
    result = _preview(plan, texts, pending, accepted)
    if begun.safety is None:
        return result
    committer = Committer(here, plan, on_output)
    committer.run(texts, here.reader.get(Checkpoint, begun.safety), accepts=not begun.by_agent)
    made = zip(result.commits, committer.made, strict=True)
    commits = tuple(_as_made(repository, planned, id) for planned, id in made)
    warnings = *result.warnings, *committer.warnings
    return replace(result, commits=commits, warnings=warnings, dry_run=False)


preview = partial(commit, dry_run=True)


def _unsettled(here: Access, reviewer: Reviewer, session: str | None) -> set[str]:
    """The files that are still to review, or that agents have changed since the last commit."""
    commits = here.reader.all(Operation, folder=reviewer.folder, kind="commit", undone=False)
    safeties = (here.reader.find(Checkpoint, each.safety) for each in commits)
    since = max((each.seq for each in safeties if each), default=0)
    return {file.path for file in reviewer.files(session)} | reviewer.changed_since(since, session)


def _messages(plan: Plan, message: str | None, edited: Sequence[str] | None) -> list[str]:
    total = len(plan.commits)
    if edited is not None:
        if isinstance(edited, str) or len(edited) != total:
            raise RefusedError(f"Nothing was committed, as that needs {plural(total, 'message')}.")
        return list(map(drafting.checked, edited))
    if message is None:
        return [drafting.draft(each.prompts, plan.paths_of(each)) for each in plan.commits]
    text, commits = drafting.checked(message), enumerate(plan.commits, 1)
    return [drafting.numbered(text, n, total, e.prompts) if total > 1 else text for n, e in commits]


def _preview(plan: Plan, texts: list[str], pending: Review, accepted: bool) -> Commits:
    commits = tuple(
        Commit(
            id="",
            subject=text.partition("\n")[0],
            message=text,
            paths=plan.paths_of(each),
            added=each.added,
            removed=each.removed,
        )
        for each, text in zip(plan.commits, texts, strict=True)
    )
    branch, warnings = branch_of(plan.ref), list(described(plan.left_out))
    doubtful = [file.path for file in pending.files if any(h.uncertain for h in file.hunks)]
    if doubtful and not accepted:
        warnings.append(
            f"Left out until accepted, as they may be yours: changes to {some(doubtful)}."
        )
    if branch is None:
        warnings.append("HEAD is detached, so no branch has these commits.")
    steps = {each.checkpoint for each in plan.lines}
    unfinished = (
        file.path
        for file in pending.files
        if accepted
        or file.path in plan.left_out
        or any(h.uncertain or not steps.issuperset(h.checkpoints) for h in file.hunks)
    )
    return Commits(
        commits=commits,
        branch=branch,
        warnings=tuple(warnings),
        uncommitted=tuple(filter(plan.leaves_changes_in, unfinished)),
        previewed=plan.fingerprint,
        dry_run=True,
    )


def _as_made(repository: Repository, planned: Commit, id: str) -> Commit:
    """A hook may have changed the message."""
    message = repository.git("cat-file", "commit", id).partition("\n\n")[2].strip()
    return replace(planned, id=id, subject=message.partition("\n")[0], message=message)
