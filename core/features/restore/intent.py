"""What a restore, undo, rollback, revert or pick is to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...gitstate.state import Changes
from ...model.errors import TurntreeError
from ...model.quotes import QuotedChange
from ...model.records import Checkpoint, Operation, new_id
from ...model.reports import OnProgress, Restoration
from ...workspace.folder import Target
from .guarded import GuardedIntent


@dataclass(frozen=True)
class Intent:
    kind: str
    summary: str
    target: Checkpoint
    files: Callable[[str], Target] | None
    """Maps the current snapshot to the wanted files. Called from a thread."""
    moves_head: bool = False
    """Whether the folder's position becomes the target. If not, the result is checkpointed."""
    moves_conversation: bool = False
    session: str | None = None
    """The session whose conversation moves. Defaults to the owner of the target's conversation."""
    reverses: Operation | None = None
    reverses_commit: bool = False
    """Whether `reverses` is a `commit`, or an undo or a redo of one."""
    is_merge: bool = False
    """True for a revert or a pick, which merges changes and so discards no later work."""
    git: bool = False
    """Whether the user has chosen to include git's state."""
    git_work: Changes | None = None
    """For a revert, what the work did in git."""
    guarded: GuardedIntent | None = None
    if_unchanged: Callable[[Restoration, bool], TurntreeError | None] = lambda *_: None
    """Why to refuse it if it would change nothing, given the preview and `dry_run`."""
    id: str = field(default_factory=new_id)
    """The id that the operation gets."""
    only_turns_block: bool = False
    """Whether it goes ahead beside an agent's background commands, such as a server."""
    rejected: Callable[[Restoration], tuple[QuotedChange, ...]] = lambda _: ()
    """What to tell the agent, given the preview."""


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    """The caller's environment, which locates the agent's conversations. Never stored."""
    progress: OnProgress | None = None
