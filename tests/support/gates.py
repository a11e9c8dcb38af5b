"""A gate for a folder in which nothing is recorded."""

from turntree.core.config import Config, Server
from turntree.core.remote.gate import Gate
from turntree.core.storage.objects import ObjectStore
from turntree.core.storage.reader import Reader


def empty_gate(sandbox, token=None):
    root = sandbox / "project"
    root.mkdir(exist_ok=True)
    store = ObjectStore.create(sandbox / "store.git")
    return Gate(Reader(sandbox / "none.db"), store, root, "", Config(server=Server(token=token)))
