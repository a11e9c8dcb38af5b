"""Previewing a restore: its changes, whose work it would discard, and what blocks it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from ...db.changes import changes_since
from ...db.checkpoints import head_of
from ...db.conversations import later_steps_at_same_position, messages_at
from ...db.folders import last_root
from ...db.reader import Reader
from ...db.sessions import folders_changed_since
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...engine.recording.steps import SUBAGENT_LABEL
from ...engine.working_folder import WorkingFolder
from ...model.agents import TITLES
from ...model.records import WATCHED, Checkpoint, Folder, Kind, Run, Session, short
from ...model.reports import PlannedChange, Restoration, Skipped
from ...model.states import SessionState
from ...objects.diff import status_of
from ...text import legible_name, one_line, plural, some
from ...workspace.coverage import PastCoverage, is_under
from ...workspace.usergit import is_linked_worktree
from .guarded import Plans
from .intent import Intent

TITLE_WIDTH = 40
MID_TURN = "is in the middle of a turn"


def paused_in(reader: Reader, folder: str) -> list[str]:
    return sorted(each.id for each in reader.all(Session, folder=folder, state=SessionState.PAUSED))


def blocker(
    engine: Engine, worker: FolderWorker, *, stopping_paused: bool = False, only_turns: bool = False
) -> str | None:
    """Why the folder should not be changed now. `only_turns` passes over background commands."""
    reader, pauses = engine.reader, engine.sessions.pauses
    for place in (worker, *(each for each in engine.folders if _covers(reader, worker, each))):
        where = "this folder" if place is worker else legible_name(str(place.root))
        for session, doing in _running_sessions(engine, place, only_turns).items():
            if not (place is worker and stopping_paused and pauses.is_paused(session)):
                return f"{_name(reader, session)} {doing} in {where}."
        for left in () if only_turns else engine.agents.leftovers.running(place.id):
            return (
                f"{_name(reader, left.session)} has died, but left {one_line(left.command)} "
                f"(process {left.process.pid}) running in {where}."
            )
    return None


def open_database(databases: Sequence[Skipped]) -> str | None:
    """Block a restore that would skip an open database, which may not match the old code."""
    if not databases:
        return None
    first = databases[0]
    name = legible_name(first.path)
    return f"The database {name} would be left as it is, because it is {first.reason}."


def pausable(engine: Engine, worker: FolderWorker) -> tuple[str, ...]:
    sessions = (engine.reader.find(Session, each) for each in _running_sessions(engine, worker))
    return tuple(
        s.id for s in sessions if s and s.state is SessionState.RUNNING and s.agent != WATCHED
    )


def _covers(reader: Reader, worker: FolderWorker, other: FolderWorker) -> bool:
    """Whether `other` is recorded inside `worker`'s folder, as a submodule's project is."""
    if worker.root not in other.root.parents:
        return False
    head, inner = head_of(reader, worker.id), str(other.root.relative_to(worker.root))
    if is_linked_worktree(other.root) or head is None or head.snapshot is None:
        return False
    return not PastCoverage(worker.store, head.snapshot).blind_spot(inner, is_folder=True)


def _running_sessions(
    engine: Engine, worker: FolderWorker, only_turns: bool = False
) -> dict[str, str]:
    sessions, doing = engine.sessions, {}
    for session, control in sessions.controls.items():
        # Once an agent that turntree runs has called a hook, its hooks say when a turn runs.
        at_work = control.at_work and not (only_turns and control.claimed)
        if control.folder == worker.id and (at_work or control.watcher):
            doing[session] = "is still running" if control.watcher else MID_TURN
    delegating = {tool.session for tool in worker.running_tools if tool.subagent}
    for each in engine.conversations.all(worker.id):
        background = each.background and (each.only_subagents or not only_turns)
        if (each.working or background or each.session in delegating) and not each.gone:
            doing[each.session] = MID_TURN if each.working else "has background tasks"
    for session in filter(sessions.pauses.is_paused, doing):
        doing[session] = "is paused, but still running a tool"
    return {each: what for each, what in doing.items() if not sessions.has_stopped(worker, each)}


def describe(engine: Engine, folder: WorkingFolder, intent: Intent, plans: Plans) -> Restoration:
    reader, target, plan = engine.reader, intent.target, plans.plan
    authors = _authors_since(folder, target) if plan and not intent.is_merge else {}
    changes = tuple(
        PlannedChange(
            path=change.path,
            status=status_of(change),
            authors=tuple(sorted(authors.get(change.path, ()))),
        )
        for change in (plan.changes if plan else ())
    )
    moves_conversation = intent.moves_conversation and target.conversation is not None
    run = reader.find(Run, target.run) if target.kind is Kind.PROMPT else None
    guarded = plans.guarded.guarded.changes.keys() if plans.guarded else ()
    warnings = [] if intent.is_merge else _warnings(engine, folder, intent, changes, guarded)
    return Restoration(
        summary=intent.summary,
        target=target.id,
        changes=changes,
        kept=tuple(plan.kept) if plan else (),
        warnings=(*(plan.warnings if plan else ()), *warnings),
        before=plan.safety if plan else None,
        after=plan.result if plan else None,
        moves_conversation=moves_conversation,
        prompt=run.prompt if run and moves_conversation else None,
    )


def _warnings(
    engine: Engine,
    folder: WorkingFolder,
    intent: Intent,
    changes: tuple[PlannedChange, ...],
    guarded: Collection[str],
) -> list[str]:
    reader, target, warnings = engine.reader, intent.target, []
    others = defaultdict(list)
    for change in changes:
        for author in change.authors:
            if author != target.session and target.conversation:
                others[author].append(change.path)
    for author, paths in others.items():
        if reader.find(Session, author):
            files = plural(len(paths), "file")
            warnings.append(f"This also takes back what {_name(reader, author)} did to {files}.")
    warnings += _other_folders(reader, folder, intent, guarded)
    if target.snapshot is None:
        warnings.append(
            "This was imported, and has no file checkpoint: the files stay as they are."
        )
    if target.inexact:
        warnings.append("The agent was writing while this checkpoint was taken: it may be inexact.")
    if intent.moves_conversation and (later := _steps_sharing_a_position(reader, target)):
        warnings.append(
            "The agent wrote this step and the next down together, so the conversation "
            f"will also remember {plural(later, 'later step')}."
        )
    if intent.moves_conversation and _transcript_is_missing(reader, target):
        warnings.append("The agent's transcript was never found, so its conversation starts anew.")
    for paused in paused_in(reader, folder.id) if intent.moves_conversation else ():
        warnings.append(f"{_name(reader, paused)} is paused, and will be stopped first.")
    return warnings


def _other_folders(
    reader: Reader, folder: WorkingFolder, intent: Intent, guarded: Collection[str]
) -> Iterator[str]:
    if not intent.moves_head or intent.reverses:
        return
    source = reader.get(Folder, intent.target.folder)
    if source.id != folder.id and source.worktree and intent.files:
        name = legible_name(str(last_root(source)))
        yield f"This was taken in the worktree {name}. Its files will replace the ones here."
    others = (each for each in folders_changed_since(reader, intent.target) if each.id != folder.id)
    if names := [str(last_root(each)) for each in others]:
        what = "but its guarded files " * any(is_under(path, set(names)) for path in guarded)
        yield f"The session went on to change {some(names)} too. Nothing {what}is restored there."


def _transcript_is_missing(reader: Reader, target: Checkpoint) -> bool:
    spoken = target.conversation is not None and target.kind in (Kind.STEP, Kind.TURN)
    return spoken and not messages_at(reader, target, last=1)


def _steps_sharing_a_position(reader: Reader, target: Checkpoint) -> int:
    if target.kind is not Kind.STEP or target.label.startswith(SUBAGENT_LABEL):
        return 0
    return later_steps_at_same_position(reader, target, SUBAGENT_LABEL)


def _authors_since(folder: WorkingFolder, target: Checkpoint) -> dict[str, set[str]]:
    """The authors of each path's changes that are in the current files but not in `target`."""
    head, authors = folder.head(), defaultdict(set)
    for path, author in folder.authorship.authors.items():
        authors[path].add(author.name)
    for change in changes_since(folder.reader, target, head) if head else ():
        authors[change.path].add(change.author)
    return authors


def _name(reader: Reader, session_id: str) -> str:
    session = reader.find(Session, session_id)
    if session is None:
        return "The agent of a deleted session"
    title = f' "{one_line(session.title)[:TITLE_WIDTH]}"' if session.title else ""
    return f"{TITLES.get(session.agent, session.agent)} (session {short(session.id)}{title})"
