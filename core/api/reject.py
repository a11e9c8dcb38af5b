"""Taking hunks of the review out of the files."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from ..features.access import Paths
from ..features.reject.choosing import Choice
from ..features.reject.requests import Reject
from ..features.restore.requests import Reverse
from ..model.errors import RefusedError
from ..model.reports import OnProgress, Restoration
from ..model.review import Part
from . import review
from .access import Connected, access


def reject(
    project: Connected,
    paths: Paths = (),
    parts: Sequence[Part] = (),
    session: str | None = None,
    *,
    dry_run: bool = False,
    force: bool = False,
    uncertain: bool = False,
    progress: OnProgress | None = None,
) -> Restoration:
    """Reject these, or everything, as it was last read.

    During an agent's turn it changes no file yet, and the result has `waiting`.
    """
    here, own = access(project), review.reviewer(project)
    asked = review.named_paths(project, paths), parts, session
    waiting = review.waiting_lines(project)
    if not (named := own.select_hunks(*asked, leaving=() if force else waiting)):
        if own.select_hunks(*asked):
            hint = "`turntree undo` cancels that, and --force does it at once."
            raise RefusedError("That is already rejected, and waits for the turn's end.", hint)
        raise RefusedError("There is nothing to reject.")
    choice = Choice(named, uncertain)
    outcome = here.call(Reject(choice.hunks(session), choice.summary, dry_run, force), progress)
    return replace(outcome, kept=(*outcome.kept, *choice.kept), uncertain=choice.uncertain)


def unreject(project: Connected, rejection: str) -> Restoration:
    """Cancel or undo the rejection with this id. It keeps all later work, or else is refused."""
    return access(project).call(Reverse("undo", False, False, dict(os.environ), rejection))
