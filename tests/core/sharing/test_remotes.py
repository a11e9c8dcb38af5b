import pytest

from support.folders import shell
from support.machines import Machine
from support.recording import run, run_json
from support.sshd import HOST, running_sshd
from turntree.core.features.sharing.remotes import shown


@pytest.fixture(params=["path", pytest.param("ssh", marks=pytest.mark.slow)])
def remote(request, sandbox, monkeypatch):
    shell("git init -q --bare remote.git", sandbox)
    if request.param == "path":
        yield str(sandbox / "remote.git")
        return
    with running_sshd(sandbox / "sshd") as sshd:
        monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F {sshd.config}")
        yield f"{HOST}:{sandbox}/remote.git"


def tree(log):
    return {checkpoint["id"]: checkpoint["parent"] for checkpoint in log}


def kilobytes(sandbox):
    return int(shell("du -sk --apparent-size remote.git/objects", sandbox).split()[0])


def test_two_machines_that_both_go_on_end_with_two_branches(remote, agent, root, sandbox):
    with agent.turn("shared"):
        agent.bash("head -c 2000000 /dev/urandom > large")
    assert run_json("push", remote, "--yes")["sent"]
    assert not run_json("push", "--yes")["sent"]
    first = kilobytes(sandbox)
    with Machine(sandbox / "there") as there:
        assert there.run("pull", remote)["checkpoints"] == 3
        resume = there.run("restore", "main", "--yes")["resume"]
        with there.agent(resume) as theirs, theirs.turn("over there"):
            theirs.bash("echo > theirs")
        with agent.turn("over here"):
            agent.bash("echo > ours")
        there.run("push", "--yes")
        run("push", "--yes")
        there.run("pull")
        run("pull")

        log = run_json("log")
        assert tree(log) == tree(there.run("log"))
        shared, here, far = (c for c in log if c["kind"] == "turn")
        assert (far["session"], here["branch"]) == (shared["session"], shared["branch"])
        assert far["branch"] == "over-there"
        assert kilobytes(sandbox) < first + 1000
        assert run_json("pull")["checkpoints"] == 0

        resume = there.run("restore", here["id"], "--yes")["resume"]
        assert there.agent(resume).prompts() == ["shared", "over here"]
        assert {path.name for path in there.root.iterdir()} == {"large", "ours"}
    run("restore", far["id"], "--yes")
    assert {path.name for path in root.iterdir()} == {"large", "theirs"}


def test_a_damaged_copy_of_the_remote_is_dropped(root, sandbox, home):
    shell("git init -q --bare ../remote.git; echo 1 > a")
    run("checkpoint")
    assert "No sessions" in run("pull", "../remote.git", status=1).stderr
    run("push", "../remote.git", "--yes")
    assert "'typo'" in run("pull", "--space", "typo", status=1).stderr
    run("pull")
    objects = "$(find . -path '*/objects/*' -type f)"
    shell(f"truncate -s 10 {objects}; touch -t 202001010000 {objects}", home.staging_repos)
    assert "again" in run("push", "--yes", status=1).stderr
    assert not run_json("push", "--yes")["sent"]


def test_a_url_is_shown_without_its_password_or_token():
    for user in ("me:hunter2", "me:hunter@2", "token"):
        assert shown(f"https://{user}@git.example/a@b") == "https://git.example/a@b"
    assert shown("ssh://git@git.example/a") == "ssh://git@git.example/a"


def test_a_remote_by_name_leaves_the_users_git_and_the_remotes_branches(root, sandbox):
    shell("git init -q --bare ../remote.git; git init -q; git remote add origin ../remote.git")
    run("checkpoint")
    before = shell("find .git -type f | sort | xargs cksum")
    assert "No remote" in run("push", "--yes", status=1).stderr
    run("push", "origin", status=1)
    assert shell("git ls-remote origin") == ""
    run("push", "origin", "--yes")
    assert shell("git ls-remote origin").split()[1].startswith("refs/turntree/default/")
    assert shell("find .git -type f | sort | xargs cksum") == before
    [line] = run("pull", sandbox / "nowhere", status=1).stderr.splitlines()
    assert "nowhere" in line
