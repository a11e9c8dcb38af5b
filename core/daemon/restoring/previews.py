"""What a restore would do, whose work it would take back, and what stands in its way."""

from collections import defaultdict
from typing import TYPE_CHECKING

from ...db.messages import messages_at
from ...db.tree import lineage
from ...model.agents import TITLES
from ...model.records import Change, Checkpoint, Kind, Run, Session, short
from ...model.reports import PlannedChange, Restoration
from ...model.states import SessionState
from ...objects.diff import status_of
from ...text import legible_name, one_line, plural
from ...workspace.coverage import PastCoverage
from ...workspace.folder import Plan
from ...workspace.usergit import head_commit, is_linked_worktree
from ..recording.turns import SUBAGENT_LABEL
from ..station import Station
from .rollbacks import paused_in

if TYPE_CHECKING:
    from .restores import Intent

TITLE_WIDTH = 40


def blocker(station: Station, *, stopping_paused: bool = False) -> str | None:
    """Why the folder should not be changed just now."""
    daemon = station.daemon
    for place in (station, *(each for each in daemon.stations if _covers(station, each))):
        here = place.id == station.id
        where = "this folder" if here else legible_name(str(place.root))
        for session, doing in _at_work(place).items():
            if not (here and stopping_paused and daemon.pauses.is_paused(session)):
                return f"{_name(station, session)} {doing} in {where}."
        for stray in daemon.recorder.strays.running(place.id):
            return (
                f"{_name(station, stray.session)} has died, but left {one_line(stray.command)} "
                f"(process {stray.process.pid}) running in {where}."
            )
    return None


def open_database(plan: Plan | None) -> str | None:
    """Code that goes back without its database is likely to be wrong for it."""
    if not (plan and plan.open_databases):
        return None
    first = plan.open_databases[0]
    name = legible_name(first.path)
    return f"The database {name} would be left as it is, because it is {first.reason}."


def pausable(station: Station) -> tuple[str, ...]:
    return tuple(
        session
        for session in _at_work(station)
        if station.daemon.reader.get(Session, session).state is SessionState.RUNNING
        and session not in station.daemon.watches
    )


def _covers(station: Station, other: Station) -> bool:
    """An agent that was started in a submodule has a project of its own, inside this one."""
    if station.root not in other.root.parents:
        return False
    head, inner = station.head(), str(other.root.relative_to(station.root))
    if is_linked_worktree(other.root) or head is None or head.snapshot is None:
        return False
    return not PastCoverage(station.store, head.snapshot).blind_spot(inner, is_folder=True)


def _at_work(station: Station) -> dict[str, str]:
    daemon, doing = station.daemon, {}
    for session, drive in daemon.runs.drives.items():
        if drive.session.folder == station.id and drive.at_work:
            doing[session] = "is in the middle of a turn"
    delegating = {tool.session for tool in station.ledger.tools if tool.subagent}
    for attendee in daemon.recorder.attendees(station.id):
        busy = attendee.working or attendee.background or attendee.session in delegating
        if busy and not attendee.gone:
            doing[attendee.session] = (
                "is in the middle of a turn" if attendee.working else "has background tasks"
            )
    for session in station.ledger.background & daemon.watches.keys():
        doing[session] = "is still running"
    paused = {session for session in doing if daemon.pauses.is_paused(session)}
    return {
        session: "is paused, but still running a tool" if session in paused else what
        for session, what in doing.items()
        if not daemon.pauses.is_still(station, session)
    }


def describe(station: Station, intent: "Intent", plan: Plan | None) -> Restoration:
    reader, target = station.daemon.reader, intent.target
    authors = _authors_since(station, target) if plan and not intent.is_merge else {}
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
    warnings = [] if intent.is_merge else _warnings(station, intent, changes)
    return Restoration(
        summary=intent.summary,
        target=target.id,
        changes=changes,
        kept=tuple(plan.kept) if plan else (),
        warnings=(*(plan.warnings if plan else ()), *warnings),
        pausable=pausable(station),
        before=plan.safety if plan else None,
        after=plan.result if plan else None,
        moves_conversation=moves_conversation,
        prompt=run.prompt if run and moves_conversation else None,
    )


