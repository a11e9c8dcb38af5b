"""Where turntree keeps its data."""

import os
import sys
from pathlib import Path

from .. import hook


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.database = path / "turntree.db"
        self.log = path / "daemon.log"
        self.socket = path / hook.SOCKET
        self.lock = path / hook.LOCK
        """Held by the running daemon, whose process id is in it."""
        self.missed_hooks = path / hook.MISSED
        self.unwritten_turns = path / "unwritten-turns.json"
        """The starts and ends of turns that hooks have reported, until the database has them."""
        self.running_mark = path / "daemon.running"
        """A file that remains if the daemon did not shut down cleanly."""
        self.links = path / "links"
        """A folder for each open agent, by its pid, through which its plugin takes orders."""
        self.staging_repos = path / "depots"
        """Copies of what was pushed and pulled. They only save time, and are safe to delete."""

    @classmethod
    def default(cls) -> "Home":
        chosen = os.environ.get("TURNTREE_HOME") or _platform_folder()
        return cls(Path(chosen).expanduser().resolve())

    def create(self) -> None:
        """Make the folder, readable by its owner alone."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def store(self, project: str) -> Path:
        """The bare git repository that holds a project's files."""
        return self.path / "projects" / f"{project}.git"

    def git_states(self, project: str) -> Path:
        """The saved states of the user's own repository."""
        return self.path / "git" / project

    def folder_state(self, folder: str) -> Path:
        """Where a working folder's stat cache and restore journal live."""
        return self.path / "folders" / folder

    def link_answer(self, pid: int) -> Path:
        """It exists once the plugin in that process has linked."""
        return self.links / str(pid) / "agent.json"

    def review_cache(self, folder: str) -> Path:
        """The paths and the digests of the lines in a folder's review. It is safe to delete."""
        return self.folder_state(folder) / "review.cache"


def _platform_folder() -> str:
    usual = sys.platform == "linux" and "XDG_DATA_HOME" not in os.environ
    if usual:  # importing platformdirs would be a tenth of a short command
        return "~/.local/share/turntree"
    import platformdirs

    return platformdirs.user_data_dir("turntree")
