"""Periodic checkpoints.

A run's prompt and turn checkpoints are its start and its stop, and a timer adds those between.
Each is then measured, off the agent's path.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...features.context import gauges
from ...features.context.encoding import compress, encode
from ...features.context.progress import Measurement, Occasion
from ...features.context.runs import seconds_between
from ...features.context.sessions import read_session
from ...model.errors import TurntreeError
from ...model.events import Event
from ...model.records import Checkpoint, Kind, Mark, ProgressRecord, Run, Session, now
from ...model.states import RunState, SessionState
from ...text import duration
from ..checkpoints import record, sight

if TYPE_CHECKING:
    from ..services import Daemon

OCCASIONS: dict[Kind, Occasion] = {Kind.PROMPT: "start", Kind.TIMER: "interval", Kind.TURN: "stop"}
LONGEST_NAP = 20

# A session that carries on a failed or ended one carries on its numbers too.
_LAST_NUMBER = """
SELECT coalesce(max(number), 0) FROM progress_records WHERE session IN (?1, (
    SELECT id FROM sessions WHERE id = ?2 AND folder = ?3 AND state IN ('failed', 'ended')))
"""


class Periodic:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._timed: dict[str, asyncio.Event] = {}
        """For each run that is being timed, an event that is set when its state changes."""
        self._measuring: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()
        daemon.subscribers.add(self._hear)

    def resume(self) -> None:
        """Go on timing the runs that outlived an earlier daemon."""
        where = "session IN (SELECT id FROM sessions WHERE state IN ('running', 'paused'))"
        for run in self._daemon.reader.where(Run, f"{where} AND state = 'running'"):
            self._time(run)

    async def settle(self) -> None:
        """Wait until the checkpoints taken so far have been measured."""
        if self._measuring:
            await asyncio.wait(self._measuring)

    async def take(self, session: Session) -> None:
        """Take a running session's checkpoint for this interval."""
        daemon = self._daemon
        station = await daemon.stations.of(session.folder)
        async with station.lock:
            await station.look()
            run = daemon.interpreter.open_run(session.id)
            if run is None:
                return
            label = f"After {duration(seconds_between(run.started_at, now()) or 0)}"
            attendees = [a for a in daemon.recorder.attendees() if a.session == session.id]
            inexact = any(tool.paths != frozenset() for tool in station.ledger.tools)
            sighting = sight(station)
            if attendees:
                scribe = daemon.recorder.scribe(station, attendees[-1], Mark.AS_WRITTEN)
                station.later(lambda: scribe.checkpoint(sighting, Kind.TIMER, label, inexact))
            else:
                station.later(
                    lambda: record(station, sighting, Kind.TIMER, label, session.id, run=run.id)
                )
        station.audit_soon()
        await station.drain()

    def _hear(self, event: Event) -> None:
        reader = self._daemon.reader
        if event.type == "run" and event.text == RunState.RUNNING and event.id:
            self._time(reader.get(Run, event.id))
        elif event.type == "run" and event.id in self._timed:
            self._timed[event.id].set()
        elif event.type == "checkpoint" and event.id:
            checkpoint = reader.get(Checkpoint, event.id)
            if checkpoint.run and checkpoint.kind in OCCASIONS:
                self._track(self._measure(checkpoint))

    def _track(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._daemon.spawn(work)
        self._measuring.add(task)
        task.add_done_callback(self._measuring.discard)

    def _time(self, run: Run) -> None:
        # `watch` keeps its own time, so that it goes on even if the daemon does not.
        if run.id not in self._timed and run.session not in self._daemon.watches:
            self._timed[run.id] = asyncio.Event()
            self._daemon.spawn(self._keep_time(run))

    async def _keep_time(self, run: Run) -> None:
        daemon = self._daemon
        sql = "SELECT max(created_at) FROM checkpoints WHERE run = ? AND kind = 'timer'"
        previous = daemon.reader.value(sql, run.id) or run.started_at
        since = time.monotonic() - (seconds_between(previous, now()) or 0)
        while daemon.reader.first_where(Run, "id = ? AND state = 'running'", run.id):
            left = since + daemon.config.periodic.every_seconds - time.monotonic()
            if left > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._timed[run.id].wait(), min(left, LONGEST_NAP))
                self._timed[run.id].clear()
                continue
            session = daemon.reader.get(Session, run.session)
            try:
                if session.state is SessionState.RUNNING:
                    await self.take(session)
            except TurntreeError as error:
                logging.error("A periodic checkpoint failed: %s", error)
            since = time.monotonic()
        del self._timed[run.id]

    async def _measure(self, checkpoint: Checkpoint) -> None:
        daemon, reader = self._daemon, self._daemon.reader
        async with self._in_order:
            session = reader.get(Session, checkpoint.session)
            station = await daemon.stations.of(session.folder)
            state_folder = station.config.periodic.state_folder
            watcher = daemon.watches.get(session.id)
            agents = (a.process for a in daemon.recorder.attendees() if a.session == session.id)
            process = watcher or next(filter(None, agents), None)
            began = reader.value("SELECT min(started_at) FROM runs WHERE session = ?", session.id)
            number = reader.value(_LAST_NUMBER, session.id, session.forked_from, session.folder) + 1

            def measure() -> Measurement:
                memory = gauges.memory_of(process.pid, itself=not watcher) if process else None
                git = gauges.git_status(station.root)
                modified = read_session(reader, session.id).context.files_modified
                return Measurement(
                    number=number,
                    checkpoint=checkpoint.id,
                    run=checkpoint.run,
                    occasion=OCCASIONS[checkpoint.kind],
                    at=checkpoint.created_at,
                    elapsed_seconds=seconds_between(began, checkpoint.created_at) or 0,
                    git_branch=git.branch,
                    memory_bytes=memory,
                    staged=git.staged,
                    modified=git.modified,
                    untracked=git.untracked,
                    state_files=gauges.state_files(station.root, state_folder),
                    files_modified=tuple(sorted(modified)),
                )

            data = compress(encode(await asyncio.to_thread(measure)))
            await daemon.writer.insert(
                ProgressRecord(
                    session=session.id, number=number, at=checkpoint.created_at, data=data
                )
            )
        daemon.publish("measured", project=session.project, session=session.id)
