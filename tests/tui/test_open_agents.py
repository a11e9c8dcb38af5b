"""Who needs the user, and the ways from the app to an agent."""

import asyncio

import pytest

from support.agent_process import AgentProcess
from support.driving import SMALL, driving, until
from turntree.core.api import Project, comments
from turntree.core.demo.agent import ScriptedAgent
from turntree.tui.base.app import Caller
from turntree.tui.features.work import Work


@pytest.fixture
def started(monkeypatch):
    """The commands that were given the terminal, which a test's app does not have."""
    commands = []

    def run(self, *arguments, **_):
        commands.append(arguments)
        return type("Done", (), {"returncode": 0})

    monkeypatch.setattr(Work, "run_turntree", run)
    return commands


@pytest.fixture
def agent(root, project):
    with AgentProcess(root) as agent:
        for name in ("first", "second"):
            agent.begin(f"Write the {name}")
            agent.write(f"{name}.txt", f"{name}\n")
            agent.finish()
        project.settle()
        yield agent


def rows(app):
    return [(each.title, each.activity) for each in app.main.session_list.sessions]


def test_those_that_wait_are_seen_from_anywhere(sandbox, root, home, project, agent):
    with ScriptedAgent(root, home) as later, later.turn("A later one"):
        later.write("later.txt", "later\n")
    with driving(project, SMALL) as app, AgentProcess(sandbox / "shop") as other:
        app.press("1", "*", "i")
        assert app.messages() == ["No agent is waiting."]
        assert "● Write the first" in app.text and " open " in app.text
        assert "○ ★ A later one" in app.text and " closed " in app.text

        agent.begin("Build it")
        app.wait_until(lambda: app.selected.label == "Build it", "the prompt")
        app.wait_for(" working ")
        app.press("k")
        assert app.main.session_list.selected.title == "A later one"
        agent.ask_permission("make [b]all[/b]")
        app.wait_for("waits for permission: Bash make [b]all[/b]")
        assert rows(app) == [("Write the first", "waiting"), ("A later one", "closed")]
        assert app.main.session_list.selected.title == "A later one"
        app.press("k")
        app.wait_for("Needs permission: Bash make [b]all[/b]")
        assert "Running" not in app.text
        app.press("j")

        other.begin("Tidy the shop")
        other.ask_permission("rm -r stock")
        app.wait_for("? 2 waiting (i)")
        app.wait_until(lambda: app.app._notifications, "the message")
        said = "shop: Tidy the shop\nScripted agent waits for permission: Bash rm -r stock"
        assert app.messages() == [said]
        app.press("M")
        assert "? 2 waiting (i)" in app.text
        app.press("i", "j", "enter")
        assert "? shop: Tidy the shop" in app.text and "not in tmux" in app.text
        assert "is open outside tmux" in app.messages()[0]

        agent.kill()
        app.wait_until(lambda: "Write the first   " not in app.text, "the killed one to go")
        app.wait_for("? 1 waiting (i)")
        app.press("t")
        assert app.messages() == ["Close the review first."]
        app.press("escape", "escape", "6", "t")
        app.wait_for("Tidy the shop")
        assert app.main.services.project.root == sandbox / "shop"


def test_news_that_comes_while_a_screen_closes_is_no_fault(sandbox, project):
    (other := sandbox / "elsewhere").mkdir()
    session = Project(other).checkpoint("over there").checkpoint.session
    with driving(project, SMALL) as app:
        signals = app.main.services.signals

        async def news():
            while True:
                await asyncio.sleep(0)
                with app.app.reporting():
                    signals.agents_changed.emit()
                    signals.redraw.emit()

        async def close_both():
            sending = app.main.timeline.run_worker(news())
            await app.app.pop_screen()
            signals.visit_session.emit(session)
            await until(app.pilot, lambda: sending.is_finished, "the other project")

        app.press("6")
        app.run(close_both())
        app.wait_for("over there")
        assert app.messages() == []


def test_no_second_agent_starts_beside_an_open_one(root, project, agent, started):
    session = project.current().session
    with driving(project, SMALL) as app:
        app.press("backspace")
        assert "Go back to just before: Write the second" in app.text
        assert "is open, and cannot switch" in app.text
        app.press("y")
        assert not (root / "second.txt").exists()
        assert "still has the old conversation" in app.text
        assert "resumes the agent" not in app.text
        for keys in (["enter"], ["A"], ["escape", "A"], ["1", "A"], ["S", *"first", "ctrl+o"]):
            app.press(*keys)
            assert "is open outside tmux" in app.messages()[-1], keys
        assert "Write the first" in next(row for row in app.text.splitlines() if ".txt" in row)
        app.press("escape", "u", "y", "enter", "U", "y", "enter")
        assert len(app.messages()) == 2 and not started

        agent.hook("SessionEnd", reason="resume")  # and its next conversation has yet to start
        app.wait_until(lambda: not project.open_agents(), "the conversation to end")
        app.press("enter")
        assert "is open outside tmux" in app.messages()[0] and not started

        agent.kill()
        app.wait_for("enter resumes the agent")
        app.press("enter", "1", "A", "S", "ctrl+o")
        assert [each[0] for each in started] == ["scripted", "open", "open"]
        assert started[-1] == ("open", session)

        with AgentProcess(root, "codex", "app-server") as server:
            server.begin("Through a server")
            [served] = project.open_agents()
            app.run(app.main.services.agents.open(served.session))
        assert started[3:] == [("open", served.session)]


def test_opened_by_an_agent_it_starts_no_other_and_returns(root, home, project, agent, started):
    caller = Caller("scripted", project.current().session)
    with ScriptedAgent(root, home) as later, later.turn("A later one"):
        later.write("later.txt", "later\n")
    with driving(project, SMALL, caller=caller) as app:
        assert app.selected.session == caller.session
        assert "q return to agent" in app.text
        app.press("1", "k", "A")
        assert "In another terminal, run: turntree open " in app.messages()[0]
        app.press("j", "enter", "backspace", "y")
        assert "returns to Scripted agent" in app.text
        app.run(app.pilot.press("enter"))
        assert app.app._exit and not started


def test_a_review_opened_by_an_agent_returns_to_it(project, agent):
    caller = Caller("scripted", project.current().session)
    comments.add(Project(project.root), "first.txt", 1, 1, "Say more")
    with driving(project, SMALL, review=True, caller=caller) as app:
        assert "q return to agent" in app.text
        app.press("s")
        assert "goes with your next" in app.text
        app.press("escape")
        assert not app.app._exit
        app.run(app.pilot.press("q"))
        assert app.app._exit
