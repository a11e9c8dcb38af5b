"""Changing the user's repository as part of an operation, and taking back an unfinished change."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..disk import store_errors
from ..gitstate.applying import Applier
from ..gitstate.dot_git import cancel_removal, remove_marked
from ..gitstate.planning import GitPlan, Planner
from ..gitstate.program import GitError
from ..gitstate.saving import state_now
from ..gitstate.state import REPOSITORY, with_context
from ..gitstate.store import Lease
from ..model.errors import StoreError, TurntreeError, describe
from ..stages import reach
from ..workspace.usergit import git_folders
from .git_recording import GitRecorder

RESERVED_BYTES = 128 << 10
"""With two indexes' worth, this is set aside so that a change can be taken back on a full disk."""


@dataclass
class GitChange:
    """Its methods block, so call them from a thread."""

    recorder: GitRecorder
    plan: GitPlan
    env: Mapping[str, str]
    lease: Lease | None = None

    def prepare(self) -> str:
        """Durably store what is to change, and return its id for the operation."""
        store, root = self.recorder.store, self.recorder.location.root
        with store_errors("save git's state"), store.lock:
            id = store.save_changes([with_context(self.plan.changes, self.plan.now)])
            self.lease, size = store.lease(id), RESERVED_BYTES
            with suppress(OSError):
                size += 2 * (git_folders(root)[0] / "index").stat().st_size
            _reserve(self.recorder).write_bytes(os.urandom(size))
        store.wait_for_copies()
        store.flush()
        return id

    def apply(self) -> None:
        reach("git.prepared")
        try:
            _applier(self.recorder, self.env).apply(self.plan)
        except OSError as error:
            raise GitError(f"git's files cannot be changed: {describe(error)}") from error
        reach("git.applied")
        self.recorder.accept()


def finish(recorder: GitRecorder) -> None:
    """Call it once the operation is recorded as done."""
    try:
        _reserve(recorder).unlink(missing_ok=True)
        remove_marked(recorder.location.root)
    except OSError as error:
        logging.error("A part of .git remains in %r: %s", recorder.location.root, error)


def take_back(recorder: GitRecorder, id: str, env: Mapping[str, str]) -> str | None:
    """Reverse as much of a change as was made. Returns the cause if that cannot be done."""
    root, store = recorder.location.root, recorder.store
    try:
        _reserve(recorder).unlink(missing_ok=True)
        cancel_removal(root)
        remove_marked(root)
        done = store.load_changes(id)[0]
        if done.get(REPOSITORY, (None, None))[0]:
            return None  # nothing was removed, and the user may have worked in it since
        planner = Planner(root, store, state_now(root, store, recorder.purged))
        if (plan := planner.take_back(done, own=True)).changes:
            _applier(recorder, env).apply(plan)
            remove_marked(root)
    except (OSError, TurntreeError) as error:
        logging.error("A change to git in %r cannot be taken back: %s", root, error)
        if any(
            shutil.disk_usage(e).free < RESERVED_BYTES for e in (root, store.path) if e.exists()
        ):
            raise StoreError(
                "The disk is full, and a restore has stopped part way through git.",
                "Nothing is lost. It will be taken back once there is room.",
            ) from error
        return describe(error)
    finally:
        recorder.accept()
    return None


def _applier(recorder: GitRecorder, env: Mapping[str, str]) -> Applier:
    return Applier(recorder.location.root, recorder.store, env, recorder.purged)


def _reserve(recorder: GitRecorder) -> Path:
    return recorder.store.path / f"reserve-{recorder.location.record.id}"
