"""What each session's agent is doing. A row counts only while its process lives."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from ..model.open_agents import AgentActivity, ConversationActivity, OpenAgent
from ..model.states import SessionState
from .reader import Reader
from .transaction import Transaction

if TYPE_CHECKING:
    from ..processes import Process


class _Recorded(Struct):
    """A session, and one of the processes recorded for it, if any is."""

    session: str
    agent: str
    project: str
    title: str
    state: SessionState
    root: str
    pid: int | None
    pid_started: float | None
    boot: str | None
    waits_for: str | None
    waiting_since: str | None
    subagents_at_work: bool | None
    unattended: bool | None


_RECORDED = """
WITH at_work AS (SELECT id FROM sessions WHERE state IN ('queued', 'running', 'paused')),
processes AS (
    SELECT c.session, c.pid, c.pid_started, a.boot, a.waits_for, a.waiting_since,
        a.subagents_at_work, 0 AS unattended
    FROM conversations c LEFT JOIN conversation_activity a USING (id) WHERE c.pid IS NOT NULL
    UNION ALL SELECT d.session, d.pid, d.pid_started, NULL, d.waiting, d.waiting_since, 0, 1
    FROM runs r JOIN dispatches d USING (id) WHERE r.session IN at_work AND r.state = 'running'
    UNION ALL SELECT session, pid, pid_started, NULL, NULL, NULL, 0, 0 FROM watches)
SELECT s.id AS session, s.agent, s.project, s.title, s.state, f.root, p.pid, p.pid_started,
    p.boot, p.waits_for, p.waiting_since, p.subagents_at_work, p.unattended
FROM sessions s JOIN folders f ON f.id = s.folder LEFT JOIN processes p ON p.session = s.id
WHERE s.id IN (SELECT id FROM at_work UNION SELECT session FROM processes)
    AND (?1 IS NULL OR s.id = ?1)
ORDER BY s.updated_at DESC, s.rowid DESC
"""


def open_agents(reader: Reader, session: str | None = None) -> list[OpenAgent]:
    """Every project's, or one session's. The longest wait comes first, and then the latest."""
    by_session: dict[str, list[_Recorded]] = {}
    for row in reader.query(_Recorded, _RECORDED, session):
        by_session.setdefault(row.session, []).append(row)
    found = filter(None, map(_open_agent, by_session.values()))
    return sorted(found, key=lambda each: waiting_first(each.activity, each.waiting_since))


def waiting_first(activity: AgentActivity, since: str | None) -> tuple[bool, str]:
    return activity is not AgentActivity.WAITING, since or ""


def save_activity(tx: Transaction, activity: ConversationActivity) -> None:
    tx.upsert(activity, update=activity.__struct_fields__[1:])


def forget_closed(tx: Transaction) -> None:
    still_open = "SELECT id FROM conversations WHERE pid IS NOT NULL"
    tx.execute(f"DELETE FROM conversation_activity WHERE id NOT IN ({still_open})")


def _open_agent(rows: list[_Recorded]) -> OpenAgent | None:
    from ..processes import tmux_pane  # psutil is slow to import

    first, live = rows[0], list(_with_live_process(rows))
    asking = [(row, process) for row, process in live if row.waits_for]
    # A run that is queued or starting has no process yet, and a program's own run never has one.
    unseen = any(row.pid is None for row in rows)
    at_work = first.state in (SessionState.QUEUED, SessionState.RUNNING)
    if asking:
        activity = AgentActivity.WAITING
    elif (at_work and (live or unseen)) or first.state is SessionState.QUEUED:
        activity = AgentActivity.WORKING
    elif not live:
        return None
    elif first.state is not SessionState.PAUSED and any(row.subagents_at_work for row, _ in live):
        activity = AgentActivity.WORKING
    else:
        activity = AgentActivity.OPEN
    row, process = (asking or live)[0] if live else (first, None)
    unattended = any(each.unattended for each in rows)
    in_terminal = None if unattended else process
    return OpenAgent(
        agent=row.agent,
        session=row.session,
        activity=activity,
        title=row.title,
        project=row.project,
        root=row.root,
        waits_for=row.waits_for if asking else None,
        waiting_since=row.waiting_since if asking else None,
        unattended=unattended,
        pid=in_terminal.pid if in_terminal else None,
        pane=tmux_pane(in_terminal.pid) if in_terminal else None,
    )


def _with_live_process(rows: list[_Recorded]) -> Iterable[tuple[_Recorded, "Process"]]:
    from ..processes import Process

    for row in rows:
        if row.pid and row.pid_started is not None:
            process = Process.stored(row.pid, row.pid_started, row.boot)
            if process.alive():
                yield row, process
