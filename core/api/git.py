"""The user's own git repository."""

from ..gitstate.reading import present_branch
from ..model.git import GitPosition
from ..workspace.roots import is_repository
from ..workspace.usergit import head_commit
from .access import Connected, access


def position(project: Connected) -> GitPosition | None:
    """Where git is now, or None outside git. It runs git only for a reftable."""
    root = access(project).root
    return GitPosition(head_commit(root), present_branch(root)) if is_repository(root) else None
