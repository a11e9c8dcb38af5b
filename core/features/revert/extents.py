"""Which checkpoints a step, a turn or a session stands for."""

from ...db.checkpoints import checkpoints_of
from ...db.reader import Reader
from ...model.records import Checkpoint, Kind
from ...model.reports import Extent


def checkpoints_in(
    reader: Reader, folder: str, checkpoint: Checkpoint, extent: Extent
) -> list[Checkpoint]:
    """Those taken in this folder, oldest first."""
    if extent is Extent.STEP:
        found = [checkpoint]
    elif extent is Extent.SESSION:
        found = checkpoints_of(reader, "session", checkpoint.session)
    else:
        turn = checkpoints_of(reader, "run", checkpoint.run) if checkpoint.run else []
        found = [e for e in turn if checkpoint.kind is not Kind.TURN or e.seq <= checkpoint.seq]
    return [each for each in found if each.folder == folder]
