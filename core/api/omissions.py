"""What a review leaves out, so that an empty one is not taken for no work."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ..db import omissions as queries
from ..db.folders import folders_of, open_gaps
from ..model.records import short
from ..model.remarks import loss_remark
from ..model.review import Review
from ..text import legible_name, one_line, plural, some
from . import comments, review
from .access import Connected, access, at_folder

NAMED = 3


def completed(project: Connected, found: Review, session: str | None) -> Review:
    """The review with the folder's comments, and with its omissions among the warnings."""
    warnings = (*found.warnings, *omissions(project, session))
    return replace(found, comments=comments.read(project), warnings=warnings)


def omissions(project: Connected, session: str | None = None) -> list[str]:
    """Escaped sentences. `session` is a whole id. It may read other folders' reviews."""
    folder = access(project).folder
    if folder is None:
        return []
    return [*_not_recorded(project, folder.id, session), *_elsewhere(project, folder.id, session)]


def _not_recorded(project: Connected, folder: str, session: str | None) -> Iterator[str]:
    reader = access(project).reader
    losses = {
        loss_remark(loss).brief: step
        for step in queries.steps_with_losses(reader, folder, session)
        for loss in step.losses
        if not loss.rebuildable
    }
    if losses:
        latest = short(next(iter(losses.values())).id)
        yield f"Not in the review: an agent {some(losses, NAMED)}. See `turntree show {latest}`."
    if paths := dict.fromkeys(e.path for e in queries.unrecorded_changes(reader, folder, session)):
        yield f"Not in the review, as too large or ignored now: {some(paths, NAMED)}."
    if paths := dict.fromkeys(e.path for e in queries.thinned_changes(reader, folder, session)):
        yield f"Not in the review, as thinning dropped them: changes to {some(paths, NAMED)}."
    causes = [gap.cause for gap in open_gaps(reader, folder)]
    causes += [each.gap for each in queries.after_gaps(reader, folder, session) if each.gap]
    if causes:
        gaps = plural(len(causes), "gap")
        yield f"Changes may be missing, as recording had {gaps}: {one_line(causes[0])}"


def _elsewhere(project: Connected, folder: str, session: str | None) -> Iterator[str]:
    here = access(project)
    for other in folders_of(here.reader, here.project):
        if other.id == folder or not queries.has_agents_changes(here.reader, other.id):
            continue
        if Path(other.root).is_dir():
            files = review.read(at_folder(project, other), session, look=False).files
            if files:
                count = plural(len(files), "file")
                yield f"{count} to review in another folder: {legible_name(other.root)}"
