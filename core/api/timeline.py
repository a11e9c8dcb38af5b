"""Reading, naming and pinning parts of the timeline, beyond what the public `Project` offers."""

import copy
from pathlib import Path
from typing import NamedTuple

from ..db import checkpoints, sessions
from ..db.folders import last_root
from ..db.operations import finished_operations
from ..db.runs import started_runs
from ..features.doctor.requests import CheckHealth
from ..features.record import requests
from ..model.records import Change, Checkpoint, Folder, Kind, Operation, Run
from ..model.rejections import Rejection
from ..model.reports import Health, OnProgress, WorkingFiles
from .access import access, in_project
from .project import Project

checkpoints_starting = in_project(checkpoints.checkpoints_starting)
sessions_starting = in_project(sessions.sessions_starting)


class Whereabouts(NamedTuple):
    directory: str
    gone: bool


def holding(project: Project, id: str) -> Project:
    """The project that has this checkpoint, even if all its folders are gone."""
    other = copy.copy(project)
    other._access = access(project).holding(id)
    return other


def visited(project: Project, session: str) -> bool:
    """Whether a session has checkpoints in this project."""
    here = access(project)
    return bool(here.reader.first(Checkpoint, session=session, project=here.project))


def folder_of(project: Project, checkpoint: Checkpoint) -> Whereabouts:
    root = access(project).reader.get(Folder, checkpoint.folder)
    return Whereabouts(str(last_root(root)), not Path(root.root).is_dir())


def health(project: Project) -> Health:
    return access(project).call(CheckHealth())


def working_files(project: Project, progress: OnProgress | None = None) -> WorkingFiles:
    """The folder as it is now, as a snapshot to compare. No checkpoint is taken."""
    return access(project).call(requests.ReadWorkingFiles(), progress)


def has_anything_to_undo(project: Project) -> bool:
    """Whether this folder has had an operation, or has a rejection that is not applied."""
    folder, reader = access(project).folder, access(project).reader
    return bool(folder and (operations(project) or reader.first(Rejection, folder=folder.id)))


def operations(project: Project) -> list[Operation]:
    """turntree's own changes to this folder, the latest first."""
    folder = access(project).folder
    return finished_operations(access(project).reader, folder.id) if folder else []


def changes(project: Project, id: str) -> list[Change]:
    """Who changed each path between a checkpoint and its parent."""
    return access(project).reader.all(Change, checkpoint=project.load(id).id)


def latest_work(project: Project, session: str) -> list[Checkpoint]:
    """The checkpoints of a session's latest run, after its prompt."""
    access(project).catch_up()
    reader = access(project).reader
    runs = started_runs(reader, session)
    taken = checkpoints.checkpoints_of(reader, "run", runs[-1].id) if runs else []
    return [each for each in taken if each.kind is not Kind.PROMPT]


def prompt_of(project: Project, checkpoint: Checkpoint) -> str | None:
    run = access(project).reader.find(Run, checkpoint.run)
    return run.prompt if run else None


def move_here(project: Project, old_root: Path) -> None:
    """Attach to this folder the timeline of a project that was in `old_root`."""
    access(project).call(requests.MoveFolder(old_root=str(old_root.resolve())))


def label_checkpoint(project: Project, id: str, name: str) -> None:
    access(project).call(requests.AmendCheckpoint(id=project.load(id).id, name=name))


def pin_checkpoint(project: Project, id: str, pinned: bool) -> None:
    access(project).call(requests.AmendCheckpoint(id=project.load(id).id, pinned=pinned))


def rename_branch(project: Project, old: str, new: str) -> None:
    access(project).call(requests.RenameBranch(old, new))


def rename_session(project: Project, id: str, title: str) -> None:
    access(project).call(requests.AmendSession(id=access(project).session(id).id, title=title))


def pin_session(project: Project, id: str, pinned: bool) -> None:
    access(project).call(requests.AmendSession(id=access(project).session(id).id, pinned=pinned))
