"""A folder that ignores case and Unicode normalization but keeps names, as a Mac's disk does.

python caseless_fs.py BACKING MOUNT     # needs FUSE 3; SIGTERM ends it
"""

import os
import sys
import unicodedata

import mfusepy as fuse


def folded(name):
    return unicodedata.normalize("NFD", name).casefold()


class Caseless(fuse.Operations):
    use_ns = True

    def __init__(self, root):
        self.root = root

    def init_with_config(self, connection, config):
        config.use_ino = config.hard_remove = 1
        config.entry_timeout = config.attr_timeout = config.negative_timeout = 0

    def real(self, path):
        found = self.root
        for name in filter(None, path.split("/")):
            if os.path.isdir(found) and not os.path.lexists(f"{found}/{name}"):
                name = next((n for n in os.listdir(found) if folded(n) == folded(name)), name)
            found = f"{found}/{name}"
        return found

    def getattr(self, path, fh=None):
        status = os.lstat(self.real(path)) if path else os.fstat(fh)
        plain = ("st_mode", "st_nlink", "st_size", "st_uid", "st_gid", "st_ino", "st_blocks")
        times = {f"st_{kind}time": getattr(status, f"st_{kind}time_ns") for kind in "amc"}
        return {field: getattr(status, field) for field in plain} | times

    def readdir(self, path, fh):
        found = ((e.name, e.stat(follow_symlinks=False)) for e in os.scandir(self.real(path)))
        entries = ((name, {"st_ino": s.st_ino, "st_mode": s.st_mode}, 0) for name, s in found)
        return [".", "..", *entries]

    def rename(self, old, new):
        source, target = self.real(old), self.real(new)
        if source == target:
            target = f"{os.path.dirname(target)}/{os.path.basename(new)}"
        return os.rename(source, target) or 0

    def statfs(self, path):
        status = os.statvfs(self.root)
        return {k: getattr(status, k) for k in dir(status) if k.startswith("f_") and k != "f_fsid"}

    def readlink(self, path):
        return os.readlink(self.real(path))

    def mkdir(self, path, mode):
        return os.mkdir(self.real(path), mode) or 0

    def mknod(self, path, mode, device):
        return os.mknod(self.real(path), mode, device) or 0

    def rmdir(self, path):
        return os.rmdir(self.real(path)) or 0

    def unlink(self, path):
        return os.unlink(self.real(path)) or 0

    def symlink(self, path, target):
        return os.symlink(target, self.real(path)) or 0

    def link(self, path, source):
        return os.link(self.real(source), self.real(path)) or 0

    def chmod(self, path, mode):
        return os.chmod(self.real(path), mode) or 0

    def chown(self, path, user, group):
        return os.lchown(self.real(path), user, group) or 0

    def utimens(self, path, times=None):
        chosen = {"ns": times} if times else {}
        return os.utime(self.real(path), follow_symlinks=False, **chosen) or 0

    def truncate(self, path, size, fh=None):
        return os.truncate(fh or self.real(path), size) or 0

    def open(self, path, flags):
        return os.open(self.real(path), flags)

    def create(self, path, mode, flags=0):
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        return os.close(fh) or 0


if __name__ == "__main__":
    os.umask(0)
    backing, mount = sys.argv[1:]
    disk = Caseless(os.path.realpath(backing))
    fuse.FUSE(disk, mount, foreground=True, nothreads=True, default_permissions=True)
