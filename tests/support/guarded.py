"""Setting up guarded files, and reading what their store holds."""

import json
import subprocess
from contextlib import ExitStack, closing

import pytest

from turntree.core.guard.guard import Guard
from turntree.core.guard.losses import summarise
from turntree.core.guard.store import GuardStore
from turntree.core.model.config import Recording
from turntree.core.model.files import EntryKind
from turntree.core.objects.snapshots import compare
from turntree.core.objects.store import ObjectStore
from turntree.core.workspace.folder import Workspace


def configure(home, guarded_mb=None, **recording):
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = ["[recording]", *(f"{key} = {json.dumps(value)}" for key, value in recording.items())]
    lines += ["[storage]", f"guarded_mb = {guarded_mb}"] if guarded_mb else []
    (home.path / "config.toml").write_text("\n".join(lines) + "\n")


def put(root, files):
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data if isinstance(data, bytes) else data.encode())


def bytes_at(store, path, mark):
    return b"".join(store.read(store.version_at(path, mark)))


@pytest.fixture(params=["auto", "scan"])
def either_watcher(request, home):
    configure(home, watcher=request.param)


@pytest.fixture
def guard_store(home, project):
    """A function that opens the project's guard store, once the daemon has caught up."""

    def open_store():
        assert project.settle()
        state = home.folder_state(project.log()[0].folder)
        return stack.enter_context(closing(GuardStore.if_present(state)))

    with ExitStack() as stack:
        yield open_store


class GuardedFolder:
    """A workspace and its guard in this process, looked at as the engine does."""

    def __init__(self, root, state, budget=1 << 30, **settings):
        self.root, self._state, self._budget = root, state, budget
        self._settings = Recording(**settings)
        self._open()

    def _open(self):
        self.objects = ObjectStore.create(self._state / "objects.git")
        self.workspace = Workspace(self.root, self.objects, self._settings, self._state)
        self.guard = Guard(self.workspace, self._state / "guarded", self._budget)
        self.store, self._snapshot = self.guard.store, None

    def look(self, copy=True):
        """What is logged. With `copy`, the folder is then ready for a tool."""
        before, self._snapshot = self._snapshot, self.workspace.capture().snapshot
        changes = compare(self.objects, before, self._snapshot) if before else []
        self.guard.detect()
        logged = self.guard.record(lambda _: ("agent", False), [each.path for each in changes])
        if copy:
            self.guard.prepare([], [], all_files=True, seconds=600)
        return logged

    def shell(self, command):
        """The losses of a step."""
        subprocess.run(command, shell=True, cwd=self.root, check=True)
        logged = self.look()
        return summarise(logged.entries, logged.unguarded)

    def guarded(self):
        files = self.store.database.files()
        return {each.path for each in files if each.version.kind is not EntryKind.FOLDER}

    def restart(self):
        self.close()
        self._open()

    def close(self):
        self.guard.close()
        self.workspace.close()


@pytest.fixture(params=["auto", "scan"])
def guarded_folder(request, root, sandbox):
    """A function that makes a `GuardedFolder` of these files, with or without a watcher."""

    def make(files, **settings):
        put(root, files)
        folder = GuardedFolder(root, sandbox / "state", watcher=request.param, **settings)
        return stack.enter_context(closing(folder))

    with ExitStack() as stack:
        yield make
