"""The handlers for rejecting, and for undo and redo, which also cover a waiting rejection."""

from functools import partial

from msgspec.structs import replace

from ...db.checkpoints import head_of
from ...db.rejections import rejection_to_cancel, rejection_to_redo
from ...engine.folder_worker import FolderWorker
from ...model.records import new_id, now
from ...model.rejections import Rejection, RejectionState
from ...model.reports import Restoration
from ...protocol.requests import Call, Routes
from ..restore.handlers import reverse_operation
from ..restore.intent import Options
from ..restore.requests import Reverse
from .applying import TurnRunningError, apply_rejection, running_turn
from .queue import RejectionQueue
from .requests import Reject
from .undoing import adapt_reversal

routes = Routes[RejectionQueue]()


@Reject.handler(routes)
async def reject(queue: RejectionQueue, request: Reject, call: Call) -> Restoration:
    worker = await queue.engine.folders.at(call.root)
    summary, hunks = request.summary, request.hunks
    rejection = Rejection(
        id=new_id(), folder=worker.id, summary=summary, hunks=hunks, changed_at=now()
    )
    options = Options(request.dry_run, request.force, progress=call.progress)

    async def run() -> Restoration:
        outcome = await _apply_or_wait(queue, worker, rejection, options)
        if not options.dry_run:
            await queue.tidy_after(worker, rejection, is_applied=not outcome.waiting)
        return outcome

    return await queue.in_order(worker.id, run)


@Reverse.handler(routes)
async def reverse(queue: RejectionQueue, request: Reverse, call: Call) -> Restoration:
    reader, options = queue.engine.reader, Options(request.dry_run, request.force)

    async def run(worker: FolderWorker) -> Restoration | None:
        rejection = rejection_to_cancel(reader, worker.id, request.rejection)
        if request.kind == "undo" and rejection:
            if not request.dry_run:
                await queue.save(worker, rejection, RejectionState.CANCELLED)
            summary = f"Cancel: {rejection.summary}"
            return replace(_unapplied(queue, rejection), summary=summary, cancels=True)
        if request.kind == "redo" and (rejection := rejection_to_redo(reader, worker.id)):
            outcome = await _apply_or_wait(queue, worker, rejection, options)
            if outcome.safety:
                await queue.remove(worker, rejection)
            return outcome
        return None

    worker = await queue.engine.folders.known(call.root)
    outcome = await queue.in_order(worker.id, partial(run, worker)) if worker else None
    adapt = partial(adapt_reversal, reader, request.rejection)
    return outcome or await reverse_operation(queue.engine, request, call, adapt)


async def _apply_or_wait(
    queue: RejectionQueue, worker: FolderWorker, rejection: Rejection, options: Options
) -> Restoration:
    turn = None if options.force else running_turn(queue.engine, worker)
    if options.dry_run or not turn:
        try:
            outcome = await apply_rejection(queue.engine, worker, rejection, options)
        except TurnRunningError as error:
            turn = error.message
        else:
            # Only a preview gets here during a turn, which delays a rejection but blocks none.
            return _waiting(outcome, turn) if turn else outcome
    await queue.save(worker, rejection, RejectionState.WAITING)
    return _waiting(_unapplied(queue, rejection), turn)


def _waiting(outcome: Restoration, turn: str) -> Restoration:
    warnings = (*outcome.warnings, f"{turn} The rejection waits for that to end.")
    return replace(outcome, waiting=turn, blocked=None, warnings=warnings)


def _unapplied(queue: RejectionQueue, rejection: Rejection) -> Restoration:
    head = head_of(queue.engine.reader, rejection.folder)
    return Restoration(
        summary=rejection.summary, target=head.id if head else "", rejection=rejection.id
    )
