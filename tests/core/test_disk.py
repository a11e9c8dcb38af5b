"""Durability where, as on macOS, only F_FULLFSYNC empties the drive's cache."""

import errno
import fcntl
import os
from pathlib import Path

import psutil
import pytest

from turntree.core import disk
from turntree.core.agents.files import write_private

F_FULLFSYNC = 51


class Drive:
    """Notes the order of the calls, and can answer a flush with an error."""

    def __init__(self, monkeypatch):
        self.calls, self.error = [], None
        fsync, replace = os.fsync, os.replace
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", self._flush)
        monkeypatch.setattr(os, "fsync", lambda file: (self.calls.append("fsync"), fsync(file)))
        monkeypatch.setattr(os, "replace", lambda *a: (self.calls.append("rename"), replace(*a)))

    def _flush(self, descriptor, command):
        assert command == F_FULLFSYNC and os.fstat(descriptor)
        self.calls.append("flush")
        if self.error:
            raise OSError(self.error, os.strerror(self.error))


@pytest.fixture
def drive(sandbox):
    with pytest.MonkeyPatch.context() as patch:
        yield Drive(patch)


@pytest.mark.parametrize("write", [write_private, lambda *a: disk.replace_file(*a, durable=True)])
def test_a_files_bytes_reach_the_drive_before_its_name(write, drive, root):
    write(root / "a", b"new")
    assert drive.calls == ["fsync", "flush", "rename", "fsync", "flush"]


def test_many_files_share_one_flush(drive, root):
    paths = [root / str(number) for number in range(40)]
    list(map(Path.touch, paths))
    disk.sync_all([root / "gone", *paths])
    assert drive.calls == ["fsync"] * 40 + ["flush"]
    assert {Path(file.path) for file in psutil.Process().open_files()}.isdisjoint(paths)


def test_a_file_system_that_has_no_flush_gets_the_fsync(drive, root):
    drive.error = errno.ENOTSUP
    disk.replace_file(root / "a", b"new", durable=True)
    assert (root / "a").read_bytes() == b"new" and drive.calls.count("fsync") == 2


def test_a_flush_that_fails_is_an_error(drive, root):
    (root / "a").write_bytes(b"old")
    drive.error = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        disk.replace_file(root / "a", b"new", durable=True)
    assert [path.read_bytes() for path in root.iterdir()] == [b"old"]


def test_nothing_else_relies_on_a_bare_sync():
    top = Path(disk.__file__).parent
    texts = {str(path.relative_to(top)): path.read_text() for path in top.rglob("*.py")}
    callers = {name for name, text in texts.items() if "os.fsync(" in text or "os.sync(" in text}
    assert callers == {"disk.py", "guard/swaps.py", "workspace/swaps.py", "workspace/applying.py"}
