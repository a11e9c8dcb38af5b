"""Telling a hook's own changes to a commit from uncommitted work that it staged by the way."""

import re
from collections.abc import Callable

from ...model.errors import CommitError
from ...text import some
from .blobs import Blobs
from .repository import Differences

_LAYOUT = re.compile(rb"[\s'\",;()]+")


def check_hook_changes(
    blobs: Blobs, changed: Differences, is_whole: Callable[[str, bytes | None], bool]
) -> None:
    """`is_whole` says whether a working file had exactly these bytes before any hook ran."""
    blobs.load((path, each) for path, pair in changed.items() for each in pair)
    swept_in = []
    for path, pair in changed.items():
        contents = (blobs.content(path, each) for each in pair)
        planned, made = (each.data if each else None for each in contents)
        is_formatting = planned and made and _LAYOUT.sub(b"", planned) == _LAYOUT.sub(b"", made)
        is_own = is_whole(path, planned) or (is_formatting and not is_whole(path, made))
        if not is_own or planned is made is None:  # the latter is a submodule
            swept_in.append(path)
    if swept_in:
        raise CommitError(
            f"Nothing was committed, as a hook staged {some(swept_in)}, "
            "with changes that were to stay out of the commit.",
            "Stash those changes, or commit with git.",
        )
