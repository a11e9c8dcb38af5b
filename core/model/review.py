"""What agents changed that the user has not accepted, and the user's decisions about it."""

from msgspec import Struct

from .files import Entry
from .records import Status

NOTHING_CHANGED = "The agent changed nothing here."


class ReviewHunk(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    """Stays the same for as long as the hunk's own lines do."""
    line: int
    """Where its first change is in the file as it is now, from 1."""
    added: int
    removed: int
    checkpoints: tuple[str, ...]
    prompts: tuple[str, ...]
    sessions: tuple[str, ...]
    """`checkpoints`, `prompts` and `sessions` made the hunk, oldest first, without repeats."""
    uncertain: bool = False
    """Whether the user may have made some of it, while a tool was running."""
    summary: str = ""
    """For a hunk with no lines to show, what changed: a name, a mode or a binary file."""


class ReviewFile(Struct, frozen=True, kw_only=True):
    path: str
    status: Status
    old_path: str | None = None
    """Set for a rename."""
    old: Entry | None
    """The file without its hunks. `blob` is None, since the store may not hold that text."""
    new: Entry | None
    hunks: tuple[ReviewHunk, ...]
    binary: bool = False
    """Whether it is binary, a symlink, or too large to compare by line."""
    generated: bool = False
    """Whether a program wrote it, as with a lock file."""


class Comment(Struct, frozen=True, kw_only=True):
    """A comment, placed in the files as they are now."""

    id: str
    path: str
    line: int | None
    """From 1. None for a comment on the whole file."""
    last_line: int | None
    text: str
    quote: str = ""
    """The lines as they were when it was written."""
    gone: bool = False
    """Whether its lines or its file no longer exist. `line` is then where they were."""
    sent: bool = False
    waiting: bool = False
    """Whether it goes with the user's next prompt to an open agent, or its run is queued."""
    answer: str = ""
    """What an agent has changed there since it was sent, as the lines of a patch. Or else a
    sentence, such as `NOTHING_CHANGED`. Empty until there is something to say."""


class Review(Struct, frozen=True, kw_only=True):
    files: tuple[ReviewFile, ...] = ()
    comments: tuple[Comment, ...] = ()
    rejecting: tuple[str, ...] = ()
    """The hunks whose rejection waits for the end of an agent's turn."""
    warnings: tuple[str, ...] = ()
    """What went wrong with rejections that waited."""

    @property
    def hunks(self) -> int:
        return sum(len(file.hunks) for file in self.files)


class Part(Struct, frozen=True):
    """A hunk, or some of its lines."""

    hunk: str
    """Its id, or a unique prefix."""
    lines: tuple[int, ...] = ()
    """Places among the hunk's added and removed lines, from 0. Empty for all of them."""


class ChangedLines(Struct, frozen=True, kw_only=True):
    """Lines that one step added to one file or removed from it, wherever they are now."""

    checkpoint: str
    session: str
    run: str | None
    path: str
    before: str | None
    """The blob that the step started from. Thinning changes it, and with it `numbers`."""
    numbers: tuple[int, ...]
    digests: tuple[int, ...]
    """One for each of `numbers`, which finds the line again after thinning."""


class ChosenHunk(Struct, frozen=True, kw_only=True):
    path: str
    hunk: ReviewHunk
    lines: tuple[ChangedLines, ...]
    size: int
    """How many of the changes that the hunk shows are chosen."""
    by_id: bool
    """Whether it was named itself, and not only by a path."""


class Acceptance(Struct, frozen=True, kw_only=True):
    id: str
    decision: str
    """Shared by all that was accepted at once."""
    folder: str
    session: str
    lines: ChangedLines
    undone: bool = False
    """Whether the commit that accepted them has been undone. A redo makes it count again."""


class Commit(Struct, frozen=True, kw_only=True):
    id: str
    """Empty in a preview."""
    subject: str
    message: str
    paths: tuple[str, ...]
    added: int = 0
    removed: int = 0


class Commits(Struct, frozen=True, kw_only=True):
    commits: tuple[Commit, ...]
    branch: str | None = None
    warnings: tuple[str, ...] = ()
    uncommitted: tuple[str, ...] = ()
    """The paths with agents' unreviewed or excluded changes that the commits leave out."""
    previewed: str = ""
    """Stands for the branch and the contents, so that a change since the preview is noticed."""
    dry_run: bool = False
