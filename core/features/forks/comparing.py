"""Finding a project's forks, and comparing their changes, their cost and a check's result."""

from collections.abc import Sequence
from pathlib import Path

from ...agents.registry import adapter
from ...db.checkpoints import start_of
from ...db.folders import folders_of
from ...db.sessions import latest_agent_session, summary
from ...db.usage import spending
from ...model.errors import NotFoundError, RefusedError
from ...model.records import Checkpoint, Conversation, Folder
from ...model.scratch import ForkSummary, Monitor, Outcome
from ...objects.diff import line_counts
from ...objects.snapshots import compare
from ...text import legible_name
from ...workspace.names import real_path
from ..access import Access
from ..record.client import open_folder, snapshot_of
from ..record.requests import ReadWorkingFiles, TakeCheckpoint
from ..scratch.checkpoints import scratch_copy


def existing(access: Access) -> list[Folder]:
    """The original and its forks, except deleted ones. Empty if there is no fork."""
    folders = [f for f in folders_of(access.reader, access.project) if Path(f.root).is_dir()]
    return folders if any(folder.origin for folder in folders) else []


def find(access: Access, name: str) -> Folder:
    """Find a fork by its folder's name or path."""
    folders = existing(access)
    found = [f for f in folders if Path(f.root).name == name] or [
        f for f in folders if Path(f.root) == real_path(Path(name).expanduser())
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise NotFoundError(f"Several forks are called '{legible_name(name)}'.", "Give its path.")
    raise NotFoundError(f"There is no fork '{legible_name(name)}'.", "`turntree forks` lists them.")


def _opened(access: Access, directory: str) -> Access:
    other = open_folder(Path(directory), access.home)
    other.waits = access.waits
    return other


def summaries(access: Access) -> list[ForkSummary]:
    """Summarise each folder. The original is measured from its oldest fork's starting point."""
    reader, folders = access.reader, existing(access)
    starts = {folder.id: start_of(reader, folder.id) for folder in folders if folder.origin}
    parents = (start.parent for start in starts.values() if start)
    forked_at = reader.find(Checkpoint, next(parents, None))
    return [_summarise(access, folder, starts.get(folder.id, forked_at)) for folder in folders]


def _summarise(access: Access, folder: Folder, start: Checkpoint | None) -> ForkSummary:
    store, now = access.store, snapshot_of(open_folder(Path(folder.root), access.home), None)
    base = start.snapshot if start and start.snapshot else now
    since = start.created_at if start and not folder.origin else ""
    cost, estimated, turns = spending(access.reader, folder.id, since)
    session = latest_agent_session(access.reader, folder.id)
    return ForkSummary(
        name=Path(folder.root).name,
        directory=folder.root,
        original=folder.origin is None,
        session=session.id if session else None,
        state=session.state if session else None,
        waiting=summary(access.reader, session.id).waiting if session else None,
        checkpoint=folder.head,
        base=base,
        snapshot=now,
        files={d.path: line_counts(store, d) for d in compare(store, base, now)},
        turns=turns,
        cost_usd=cost,
        cost_estimated=estimated,
    )


def check(
    access: Access,
    fork: ForkSummary,
    command: Sequence[str],
    monitor: Monitor,
    timeout: float | None = None,
) -> Outcome:
    """Run a command on a scratch copy, so that it leaves nothing in the fork's diff."""
    other = _opened(access, fork.directory)
    head, timeout = other.current(), timeout or access.config.scratch.timeout_seconds
    others = [Path(folder.root) for folder in existing(access)]
    with scratch_copy(other, monitor, also=others) as copy:
        copy.move_to(fork.snapshot, {})
        copy.follow_commit(head.git_head if head else None)
        return copy.run(command, other.root, timeout)


def resume_arguments(access: Access, directory: str) -> list[str]:
    """The `turntree` arguments that resume a folder's latest conversation."""
    folder = _opened(access, directory).folder
    session = latest_agent_session(access.reader, folder.id if folder else None)
    if session is None:
        raise NotFoundError(f"No agent has worked in {legible_name(directory)}.")
    last = access.reader.find(Conversation, session.conversation)
    return [session.agent, *(adapter(last.agent).resume_arguments(last.native_id) if last else ())]


def final_checkpoint(access: Access, directory: str) -> Checkpoint:
    """A checkpoint of a fork's current files, to pick from. Takes one if needed."""
    other = _opened(access, directory)
    folder = other.folder
    if folder is None or folder.origin is None:
        raise RefusedError("That is the original.", "`turntree pick ID` brings in single steps.")
    if other.call(ReadWorkingFiles()).changed:
        other.call(TakeCheckpoint("Before a pick"))
    return other.find("@")
