"""The timeline as numbered rows, for a front end that pages through it."""

from ..db import listing
from ..db.listing import IN_TURN, Listing, Turn, View
from ..model.records import Checkpoint
from .access import Connected, access

__all__ = ["IN_TURN", "Listing", "Turn", "View"]


def listing_of(project: Connected, view: View) -> Listing:
    return Listing(access(project).reader, access(project).folder, view)


def first_listing(project: Connected, session: str | None) -> Listing:
    """That of the named session, or else of the one that holds the current position."""
    if session is None:
        return listing.latest_listing(access(project).reader, access(project).folder)
    return listing_of(project, View(access(project).session(session).id))


def session_showing(project: Connected, checkpoint: Checkpoint) -> str | None:
    return listing.session_showing(access(project).reader, checkpoint)
