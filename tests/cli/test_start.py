"""A short command's time is nearly all imports."""

import subprocess
import sys

from turntree.core.api import Project

SLOW = {"asyncio", "difflib", "logging", "psutil", "pygit2", "shutil", "subprocess", "tomllib"}


def test_sessions_imports_nothing_slow(root):
    Project(root).checkpoint()
    command = [sys.executable, "-X", "importtime", "-m", "turntree.cli", "sessions"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & SLOW
