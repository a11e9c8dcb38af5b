"""The decisions that `u` takes back. Each method blocks, so call it from a thread."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from turntree.core.api import Project, browsing, comments, reject, review
from turntree.core.model.errors import RefusedError
from turntree.core.model.review import Comment, Part
from turntree.core.text import legible_name, plural

from .state import Position


class Decision(ABC):
    changes_files = False
    words: str
    """What was done, to follow "Undid"."""
    hunks = 0
    """How many hunks it finished."""
    at: Position | None = None
    """Where the cursor goes when it is undone."""

    @abstractmethod
    def apply(self, project: Project) -> Sequence[str]:
        """Carry it out, or do so again. Returns warnings."""

    @abstractmethod
    def undo(self, project: Project) -> None: ...


class _OnHunks(Decision):
    NOUN: str

    def __init__(
        self, parts: Sequence[Part], paths: Collection[str], session: str | None, at: Position
    ) -> None:
        self.parts, self.session, self.at = tuple(parts), session, at
        self.hunks = sum(not part.lines for part in parts)
        self._id = ""
        counts = {"hunk": self.hunks, "line": sum(len(part.lines) for part in parts)}
        what = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        where = legible_name(min(paths)) if len(paths) == 1 else plural(len(paths), "file")
        self.words = f"the {self.NOUN} of {what} in {where}"


class Accept(_OnHunks):
    NOUN = "acceptance"

    def apply(self, project: Project) -> Sequence[str]:
        self._id = review.accept(project, parts=self.parts, session=self.session)
        return ()

    def undo(self, project: Project) -> None:
        review.unaccept(project, self._id)


class Reject(_OnHunks):
    NOUN = "rejection"
    changes_files = True
    uncertain = False
    """Whether to take out what may be the user's too."""

    def apply(self, project: Project) -> Sequence[str]:
        done = reject.reject(
            project, parts=self.parts, session=self.session, uncertain=self.uncertain
        )
        self._id = done.rejection or ""
        kept = [f"Kept {legible_name(each.path)}: {each.reason}" for each in done.kept]
        return [*kept, *done.warnings]

    def undo(self, project: Project) -> None:
        reject.unreject(project, self._id)


class Resolve(Decision):
    def __init__(self, comment: Comment) -> None:
        self._comment = comment
        self.words = f"the resolving of a comment on {legible_name(comment.path)}"

    def apply(self, project: Project) -> Sequence[str]:
        comments.resolve(project, [self._comment.id])
        return ()

    def undo(self, project: Project) -> None:
        """Resolving deletes it, so it comes back as a new, unsent one."""
        old = self._comment
        quote = old.quote if old.gone else None
        self._comment = comments.add(project, old.path, old.line, old.last_line, old.text, quote)


class Commit(Decision):
    """Commits that have just been made."""

    changes_files = True

    def __init__(self, project: Project, count: int) -> None:
        self.words = plural(count, "commit")
        self._next = browsing.next_undo_and_redo(project)

    def _require_latest(self, project: Project) -> None:
        if browsing.next_undo_and_redo(project)[0] != self._next[0]:
            raise RefusedError(
                "turntree has changed something else since then.",
                "Leave the review, and undo or redo from the timeline.",
            )

    def apply(self, project: Project) -> Sequence[str]:
        self._require_latest(project)
        warnings = project.redo().warnings
        self._next = browsing.next_undo_and_redo(project)
        return warnings

    def undo(self, project: Project) -> None:
        self._require_latest(project)
        project.undo()
        self._next = browsing.next_undo_and_redo(project)


class History:
    """The decisions to undo and to redo. They outlast the review's screen."""

    def __init__(self) -> None:
        self.done: list[Decision] = []
        self.undone: list[Decision] = []
        self._next: object = None

    def leave(self, project: Project) -> None:
        if self.done or self.undone:
            self._next = browsing.next_undo_and_redo(project)

    def resume(self, project: Project) -> None:
        """After a restore, a commit or an undo elsewhere, these are no longer the last things."""
        if (self.done or self.undone) and self._next != browsing.next_undo_and_redo(project):
            self.done.clear()
            self.undone.clear()
