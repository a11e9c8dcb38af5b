"""No timeline is lost when its folder is renamed, replaced, deleted or put in a repository."""

import shutil

import pytest

from support.folders import shell
from support.recording import run, run_json
from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon


@pytest.fixture
def turn(project, root, home):
    shell("echo 1 | tee a b c")
    with ScriptedAgent(root, home) as agent, agent.turn("work"):
        agent.bash("echo 2 > a")
    return project.current()


@pytest.fixture
def elsewhere(root):
    (folder := root.parent / "elsewhere").mkdir()
    return folder


def ids(cwd, *arguments):
    return [each["id"] for each in run_json("log", *arguments, cwd=cwd)]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("replaced", [False, True])
def test_the_timeline_follows_a_rename_while_an_agent_is_open(
    turn, root, home, restarted, replaced
):
    with ScriptedAgent(root, home) as agent:
        agent.begin("more")
        if restarted:
            stop_daemon(home)
        agent.root = root.rename(root.with_name("renamed"))
        if replaced:
            root.mkdir()
        agent.hook("PreToolUse", cwd=str(root), tool_name="Bash", tool_use_id="1", tool_input={})
        agent.bash("echo 3 > a")
        agent.finish()
    log = Project(agent.root).log()
    assert turn in log and not any(each.files_deleted or each.gap for each in log)
    assert Project(agent.root).blame("a")[0].prompt == "more"


def test_a_tool_that_moves_the_project_keeps_its_changes(turn, root, home, elsewhere):
    with ScriptedAgent(root, home) as agent, agent.turn("move it"):

        def move():
            (root / "b").write_text("2\n")
            agent.root = root.rename(elsewhere / "there")
            return ""

        agent.use("Bash", {"command": "mv"}, move)
    there = Project(agent.root)
    assert {each.folder for each in there.log()} == {turn.folder}
    [line] = there.blame("b")
    assert (line.prompt, line.uncertain) == ("move it", False)


def test_a_root_that_an_agent_deleted_can_be_restored(turn, root, home, elsewhere):
    with ScriptedAgent(root, home) as agent, agent.turn("tidy"):
        agent.root = elsewhere
        agent.use("Bash", {"command": "rm"}, lambda: shutil.rmtree(root) or "")
    root.mkdir()
    run("restore", turn.id, "--yes", cwd=root)
    assert shell("cat a b c", root) == "2\n1\n1\n"


def test_a_folder_that_is_gone_is_reached_by_id_from_anywhere(turn, root, elsewhere, monkeypatch):
    first = ids(root)[0]
    monkeypatch.chdir(elsewhere)
    shutil.rmtree(root)
    assert "sessions --all" in run("log").stdout
    listing = run("sessions", "--all").stdout
    assert f"{root} (gone)" in listing and "turntree moved" in listing
    assert ids(None, "--session", turn.session)[-1] == turn.id
    assert f"In {root} (gone)" in run("log", "--session", turn.session).stdout
    assert run_json("show", turn.id[:8])["directory"] == str(root)
    assert run_json("diff", first, turn.id)["modified"] == ["a"]
    assert "second checkpoint" in run("diff", first, status=1).stderr
    assert f"turntree fork {turn.id} --to" in run("restore", turn.id, "-y", status=1).stderr
    for place in (root.parent / "back", root):
        assert run_json("fork", turn.id, "--to", place)["resume"]
        assert shell("cat a b c", place) == "2\n1\n1\n"
        assert turn.id in ids(place)


def test_a_repository_made_around_a_project_or_inside_it_hides_nothing(root, home):
    shell("mkdir -p app/src; echo 1 > app/src/a")
    first = run_json("checkpoint", cwd=root / "app")["id"]
    shell("git init -q")
    run("checkpoint")
    assert ids(root / "app/src") == [first]
    assert run_json("checkpoint", cwd=root / "app")["parent"] == first
    shell("git init -q app; git init -q app/src")
    assert ids(root / "app")[0] == first
    for cwd in (root, root / "app/src"):
        assert run_json("show", first, cwd=cwd)["id"] == first


def test_a_project_renamed_onto_a_deleted_ones_path_keeps_both_timelines(turn, root, elsewhere):
    shell("echo 1 > other", elsewhere)
    other = run_json("checkpoint", cwd=elsewhere)["id"]
    shutil.rmtree(elsewhere)
    root.rename(elsewhere)
    assert ids(elsewhere)[-1] == turn.id
    assert run_json("show", other, cwd=elsewhere)["id"] == other


def test_moved_joins_the_old_timeline_and_what_was_recorded_since(turn, root, home, monkeypatch):
    run("fork", turn.id, "--to", fork := root.parent / "fork")
    earlier = ids(root)
    monkeypatch.chdir(new := shutil.copytree(root, root.with_name("new")))  # as to another disk
    shutil.rmtree(root)
    with ScriptedAgent(new, home) as agent, agent.turn("later"):
        agent.bash("echo 3 > b")
        later = ids(new)
        assert turn.id not in later
        run("moved", root)
        agent.bash("echo 4 > c")
    there = Project(new)
    assert set(ids(new)) > {*earlier, *later} and ids(fork) == ids(new)
    assert [there.blame(name)[0].prompt for name in "abc"] == ["work", "later", "later"]
    assert {each.root for each in there.sessions()} == {str(new), str(fork)}
    assert [each["name"] for each in run_json("forks")] == ["new", "fork"]
    assert [branch.name for branch in there.branches()] == ["work", "fork"]
    run("gc", "--yes")
    for target, text in ((turn.id, "2\n1\n1\n"), (later[-1], "2\n3\n1\n")):
        there.restore(target)
        assert shell("cat a b c") == text
    assert run_json("doctor")["ok"] and len(list(home.path.glob("projects/*"))) == 1


def test_moved_accepts_a_rename_that_was_followed_and_refuses_a_sibling(turn, root):
    run("fork", turn.id, "--to", root.parent / "fork")
    new = root.rename(root.with_name("new"))
    run("moved", root, cwd=new)
    assert turn.id in ids(new)
    assert "another folder of this project" in run("moved", "../fork", cwd=new, status=1).stderr
    assert "Nothing is recorded" in run("moved", "../never", cwd=new, status=1).stderr


@pytest.mark.parametrize("by_hook", [False, True])
def test_a_rename_is_followed_from_a_subfolder(turn, root, home, by_hook):
    stop_daemon(home)
    (inner := root.rename(root.with_name("new")) / "src").mkdir()
    if by_hook:
        with ScriptedAgent(inner, home) as agent, agent.turn("more"):
            agent.write("d", "1")
    assert run_json("checkpoint", cwd=inner)["folder"] == turn.folder


def test_a_project_inside_a_new_repository_can_still_be_renamed(turn, root):
    shell("git init -q ..")
    assert turn.id in ids(root.rename(root.with_name("new")))
