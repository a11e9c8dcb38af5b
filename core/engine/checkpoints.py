"""Adding a checkpoint: its objects first, durably, and then its rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..db.branches import add_to_branch
from ..db.checkpoints import head_of, latest_seq, start_of
from ..db.folders import open_gaps, worktree_branch
from ..db.transaction import Transaction
from ..model.authors import GIT
from ..model.events import CheckpointTaken
from ..model.records import Anchor, Change, Checkpoint, Folder, Gap, Kind, Session, new_id
from ..objects.diff import status_of
from ..objects.snapshots import Difference
from ..objects.store import Lease, ObjectStore
from ..stages import reach
from ..workspace.git_moves import GitState, git_state
from .authorship import BY_TURNTREE, UNKNOWN, Attribution, Author, renamed
from .counts import Counts, OnDisk, count_changes, count_deleted, uncounted
from .git_activity import take_git_activities
from .git_changes import credit_git
from .git_recording import GitRecord
from .guarding import NO_GUARD, GuardPoint

LABEL_LIMIT = 2000


@dataclass(frozen=True)
class Observation:
    """A snapshot of a folder, with the author of each change."""

    folder: Folder
    store: ObjectStore
    snapshot: str
    attribution: Attribution
    at: str
    lease: Lease
    """Stops a repack from dropping the objects before a checkpoint references them."""
    guarded: GuardPoint = NO_GUARD
    saved_git: GitRecord | None = None
    git: GitState | None = None
    """Read at once, since the agent's next command may run before the checkpoint is written."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "git", self.git or git_state(Path(self.folder.root)))

    def with_session_renamed(self, old: str, new: str) -> "Observation":
        attribution = Attribution(
            self.attribution.base, renamed(self.attribution.authors, old, new)
        )
        return replace(self, attribution=attribution)


class ConversationPoint(NamedTuple):
    """The fields of `Checkpoint` that locate it in a conversation."""

    conversation: str | None = None
    position: int | None = None
    anchor: Anchor | None = None
    out_of_step: bool = False

    @classmethod
    def of(cls, kept: Checkpoint | None) -> "ConversationPoint":
        return cls(*(getattr(kept, name) for name in cls._fields)) if kept else cls()


def ref_name(checkpoint: str) -> str:
    return f"checkpoints/{checkpoint}"


def base_ref_name(checkpoint: str) -> str:
    """The ref for a checkpoint's `base`, used when that is not its parent's snapshot."""
    return f"bases/{checkpoint}"


def adoption_ref_name(snapshot: str) -> str:
    return f"adopted/{snapshot}"


def commit_message(kind: Kind, label: str, at: str) -> str:
    """The commit message, for plain git and for `doctor` if the database is lost."""
    return f"{kind}: {label}\n\nTaken: {at}"


def move_head(tx: Transaction, folder: str, checkpoint: str | None) -> None:
    """The only way that a folder's position changes."""
    tx.update(Folder, folder, head=checkpoint)


