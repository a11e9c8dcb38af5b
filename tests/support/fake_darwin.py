"""Makes Python on Linux look like Python on macOS, in every interpreter of `make test-mac`.

It does not reach programs run with -S (the hook and the keeper), and the kernel is still Linux.
"""

import fcntl
import os
import resource
import shutil
import socket
import sys
import sysconfig
import tempfile
import time

import psutil

LINUX_ONLY = {
    os: """fdatasync posix_fadvise posix_fallocate pipe2 getxattr setxattr listxattr removexattr
        sched_getaffinity sched_setaffinity pidfd_open eventfd memfd_create copy_file_range splice
        O_PATH O_TMPFILE O_NOATIME O_DIRECT getresuid unshare""",
    time: "CLOCK_BOOTTIME",
    socket: "SO_PEERCRED",
}
# Each of these picks its back end as it is imported.
CHOOSING = "asyncio subprocess urllib.request ctypes.util multiprocessing uuid select"
F_FULLFSYNC = 51
OPEN_FILES = 256


def date_starts_from_1970():
    """As XNU does, give a process the time of day of its start, whatever the clock does later."""
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    back_end = psutil._psplatform.Process
    after_boot = back_end.create_time
    back_end.create_time = lambda self, monotonic=False: booted + after_boot(self, monotonic=True)
    psutil.MACOS = True


def add_full_fsync():
    real = fcntl.fcntl

    def with_full_fsync(descriptor, command, *rest):
        return os.fsync(descriptor) if command == F_FULLFSYNC else real(descriptor, command, *rest)

    fcntl.fcntl, fcntl.F_FULLFSYNC = with_full_fsync, F_FULLFSYNC


def pretend():
    for module in CHOOSING.split():
        __import__(module)
    sysconfig.get_config_vars()
    date_starts_from_1970()
    add_full_fsync()
    sys.platform = "darwin"
    sys.modules["inotify_simple"] = None
    for owner, names in LINUX_ONLY.items():
        for name in vars(owner).keys() & names.split():
            delattr(owner, name)
    shutil._HAS_FCOPYFILE = tempfile._O_TMPFILE_WORKS = False
    shutil._copyxattr = lambda *_, **__: None
    os.process_cpu_count = os.cpu_count
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))


if sys.platform == "linux":
    pretend()
