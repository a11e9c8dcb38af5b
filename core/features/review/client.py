"""The `Reviewer` that a client keeps for its folder."""

import threading
from weakref import WeakKeyDictionary

from ...db.reader import Reader
from ...workspace.names import folding_of
from ...workspace.spelling import in_snapshot
from ..access import Access, Paths
from .reviewer import Reviewer

_reviewers: WeakKeyDictionary[Reader, dict[tuple[str, str], Reviewer]] = WeakKeyDictionary()
_making = threading.Lock()


def paths_in_review(access: Access, paths: Paths) -> tuple[str, ...]:
    """Paths as typed, spelled as the review's files are, where the disk ignores case."""
    typed, snapshot = access.relatives(paths), reviewer_of(access).snapshot
    if not (typed and snapshot):
        return typed
    folding = folding_of(access.root)
    return tuple(in_snapshot(access.store, snapshot, path, folding) for path in typed)


def reviewer_of(access: Access) -> Reviewer:
    """Copies of an `Access` share its reader, and so its reviewers."""
    store, folder = access.store, access.folder
    assert folder is not None  # or there would be no store
    with _making:
        own, key = _reviewers.setdefault(access.reader, {}), (folder.project, folder.id)
        if key not in own:
            saved = access.home.review_cache(folder.id)
            own[key] = Reviewer(Reader(access.home.database), store, folder.id, saved)
        return own[key]
