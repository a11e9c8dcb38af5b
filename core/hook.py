"""The program that agents' hooks call: `python -I -S hook.py AGENT DEADLINE HOME`.

Python compiles a script at every run, while the agent waits, but caches what it imports. So the
code is in `hook_client`. Imported, this module gives what the daemon and other clients share.
"""

import posix
import sys

if __name__ == "__main__":
    try:
        sys.path.append(__file__.rpartition("/")[0])
        __import__("hook_client").run()
    finally:
        posix._exit(0)

from .hook_client import HOLD, LOCK, MISSED, RELEASE, SOCKET, network_settings, start_daemon

__all__ = ["HOLD", "LOCK", "MISSED", "RELEASE", "SOCKET", "network_settings", "start_daemon"]
