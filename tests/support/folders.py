"""Making, reading and restoring real folders."""

import os
import stat
import subprocess
from pathlib import Path

from support.soundness import losses
from turntree.core.model.config import Recording
from turntree.core.model.records import new_id
from turntree.core.objects.listings import Node, PrivateRules, read_root, write_root
from turntree.core.objects.snapshots import walk
from turntree.core.objects.store import ObjectStore
from turntree.core.workspace.folder import Target, Workspace


def shell(script, cwd=None):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout)


def write_files(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def picture(root, skip=(".git",)):
    """Every path below a folder, with its type and mode, and its bytes or link target."""
    found = {}
    for folder, folders, files, descriptor in os.fwalk(root):
        folders[:] = [name for name in folders if name not in skip]
        for name in {*folders, *files} - set(skip):
            mode = os.lstat(name, dir_fd=descriptor).st_mode
            content = None
            if stat.S_ISLNK(mode):
                content = os.readlink(os.fsencode(name), dir_fd=descriptor)
            elif stat.S_ISREG(mode):
                with open(os.open(name, os.O_RDONLY, dir_fd=descriptor), "rb") as file:
                    content = file.read()
            found[os.path.relpath(os.path.join(folder, name), root)] = stat.filemode(mode), content
    return found


class Project:
    """A workspace with its store, driven in the order that the daemon follows."""

    def __init__(self, root: Path, data: Path, excluded=(), **settings):
        self.root, self.data, self.excluded, self.settings = root, data, excluded, settings
        self.open()

    def open(self):
        self.store = ObjectStore.create(self.data / "store.git")
        self.state = self.data / "state"
        settings = Recording(**self.settings)
        self.workspace = Workspace(self.root, self.store, settings, self.state, self.excluded)

    def reopen(self, **settings):
        self.workspace.close()
        self.settings |= settings
        self.open()

    def write(self, files):
        write_files(self.root, files)

    def shell(self, script):
        return shell(script, self.root)

    def picture(self):
        return picture(self.root)

    def snap(self):
        snapshot = self.workspace.capture().snapshot
        self.store.hold(f"checkpoints/{new_id()}", snapshot, "test")
        return snapshot

    def files(self, snapshot=None):
        """The bytes of each file in a snapshot, by default a new one."""
        entries = walk(self.store, snapshot or self.workspace.capture().snapshot)
        return {path: self.store.read_blob(entry.blob) for path, entry in entries if entry.blob}

    def plan(self, snapshot, paths=None, overrides=None):
        return self.workspace.plan(Target(snapshot, paths, overrides or {}))

    def apply(self, plan):
        self.hold = f"checkpoints/{new_id()}"
        self.store.hold(self.hold, plan.safety, "safety")
        self.store.flush()
        applied = self.workspace.apply(plan, self.hold, "token")
        self.workspace.finish()
        return applied

    def restore(self, snapshot, paths=None, overrides=None):
        return self.apply(self.plan(snapshot, paths, overrides))

    def undo(self, applied):
        created = {change.path: None for change in applied.changes if change.old is None}
        return self.restore(applied.safety, overrides=created)

    def check_store(self):
        shell("git fsck --no-dangling --no-progress", self.store.path)
        assert not losses(self.store, *self.store.held().values())


def kept(outcome):
    return [each.path for each in outcome.kept]


def without_private(store: ObjectStore, snapshot: str) -> str:
    """A snapshot that neither holds nor covers private files, so restoring it leaves them be."""
    with store.lock:
        node, _ = read_root(store, snapshot)
        return write_root(store, Node(node.files, node.exceptions), PrivateRules())
