"""The `Reviewer` that a client keeps for its folder."""

import threading
from weakref import WeakKeyDictionary

from ...db.reader import Reader
from ..access import Access
from .reviewer import Reviewer

_reviewers: WeakKeyDictionary[Reader, dict[tuple[str, str], Reviewer]] = WeakKeyDictionary()
_making = threading.Lock()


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
