"""The public calls that read a review, and accept or reject its changes."""

from collections.abc import Iterable

from ..features.access import Paths
from ..model.checking import checked, wrong
from ..model.reports import Restoration
from ..model.review import Part, Review
from .access import Connected


@checked
class Reviewing(Connected):
    """Each call looks at the files anew. `hunks` are ids, or unique prefixes of them."""

    def review(self, session: str | None = None) -> Review:
        """What agents, or one session, changed in this folder and the user has not accepted."""
        from . import review

        session = self._whole_id(session)
        return self._completed(review.read(self, session), session)

    def accept(
        self, paths: Paths = (), *, hunks: str | Iterable[str] = (), session: str | None = None
    ) -> Review:
        """Mark these files, folders and hunks, or everything, as reviewed. Returns what is left."""
        from . import review

        session, parts = self._whole_id(session), _parts(hunks)
        if review.read(self, session).files or paths or parts:
            review.accept(self, paths, parts, session)
        return self._completed(review.current(self, session), session)

    def reject(
        self,
        paths: Paths = (),
        *,
        hunks: str | Iterable[str] = (),
        session: str | None = None,
        uncertain: bool = False,
        dry_run: bool = False,
        force: bool = False,
    ) -> Restoration:
        """Take these changes, or all unreviewed ones, out of the files.

        During an agent's turn, unless `force` is set, the result has `waiting`, and the files
        change when the turn ends. Hunks that may be the user's stay, unless they are in `hunks`
        or `uncertain` is set.
        """
        from . import reject, review

        session, parts = self._whole_id(session), _parts(hunks)
        review.read(self, session)
        return reject.reject(
            self, paths, parts, session, dry_run=dry_run, force=force, uncertain=uncertain
        )

    def _whole_id(self, session: str | None) -> str | None:
        return None if session is None else self._access.session(session).id

    def _completed(self, found: Review, session: str | None) -> Review:
        from .omissions import completed

        return completed(self, found, session)


def _parts(hunks: str | Iterable[str]) -> list[Part]:
    ids = list(hunks) if isinstance(hunks, Iterable) and not isinstance(hunks, str) else [hunks]
    for each in ids:
        if not isinstance(each, str):
            raise wrong("hunks", "str", each)
    return list(map(Part, ids))
