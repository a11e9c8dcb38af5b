"""The limit on a session's checkpoints."""

from typing import TYPE_CHECKING

from ..db import occupancy
from ..lifecycle import limits

if TYPE_CHECKING:
    from .services import Daemon


def require_room(daemon: "Daemon", session: str) -> None:
    """Refuse a checkpoint that was asked for, if thinning has left no room for it."""
    limits.check_new_checkpoint(daemon.config.limits, occupancy.checkpoints(daemon.reader, session))


def make_room(daemon: "Daemon", session: str) -> None:
    """At the limit, thin by a tenth, so that it need not be done at every step."""
    limit = daemon.config.limits.checkpoints_per_session
    if occupancy.checkpoints(daemon.reader, session) >= limit:
        daemon.upkeep.thin_session_soon(session, limit * 9 // 10)
