"""`python -I -S keeper.py FD PROGRAM [ARGUMENT]...` runs an agent and keeps its processes together.

On Linux, whatever the agent orphans becomes this process's child, however it detached itself. So
all of a run can be found, even by a later daemon. On macOS an orphan goes to launchd, and is known
only by the keeper's id in its environment. The agent's id, and then its exit status, are written
to FD. The keeper stays until the last of its children has gone.
"""

import ctypes
import os
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36
MARK = "TURNTREE_KEEPER"


def keep(report: int, argv: list[str]) -> None:
    def tell(number: int) -> None:
        try:
            os.write(report, b"%d\n" % number)
        except BrokenPipeError:
            return  # the daemon has died, and the next one will find this keeper

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.set_inheritable(report, False)
    inherited = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP)
    marked = os.environ | {MARK: str(os.getpid())}
    try:
        agent = os.posix_spawn(argv[0], argv, marked, setsigdef=inherited, setsigmask=())
    except OSError as error:
        sys.exit(f"{argv[0]} cannot be run: {error.strerror}.")
    os.closerange(0, 3)
    os.chdir("/")
    tell(agent)
    while True:
        try:
            child, status = os.wait()
        except ChildProcessError:
            return
        if child == agent:
            tell(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
