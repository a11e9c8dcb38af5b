"""Running work in a child process that is killed, runs out of disk, or is not root."""

import ctypes
import os
import pickle
import resource
import signal
import traceback
import warnings

from turntree.core import stages

CLONE_NEWNS = 0x20000
PRIVATE_MOUNTS = 0x40000 | 0x4000


def in_child(work):
    """The result of `work()` in a forked process, or None if that was killed by SIGKILL."""
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            try:
                outcome = True, work()
            except BaseException:  # noqa: BLE001 - the parent reports it
                outcome = False, traceback.format_exc()
            with open(writer, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL:
        return None
    succeeded, result = pickle.loads(answer)
    assert succeeded, result
    return result


def at_stage(number, action):
    """Do something on reaching the nth stage from now. Returns the stages as they are reached."""
    reached = []

    def observe(stage):
        reached.append(stage)
        if len(reached) == number:
            action()

    stages.observer = observe
    return reached


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def forbid_writing(forbidden=True):
    """Fail every write to a file, as a full disk does."""
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0 if forbidden else most, most))


def mount_small_disk(folder):
    """Put a small file system over a folder, for this process only. False if not allowed."""
    libc = ctypes.CDLL(None)
    return (
        hasattr(libc, "unshare")
        and libc.unshare(CLONE_NEWNS) == 0
        and libc.mount(None, b"/", None, PRIVATE_MOUNTS, None) == 0
        and libc.mount(b"tmpfs", os.fsencode(folder), b"tmpfs", 0, b"size=2m") == 0
    )


def stop_being_root():
    """Give up root's power to ignore permissions, in this process and the programs it runs."""
    if os.geteuid() == 0:
        libc = ctypes.CDLL(None)
        drop_from_bounding_set, version = 24, 0x20080522
        for capability in range(64):
            libc.prctl(drop_from_bounding_set, capability, 0, 0, 0)
        assert libc.capset((ctypes.c_uint32 * 2)(version, 0), (ctypes.c_uint32 * 6)()) == 0
