"""An agent's steps, through the real hooks and daemon."""

import pytest

from support.guarded import bytes_at, put
from support.recording import settled_log
from turntree.core.model.guarded import Harm, Loss


@pytest.fixture(autouse=True)
def files(root):
    put(root, {".gitignore": "data/\n*.log\nnode_modules/\n", "app.py": "print()\n"})
    put(root, {f"data/raw/{n}.csv": f"row {n}\n" for n in range(5)})
    put(root, {"server.log": "started\n", "node_modules/a/index.js": "x"})


def test_a_deleted_folder_gets_a_row_and_is_kept(either_watcher, project, agent, guard_store):
    with agent.turn("tidy"):
        agent.bash("find data -delete; rm -r node_modules")
    (prompt,), (step,) = settled_log(project, "prompt"), settled_log(project, "step")
    assert step.losses == (
        Loss(path="data/raw/", harm=Harm.DELETED, files=5, size=30),
        Loss(path="node_modules/", harm=Harm.DELETED, files=0, rebuildable=True),
    )
    store = guard_store()
    assert bytes_at(store, "data/raw/3.csv", prompt.guard_mark) == b"row 3\n"
    assert {each.author for each in store.entries(prompt.guard_mark)} == {step.session}


def test_growth_moves_and_new_files_make_no_row(either_watcher, project, agent, guard_store):
    with agent.turn("work"):
        agent.bash("echo more >> server.log; echo new > data/new; mv data/raw data/cooked")
        agent.bash("cp data/new t && cat t > data/new && rm t; chmod 600 data/new")
    assert settled_log(project, "step") == []
    (prompt,), store = settled_log(project, "prompt"), guard_store()
    assert bytes_at(store, "server.log", prompt.guard_mark) == b"started\n"
    assert store.version_at("data/new", prompt.guard_mark) is None
