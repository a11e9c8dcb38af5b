"""Reading what agents changed that the user has not accepted, and accepting it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..features.access import Paths
from ..features.record.client import snapshot_of
from ..features.review.requests import Accept, Unaccept
from ..model.files import Hunk
from ..model.records import new_id
from ..model.review import Part, Review, ReviewFile
from .access import Connected, access

if TYPE_CHECKING:
    from ..features.review.reviewer import Reviewer


def reviewer(project: Connected) -> "Reviewer":
    from ..features.review.client import reviewer_of  # pygit2 is slow to import

    return reviewer_of(access(project))


def read(project: Connected, session: str | None = None, *, look: bool = True) -> Review:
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
        accept_own_commits(here, own)
        return current(project, session)


def current(project: Connected, session: str | None = None) -> Review:
    """The last review that was read, less what has been accepted since."""
    if not access(project).project:
        return Review()
    return Review(files=tuple(reviewer(project).files(session)))


def hunks(project: Connected, file: ReviewFile, session: str | None = None) -> list[Hunk]:
    """The lines of each of the file's hunks. One with a `summary` has none."""
    return reviewer(project).hunks(file, session)


def texts(project: Connected, file: ReviewFile, session: str | None = None) -> tuple[bytes, bytes]:
    """The file without its hunks, and with them."""
    return reviewer(project).texts(file, session)


def accept(
    project: Connected, paths: Paths = (), parts: Sequence[Part] = (), session: str | None = None
) -> str:
    """Accept these, or everything, as it was last read. Returns the id of the decision."""
    here, own, decision = access(project), reviewer(project), new_id()
    if lines := own.select(here.relatives(paths), parts, session):
        here.call(Accept(own.folder, decision, lines))
        own.read_acceptances()
    return decision


def unaccept(project: Connected, decision: str) -> None:
    own = reviewer(project)
    access(project).call(Unaccept(own.folder, decision))
    own.read_acceptances()