def _warnings(station: Station, intent: "Intent", changes: tuple[PlannedChange, ...]) -> list[str]:
    target, warnings = intent.target, []
    others = defaultdict(list)
    for change in changes:
        for author in change.authors:
            if author != target.session and target.conversation:
                others[author].append(change.path)
    for author, paths in others.items():
        if station.daemon.reader.find(Session, author):
            files = plural(len(paths), "file")
            warnings.append(f"This also takes back what {_name(station, author)} did to {files}.")
    if changes and target.git_head and (commit := head_commit(station.root)) != target.git_head:
        moved = f"from {short(target.git_head)} to {short(commit)}" if commit else "or is gone"
        warnings.append(f"git's HEAD has moved {moved} since then. It is left as it is.")
    if target.snapshot is None:
        warnings.append(
            "This was imported, and has no file checkpoint: the files stay as they are."
        )
    if target.inexact:
        warnings.append("The agent was writing while this checkpoint was taken: it may be inexact.")
    if intent.moves_conversation and (later := _steps_sharing_a_position(station, target)):
        warnings.append(
            "The agent wrote this step and the next down together, so the conversation "
            f"will also remember {plural(later, 'later step')}."
        )
    if intent.moves_conversation and _transcript_is_missing(station, target):
        warnings.append("The agent's transcript was never found, so its conversation starts anew.")
    for paused in paused_in(station):
        if intent.moves_conversation:
            warnings.append(f"{_name(station, paused.id)} is paused, and will be stopped first.")
        elif changes:
            warnings.append(f"{_name(station, paused.id)} is paused, and is not told of this.")
    if intent.moves_head:
        warnings += [
            f"{_name(station, attendee.session)} is still open with the old conversation. "
            "Quit it; what you type there will be out of step with the files."
            for attendee in station.daemon.recorder.attendees(station.id)
            if attendee.alive and not attendee.driven
        ]
    return warnings


def _transcript_is_missing(station: Station, target: Checkpoint) -> bool:
    spoken = target.conversation is not None and target.kind in (Kind.STEP, Kind.TURN)
    return spoken and not messages_at(station.daemon.reader, target, last=1)


def _steps_sharing_a_position(station: Station, target: Checkpoint) -> int:
    if target.kind is not Kind.STEP or target.label.startswith(SUBAGENT_LABEL):
        return 0
    sql = """SELECT count(*) FROM checkpoints WHERE conversation = ? AND position = ? AND seq > ?
             AND kind = 'step' AND instr(label, ?) != 1"""
    known = target.conversation, target.position, target.seq, SUBAGENT_LABEL
    return int(station.daemon.reader.value(sql, *known))


def _authors_since(station: Station, target: Checkpoint) -> dict[str, set[str]]:
    """Who has changed each path on the way from the target's line to the files as they are."""
    reader, head = station.daemon.reader, station.head()
    authors = defaultdict(set)
    for path, author in station.ledger.authors.items():
        authors[path].add(author.name)
    shared = lineage(reader, target)
    sql = """SELECT h.* FROM checkpoints c JOIN changes h ON h.checkpoint = c.id
             WHERE c.project = ? AND c.branch = ? AND c.seq > ? AND c.seq <= ?"""
    for branch, seq in (lineage(reader, head) if head else {}).items():
        bounds = station.project, branch, shared.get(branch, -1), seq
        for change in reader.query(Change, sql, *bounds):
            authors[change.path].add(change.author)
    return authors


def _name(station: Station, session_id: str) -> str:
    session = station.daemon.reader.find(Session, session_id)
    if session is None:
        return "The agent of a deleted session"
    title = f' "{one_line(session.title)[:TITLE_WIDTH]}"' if session.title else ""
    return f"{TITLES.get(session.agent, session.agent)} (session {short(session.id)}{title})"
