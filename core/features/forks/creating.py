"""Making a checkpoint a working folder of its own."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from ...db.folders import folders_of, last_root
from ...model.errors import RefusedError
from ...model.records import Checkpoint, Folder, short
from ...model.reports import Forked
from ...model.scratch import Monitor
from ...objects.snapshots import uncovered
from ...text import legible_name, some
from ...workspace.access import remove
from ...workspace.coverage import PastCoverage
from ...workspace.names import real_path
from ...workspace.roots import find_root, is_repository
from ..access import Access
from ..record.client import present, snapshot_of
from ..restore.adoptions import adopted_later
from ..scratch import clone
from ..scratch.checkout import Checkout
from ..scratch.dependencies import copy_into, unrecorded
from ..scratch.relocation import Relocation
from .requests import Fork


def fork(
    access: Access, id: str, to: str | Path, monitor: Monitor, dependencies: bool = True
) -> Forked:
    """Create a fork. If that fails or is stopped, its files are removed."""
    access = access.holding(id)
    source = access.find(id)
    directory = real_path(Path(to).expanduser())
    _check_place(access, directory)
    folder = access.reader.get(Folder, source.folder)
    donor = _nearest_present(access, folder)
    relocation = Relocation(donor.root if donor else last_root(folder), directory)
    relocation.add(last_root(folder), directory)
    notes = []
    with _removed_on_failure(directory):
        if source.snapshot:
            if donor:
                notes += _copy_repository(relocation, source)
            elif source.git_head:
                notes.append("The fork has no git repository, as the project's folders are gone.")
            checkout = Checkout(access.store, relocation, monitor)
            notes += _write_files(access, checkout, source, donor if dependencies else None)
        else:
            notes.append(f"Only the conversation of {short(source.id)} is known, not its files.")
        if find_root(directory, ()) != directory:  # or it would count as part of that repository
            clone.git(directory, "init", "--quiet")
        monitor.stop.check()
        forked = access.call(
            Fork(target=source.id, directory=str(directory), env=dict(os.environ)), monitor.progress
        )
    return replace(forked, notes=tuple(notes))


def _nearest_present(access: Access, folder: Folder) -> Access | None:
    """The folder to copy git and dependencies from: this one, else its origin, else any other."""
    others = folders_of(access.reader, folder.project)
    others.sort(key=lambda each: (each.id != folder.id, each.id != folder.origin))
    checkouts = (each for each in others if each.head or is_repository(Path(each.root)))
    return next(filter(None, (present(access, each) for each in checkouts)), None)


def next_fork_path(access: Access) -> Path:
    """A folder beside the original for the next fork."""
    taken = list(map(last_root, folders_of(access.reader, access.project)))
    original = next(iter(taken), access.root)
    places = (original.with_name(f"{original.name}-fork-{number}") for number in count(1))
    return next(place for place in places if place not in taken and not os.path.lexists(place))


def _check_place(access: Access, directory: Path) -> None:
    shown = legible_name(str(directory))
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise RefusedError(f"{shown} is not an empty folder.", "Name a new one, or an empty one.")
    for folder in folders_of(access.reader, access.project):
        reusable = directory == Path(folder.root) and (folder.origin or not directory.exists())
        if directory.is_relative_to(folder.root) and not reusable:
            raise RefusedError(
                f"{shown} lies inside {legible_name(folder.root)}, which the fork is kept out of.",
                f"Put it beside the project, as in ../{legible_name(directory.name)}.",
            )
    if directory.is_relative_to(access.home.path):
        raise RefusedError(f"{shown} lies inside turntree's own data.")


@contextmanager
def _removed_on_failure(directory: Path) -> Iterator[None]:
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
        remove(copy / ".git")
        return [f"The fork has no git repository. {error.message}"]
    try:
        clone.set_head(copy, source.git_head, branch)
    except RefusedError:
        clone.set_head(copy, None, branch)
        return [f"git no longer has commit {short(source.git_head or '')}, so {branch} has none."]
    return []


def _write_files(
    access: Access, checkout: Checkout, source: Checkpoint, donor: Access | None
) -> Iterator[str]:
    store, snapshot, monitor = access.store, snapshot_of(access, source.id), checkout.monitor
    if donor:
        now = snapshot_of(donor, None, monitor.progress)
        found = unrecorded(store, donor.root, now, access.config.scratch.dependencies).dependencies
        # A dependency that was not ignored at the time would become part of the fork's files.
        then = PastCoverage(store, snapshot)
        checkout.dependencies = {path for path in found if then.blind_spot(path, is_folder=True)}
        for path in checkout.dependencies:
            copy_into(checkout.relocation, path, monitor.report)
    checkout.move_to(snapshot, adopted_later(access.reader, store, source))
    missing = {skipped.path for skipped in uncovered(store, snapshot)} - checkout.dependencies
    for paths, words in (
        (checkout.dependencies, "Copied as they are today"),
        (checkout.redirected, "Changed to point at the fork, not at the original"),
        (checkout.pointing_back, "These still hold the original's full path"),
        (missing, "Not in the checkpoint, so not in the fork"),
    ):
        if paths:
            yield f"{words}: {some(sorted(paths))}."
