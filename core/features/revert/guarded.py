"""What a step, a turn or a session did to this folder's guarded files."""

from ...db.checkpoints import guard_mark_before
from ...engine.working_folder import WorkingFolder
from ...guard.guard import Guard
from ...guard.wanted import Wanted, of_work
from ...model.records import Checkpoint, Kind
from ...model.reports import Extent, Transfer
from ..restore.guarded import watched_in, with_losses
from .extents import checkpoints_in


async def guarded_work(folder: WorkingFolder, request: Transfer, extent: Extent) -> Wanted:
    """Call it after a look."""
    if request.kind == "pick" or request.hunks or request.shown or extent is Extent.FORK:
        return Wanted()
    reader = folder.reader
    checkpoint = reader.get(Checkpoint, request.target)
    steps = checkpoints_in(reader, folder.id, request, extent)
    marks = [each.guard_mark for each in steps if each.guard_mark is not None]
    if not (marks and folder.guard.is_open):
        return Wanted()
    one_step = extent is Extent.STEP
    everyone = one_step and checkpoint.kind not in (Kind.STEP, Kind.TURN)
    author = None if everyone or extent is Extent.RANGE else checkpoint.session
    after = guard_mark_before(reader, folder.id, steps[0].seq) or 0
    if extent is Extent.TURN and steps[0].kind is Kind.PROMPT:
        after, steps = steps[0].guard_mark or after, steps[1:]
    until = None if extent is Extent.SESSION else max(marks)
    watched = watched_in(reader, folder.id)

    def read(guard: Guard) -> Wanted:
        wanted = of_work(guard.store, after, until, author, one_step, watched)
        return with_losses(wanted, guard.store, steps)

    return await folder.guard.use(read)
