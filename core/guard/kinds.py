"""Which of the names that a checkpoint leaves out are guarded, and which are rebuildable."""

import os
from enum import Enum, auto

from ..objects.snapshots import VERSION_CONTROL
from ..workspace.access import TOO_LARGE
from ..workspace.coverage import HELD_OUT, PURGED, Coverage
from ..workspace.index import KnownFolder
from ..workspace.worktrees import worktree_at
from .databases import main_of

_PLACEHOLDERS = frozenset({".gitignore", ".gitkeep", ".keep"})


class Member(Enum):
    """What a name in a recorded folder is to the guard."""

    FILE = auto()
    FOLDER = auto()
    LARGE_FILE = auto()
    RECORDED_FOLDER = auto()
    """The recorded side lists it, and knows which of its names are ignored."""


class Kinds:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage

    def is_never_guarded(self, path: str, is_folder: bool) -> bool:
        if self._coverage.exclusion(path):
            return True
        if not is_folder:
            of_purged = (main := main_of(path)) and self._coverage.exclusion(main) == PURGED
            return bool(of_purged) or self._coverage.rebuildable.has_file(path)
        folder = self._coverage.root / path
        return os.path.isfile(folder / ".git") and worktree_at(folder) is not None

    def is_rebuildable(self, folder: str, among_data: bool = False) -> bool:
        return self._coverage.rebuildable.has_folder(folder, among_data)

    def holds_only_rebuildable(self, known: KnownFolder) -> bool:
        """For a folder that the recorded side lists, such as one that ignores its own contents."""
        if not known.ignored or known.checkout or not known.scope:
            return False
        records_nothing = _PLACEHOLDERS.issuperset({*known.listing.entries, *known.unread})
        hidden = known.scope.ignored or (records_nothing and not known.children)
        return hidden and self.is_rebuildable(known.path)


def members_of(root: str, known: KnownFolder, with_ignored: bool) -> dict[str, Member]:
    ignored = known.ignored if with_ignored else {}
    members = {name: Member.FOLDER if each else Member.FILE for name, each in ignored.items()}
    for name, reason in known.listing.uncovered.items():
        if reason in (HELD_OUT, VERSION_CONTROL):
            members[name] = Member.FOLDER
        elif reason.startswith(TOO_LARGE):
            members[name] = Member.LARGE_FILE
            members |= {each: Member.FILE for each in known.side_files if each.startswith(name)}
    # The recorded side passes over every `.git`, and looks for none in an ignored folder.
    may_hide_one = with_ignored and known.scope and known.scope.ignored
    has_git = known.checkout or (may_hide_one and os.path.lexists(f"{root}/{known.path}/.git"))
    if has_git and known.path and not known.linked_worktree:
        members[".git"] = Member.FOLDER
    members.update(dict.fromkeys(known.children, Member.RECORDED_FOLDER))
    return members
