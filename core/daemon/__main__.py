"""`python -m turntree.core.daemon HOME`, which clients run when they find no daemon."""

import fcntl
import gc
import os
import resource
import socket
import sys
import time
from contextlib import suppress

from ..hook import LOCK, SOCKET

OPEN_FILES = 1024
"""The usual limit on Linux. macOS starts a process with 256."""


def main(home: str) -> None:
    os.umask(0o077)
    os.chdir(home)
    os.chmod(home, 0o700)
    os.environ["TURNTREE_HOME"] = home
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        raised = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    with open(LOCK, "ab", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)  # or the client would start another daemon at once
            return
        with suppress(OSError):  # a full disk must not keep the daemon from starting
            lock.truncate(0)
            lock.write(b"%d" % os.getpid())
        # Listening before the slow imports lets racing clients queue, not start more daemons.
        with suppress(FileNotFoundError):
            os.unlink(SOCKET)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(SOCKET)
        os.chmod(SOCKET, 0o600)
        listener.listen(512)

        gc.disable()  # until `serve`: collections would be a tenth of the time that imports take
        from .server import serve

        serve(home, listener)


if __name__ == "__main__":
    main(sys.argv[1])
