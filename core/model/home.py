"""Where turntree keeps its data."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from .. import hook


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def default(cls) -> "Home":
        chosen = os.environ.get("TURNTREE_HOME") or platformdirs.user_data_dir("turntree")
        return cls(Path(chosen).expanduser().resolve())

    def create(self) -> None:
        """Make the folder, readable by its owner alone."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def database(self) -> Path:
        return self.path / "turntree.db"

    @property
    def log(self) -> Path:
        return self.path / "daemon.log"

    @property
    def socket(self) -> Path:
        return self.path / hook.SOCKET

    @property
    def lock(self) -> Path:
        """Held by the running daemon, whose process id is in it."""
        return self.path / hook.LOCK

    @property
    def missed_hooks(self) -> Path:
        return self.path / hook.MISSED

    @property
    def unwritten_turns(self) -> Path:
        """The starts and ends of turns that hooks have reported, until the database has them."""
        return self.path / "unwritten-turns.json"

    @property
    def running_mark(self) -> Path:
        """Left behind by a daemon that did not stop in good order."""
        return self.path / "daemon.running"

    @property
    def staging_repos(self) -> Path:
        """Copies of what was pushed and pulled. They only save time, and are safe to delete."""
        return self.path / "depots"

    def store(self, project: str) -> Path:
        """The bare git repository that holds a project's files."""
        return self.path / "projects" / f"{project}.git"

    def folder_state(self, folder: str) -> Path:
        """Where a working folder's stat cache and restore journal live."""
        return self.path / "folders" / folder
