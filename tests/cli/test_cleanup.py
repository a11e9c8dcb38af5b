import subprocess

import pytest

from support.recording import run, run_json, settled_log
from support.soundness import assert_sound, traces
from turntree.core.api import NotFoundError, RefusedError, Scope, cleanup, timeline
from turntree.core.api.usage import disk_usage
from turntree.core.demo.agent import ScriptedAgent

SECRET = "hunter2-0123456789"


def shell(script):
    subprocess.run(script, shell=True, check=True)


def test_stats_and_gc_need_no_terminal(project, agent):
    with agent.turn("work"):
        agent.write("a", "1")
    before = run_json("stats")["disk"]
    assert (before["checkpoints"], before["budget_bytes"]) == (3, 2048 << 20)
    assert before["transcript_original_bytes"] == agent.transcript.stat().st_size
    done = run_json("gc")
    assert done["bytes_after"] < done["bytes_before"] == before["store_bytes"]
    assert "--yes" in run("gc", "--older-than", "0", status=1).stderr
    assert "1 old step folded" in run("gc", "--older-than", "0", "--yes").stdout
    assert "2 so far" in run("stats", "--all").stdout


def test_an_unrecorded_folder_has_nothing_to_collect(project):
    assert cleanup.collect(project).bytes_after == 0
    assert disk_usage(project).checkpoints == 0
    assert cleanup.held_out(project) == []
    assert project.current() is None


def test_a_purged_secret_leaves_every_file_of_ours(project, root, home):
    (root / "conf").mkdir()
    (root / "conf/key").write_text(f"KEY={SECRET}\n")
    (root / "a").write_text("1")
    shell("git init -q && git add . && git commit -qm leak && git gc -q")
    first = project.checkpoint().checkpoint
    cleanup.collect(project)
    (root / "conf/key").write_text(f"KEY={SECRET}\nMORE=1\n")
    (root / "a").write_text("2")
    second = project.checkpoint().checkpoint
    (root / "conf/key").write_text(f"KEY={SECRET}\nUNSAVED=1\n")
    project.diff(second.id)

    assert "--yes" in run("purge", "conf/key", status=1).stderr
    assert traces(home, SECRET.encode())
    done = run_json("purge", "conf/key", "--yes")

    assert (done["versions"], done["checkpoints"], done["committed"]) == (3, 2, True)
    assert [s.path for s in project.checkpoint().skipped] == ["conf/key"]
    assert traces(home, SECRET.encode()) == []
    assert [change.path for change in timeline.changes(project, second.id)] == ["a"]
    assert project.load(second.id).files_changed == 1
    assert_sound(home)

    assert run_json("include", "conf")["included"] == ["conf/key"]
    (root / "conf/key").write_text("KEY=\n")
    assert project.checkpoint().skipped == ()
    assert [kept.path for kept in project.restore(first.id).kept] == ["conf/key"]
    assert [(root / name).read_text() for name in ("a", "conf/key")] == ["1", "KEY=\n"]
    assert traces(home, SECRET.encode()) == []


def test_a_purge_drops_packs_that_are_shared_with_the_users_git(project, root, home):
    (root / "key").write_text(SECRET)
    shell("git init -q && git add . && git commit -qm leak && git gc -q")
    project.checkpoint()
    assert list(home.path.glob("projects/*/objects/pack/pack-linked-*"))
    cleanup.purge(project, ["key"])
    project.checkpoint()
    assert traces(home, SECRET.encode()) == []
    shell("git fsck --full")


def test_a_purge_names_the_copies_and_conversations_that_remain(project, root, home):
    (root / ".gitignore").write_text("local/\n")
    (root / "local").mkdir()
    (root / "local/key").write_text(f"OLD={SECRET}-old\n")
    with ScriptedAgent(root, home) as agent, agent.turn("set the key"):
        agent.write("local/key", f"KEY={SECRET}\n")
        agent.bash("cp local/key backup")
    session = settled_log(project)[0].session
    restored = project.restore("@").resume[-1]

    preview = run("purge", "local", "--dry-run").stdout
    assert "Purge them too:\n  backup" in preview
    assert f"Session {session[:8]} quotes its contents" in preview
    assert str(agent.transcript) in preview and f"{restored}.jsonl" in preview
    cleanup.purge(project, ["local", "backup"])
    assert "still holds it in conversations" in run("purge", "backup", "--yes").stdout

    assert not any(path.suffix == ".git" for path in traces(home, SECRET.encode()))
    project.restore(project.log()[0].id, scope=Scope.FILES)
    assert (root / "local/key").read_text() == f"KEY={SECRET}\n"
    assert "--yes" in run("delete", session[:8], status=1).stderr
    assert "Deleted session" in run("delete", session[:8], "--yes").stdout
    assert traces(home, SECRET.encode()) == []
    assert_sound(home)


@pytest.mark.parametrize("path", ["typo", ".", "../outside", ".git/config", "", "link/key"])
def test_a_purge_of_no_recorded_path_is_refused(project, root, path):
    shell("mkdir conf; touch conf/key; ln -s conf link")
    project.checkpoint()
    with pytest.raises((NotFoundError, RefusedError)):
        cleanup.purge(project, [path])
    assert disk_usage(project).purged == ()


def test_blame_and_revert_say_no_more_than_thinning_left(project, agent, root):
    for turn in ("one", "two", "three"):
        with agent.turn(turn):
            agent.bash(f"echo {turn} a >> lines")
            agent.bash(f"echo {turn} b >> lines; echo {turn} > {turn}")
    log = settled_log(project)
    timeline.pin_checkpoint(project, log[7].id, True)

    cleanup.collect(project, older_than=0)

    prompts = [line["prompt"] for line in run_json("blame", "lines")]
    assert prompts == [None, None, "two", "two", "three", "three"]
    run("revert", log[-1].id, "--yes")
    assert (root / "lines").read_text() == "one a\none b\ntwo a\ntwo b\n"
    assert not (root / "three").exists()
    assert "holds no files" in run("revert", log[3].id, "--yes", status=1).stderr
    run("revert", log[7].id, "--yes")
    assert (root / "lines").read_text() == "one a\none b\n"
