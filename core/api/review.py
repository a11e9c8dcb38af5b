"""Reading what agents changed that the user has not accepted, and accepting it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..db.rejections import failed_rejections
from ..features.access import Paths
from ..features.record.client import snapshot_of
from ..features.review.requests import Accept, Unaccept
from ..model.files import Hunk
from ..model.records import new_id
from ..model.review import ChangedLines, Part, Review, ReviewFile
from .access import Connected, access

if TYPE_CHECKING:
    from ..features.review.reviewer import Reviewer


def reviewer(project: Connected) -> "Reviewer":
    from ..features.review.client import reviewer_of  # pygit2 is slow to import

    return reviewer_of(access(project))


def named_paths(project: Connected, paths: Paths) -> tuple[str, ...]:
    from ..features.review.client import paths_in_review

    return paths_in_review(access(project), paths)


def read(
    project: Connected, session: str | None = None, *, look: bool = True, starts_daemon: bool = True
) -> Review:
    """The review of all sessions, or of the one with this full id.

    Without `look`, it is of the current checkpoint's files, and the daemon is not asked for any.
    """
    from ..features.commit.own_commits import accept_own_commits  # pygit2 is slow to import

    here = access(project)
    head = here.current()
    if head is None or not (look or head.snapshot):
        return Review()
    own = reviewer(project)
    with own.lock:
        own.refresh(snapshot_of(here, None if look else head.id))
        accept_own_commits(here, own, starts_daemon)
        return _as_known(project, session)


def current(project: Connected, session: str | None = None) -> Review:
    """The last review that was read, less what has been accepted since."""
    if not access(project).project:
        return Review()
    reviewer(project).read_acceptances()  # another process may have added some
    return _as_known(project, session)


def _as_known(project: Connected, session: str | None) -> Review:
    from ..features.comments.reading import comments_of  # pygit2 is slow to import

    own = reviewer(project)
    snapshot = own.snapshot
    failed = failed_rejections(access(project).reader, own.folder)
    return Review(
        files=tuple(own.files(session)),
        comments=comments_of(access(project), lambda: snapshot) if snapshot else (),
        rejecting=tuple(own.hunks_with(waiting_lines(project), session)),
        warnings=tuple(each.failure for each in failed if each.failure),
    )


def waiting_lines(project: Connected) -> list[ChangedLines]:
    """The changes that are rejected, and still in the files until an agent's turn ends."""
    return reviewer(project).waiting_lines()


def hunks(project: Connected, file: ReviewFile, session: str | None = None) -> list[Hunk]:
    """The lines of each of the file's hunks. One with a `summary` has none."""
    return reviewer(project).hunks(file, session)


def texts(project: Connected, file: ReviewFile, session: str | None = None) -> tuple[bytes, bytes]:
    """The file without its hunks, and with them."""
    return reviewer(project).texts(file, session)


def accept(
    project: Connected, paths: Paths = (), parts: Sequence[Part] = (), session: str | None = None
) -> str:
    """Accept these, or everything, as it was last read. Returns the id of the decision.

    It leaves out what is rejected, and waits for the end of a turn.
    """
    here, own, decision = access(project), reviewer(project), new_id()
    if lines := own.select(named_paths(project, paths), parts, session, waiting_lines(project)):
        here.call(Accept(own.folder, decision, lines))
        own.read_acceptances()
    return decision


def unaccept(project: Connected, decision: str) -> None:
    own = reviewer(project)
    access(project).call(Unaccept(own.folder, decision))
    own.read_acceptances()
