"""An agent's steps, through the real hooks and daemon."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.databases import Server
from support.guarded import bytes_at, configure, put
from support.recording import kill_daemon, run, settled_log
from turntree.core.engine.guarding import MANY_FILES, STARTED_AGAIN
from turntree.core.guard.store import store_path
from turntree.core.model.guarded import Harm, Loss
from turntree.core.protocol.client import stop_daemon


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
        Loss(path="data/", harm=Harm.DELETED, files=5, size=30),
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


def steps_losses(project):
    return [
        [(each.path, each.harm) for each in step.losses] for step in settled_log(project, "step")
    ]


def test_what_the_user_wrote_last_is_kept_and_is_no_row(
    either_watcher, project, agent, guard_store
):
    with agent.turn("work"):
        put(project.root, {"data/raw/0.csv": "mine\n"})
        (project.root / "data/raw/1.csv").unlink()
        agent.bash("true")
        agent.bash("echo gone > t && mv t data/raw/0.csv")
    assert steps_losses(project) == [[("data/raw/0.csv", Harm.OVERWRITTEN)]]
    store = guard_store()
    by_user, by_agent = store.entries(path="data/raw/0.csv")
    assert by_user.author == "outside" and b"".join(store.read(by_agent.before)) == b"mine\n"


def test_a_servers_own_writes_make_no_row_unless_the_agent_empties_its_database(
    project, agent, root
):
    with Server(root / "data/dev.db") as server, agent.turn("work"):
        server.execute("INSERT INTO t VALUES (randomblob(50000))")
        for _ in range(3):
            agent.bash("true")
            assert project.settle()  # a write before the step's files are compared is the step's
            server.add(1)
        agent.use("Bash", {"command": "make test"}, lambda: server.add(1) or "")
        assert steps_losses(project) == []
        agent.use("Bash", {"command": "make reset"}, lambda: server.execute("DELETE FROM t") or "")
    assert steps_losses(project) == [[("data/dev.db", Harm.OVERWRITTEN)]]


def test_files_outside_the_project_that_a_tool_names(project, agent, guard_store):
    home = Path.home()
    put(home, {".zshrc": "alias\n", "a.txt": "a", "b.txt": "b", "other": "o"})
    with agent.turn("work"):
        agent.write(str(home / ".zshrc"), "")
        agent.bash("rm ~/*.txt")
        agent.bash("echo > ~/new")
    assert steps_losses(project) == [
        [(f"{home}/.zshrc", Harm.OVERWRITTEN)],
        [(f"{home}/a.txt", Harm.DELETED), (f"{home}/b.txt", Harm.DELETED)],
    ]
    (prompt,), store = settled_log(project, "prompt"), guard_store()
    assert bytes_at(store, f"{home}/.zshrc", prompt.guard_mark) == b"alias\n"
    assert not [each for each in store.database.files() if each.path.startswith("/")]
    assert not any(each.gap for each in settled_log(project))


def test_files_in_a_plain_folder_beside_the_project_come_back_from_the_project(
    project, agent, sandbox
):
    put(sandbox, {"notes/a": "a", "notes/b": "b", "papers/c": "c"})
    with agent.turn("work"):
        agent.bash("rm ../notes/a")
        agent.write(str(sandbox / "notes/b"), "new")
        agent.write(str(sandbox / "notes/made"), "new")
        agent.bash("rm -r ../papers")
    assert steps_losses(project) == [
        [(f"{sandbox}/notes/a", Harm.DELETED)],
        [(f"{sandbox}/notes/b", Harm.OVERWRITTEN)],
        [(f"{sandbox}/papers/", Harm.DELETED)],
    ]
    (prompt,) = settled_log(project, "prompt")
    assert "Nothing but its guarded" in run("restore", prompt.id, "--guarded", "--yes").stdout
    assert [(sandbox / p).read_text() for p in ("notes/a", "notes/b", "papers/c")] == [*"abc"]


def test_a_restore_names_another_repository_that_lost_guarded_files(project, agent, sandbox):
    put(sandbox / "other", {".gitignore": "data/\n", "data/a": "a"})
    subprocess.run(["git", "init", "-q", sandbox / "other"], check=True)
    with agent.turn("work"):
        agent.bash("rm -r ../other/data")
    (prompt,) = settled_log(project, "prompt")
    assert f"went on to change {sandbox}/other" in run("restore", prompt.id, "--dry-run").stdout


def test_what_a_command_names_inside_a_rebuildable_folder_gets_a_row(
    either_watcher, project, agent, root
):
    put(root, {"node_modules/b/index.js": "x", "node_modules/c.js": "x"})
    with agent.turn("work"):
        agent.bash("rm -rf node_modules/missing; rm -r node_modules/a && mkdir node_modules/a")
        agent.bash("rm -r node_modules/[bc]*")
        agent.bash("rm -r node_modules/a node_modules")
    assert steps_losses(project) == [
        [("node_modules/b/", Harm.DELETED), ("node_modules/c.js", Harm.DELETED)],
        [("node_modules/", Harm.DELETED)],
    ]


def test_a_row_of_many_losses_still_says_that_they_can_come_back(agent, root):
    put(root, {f"a-rather-long-name-{n}.log": "x" for n in range(4)})
    with agent.turn("work"):
        agent.bash("rm -r *.log data")
    assert "the guarded files can be restored" in run("log").stdout


def test_what_earlier_steps_made_or_moved_is_a_loss_too(project, agent):
    with agent.turn("work"):
        agent.bash("echo weights > data/model; mv server.log old.log")
        agent.bash("rm data/model old.log")
    assert steps_losses(project) == [[("data/model", Harm.DELETED), ("old.log", Harm.DELETED)]]


def test_without_a_watcher_a_step_among_many_files_has_its_own_losses(home, project, agent, root):
    configure(home, watcher="scan")
    put(root, {f"data/many/{n}": "x" for n in range(MANY_FILES)})
    with agent.turn("work"):
        agent.bash("rm data/many/1")
        agent.bash("echo > data/many/2")
    assert steps_losses(project) == [
        [("data/many/1", Harm.DELETED)],
        [("data/many/2", Harm.OVERWRITTEN)],
    ]


def test_a_change_made_while_a_refused_call_waited_is_the_users(project, agent, root, guard_store):
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -r data"}, "tool_use_id": "one"}
    agent.begin("tidy")
    agent.hook("PreToolUse", **call)
    agent.hook("PermissionRequest", **call)
    (root / "server.log").unlink()
    agent.finish()
    assert not any(each.losses for each in settled_log(project))
    assert [each.author for each in guard_store().entries()] == ["outside"]


@pytest.mark.parametrize("guarded_mb", [100, 0.1])
def test_gzip_takes_a_large_file_as_it_would_without_turntree(
    home, project, agent, root, guarded_mb
):
    configure(home, guarded_mb, max_file_mb=0.1)
    put(root, {"data/big": (big := b"0123456789" * 50_000)})
    with agent.turn("compress"):
        agent.bash("gzip data/big")
    assert (root / "data/big.gz").exists() and not (root / "data/big").exists()
    (prompt,) = settled_log(project, "prompt")
    project.restore(prompt.id, scope="files")
    assert (root / "data/big").read_bytes() == big


def test_git_clean_takes_nothing_for_good_but_what_can_be_rebuilt(project, agent, root):
    subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
    with agent.turn("clean"):
        agent.bash("git clean -qfdx")
    (step,) = settled_log(project, "step")
    found = [(loss.path, loss.lost, loss.rebuildable) for loss in step.losses]
    assert found == [
        ("data/", None, False),
        ("server.log", None, False),
        ("node_modules/", None, True),
    ]


def test_deleting_the_whole_project(either_watcher, project, agent, root, guard_store):
    with agent.turn("oops"):
        agent.use("Bash", {"command": "oops"}, lambda: shutil.rmtree(root) or root.mkdir() or "")
    assert steps_losses(project) == [
        [(path, Harm.DELETED) for path in ("data/", "server.log", "node_modules/")]
    ]
    assert bytes_at(guard_store(), "server.log", 0) == b"started\n"


def test_each_watched_command_gets_its_losses(project, root):
    for n in range(4):
        run("watch", "--", "sh", "-c", f"echo {n} > data/raw/0.csv")
    assert [len(each.losses) for each in settled_log(project, "turn")] == [1] * 4


def test_what_a_watched_command_names_outside_is_guarded(project, root, sandbox, guard_store):
    put(sandbox, {"notes.txt": "mine"})
    project.checkpoint()
    done = run("watch", "--", "sh", "-c", "rm ../../notes.txt", cwd=root / "data")
    assert f"deleted {sandbox}/notes.txt" in done.stderr
    assert not [each for each in guard_store().database.files() if each.path.startswith("/")]
    run("restore", settled_log(project, "prompt")[0].id, "--yes")
    assert (sandbox / "notes.txt").read_text() == "mine"


def test_the_history_of_a_guarded_file_points_to_restore(project):
    project.checkpoint()
    assert "restore ID PATH" in run("history", "server.log", status=1).stderr


def test_a_checkpoint_returns_once_all_is_copied(project, guard_store):
    project.checkpoint()
    assert guard_store().database.totals() == (6, 38, 0)


def test_a_step_is_still_the_agents_if_the_daemon_dies_in_it(project, agent, home, guard_store):
    agent.begin("tidy")
    agent.hook("PreToolUse", tool_name="Bash", tool_input={"command": "tidy"}, tool_use_id="one")
    kill_daemon(home)
    shutil.rmtree(project.root / "data")
    agent.finish()
    (turn,) = settled_log(project, "turn")
    assert [each.path for each in turn.losses] == ["data/"]
    assert {each.author for each in guard_store().entries()} == {turn.session}


@pytest.mark.parametrize("harm", ["deleted", "deleted while down", "damaged"])
def test_a_lost_store_is_started_again_and_reported(project, home, guard_store, harm):
    first = project.checkpoint().checkpoint
    path = store_path(home.folder_state(first.folder))
    if harm != "deleted":
        stop_daemon(home)
    if harm == "damaged":
        (path / "guard.db").write_bytes(b"rubbish" * 1000)
    else:
        shutil.rmtree(path)
    second, store = project.checkpoint().checkpoint, guard_store()
    assert STARTED_AGAIN in second.gap
    assert store.knows(second.guard_mark) and not store.knows(first.guard_mark)
    assert bytes_at(store, "server.log", second.guard_mark) == b"started\n"
