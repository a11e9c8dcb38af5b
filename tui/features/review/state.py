"""The review as it is shown: the last read, less the decisions that are still being stored."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from turntree.core.model.files import Line
from turntree.core.model.review import Comment, Review, ReviewFile, ReviewHunk


class RowKind(Enum):
    FILE = auto()
    HUNK = auto()
    LINE = auto()
    COMMENT = auto()
    OTHER = auto()


class Position(NamedTuple):
    """What a row of the diff is about."""

    kind: RowKind
    path: str | None = None
    hunk: ReviewHunk | None = None
    number: int = 0
    """The nearest line of the file as it is now, from 1."""
    line: Line | None = None
    change: int | None = None
    """The line's place among its hunk's added and removed lines."""
    comment: Comment | None = None

    @classmethod
    def of(cls, path: str | None) -> "Position":
        """A file's heading."""
        return cls(RowKind.FILE, path)

    @property
    def hunk_id(self) -> str | None:
        return self.hunk.id if self.hunk else None

    def distance(self, other: "Position") -> tuple[int, ...]:
        """Ranks rows, to find this one again after the file has changed."""
        return (
            (self.comment and self.comment.id) != (other.comment and other.comment.id),
            self.kind is not other.kind,
            self.hunk_id != other.hunk_id,
            self.hunk_id == other.hunk_id and self.change != other.change,
            (self.line and self.line.data) != (other.line and other.line.data),
            abs(self._offset(other) - other._offset(self)),
        )

    def _offset(self, other: "Position") -> int:
        """The line number, counted from the hunk's start if both rows are in one hunk."""
        same = self.hunk is not None and self.hunk_id == other.hunk_id
        return self.number - (self.hunk.line if same and self.hunk else 0)


END = Position(RowKind.OTHER)
"""The lines below the last file."""


class ShownFile(NamedTuple):
    path: str
    file: ReviewFile | None = None
    """None once a read has found nothing left to review in it."""
    hunks: tuple[ReviewHunk, ...] = ()
    rejecting: frozenset[str] = frozenset()
    waiting: frozenset[str] = frozenset()
    """`rejecting` hunks are being taken out now, and `waiting` ones at the end of the turn."""
    comments: tuple[Comment, ...] = ()
    folded: bool = False

    @property
    def undecided(self) -> Sequence[ReviewHunk]:
        if not (self.rejecting or self.waiting):
            return self.hunks
        return [h for h in self.hunks if h.id not in self.rejecting and h.id not in self.waiting]


class ReviewState:
    def __init__(self, session: str | None) -> None:
        self.session = session
        self.review: Review | None = None
        self.files: dict[str, ShownFile] = {}
        """In the order shown. Finished files stay."""
        self.left = 0
        """How many hunks are undecided."""
        self._generated: set[str] = set()

    def load(self, review: Review) -> None:
        self.review, before = review, self.files
        current = {file.path: file for file in review.files}
        comments: dict[str, list[Comment]] = {}
        for comment in review.comments:
            comments.setdefault(comment.path, []).append(comment)
        self._generated |= {file.path for file in review.files if file.generated}
        renamed = {file.old_path for file in review.files}
        paths = (before.keys() - renamed) | current.keys() | comments.keys()
        waiting = frozenset(review.rejecting)
        self.files = {}
        for path in sorted(paths, key=lambda path: (path in self._generated, path.split("/"))):
            file = current.get(path)
            hunks = file.hunks if file else ()
            self.files[path] = ShownFile(
                path,
                file,
                hunks,
                waiting=waiting and waiting.intersection(hunk.id for hunk in hunks),
                comments=tuple(comments.get(path, ())),
                folded=before[path].folded if path in before else path in self._generated,
            )
        self.left = sum(len(shown.undecided) for shown in self.files.values())

    def mark(self, hunks: dict[str, set[str]], *, accepted: bool) -> None:
        """Show a decision on whole hunks, given by path, before it is stored."""
        for path, ids in hunks.items():
            shown = self.files[path]
            if accepted:
                left = tuple(hunk for hunk in shown.hunks if hunk.id not in ids)
                self.files[path] = shown._replace(hunks=left)
            else:
                self.files[path] = shown._replace(rejecting=shown.rejecting | ids)
            self.left -= len(shown.undecided) - len(self.files[path].undecided)

    def fold(self, paths: Iterable[str], folded: bool) -> None:
        for path in list(paths):
            self.files[path] = self.files[path]._replace(folded=folded)

    def path_of(self, hunk: str | None) -> str | None:
        holding = (each for each in self.files.values() if any(h.id == hunk for h in each.hunks))
        return next((shown.path for shown in holding), None)

    def next_undecided(self, path: str, after: str | None = None) -> Position | None:
        """The first undecided hunk from the top of this file on, or after one of its hunks."""
        paths = list(self.files)
        for name in paths[paths.index(path) :]:
            shown = self.files[name]
            ids = [hunk.id for hunk in shown.hunks]
            passed = set(ids[: ids.index(after) + 1]) if after in ids else set()
            if hunk := next((h for h in shown.undecided if h.id not in passed), None):
                if shown.folded:
                    return Position.of(name)
                return Position(RowKind.HUNK, name, hunk, hunk.line)
        return None

    @property
    def comments(self) -> tuple[Comment, ...]:
        return self.review.comments if self.review else ()

    @property
    def unsent(self) -> int:
        return sum(not (comment.sent or comment.waiting) for comment in self.comments)
