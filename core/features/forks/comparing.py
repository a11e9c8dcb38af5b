"""Finding a project's forks and worktrees, and comparing their changes, costs and checks."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...agents.registry import adapter
from ...db.checkpoints import files_of, head_of, history, start_of
from ...db.folders import folders_of, last_root
from ...db.sessions import agent_session, latest_agent_session, summary
from ...db.usage import spending
from ...model.errors import NotFoundError, RefusedError
from ...model.records import Checkpoint, Conversation, Folder, Session, short
from ...model.scratch import ForkSummary, Monitor, Outcome
from ...objects.diff import line_counts
from ...objects.snapshots import compare
from ...text import legible_name
from ...workspace.names import real_path
from ...workspace.roots import is_repository
from ...workspace.worktrees import listed_worktrees
from ..access import Access
from ..record.client import open_folder, present, snapshot_of
from ..record.requests import ReadWorkingFiles, RecogniseFolder, TakeCheckpoint
from ..scratch.checkpoints import scratch_copy


def existing(access: Access) -> list[Folder]:
    """The original, its forks, and its worktrees even if deleted. Empty if there is only one."""
    folders = [
        folder
        for folder in _recorded(access)
        if folder.worktree is not None or Path(folder.root).is_dir()
    ]
    return folders if any(folder.origin for folder in folders) else []


def _recorded(access: Access) -> list[Folder]:
    """The project's folders that have files to compare, at the roots that they have now."""
    folders = folders_of(access.reader, access.project)
    known = {folder.worktree for folder in folders} | {folder.root for folder in folders}
    for checkout in (folder for folder in folders if folder.worktree is None):
        for root, worktree in listed_worktrees(Path(checkout.root)).items():
            if root.is_dir() and not known.isdisjoint((worktree.identity, str(root))):
                open_folder(root, access.home)  # it may have been moved, or made again
    if not all(Path(folder.root).is_dir() for folder in folders):
        access.call(RecogniseFolder())
    return [
        folder
        for folder in folders_of(access.reader, access.project)
        if start_of(access.reader, folder.id)
        or (folder.origin is None and is_repository(Path(folder.root)))
    ]


def find(access: Access, name: str) -> Folder:
    """Find a fork or a worktree, even a deleted one, by its name, its path or a checkpoint."""
    folders, shown = _recorded(access), legible_name(name)
    path = real_path(os.path.expanduser(name))
    found = [f for f in folders if last_root(f).name == name] or [
        f for f in folders if path in (Path(f.root), last_root(f))
    ]
    found = [folder for folder in found if Path(folder.root).is_dir()] or found
    if len(found) == 1:
        return found[0]
    if found:
        heads = ", ".join(short(folder.head) for folder in found if folder.head)
        hint = f"Give its path, or its checkpoint: {heads}."
        raise NotFoundError(f"Several forks are called '{shown}'.", hint)
    try:
        return access.reader.get(Folder, access.find(name).folder)
    except NotFoundError as error:
        hint = "`turntree forks` lists them."
        raise NotFoundError(f"There is no fork '{shown}'.", hint) from error


def _folder_at(access: Access, directory: str) -> Folder:
    if folder := access.reader.first(Folder, root=directory):
        return folder
    raise NotFoundError(f"Nothing is recorded in {legible_name(directory)} any more.")


def session_in(access: Access, folder: Folder) -> Session | None:
    """The latest session that began in a folder, or else the one that came to work in it."""
    head = head_of(access.reader, folder.id)
    visitor = agent_session(access.reader, head.session if head else None)
    return latest_agent_session(access.reader, folder.id) or visitor


def summaries(access: Access) -> list[ForkSummary]:
    """Summarise each folder. The original is measured from its oldest fork's starting point."""
    reader, folders = access.reader, existing(access)
    starts = {folder.id: start_of(reader, folder.id) for folder in folders if folder.origin}
    parents = (start.parent for start in starts.values() if start and start.parent)
    forked_at = reader.find(Checkpoint, next(parents, None))
    return [
        _summarise(access, folder, starts.get(folder.id, forked_at or start_of(reader, folder.id)))
        for folder in folders
    ]


def _summarise(access: Access, folder: Folder, start: Checkpoint | None) -> ForkSummary:
    store, there = access.store, present(access, folder)
    now = snapshot_of(there, None) if there else files_of(access.at(folder).find("@"))
    base = start.snapshot if start and start.snapshot else now
    since = start.created_at if start and not folder.origin else ""
    cost, estimated, turns = spending(access.reader, folder.id, since)
    session = session_in(access, folder)
    latest = summary(access.reader, session.id) if session else None
    head = head_of(access.reader, folder.id)
    steps = history(access.reader, head, start) if head and start else []
    return ForkSummary(
        name=last_root(folder).name,
        directory=folder.root,
        original=folder.origin is None,
        worktree=folder.worktree is not None,
        deleted=there is None,
        session=session.id if session else None,
        state=session.state if session else None,
        activity=latest.activity if latest else None,
        waiting=latest.waiting if latest else None,
        checkpoint=folder.head,
        base=base,
        snapshot=now,
        files={d.path: line_counts(store, d) for d in compare(store, base, now)},
        turns=turns,
        cost_usd=cost,
        cost_estimated=estimated,
        losses=tuple(loss for each in steps for loss in each.losses),
        git_events=tuple(event for each in steps for event in each.git_events),
    )


def check(
    access: Access,
    fork: ForkSummary,
    command: Sequence[str],
    monitor: Monitor,
    timeout: float | None = None,
) -> Outcome:
    """Run a command on a scratch copy, so that it leaves nothing in the fork's diff."""
    folder = _folder_at(access, fork.directory)
    other = present(access, folder) or access  # a deleted folder has no dependencies to copy
    head = head_of(access.reader, folder.id)
    timeout = timeout or access.config.scratch.timeout_seconds
    others = list(map(last_root, existing(access)))
    with scratch_copy(other, monitor, also=others) as copy:
        copy.move_to(fork.snapshot, {})
        copy.follow_commit(head.git_head if head else None)
        return copy.run(command, other.root, timeout)


def resume_arguments(access: Access, directory: str) -> list[str]:
    """The `turntree` arguments that resume a folder's latest conversation."""
    session = session_in(access, _folder_at(access, directory))
    if session is None:
        raise NotFoundError(f"No agent has worked in {legible_name(directory)}.")
    last = access.reader.find(Conversation, session.conversation)
    return [session.agent, *(adapter(last.agent).resume_arguments(last.native_id) if last else ())]


def final_checkpoint(access: Access, directory: str) -> Checkpoint:
    """A checkpoint of a fork's current files, to pick from. Takes one if needed."""
    folder = _folder_at(access, directory)
    if folder.origin is None:
        raise RefusedError("That is the original.", "`turntree pick ID` brings in single steps.")
    if (other := present(access, folder)) and other.call(ReadWorkingFiles()).changed:
        other.call(TakeCheckpoint("Before a pick"))
    return access.at(folder).find("@")
