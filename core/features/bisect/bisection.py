"""Finding the first checkpoint at which a command fails."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, pairwise

from msgspec.structs import asdict

from ...db.checkpoints import files_of, history, is_ancestor
from ...model.errors import NotFoundError, RefusedError
from ...model.records import Checkpoint, short
from ...model.scratch import Bisection, BisectRequest, Monitor, Trial, Verdict
from ...objects.snapshots import compare
from ...text import some
from ..access import Access
from ..record.client import snapshot_of
from ..record.requests import ReadWorkingFiles, TakeCheckpoint
from ..scratch.checkpoints import scratch_copy, visit


def bisect(
    access: Access,
    request: BisectRequest,
    monitor: Monitor,
    trying: Callable[[Checkpoint, int], None] = lambda *_: None,
    tried: Callable[[Trial], None] = lambda _: None,
) -> Bisection:
    """`trying` is called before each run, with the checkpoint and the number of suspects left."""
    line = _candidates(access, request, monitor)
    timeout = request.timeout or access.config.scratch.timeout_seconds
    verdicts: dict[int, Verdict] = {}
    trials: dict[str, Trial] = {}
    before = snapshot_of(access, None)
    try:
        with scratch_copy(access, monitor, request.along) as copy:
            while (place := next_to_try(len(line), verdicts)) is not None:
                checkpoint = line[place]
                if (files := files_of(checkpoint)) not in trials:
                    trying(checkpoint, len(suspects(len(line), verdicts)))
                    written = len(visit(access, copy, checkpoint))
                    directory = request.directory or access.root
                    ran = copy.run(request.command, directory, timeout)
                    trial = Trial(checkpoint=checkpoint.id, files_written=written, **asdict(ran))
                    trials[files] = trial
                    tried(trial)
                verdicts[place] = trials[files].verdict
                _check_end(checkpoint, trials[files], place == 0, place == len(line) - 1)
    finally:
        if not monitor.stop.is_set():
            _notice_changes(access, before, monitor)
    *skipped, first_bad = (line[place] for place in suspects(len(line), verdicts))
    return Bisection(
        first_bad=first_bad.id,
        tested=len(trials),
        skipped=tuple(each.id for each in skipped),
        failure=trials[files_of(first_bad)],
        trials=tuple(trials.values()),
    )


def _candidates(access: Access, request: BisectRequest, monitor: Monitor) -> list[Checkpoint]:
    reader = access.reader
    if access.current() is None:
        raise NotFoundError("Nothing is recorded here yet.", "Run `turntree claude` first.")
    good = access.find(request.good) if request.good else None
    bad = access.find(request.bad) if request.bad else None
    # Checkpoint unsaved changes: they may be the cause, and the command might overwrite them.
    if access.call(ReadWorkingFiles(), monitor.progress).changed:
        saved = access.call(TakeCheckpoint("Before a bisect"), monitor.progress).checkpoint
        monitor.note(f"Your latest changes are now checkpoint {short(saved.id)}.")
    bad = bad or access.find("@")
    for end in filter(None, (good, bad)):
        files_of(end)
    if good and not is_ancestor(reader, good, bad):
        raise RefusedError(
            f"{short(good.id)} does not lead to {short(bad.id)}.",
            "The good checkpoint must be an earlier one on the same branch.",
        )
    line = distinct([good, *history(reader, bad, good)] if good else history(reader, bad))
    if len(line) < 2:
        raise RefusedError(
            f"No file changed on the way to {short(bad.id)}, so there is nothing to test."
        )
    return line


def _check_end(checkpoint: Checkpoint, trial: Trial, oldest: bool, newest: bool) -> None:
    name = short(checkpoint.id)
    if newest and trial.verdict is Verdict.PASS:
        raise RefusedError(
            f"The command passes at {name}, the newest checkpoint, so there is nothing to find.",
            "It must exit with a status other than 0 where the fault is.",
        )
    if newest and trial.verdict is Verdict.SKIP:
        raise RefusedError(
            f"The command skips {name}, the newest checkpoint.", "Name one that fails with --bad."
        )
    if oldest and trial.verdict is Verdict.FAIL:
        raise RefusedError(
            f"The command fails even at {name}, the oldest checkpoint ({trial.ending}).",
            "Name a later one that passes with --good, or bring in a newer test with --with.",
        )


def _notice_changes(access: Access, before: str, monitor: Monitor) -> None:
    if changed := [each.path for each in compare(access.store, before, snapshot_of(access, None))]:
        monitor.note(
            f"Meanwhile, in your own folder, something changed {some(changed)}. "
            "If it was the command, `turntree restore @ --files` takes that back."
        )


def distinct(line: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The checkpoints that have a snapshot different from the previous one's."""
    with_files = (checkpoint for checkpoint in line if checkpoint.snapshot)
    return [next(same) for _, same in groupby(with_files, lambda each: each.snapshot)]


def suspects(count: int, verdicts: Mapping[int, Verdict]) -> range:
    """The indexes at which the first failure can still be."""
    bad = min((n for n, verdict in verdicts.items() if verdict is Verdict.FAIL), default=count - 1)
    passed = (n for n, verdict in verdicts.items() if verdict is Verdict.PASS and n < bad)
    return range(max(passed, default=-1) + 1, bad + 1)


def next_to_try(count: int, verdicts: Mapping[int, Verdict]) -> int | None:
    """Try both ends first, then the middle of the longest untested range."""
    for end in (count - 1, 0):
        if end not in verdicts:
            return end
    left = suspects(count, verdicts)
    tested = sorted({left.start - 1, *(n for n in verdicts if n in left)})
    low, high = max(pairwise(tested), key=lambda pair: pair[1] - pair[0])
    return (low + high) // 2 if high - low > 1 else None
