"""Setting up guarded files, and reading what their store holds."""

import json
from contextlib import ExitStack, closing

import pytest

from turntree.core.guard.store import GuardStore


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
