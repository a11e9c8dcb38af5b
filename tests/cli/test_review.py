"""`review` and `review accept`, and what `status` and cleanup do about the review."""

import os
import shutil
import subprocess

from support.recording import run, run_json
from turntree.core.api.access import access
from turntree.core.db import salvage
from turntree.core.db.reader import Reader
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.review import reviewer
from turntree.core.model.home import Home
from turntree.core.model.records import Operation
from turntree.core.model.review import Acceptance
from turntree.core.protocol.client import daemon_pid

MIDDLE = "".join(f"line {number}\n" for number in range(20))


def git(*arguments, **options):
    subprocess.run(["git", *arguments], check=True, capture_output=True, **options)


def paths(found):
    return [each["path"] for each in found["files"]]


def test_the_patch_names_prompts_and_reverses_only_the_agents_work(root, home):
    empty = run_json("review")
    assert (empty["files"], empty["comments"]) == ([], [])
    assert run("review", "accept").stderr == run("review").stderr == "Nothing to review.\n"
    git("init", "-q")
    before = {
        "a b": f"one\n{MIDDLE}two",
        "old": MIDDLE * 2,
        "gone": "x\n",
        "image": "\0a",
        "sh": "",
    }
    for name, text in before.items():
        (root / name).write_text(text)
    with ScriptedAgent(root, home) as agent:
        with agent.turn("first \x1b[31mprompt\nin two lines"):
            agent.write("a b", f"ONE\n{MIDDLE}TWO")
        with agent.turn("second prompt"):
            agent.bash(r"mv old new; rm gone; printf '\0b' >image; chmod +x sh; ln -s sh link")
            agent.edit("a b", "TWO", "THREE")
    (root / "a b").write_text((root / "a b").read_text().replace("line 9", "mine"))

    found, patch = run_json("review"), run("review").stdout
    one, two = found["files"][0]["hunks"]
    assert two["prompts"][-1] == "second prompt" and len(one["checkpoints"]) == 1
    assert f"@@ {one['id']} first \\x1b[31mprompt in two lines\n" in patch
    assert all(hunk["id"] in patch for file in found["files"] for hunk in file["hunks"])
    assert "6 files to review" in run("status", "--line").stdout
    assert run_json("status")["review"]["hunks"] == 7

    git("apply", "-R", input=patch.encode())
    before["a b"] = before["a b"].replace("line 9", "mine")
    assert {p.name: p.read_text() for p in root.iterdir() if p.name != ".git"} == before
    assert not (root / "sh").stat().st_mode & 0o100


def test_accepting_by_hunk_path_and_session(project, agent, root, home):
    (root / "a").write_text(MIDDLE)
    with agent.turn("mine"):
        agent.bash("sed -i -e 1d -e '$d' a; mkdir src; echo 1 >src/b")
    with ScriptedAgent(root, home) as other, other.turn("other"):
        other.write("c", "1\n")
    first = run_json("review")["files"][0]["hunks"][0]
    session = first["sessions"][0][:8]
    assert paths(run_json("review", "--session", session)) == ["a", "src/b"]
    for command in (["accept"], ["reject", "--yes"]):
        for wrong in (["nope"], ["--hunk", "zz"], ["--hunk", ""], ["--session", "zz"]):
            run("review", *command, *wrong, status=1)

    said = run("review", "accept", "--hunk", first["id"]).stderr
    assert said == "Accepted 1 hunk. 3 hunks in 3 files to review.\n"
    assert paths(run_json("review", "accept", "./b", cwd=root / "src")) == ["a", "c"]
    assert paths(run_json("review", "--session", session, "accept")) == []
    assert [each.path for each in project.review().files] == ["c"]
    assert project.accept().files == ()
    assert "review" not in run("status", "--line").stdout


def test_work_that_it_cannot_show_is_named(project, agent, root, home, sandbox):
    git("init", "-q")
    git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "first")
    (root / ".gitignore").write_text("data.csv\n")
    (root / "data.csv").write_text("rows\n")
    with agent.turn("tidy"):
        agent.bash("rm data.csv")
    git("worktree", "add", sandbox / "side")
    with ScriptedAgent(sandbox / "side", home) as other, other.turn("elsewhere"):
        other.write("there", "1\n")
    said = run("review").stderr
    assert "Nothing to review in the files recorded here." in said
    assert "an agent deleted data.csv" in said and f"another folder: {sandbox / 'side'}" in said

    with agent.turn("write"):
        agent.write("here", "1\n")
    (warning,) = run_json("review", "accept")["warnings"]
    assert "1 file to review in another folder" in warning

    with agent.turn("too large to record"):
        agent.bash("truncate -s 60M here")
    assert "as too large or ignored now: here." in project.review().warnings[0]