def add_checkpoint(
    tx: Transaction,
    seen: Observation,
    kind: Kind,
    label: str,
    session: str,
    *,
    run: str | None = None,
    parent: Checkpoint | None = None,
    point: ConversationPoint | None = None,
    new_branch: str | None = None,
    inexact: bool = False,
    compacted: bool = False,
    pinned: bool = False,
) -> Checkpoint:
    """Add a checkpoint. It defaults to following the head, with its parent's conversation."""
    folder, store, base = seen.folder, seen.store, seen.attribution.base
    starts_worktree = parent is None and _starts_worktree(tx, folder)
    parent = parent or head_of(tx, folder.id)
    if starts_worktree and base:  # its own changes need a checkpoint of what they began from
        found = replace(seen, snapshot=base, attribution=Attribution(None, {}))
        found = replace(found, guarded=GuardPoint(seen.guarded.previous_mark), saved_git=None)
        parent = add_checkpoint(tx, found, Kind.MANUAL, "The worktree as it was found", session)
        starts_worktree = False
    if starts_worktree:
        parent, own_branch = worktree_branch(tx, folder)
        new_branch, point = new_branch or own_branch, point or ConversationPoint()
    identifier, label = new_id(), label[:LABEL_LIMIT]
    before = parent.snapshot if parent else None
    point = point or ConversationPoint.of(parent)
    store.hold(ref_name(identifier), seen.snapshot, commit_message(kind, label, seen.at))
    if base and base != before:
        store.hold(base_ref_name(identifier), base, "what a step began from")
    store.flush()
    saved_git = seen.saved_git.save() if seen.saved_git else {}
    reach("checkpoint.flushed")
    on_disk = OnDisk(Path(folder.root), parent.created_at) if parent else None
    differences, counts = count_changes(store, before, seen.snapshot, identifier, on_disk=on_disk)
    if starts_worktree:  # its difference from the main checkout is nobody's work, and no loss
        counts = Counts(files_changed=0, files_deleted=0, lines_added=0, lines_removed=0)
        uncounted(store.path).delete(identifier)
    # Gaps that are newer than the observation belong to the next checkpoint.
    gaps = [gap for gap in open_gaps(tx, folder.id) if gap.at <= seen.at]
    unexplained = UNKNOWN if gaps or base == before else BY_TURNTREE
    unexplained = Author(GIT) if starts_worktree else unexplained
    authors = [(each, seen.attribution.authors.get(each.path, unexplained)) for each in differences]
    command, changed = label if kind is Kind.STEP else "", (each.path for each in differences)
    git = take_git_activities(store, folder, seen.git, command, parent, changed)
    if authors and not starts_worktree and any(each.may_have_written for each in git):
        steps_own = (base, seen.snapshot) if base and base != before else None
        by_git = credit_git(tx, store, git, identifier, authors, steps_own)
        authors = [(each, Author(GIT) if each.path in by_git else by) for each, by in authors]
        counts["files_deleted"] = count_deleted(differences, by_git)
    prompt = label if kind is Kind.PROMPT else None
    branch = add_to_branch(tx, folder.project, parent, identifier, new_branch, prompt)
    checkpoint = Checkpoint(
        id=identifier,
        seq=latest_seq(tx) + 1,
        project=folder.project,
        folder=folder.id,
        parent=parent.id if parent else None,
        session=session,
        branch=branch,
        kind=kind,
        label=label,
        created_at=seen.at,
        snapshot=seen.snapshot,
        base=base,
        git_head=git[0].after.head,
        run=run,
        inexact=inexact,
        compacted=compacted,
        pinned=pinned,
        gap=" ".join(gap.cause for gap in gaps) or None,
        guard_mark=seen.guarded.mark,
        losses=seen.guarded.losses,
        to_review=True,
        **counts,
        **saved_git,
        **point._asdict(),
    )
    tx.insert(checkpoint)
    tx.insert(*(change_of(identifier, each, author) for each, author in authors))
    move_head(tx, folder.id, identifier)
    tx.update(Session, session, updated_at=seen.at)
    for gap in gaps:
        tx.update(Gap, gap.id, checkpoint=identifier)
    reach("checkpoint.inserted")
    tx.publish(CheckpointTaken(identifier, project=folder.project, session=session))
    return checkpoint


def _starts_worktree(tx: Transaction, folder: Folder) -> bool:
    """Deleting a worktree's only session leaves its head in the main checkout, to start again."""
    if folder.worktree is None:
        return False
    head = head_of(tx, folder.id)
    return head is None or (head.folder != folder.id and not start_of(tx, folder.id))


def change_of(checkpoint: str, difference: Difference, author: Author) -> Change:
    return Change(
        checkpoint=checkpoint,
        path=difference.path,
        status=status_of(difference),
        author=author.name,
        uncertain=author.uncertain,
    )
