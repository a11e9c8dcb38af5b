"""The saved states' disk use: dropping them, purging, and joined projects."""

import os
import subprocess
from random import Random

from support.recording import run, run_json, settled_log
from support.repositories import FORGET, commit, git, seen, step, words
from turntree.core.api import Kind
from turntree.core.gitstate.folders import own_bytes

KILOBYTE = 1024


def saved(home):
    (folder,) = (home.path / "git").iterdir()
    return folder


def saved_bytes(home):
    """The content of every saved object."""
    command = "git", "cat-file", "--batch-all-objects", "--batch"
    return subprocess.run(command, cwd=saved(home) / "sha1.git", capture_output=True).stdout


def test_repacking_again_and_again_does_not_add_up(repository, project, home):
    (repository / "noise").write_bytes(os.urandom(300 * KILOBYTE))
    git("add", "noise")
    git("commit", "-qm", "Noise")
    before, first = seen(repository), project.checkpoint("first").checkpoint.id
    git("branch", "-D", "topic")
    git("tag", "-d", "v1")
    for number in range(4):
        commit(repository, "n", f"{number}\n")
        subprocess.run(FORGET, shell=True, check=True)
        project.checkpoint("repacked")
    assert own_bytes(saved(home)) > 1200 * KILOBYTE
    run_json("gc", "--yes")
    assert 0 < run_json("stats")["disk"]["git_bytes"] < 300 * KILOBYTE
    subprocess.run(["rm", "-rf", ".git"], check=True)
    project.restore(first, git=True)
    assert seen(repository) == before


def test_a_state_goes_with_the_session_that_names_it(repository, project, agent, home):
    project.checkpoint("first")
    step(project, agent, "git tag x $(git commit-tree -m passing HEAD^{tree})")
    step(project, agent, f"git tag -d x; {FORGET}")
    session = settled_log(project, Kind.STEP)[-1].session
    agent.__exit__()
    project.checkpoint("last")
    run_json("gc", "--yes")
    assert b"passing" in saved_bytes(home)
    run_json("delete", session, "--yes")
    assert b"passing" not in saved_bytes(home)


def test_a_purged_file_leaves_the_saved_objects_and_stays_out(repository, project, home):
    commit(repository, "secret", "hunter2\n")
    (repository / "secret").write_text("hunter3\n")
    git("add", "secret")
    git("gc", "-q")
    project.checkpoint("first")
    assert saved_bytes(home).count(b"hunter") == 2
    run_json("purge", "secret", "--yes")
    commit(repository, "secret", "hunter4\n")
    git("branch", "harmless", git("commit-tree", "-m", "Harmless", "-p", "topic", "topic^{tree}"))
    before, later = seen(repository), project.checkpoint("later").checkpoint.id
    assert b"hunter" not in saved_bytes(home)
    subprocess.run(f"git branch -D harmless; {FORGET}", shell=True, check=True)
    project.restore(later, git=True)
    assert (
        seen(repository)["refs"].items()
        >= {name: id for name, id in before["refs"].items() if name != "refs/stash"}.items()
    )


def test_thinning_spares_a_loss_and_keeps_the_words_of_the_rest(repository, project, agent, home):
    with agent.turn("work"):
        for command in ("git tag one", "git tag two", "git branch -D topic", "git tag three"):
            agent.bash(command)
        agent.bash("echo > new")
    run_json("gc", "--older-than", "0", "--yes")
    assert [words(each) for each in settled_log(project) if each.git_events] == [
        ["Created tag one", "Created tag two"],
        ["Deleted branch topic"],
        ["Created tag three"],
    ]
    project.revert(settled_log(project, Kind.TURN)[-1].id, git=True)
    assert git("tag").split() == ["light", "v1"]
    assert git("branch", "--list", "topic")


def test_a_large_index_is_stored_once_and_then_in_small_parts(root, identity, project, home):
    git("init", "-q")
    random = Random(0)
    entries = "".join(f"100644 {random.randbytes(20).hex()}\tfolder/{n}\n" for n in range(40_000))
    subprocess.run(["git", "update-index", "--index-info"], input=entries.encode(), check=True)
    (root / "a").write_text("a")
    git("add", "a")
    first = project.checkpoint("first").checkpoint
    size = own_bytes(saved(home) / "texts")
    os.utime(root / "a", (1, 1))
    index = (root / ".git/index").read_bytes()
    git("status")
    assert (root / ".git/index").read_bytes() != index
    assert project.checkpoint("refreshed").checkpoint.git_state == first.git_state
    git("rm", "-q", "--cached", "folder/9999")
    assert project.checkpoint("changed").checkpoint.git_state != first.git_state
    assert own_bytes(saved(home) / "texts") - size < size / 6


def test_states_follow_a_project_that_is_joined_to_another(repository, project, sandbox):
    project.checkpoint("old")
    subprocess.run(["cp", "-a", repository, moved := sandbox / "moved"], check=True)
    os.chdir(moved)
    subprocess.run(["rm", "-rf", repository], check=True)
    commit(moved, "c", "three\n")
    before, new = seen(moved), run_json("checkpoint")["id"]
    run("moved", repository)
    subprocess.run(["rm", "-rf", ".git"], check=True)
    run_json("restore", new, "--git", "--yes")
    assert seen(moved) == before
