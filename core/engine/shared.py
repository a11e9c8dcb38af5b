"""What every part of the engine uses."""

from collections.abc import Callable

from ..db.connection import WriteConnection
from ..db.reader import Reader
from ..model.config import LiveConfig
from ..model.home import Home
from .conversations import OpenConversations
from .gaps import Gaps
from .leftover_processes import LeftoverProcesses
from .links import Links
from .pauses import Pauses
from .tasks import Background, Events
from .writer import Writer


class Shared:
    def __init__(self, home: Home, connection: WriteConnection) -> None:
        # Keep the cache small: each thread has its own, and every commit invalidates it.
        self.home, self.reader = home, Reader(home.database, cache_kb=200)
        self.config, self.events = LiveConfig(home, None), Events()
        self.background = Background(self.events)
        self.spawn = self.background.spawn
        self.writer = Writer(home.database, connection, self.events)
        self.gaps = Gaps(home, self.writer, self.events)
        self.conversations, self.pauses = OpenConversations(), Pauses()
        self.links = Links(home)
        self.on_guarded: list[Callable[[str], None]] = []
        """Called with a folder's id when its guarded files have changed."""
        self.leftovers = LeftoverProcesses(self.conversations)
