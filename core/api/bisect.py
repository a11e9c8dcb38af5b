"""Finding the first checkpoint at which a command fails."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from ..db.tree import files_of, history, is_ancestor
from ..features.bisect.bisection import distinct, next_to_try, suspects
from ..features.scratch.commands import Outcome, Verdict
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Checkpoint, short
from ..objects.snapshots import compare
from ..text import some
from .access import access
from .curation import working_files
from .project import Project
from .scratch import Onlooker, scratch_copy, visit


class Trial(Outcome, frozen=True, kw_only=True):
    checkpoint: str
    files_written: int


class Bisection(Struct, frozen=True, kw_only=True):
    first_bad: str
    """The earliest checkpoint that was seen to fail."""
    tested: int
    skipped: tuple[str, ...]
    """Those just before it that could not be tested. The fault may have begun in one."""
    failure: Trial
    """How the command failed there."""
    trials: tuple[Trial, ...]


class Request(NamedTuple):
    command: Sequence[str]
    good: str | None = None
    bad: str | None = None
    timeout: float | None = None
    along: Sequence[str] = ()
    """Paths to use as they are now at every checkpoint, such as a new test."""
    directory: Path | None = None
    """Where in the project to run it."""


def bisect(
    project: Project,
    request: Request,
    onlooker: Onlooker,
    trying: Callable[[Checkpoint, int], None] = lambda *_: None,
    tried: Callable[[Trial], None] = lambda _: None,
) -> Bisection:
    """`trying` hears of each checkpoint before its run, and of how many are still suspect."""
    way_in = access(project)
    line = _line(project, request, onlooker)
    timeout = request.timeout or way_in.config.scratch.timeout_seconds
    verdicts: dict[int, Verdict] = {}
    trials: dict[str, Trial] = {}
    before = way_in.snapshot(None)
    try:
        with scratch_copy(project, onlooker, request.along) as copy:
            while (place := next_to_try(len(line), verdicts)) is not None:
                checkpoint = line[place]
                if (files := files_of(checkpoint)) not in trials:
                    trying(checkpoint, len(suspects(len(line), verdicts)))
                    written = len(visit(project, copy, checkpoint))
                    directory = request.directory or project.root
                    ran = copy.run(request.command, directory, timeout, onlooker.stop)
                    trial = Trial(checkpoint=checkpoint.id, files_written=written, **asdict(ran))
                    trials[files] = trial
                    tried(trial)
                verdicts[place] = trials[files].verdict
                _check_end(checkpoint, trials[files], place == 0, place == len(line) - 1)
    finally:
        if not onlooker.stop.is_set():
            _notice_changes(project, before, onlooker)
    *skipped, first_bad = (line[place] for place in suspects(len(line), verdicts))
    return Bisection(
        first_bad=first_bad.id,
        tested=len(trials),
        skipped=tuple(each.id for each in skipped),
        failure=trials[files_of(first_bad)],
        trials=tuple(trials.values()),
    )


def _line(project: Project, request: Request, onlooker: Onlooker) -> list[Checkpoint]:
    reader = access(project).reader
    if project.current() is None:
        raise NotFoundError("Nothing is recorded here yet.", "Run `turntree claude` first.")
    good = project.load(request.good) if request.good else None
    bad = project.load(request.bad) if request.bad else None
    # They may be what broke it. And should the command reach them, they can then be had back.
    if working_files(project, onlooker.progress).changed:
        saved = project.checkpoint("Before a bisect", progress=onlooker.progress).checkpoint
        onlooker.note(f"Your latest changes are now checkpoint {short(saved.id)}.")
    bad = bad or project.load("@")
    for end in filter(None, (good, bad)):
        files_of(end)
    if good and not is_ancestor(reader, good, bad):
        raise RefusedError(
            f"{short(good.id)} does not lead to {short(bad.id)}.",
            "The good checkpoint must be an earlier one on the same branch.",
        )
    line = distinct([good, *history(reader, bad, good)] if good else history(reader, bad))
    if len(line) < 2:
        raise RefusedError(f"No file changed on the way to {short(bad.id)}: there is no suspect.")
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
            "Name a later one that passes with --good, or take a newer test along with --with.",
        )


def _notice_changes(project: Project, before: str, onlooker: Onlooker) -> None:
    way_in = access(project)
    if changed := [each.path for each in compare(way_in.store, before, way_in.snapshot(None))]:
        onlooker.note(
            f"Meanwhile, in your own folder, something changed {some(changed)}. "
            "If it was the command, `turntree restore @ --files` takes that back."
        )
