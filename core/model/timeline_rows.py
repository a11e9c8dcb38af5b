"""What a row of the timeline stands for."""

from enum import Enum, auto
from typing import NamedTuple

from .guarded import Loss
from .records import Checkpoint
from .remarks import Remark
from .reports import Extent
from .row_layout import Fold, key_of


class RowKind(Enum):
    CHECKPOINT = auto()
    OUTSIDE = auto()
    """The changes that a prompt's or a safety checkpoint found. The checkpoint holds them."""
    MID_TURN = auto()
    """Changes made outside the agent during its turn. The checkpoint is the one after them."""
    OPERATION = auto()
    """A revert, pick, rejection or the like. The checkpoint holds its result."""
    MARKER = auto()
    """An operation that left no checkpoint, such as a restore. The checkpoint is where it went."""
    BRANCH = auto()
    REJECTIONS = auto()
    """The headings of folds. The checkpoint is the fold's last."""


class Tally(NamedTuple):
    files_changed: int = 0
    files_deleted: int = 0
    lines_added: int = 0
    lines_removed: int = 0

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Tally":
        return cls(*(getattr(checkpoint, name) for name in cls._fields))

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(self, other, strict=True)))


class Turn(NamedTuple):
    """A summary of a turn, up to one of its checkpoints."""

    prompt: str
    outcome: str
    """The turn's last reply or notice, if known."""
    start: str | None
    """The snapshot at the start of the turn."""
    first: Checkpoint
    last: Checkpoint
    losses: tuple[Loss, ...]
    remarks: tuple[Remark, ...]
    """What its steps destroyed, and did in git."""
    tally: Tally


class Row(NamedTuple):
    kind: RowKind
    key: int
    checkpoint: Checkpoint
    old: str | None
    new: str | None
    """The snapshots between which the row's diff lies."""
    tally: Tally = Tally()
    remarks: tuple[Remark, ...] = ()
    words: str = ""
    """What to say in place of the checkpoint's label."""
    turn: Turn | None = None
    """For a prompt, the end of a turn, and a folded turn."""
    fold: Fold | None = None
    prompts: int = 0
    """How many prompts a branch's fold has."""
    before: Checkpoint | None = None
    """For a marker, the checkpoint that holds what the operation replaced."""
    marked_at: str | None = None
    """For a marker, the time of its operation."""

    @property
    def at(self) -> str:
        return self.marked_at or self.checkpoint.created_at

    @property
    def is_checkpoints_own(self) -> bool:
        """Whether this is the checkpoint's own row, rather than another that refers to it."""
        return self.key == key_of(self.checkpoint.seq)

    @property
    def extent(self) -> Extent | None:
        """What a revert or a pick of the row takes. None if it is no single change."""
        if self.kind in (RowKind.CHECKPOINT, RowKind.OUTSIDE, RowKind.OPERATION):
            return Extent.TURN if self.turn else Extent.STEP
        return None
