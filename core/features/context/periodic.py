"""Periodic checkpoints.

A run's prompt and turn checkpoints are its start and its stop, and a timer adds those between.
Each is then measured, without making the agent wait.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from ...db.context import last_measurement_number, last_timer_checkpoint_at
from ...db.runs import first_start, open_run, running_runs
from ...engine.engine import Engine
from ...engine.working_folder import WorkingFolder
from ...model.encoded import ProgressRecord
from ...model.errors import TurntreeError
from ...model.events import CheckpointTaken, Event, RunStarted, RunStopped, SessionChanged
from ...model.records import WATCHED, Checkpoint, Kind, Run, Session, now
from ...model.states import RunState, SessionState
from ...text import duration
from . import measuring
from .encoding import compress, encode
from .progress import Measurement, Occasion
from .runs import seconds_between
from .sessions import read_session

QUEUE = "context"
"""The queue that serialises measurements and the storing of contexts."""
OCCASIONS: dict[Kind, Occasion] = {Kind.PROMPT: "start", Kind.TIMER: "interval", Kind.TURN: "stop"}
LONGEST_SLEEP = 20


async def take_periodic_checkpoint(engine: Engine, session: Session) -> None:
    async def take(folder: WorkingFolder) -> asyncio.Future[Checkpoint] | None:
        await folder.look()
        if (run := open_run(engine.reader, session.id)) is None:
            return None
        ours = engine.conversations.all(session=session.id)
        if ours and not ours[-1].managed and not any(each.working for each in ours):
            return None  # the turn has ended, though that is not written yet
        folder.audit_soon()
        label = f"After {duration(seconds_between(run.started_at, now()) or 0)}"
        inexact = any(tool.may_write for tool in folder.authorship.tools)
        owner = ours[-1] if ours else session.id
        return engine.checkpoint(folder, owner, Kind.TIMER, label, inexact=inexact)

    worker = await engine.folders.of(engine.conversations.current_folder(session))
    if written := await worker.post(take):
        await written


class Periodic:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopped: dict[str, asyncio.Event] = {}
        """For each run that has a timer, an event that is set when the run stops."""
        engine.events.subscribers.append(self._on_event)

    def resume(self) -> None:
        """Restart the timers of the runs that outlived an earlier daemon."""
        for run in running_runs(self._engine.reader):
            self._time(run)

    def _on_event(self, event: Event) -> None:
        engine = self._engine
        if isinstance(event, RunStarted):
            self._time(engine.reader.get(Run, event.run))
        elif isinstance(event, RunStopped) and event.run in self._stopped:
            self._stopped[event.run].set()
        elif isinstance(event, CheckpointTaken):
            checkpoint = engine.reader.get(Checkpoint, event.checkpoint)
            if checkpoint.run and checkpoint.kind in OCCASIONS and self._is_main(checkpoint):
                engine.spawn(engine.in_order(QUEUE, partial(self._measure, checkpoint)))

    def _is_main(self, checkpoint: Checkpoint) -> bool:
        """A turn has checkpoints in each folder that it works in, but is measured once."""
        session = self._engine.reader.get(Session, checkpoint.session)
        return checkpoint.folder == self._engine.conversations.current_folder(session)

    def _time(self, run: Run) -> None:
        # `watch` has its own timer, which keeps running if the daemon stops.
        watched = self._engine.reader.get(Session, run.session).agent == WATCHED
        if run.id not in self._stopped and not watched:
            self._stopped[run.id] = asyncio.Event()
            self._engine.spawn(self._keep_time(run))

    async def _keep_time(self, run: Run) -> None:
        engine, clock = self._engine, asyncio.get_running_loop().time
        previous = last_timer_checkpoint_at(engine.reader, run.id) or run.started_at
        since = clock() - (seconds_between(previous, now()) or 0)
        while engine.reader.first(Run, id=run.id, state=RunState.RUNNING):
            if (left := since + engine.config.periodic.every_seconds - clock()) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopped[run.id].wait(), min(left, LONGEST_SLEEP))
                continue
            session = engine.reader.get(Session, run.session)
            try:
                if session.state is SessionState.RUNNING:
                    await take_periodic_checkpoint(engine, session)
            except TurntreeError as error:
                logging.error("A periodic checkpoint failed: %s", error)
            since = clock()
        del self._stopped[run.id]

    async def _measure(self, checkpoint: Checkpoint) -> None:
        engine, reader = self._engine, self._engine.reader
        session = reader.get(Session, checkpoint.session)
        worker = await engine.folders.of(checkpoint.folder)
        control = engine.sessions.controls.get(session.id)
        watcher = control.watcher if control else None
        state_folder = worker.settings.latest().periodic.state_folder
        agents = (each.process for each in engine.conversations.all(session=session.id))
        process = watcher or next(filter(None, agents), None)
        number, at = last_measurement_number(reader, session) + 1, checkpoint.created_at

        def measure() -> Measurement:
            memory = measuring.memory_of(process.pid, itself=not watcher) if process else None
            modified = read_session(reader, session.id).context.files_modified
            measured = Measurement(
                number=number,
                checkpoint=checkpoint.id,
                run=checkpoint.run,
                occasion=OCCASIONS[checkpoint.kind],
                at=at,
                elapsed_seconds=seconds_between(first_start(reader, session.id), at) or 0,
                memory_bytes=memory,
                state_files=measuring.state_files(worker.root, state_folder),
                files_modified=tuple(sorted(modified)),
            )
            return measuring.with_git_status(measured, worker.root)

        data = compress(encode(await asyncio.to_thread(measure)))
        record = ProgressRecord(session=session.id, number=number, at=at, data=data)
        await engine.write(lambda tx: tx.insert(record))
        engine.events.publish(SessionChanged(project=session.project, session=session.id))
