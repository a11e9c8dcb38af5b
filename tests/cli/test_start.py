"""A short command's time is nearly all imports."""

import subprocess
import sys

import platformdirs
import pytest

from turntree.core.api import Project
from turntree.core.model.home import Home

SLOW = {"asyncio", "difflib", "logging", "psutil", "pygit2", "shutil", "subprocess", "tomllib"}
SLOW |= {"tree_sitter"}


def test_sessions_imports_nothing_slow(root):
    Project(root).checkpoint()
    command = [sys.executable, "-X", "importtime", "-m", "turntree.cli", "sessions"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & SLOW


@pytest.mark.parametrize("chosen", [False, True])
def test_the_default_data_folder_is_the_platforms(sandbox, monkeypatch, chosen):
    with monkeypatch.context() as patch:
        patch.delenv("TURNTREE_HOME")
        if chosen:
            patch.setenv("XDG_DATA_HOME", str(sandbox / "xdg"))
        assert Home.default().path == platformdirs.user_data_path("turntree").resolve()
