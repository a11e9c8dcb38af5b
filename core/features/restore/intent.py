"""What a restore, undo, rollback, revert or pick is to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...model.records import Checkpoint, Operation
from ...model.reports import OnProgress
from ...workspace.folder import Target


@dataclass(frozen=True)
class Intent:
    kind: str
    summary: str
    target: Checkpoint
    files: Callable[[str], Target] | None
    """What the files should become, given the snapshot of them now. It is called from a thread."""
    moves_head: bool = False
    """Whether the folder's position becomes the target. If not, the result is checkpointed."""
    moves_conversation: bool = False
    session: str | None = None
    """Whose conversation moves, if not that of the session which the target's belongs to."""
    reverses: Operation | None = None
    is_merge: bool = False
    """A revert or a pick. It does not go back to the target, so it takes back nobody's work."""


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    """The caller's, which says where the agent keeps its conversations. It is never stored."""
    progress: OnProgress | None = None
