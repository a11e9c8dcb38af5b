"""What a daemon puts right before it does anything else."""

import logging
import os
from typing import TYPE_CHECKING

from ..agents.releases import upgrade_setup
from ..lifecycle.session import SessionEvent
from ..model.errors import TurntreeError
from ..model.records import Conversation, Folder, Operation, Session
from ..workspace.folder import has_journal
from .driving.orphans import lift_pauses, settle_runs, stop_orphans
from .restoring.restores import finish_interrupted

if TYPE_CHECKING:
    from .services import Daemon


async def recover(daemon: "Daemon") -> None:
    for note in upgrade_setup(daemon.home, os.environ):
        logging.warning(note)
    reader = daemon.reader
    unfinished = {operation.folder for operation in reader.where(Operation, "NOT done")}
    for folder in reader.all(Folder):
        if folder.id in unfinished or has_journal(daemon.home.folder_state(folder.id)):
            try:
                station = await daemon.stations.of(folder.id)
                async with station.lock:
                    await finish_interrupted(station)
            except TurntreeError as error:
                # One folder's trouble must not stop the others being recorded.
                logging.error("A restore in %s cannot be finished yet: %s", folder.root, error)
                daemon.gaps.note(folder.root, error.message)
    cut_short = await stop_orphans(daemon)
    await lift_pauses(daemon, cut_short)
    for conversation in reader.where(Conversation, "pid IS NOT NULL"):
        daemon.recorder.readmit(conversation)
    await settle_runs(daemon, cut_short)
    attended = {attendee.session for attendee in daemon.recorder.attendees()}
    await daemon.watches.readmit()
    attended |= daemon.watches.keys()
    crashed = daemon.home.running_mark.exists()
    for session in reader.where(Session, "state = 'running'"):
        if crashed:
            root = reader.get(Folder, session.folder).root
            daemon.gaps.note(root, "The daemon was killed, and may have missed a checkpoint.")
        if session.id not in attended:
            cause = "The agent's process was lost during the run."
            await daemon.interpreter.fire(session.id, SessionEvent.FAIL, error=cause)
    daemon.periodic.resume()
    await daemon.outbox.resume()
    if crashed:
        daemon.contexts.resume()
    daemon.home.running_mark.touch()
