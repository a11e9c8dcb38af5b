"""Working with several forks at once: how each stands, and how each does on a check."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..agents.registry import adapter
from ..db.forks import folders_of, start_of
from ..features.scratch.commands import Outcome
from ..model.errors import NotFoundError, RefusedError
from ..model.records import NO_AGENT, Checkpoint, Conversation, Folder, Run, Session
from ..model.states import SessionState
from ..objects.diff import line_counts
from ..objects.snapshots import compare
from ..text import legible_name
from ..workspace.names import real_path
from . import runs
from .access import access, unwaiting
from .curation import working_files
from .project import Project
from .scratch import Onlooker, scratch_copy


class Standing(Struct, frozen=True, kw_only=True):
    """A fork, or the original, and what it has done since they parted."""

    name: str
    directory: str
    original: bool
    session: str | None
    state: SessionState | None
    waiting: str | None
    """What its run waits for, such as a permission."""
    checkpoint: str | None
    base: str | None
    snapshot: str
    """With `base`, the snapshots that its diff runs between."""
    files: dict[str, tuple[int, int]]
    """The lines added to and removed from each changed path."""
    turns: int
    cost_usd: float | None
    cost_estimated: bool
    check: Outcome | None = None

    @property
    def lines(self) -> tuple[int, int]:
        return sum(n for n, _ in self.files.values()), sum(n for _, n in self.files.values())


def living(project: Project) -> list[Folder]:
    """The original and its forks, less those that have been deleted. Empty without a fork."""
    way_in = access(project)
    folders = [f for f in folders_of(way_in.reader, way_in.project) if Path(f.root).is_dir()]
    return folders if any(folder.origin for folder in folders) else []


def find(project: Project, name: str) -> Folder:
    """By its folder's name or path."""
    folders = living(project)
    found = [f for f in folders if Path(f.root).name == name] or [
        f for f in folders if Path(f.root) == real_path(Path(name).expanduser())
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise NotFoundError(f"Several forks are called '{legible_name(name)}'.", "Give its path.")
    raise NotFoundError(f"There is no fork '{legible_name(name)}'.", "`turntree forks` lists them.")


def opened(project: Project, directory: str) -> Project:
    """Another folder, in the same home and read in the same way."""
    there = Project(directory, home=access(project).home.path)
    return there if access(project).waits else unwaiting(there)


def standings(project: Project) -> list[Standing]:
    """The original is measured from where its oldest fork left it."""
    access(project).price_calls()
    reader, folders = access(project).reader, living(project)
    starts = {folder.id: start_of(reader, folder.id) for folder in folders if folder.origin}
    parents = (start.parent for start in starts.values() if start)
    parted = reader.find(Checkpoint, next(parents, None))
    return [_standing(project, folder, starts.get(folder.id, parted)) for folder in folders]


def agent_session(project: Project) -> Session | None:
    """The one that a prompt to this folder continues."""
    where = "folder = ? AND agent != ? ORDER BY updated_at DESC, rowid DESC"
    folder = access(project).folder
    return access(project).reader.first_where(Session, where, folder and folder.id, NO_AGENT)


def _standing(project: Project, folder: Folder, start: Checkpoint | None) -> Standing:
    way_in, there = access(project), opened(project, folder.root)
    store, now = way_in.store, access(there).snapshot(None)
    base = start.snapshot if start and start.snapshot else now
    since = start.created_at if start and not folder.origin else ""
    here = "session IN (SELECT id FROM sessions WHERE folder = ?1)"
    [(cost, estimated, turns)] = way_in.reader.rows(
        f"""SELECT iif(count(*) = count(cost_usd), total(cost_usd), NULL), max(estimated),
                (SELECT count(*) FROM runs WHERE {here} AND created_at > ?2)
            FROM model_calls WHERE {here} AND coalesce(at, ?2) >= ?2""",
        *(folder.id, since),
    )
    session = agent_session(there)
    return Standing(
        name=Path(folder.root).name,
        directory=folder.root,
        original=folder.origin is None,
        session=session.id if session else None,
        state=session.state if session else None,
        waiting=project.session(session.id).waiting if session else None,
        checkpoint=folder.head,
        base=base,
        snapshot=now,
        files={d.path: line_counts(store, d) for d in compare(store, base, now)},
        turns=turns,
        cost_usd=cost,
        cost_estimated=bool(estimated),
    )


def check(
    project: Project,
    standing: Standing,
    command: Sequence[str],
    onlooker: Onlooker,
    timeout: float | None = None,
) -> Outcome:
    """Run a command on a scratch copy, so that it leaves nothing in the fork's diff."""
    there = opened(project, standing.directory)
    head, timeout = there.current(), timeout or access(project).config.scratch.timeout_seconds
    others = [Path(folder.root) for folder in living(project)]
    with scratch_copy(there, onlooker, also=others) as copy:
        copy.move_to(standing.snapshot, {}, head.git_head if head else None)
        return copy.run(command, there.root, timeout, onlooker.stop)


def send(project: Project, directory: str, prompt: str, **terms: Any) -> Run:
    """Start a turn in one folder, in its own conversation. `terms` are those of `runs.post`."""
    there = opened(project, directory)
    session = agent_session(there)
    return runs.post(there, prompt, session=session.id if session else None, **terms)


def resume_arguments(project: Project, directory: str) -> list[str]:
    """What follows `turntree` to open a folder's agent on its conversation."""
    session = agent_session(opened(project, directory))
    if session is None:
        raise NotFoundError(f"No agent has worked in {legible_name(directory)}.")
    talk = access(project).reader.find(Conversation, session.conversation)
    return [session.agent, *(adapter(talk.agent).resume_arguments(talk.native_id) if talk else ())]


def final_checkpoint(project: Project, directory: str) -> Checkpoint:
    """One that holds a fork's files as they are now, to pick from."""
    there = opened(project, directory)
    folder = access(there).folder
    if folder is None or folder.origin is None:
        raise RefusedError("That is the original.", "`turntree pick ID` brings in single steps.")
    if working_files(there).changed:
        there.checkpoint("Before a pick")
    return there.load("@")
