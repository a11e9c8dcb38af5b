"""Which checkpoints a step, a turn, a session or a range stands for."""

from ...db.checkpoints import checkpoints_of, history, is_ancestor
from ...db.reader import Reader
from ...model.records import Checkpoint, Kind
from ...model.reports import Extent, Transfer


def checkpoints_in(
    reader: Reader, folder: str, request: Transfer, extent: Extent
) -> list[Checkpoint]:
    """Those taken in this folder, oldest first. A range across branches, or backwards, has none."""
    checkpoint = reader.get(Checkpoint, request.target)
    if extent is Extent.STEP:
        found = [checkpoint]
    elif extent is Extent.RANGE:
        since = reader.find(Checkpoint, request.since)
        leads = since and is_ancestor(reader, since, checkpoint)
        found = history(reader, checkpoint, since) if leads else []
    elif extent is Extent.SESSION:
        found = checkpoints_of(reader, "session", checkpoint.session)
    else:
        turn = checkpoints_of(reader, "run", checkpoint.run) if checkpoint.run else []
        found = [e for e in turn if checkpoint.kind is not Kind.TURN or e.seq <= checkpoint.seq]
    return [each for each in found if each.folder == folder]
