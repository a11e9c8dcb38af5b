"""Making a checkpoint a working folder of its own."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ..db.forks import folders_of
from ..features.forks.requests import Fork
from ..features.restore.adoptions import adopted_later
from ..features.scratch import clone
from ..features.scratch.checkout import Checkout, remove
from ..features.scratch.dependencies import copy_into, unrecorded
from ..features.scratch.relocation import Relocation
from ..model.errors import RefusedError
from ..model.records import Checkpoint, Folder, short
from ..model.reports import Forked
from ..objects.snapshots import uncovered
from ..text import legible_name, some
from ..workspace.coverage import PastCoverage
from ..workspace.names import real_path
from ..workspace.roots import find_root, is_repository
from .access import Access, access
from .project import Project
from .scratch import Onlooker


def fork(
    project: Project, id: str, to: str | Path, onlooker: Onlooker, dependencies: bool = True
) -> Forked:
    """If it fails or is stopped, nothing is left of it."""
    way_in, source = access(project), project.load(id)
    directory = real_path(Path(to).expanduser())
    _check_place(way_in, directory)
    original = Path(way_in.reader.get(Folder, source.folder).root)
    relocation = Relocation(original if original.is_dir() else project.root, directory)
    notes = []
    with _made(directory):
        if source.snapshot:
            notes += _copy_repository(relocation, source)
            notes += _write_files(way_in, relocation, source, onlooker, dependencies)
        else:
            notes.append(f"Only the conversation of {short(source.id)} is known, not its files.")
        if find_root(directory, ()) != directory:  # or it would count as part of that repository
            clone.git(directory, "init", "--quiet")
        onlooker.stop.check()
        forked = way_in.call(
            Fork(target=source.id, directory=str(directory), env=dict(os.environ)),
            onlooker.progress,
        )
    return replace(forked, notes=tuple(notes))


def free_place(project: Project) -> Path:
    """A folder beside the original for the next fork."""
    way_in = access(project)
    taken = [Path(folder.root) for folder in folders_of(way_in.reader, way_in.project)]
    original, number = next(iter(taken), project.root), 1
    while (place := original.with_name(f"{original.name}-fork-{number}")) in taken or (
        os.path.lexists(place)
    ):
        number += 1
    return place


def _check_place(way_in: Access, directory: Path) -> None:
    shown = legible_name(str(directory))
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise RefusedError(f"{shown} is not an empty folder.", "Name a new one, or an empty one.")
    for folder in folders_of(way_in.reader, way_in.project):
        reusable = folder.origin is not None and directory == Path(folder.root)
        if directory.is_relative_to(folder.root) and not reusable:
            raise RefusedError(
                f"{shown} lies inside {legible_name(folder.root)}, which the fork is kept out of.",
                f"Put it beside the project, as in ../{legible_name(directory.name)}.",
            )
    if directory.is_relative_to(way_in.home.path):
        raise RefusedError(f"{shown} lies inside turntree's own data.")


@contextmanager
def _made(directory: Path) -> Iterator[None]:
    existed = directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        try:
            yield
        except BaseException:
            for path in list(directory.iterdir()) if existed else [directory]:
                remove(path)
            raise
    except OSError as error:
        raise RefusedError(f"The fork cannot be made: {error}.") from error


def _copy_repository(relocation: Relocation, source: Checkpoint) -> list[str]:
    original, copy = relocation.original, relocation.copy
    if not is_repository(original):
        return []
    branch = "fork-" + re.sub(r"[^\w-]+", "-", copy.name, flags=re.ASCII)
    try:
        clone.clone(original, copy)
        clone.copy_identity_and_remotes(original, copy)
    except RefusedError as error:
        if (copy / ".git").exists():
            remove(copy / ".git")
        return [f"The fork has no git repository. {error.message}"]
    try:
        clone.set_head(copy, source.git_head, branch)
    except RefusedError:
        clone.set_head(copy, None, branch)
        return [f"git no longer has commit {short(source.git_head or '')}, so {branch} has none."]
    return []


def _write_files(
    way_in: Access,
    relocation: Relocation,
    source: Checkpoint,
    onlooker: Onlooker,
    dependencies: bool,
) -> Iterator[str]:
    store, snapshot, original = way_in.store, way_in.snapshot(source.id), relocation.original
    checkout = Checkout(store, relocation, onlooker.report)
    if dependencies:
        now = Access(original, way_in.home).snapshot(None, onlooker.progress)
        found = unrecorded(store, original, now, way_in.config.scratch.dependencies).dependencies
        # One that was not ignored at the time would become part of the fork's own files.
        then = PastCoverage(store, snapshot)
        checkout.dependencies.update(
            path for path in found if then.blind_spot(path, is_folder=True)
        )
        for path in checkout.dependencies:
            copy_into(relocation, path, onlooker.report)
    checkout.move_to(snapshot, adopted_later(way_in.reader, store, source))
    missing = {skipped.path for skipped in uncovered(store, snapshot)} - checkout.dependencies
    for paths, words in (
        (checkout.dependencies, "Copied as they are today"),
        (checkout.redirected, "Changed to point at the fork, not at the original"),
        (checkout.pointing_back, "These still hold the original's full path"),
        (missing, "Not in the checkpoint, so not in the fork"),
    ):
        if paths:
            yield f"{words}: {some(sorted(paths))}."
