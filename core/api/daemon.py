"""Finding the daemon, and stopping it."""

from ..protocol.client import daemon_pid, stop_daemon

__all__ = ["daemon_pid", "stop_daemon"]
