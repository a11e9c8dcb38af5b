"""A gate for a folder in which nothing is recorded."""

from turntree.core.db.reader import Reader
from turntree.core.features.sharing.gate.gate import Gate
from turntree.core.model.config import Config, Server
from turntree.core.objects.store import ObjectStore


def empty_gate(sandbox, token=None):
    root = sandbox / "project"
    root.mkdir(exist_ok=True)
    store = ObjectStore.create(sandbox / "store.git")
    return Gate(Reader(sandbox / "none.db"), store, root, "", Config(server=Server(token=token)))
