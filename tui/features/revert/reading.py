"""Making a request to revert or pick what a diff pane shows."""

from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from turntree.core.model.errors import RefusedError
from turntree.core.model.reports import ShownDiff, Transfer

if TYPE_CHECKING:
    from ...widgets.diff.state import DiffPart
    from ..viewer.diff import DiffPane

Verb = Literal["revert", "pick"]


def name_of_part(diff: "DiffPane | None") -> str:
    """The footer's word for what the cursor is on. Empty if that is all of the diff."""
    part = diff.part if diff else None
    return "" if part is None else "hunk" if part.edits else "file"


async def part_read(diff: "DiffPane") -> "DiffPart | None":
    """What the cursor is on, once the diff has loaded. A key never acts on the diff before it."""
    if diff.screen.focused is diff and not await diff.ready() and diff.is_loading:
        raise RefusedError("The diff is still loading.", "Press it again when it is there.")
    return diff.part


def narrowed(
    whole: Transfer, shown: ShownDiff, diff: "DiffPane", part: "DiffPart", *, swapped: bool = False
) -> Transfer:
    """The request for one part. With `swapped`, the pane has the two sides the other way round."""
    assert diff.source
    path, edits = part
    if swapped:
        path = diff.source.files[path].change.old_path or path
        edits = tuple((c, d, a, b) for a, b, c, d in edits)
    return replace(whole, paths=(path,), shown=replace(shown, edits=edits))
