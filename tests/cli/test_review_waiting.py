"""A rejection made during an agent's turn waits for the turn's end."""

from support.recording import kill_daemon, run, run_json
from support.waiting import wait_for
from turntree.core.demo.agent import ScriptedAgent

MIDDLE = "".join(f"line {number}\n" for number in range(20))


def test_it_waits_visibly_can_be_cancelled_and_outlives_the_daemon(project, agent, root, home):
    with agent.turn("first"):
        agent.write("older", "0\n")
    project.reject()
    agent.begin("work")
    agent.write("bad", "1\n")
    agent.write("good", "2\n")

    preview = run("review", "reject", "bad", "--dry-run").stdout
    assert "delete bad" in preview and "waits" in preview
    said = run("review", "reject", "bad", "--yes").stdout
    assert "No file has changed yet" in said and "Done" not in said
    assert "already rejected" in run("review", "reject", "bad", "--yes", status=1).stderr
    assert "1 file to review | 1 rejection waiting" in run("status", "--line").stdout

    assert "cancelled" in run("undo", "--yes").stdout
    assert project.review().rejecting == () and not (root / "older").exists()
    again = run_json("redo", "--yes")
    assert again["waiting"] and (again["changes"], again["safety"]) == ([], None)

    left = run_json("review", "accept")  # of all but what is rejected
    assert [each["path"] for each in left["files"]] == ["bad"]
    assert left["rejecting"] == [left["files"][0]["hunks"][0]["id"]]
    kill_daemon(home)
    agent.write("more", "3\n")
    assert (root / "bad").exists()
    agent.finish()
    wait_for(lambda: not (root / "bad").exists())
    assert "bad: the file was deleted" in agent.begin("next")
    found = project.review()
    assert ([f.path for f in found.files], found.rejecting, found.warnings) == (["more"], (), ())

    assert project.reject("more", force=True).safety and not (root / "more").exists()


def test_it_waits_for_every_agent_and_comes_before_the_next_prompt(project, agent, root, home):
    with ScriptedAgent(root, home) as other:
        other.begin("other work")
        agent.begin("work")
        agent.write("bad", "1\n")
        assert project.reject().waiting
        other.finish()
        assert project.review().rejecting and (root / "bad").exists()
    agent.append("user", [{"type": "text", "text": "[Request interrupted by user]"}])
    assert "bad: the file was deleted" in agent.begin("at once")
    assert not (root / "bad").exists()


def test_lines_that_the_agent_rewrote_meanwhile_stay_and_that_is_said(project, agent, root):
    (root / "file").write_text(f"one\n{MIDDLE}two\n")
    agent.begin("work")
    agent.write("file", f"bad one\n{MIDDLE}bad two\n")
    assert project.reject().waiting
    agent.edit("file", "bad one", "better one")
    with project.subscribe("problem") as events:
        agent.finish()
        assert "only in part" in next(iter(events)).text
    assert (root / "file").read_text() == f"better one\n{MIDDLE}two\n"
    assert "line 1 was changed" in run("review").stderr
    assert "line 1 was changed" in run("status").stdout

    agent.begin("more")
    assert project.reject().waiting and project.review().warnings == ()
    agent.edit("file", "better one", "best one")
    agent.finish()
    assert "failed. Nothing was changed" in project.review().warnings[0]
    assert project.undo().cancels  # and not the rejection before it
    assert (root / "file").read_text() == f"best one\n{MIDDLE}two\n"