def test_the_status_line_counts_a_users_commit_without_a_daemon(root, home):
    git("init", "-q")
    with ScriptedAgent(root, home) as agent, agent.turn("write"):
        agent.bash("echo 1 >a; echo 2 >b")
    run("daemon", "stop")
    git("add", "a")
    git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "mine")
    assert "| 1 file to review |" in run("status", "--line").stdout
    assert daemon_pid(home) is None


def test_purge_and_delete_erase_what_the_review_holds(project, root, home, monkeypatch):
    monkeypatch.setattr(reviewer, "SAVE_AFTER", 1)
    with ScriptedAgent(root, home) as agent, agent.turn("write"):
        agent.bash("echo 1 >secret; echo 2 >kept; echo 3 >open; echo 4 >>rejected")
    session = project.review().files[0].hunks[0].sessions[0]
    project.accept(["secret", "kept"])
    project.reject("rejected")
    here = access(project)
    cache = home.review_cache(here.folder.id)
    assert b"secret" in cache.read_bytes() and here.reader.first(Operation).rejected

    run("purge", "secret", "--yes")
    assert {each.lines.path for each in here.reader.all(Acceptance)} == {"kept"}
    assert not cache.exists() and not here.reader.first(Operation).rejected
    assert paths(run_json("review")) == [each.path for each in project.review().files] == ["open"]
    assert b"secret" not in cache.read_bytes()

    run("delete", session, "--yes")
    assert not cache.exists() and here.reader.all(Acceptance) == []
    assert project.review().files == ()


def test_decisions_outlive_thinning_a_move_and_a_rebuild(project, root, home, monkeypatch):
    def shown():
        return [line for line in run("review").stdout.splitlines() if line[:1] in "+-"]

    (root / "a").write_text(MIDDLE * 2)
    with ScriptedAgent(root, home) as agent:
        with agent.turn("several steps"):
            agent.bash("sed -i '2i accepted\\n}' a")
            agent.bash("sed -i '20i open\\n}' a")
            agent.bash("sed -i '$a rejected' a")
            agent.bash("echo accepted >b; echo open >c")
        run("pin", "@")  # so that the steps are merged, and their files are not dropped
        first, _, last = project.review().files[0].hunks
        project.accept("b", hunks=first.id)
        project.reject(hunks=last.id)
        agent.begin("more")
        assert project.reject("c").waiting
        before = shown()
        assert "4 old steps folded" in run("gc", "--older-than", "0", "--yes").stdout
        assert shown() == before and before.count("+open") == 2
    before = shown()
    assert before == ["--- a/a", "+++ b/a", "+open", "+}"] and not (root / "c").exists()

    monkeypatch.chdir(new := shutil.copytree(root, root.with_name("new")))
    shutil.rmtree(root)
    run("checkpoint")
    run("moved", root, cwd=new)
    assert shown() == before
    run("daemon", "stop")
    assert salvage.rebuild(home)[1] == []
    assert shown() == before and run_json("doctor")["problems"] == []


def test_no_bundle_has_decisions_and_thinned_work_is_named(project, root, home, sandbox):
    with ScriptedAgent(root, home) as agent:
        with agent.turn("first"):
            agent.bash("echo 1 >accepted; echo 2 >rejected")
        session = project.accept("accepted").files[0].hunks[0].sessions[0]
        project.reject()
        for name in ("early", "late"):
            with agent.turn(name):
                agent.write(name, "1\n")
    run("export", session, "--to", sandbox / "bundle", "--yes")
    (copy := sandbox / "copy").mkdir()
    elsewhere = {"cwd": copy, "env": os.environ | {"TURNTREE_HOME": str(sandbox / "other")}}
    try:
        run("import", sandbox / "bundle", **elsewhere)
        assert run_json("review", **elsewhere)["files"] == []
        reader = Reader(Home(sandbox / "other").database)
        assert reader.all(Acceptance) == reader.all(Operation) == []
    finally:
        run("daemon", "stop", **elsewhere)

    run("gc", "--older-than", "0", "--yes")
    found = project.review()
    assert [each.path for each in found.files] == ["late"]
    assert found.warnings == ("Not in the review, as thinning dropped them: changes to early.",)
