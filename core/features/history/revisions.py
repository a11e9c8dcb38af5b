"""The history of one file, through its renames."""

from collections.abc import Iterator

from ...db.changes import changed_paths, changes_to
from ...db.checkpoints import files_of, lineage
from ...db.reader import Reader
from ...db.runs import prompt_at
from ...model.blame import Revision
from ...model.errors import NotFoundError
from ...model.records import Checkpoint, Status, short
from ...objects.diff import file_changes
from ...objects.snapshots import entry_at
from ...objects.store import ObjectStore
from ...text import legible_name
from ...workspace.names import EXACT, Folding
from ...workspace.spelling import in_snapshot


def revisions(reader: Reader, store: ObjectStore, tip: Checkpoint, path: str) -> Iterator[Revision]:
    """The changes to a path in a checkpoint's ancestry, latest first."""
    last_seqs, last = lineage(reader, tip), tip.seq
    while True:
        for revision in changes_to(reader, tip.project, path, last):
            if revision.seq > last_seqs.get(revision.branch, -1):
                continue
            find_prompt(reader, revision)
            if revision.status is Status.ADDED:
                revision.old_path = renamed_from(store, revision.previous, revision.snapshot, path)
            if revision.old_path:
                revision.status = Status.RENAMED
                yield revision
                path, last = revision.old_path, revision.seq - 1
                break
            yield revision
        else:
            return


def file_history(
    reader: Reader, store: ObjectStore, tip: Checkpoint, path: str, folding: Folding = EXACT
) -> list[Revision]:
    path = in_snapshot(store, files_of(tip), path, folding) if tip.snapshot else path
    if folding != EXACT and not (tip.snapshot and entry_at(store, tip.snapshot, path)):
        changed = changed_paths(reader, tip.project)
        path = next((each for each in changed if folding.match(path, [each])), path)
    found = list(revisions(reader, store, tip, path))
    if not (found or entry_at(store, files_of(tip), path)):
        raise NotFoundError(
            f"No checkpoint up to {short(tip.id)} holds '{legible_name(path)}'.",
            "If it is ignored or large, `turntree restore ID PATH` may still bring it back.",
        )
    return found


def find_prompt(reader: Reader, revision: Revision) -> None:
    """Fill in the prompt of a change that another session's checkpoint holds."""
    if revision.agent and revision.prompt is None:
        revision.prompt = prompt_at(reader, revision.author, revision.created_at)


def renamed_from(store: ObjectStore, old: str | None, new: str | None, path: str) -> str | None:
    changes = file_changes(store, old, new) if old and new else ()
    return next((change.old_path for change in changes if change.path == path), None)
