import pytest
from msgspec.structs import replace
from textual import events

from support.contents import numbered
from support.driving import SMALL, driving, settle
from support.repositories import commit, git
from turntree.core.api import Output, OutputKind, Project, browsing, review, runs
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.errors import RefusedError
from turntree.core.model.states import SessionState

CHANGED = numbered(60, _5="five", _25="twenty-five", _45="forty-five")


@pytest.fixture
def changed(project, agent, root):
    """Three hunks in a.txt, from two prompts, and one in b.txt."""
    (root / "a.txt").write_bytes(numbered(60))
    (root / "b.txt").write_bytes(numbered(10))
    with agent.turn("Spell the small numbers"):
        agent.bash("sed -i 's/^line 5$/five/; s/^line 25$/twenty-five/' a.txt")
    with agent.turn("Spell the rest"):
        agent.bash("sed -i 's/^line 45$/forty-five/' a.txt; sed -i 's/^line 2$/two/' b.txt")
    project.settle()


def unreviewed(root):
    """Where each hunk is, as a new process would find them."""
    files = review.read(Project(root)).files
    return [f"{file.path}:{hunk.line}" for file in files for hunk in file.hunks]


def under_cursor(app):
    pane = app.app.screen.pane
    return " ".join(pane.row.strip.text.split()), pane._cursor_line


def type_ahead(app, keys):
    """All the keys arrive before the first has been handled."""

    async def post():
        for key in keys:
            app.app.post_message(events.Key(key, key))
        await app.pilot.pause()
        await settle(app.pilot)

    app.run(post())


def test_accepts_and_rejects_hunk_by_hunk_and_takes_each_back(project, root, changed):
    with driving(project, SMALL) as app:
        assert "4 to review (M)" in app.text
        app.press("M")
        assert "❯ Spell the small numbers" in under_cursor(app)[0]
        app.press("a", "x")
        assert (root / "a.txt").read_bytes() == numbered(60, _5="five", _45="forty-five")
        assert "❯ Spell the rest" in under_cursor(app)[0]
        app.press("a")
        assert "✓ a.txt" in app.text
        assert "Files 1/2" in app.text
        assert unreviewed(root) == ["b.txt:2"]
        app.press("a", "a")
        assert "Everything is reviewed" in app.text
        assert app.messages() == ["There is no hunk here."]

        app.press("u", "u", "u")
        assert (root / "a.txt").read_bytes() == CHANGED
        assert unreviewed(root) == ["a.txt:25", "a.txt:45", "b.txt:2"]
        assert app.app.screen.pane.position.number == 25
        app.press("U", "U")
        assert unreviewed(root) == ["b.txt:2"]
        assert b"twenty-five" not in (root / "a.txt").read_bytes()
        app.press("escape")
        assert "1 to review (M)" in app.text


def test_keys_typed_ahead_reach_the_right_hunks(project, root, changed):
    with driving(project) as app:
        type_ahead(app, "Mxauxa]xq")
        assert app.messages() == ["Undid the acceptance of 1 hunk in a.txt."]
        assert app.app.screen is app.main
    assert (root / "a.txt").read_bytes() == numbered(60, _45="forty-five")
    assert (root / "b.txt").read_bytes() == numbered(10)
    assert unreviewed(root) == []


def test_decides_on_files_lines_and_everything(project, agent, root, changed):
    with agent.turn("Add a list"):
        agent.write("c.txt", "keep 1\nkeep 2\ndrop 3\ndrop 4\nlater 5\n")
        agent.write("uv.lock", "locked = 1\n")
    with driving(project, review=True) as app:
        app.press("tab", "a")
        assert unreviewed(root) == ["b.txt:2", "c.txt:1", "uv.lock:1"]
        assert app.app.screen.view.files.path == "b.txt"
        assert "▸ A uv.lock" in app.text
        assert "locked = 1" not in app.text
        app.press("j", "enter", "v", "j", "a")
        assert under_cursor(app)[0] == "3 + drop 3"
        app.press("v", "j", "x")
        assert (root / "c.txt").read_text() == "keep 1\nkeep 2\nlater 5\n"
        assert unreviewed(root) == ["b.txt:2", "c.txt:3", "uv.lock:1"]
        app.press("g", ")", "x")
        assert (root / "b.txt").read_bytes() == numbered(10)
        app.press("A")
        assert unreviewed(root) == []
        app.press("u")
        assert unreviewed(root) == ["c.txt:3", "uv.lock:1"]


def test_follows_the_agent_and_the_user_and_a_rejection_waits(project, agent, root, changed):
    with driving(project, review=True) as app:
        app.press("]", "j", "j", "j", "j", "j")
        text, line = under_cursor(app)
        assert text == "25 + twenty-five"
        agent.begin("Add a title")
        agent.bash("sed -i '1i title' a.txt; echo first > 0.txt")
        app.wait_for("5 hunks left")
        app.wait_for("agent working")
        assert under_cursor(app) == ("26 + twenty-five", line)

        app.press("x")
        assert app.app.screen.pane.position.number == 46
        app.press("[")
        assert "rejected when the turn ends" in under_cursor(app)[0]
        app.press("u")
        assert "rejected when" not in app.text
        app.press("x")
        assert b"twenty-five" in (root / "a.txt").read_bytes()
        agent.finish()
        app.wait_until(lambda: "twenty-five" not in app.text, "the rejection")
        app.wait_until(lambda: b"twenty-five" not in (root / "a.txt").read_bytes(), "the file")

        (root / "b.txt").write_bytes(numbered(10))
        app.wait_for("✓ b.txt")


def test_a_decision_that_is_not_stored_comes_back(project, root, changed, monkeypatch):
    def refuse(*_, **__):
        raise RefusedError("The disk is full.")

    monkeypatch.setattr(review, "accept", refuse)
    with driving(project, review=True) as app:
        app.press("A")
        assert app.messages() == ["The disk is full."]
        assert "4 hunks left" in app.text
        app.press("u")
        assert app.messages() == ["Nothing has been decided here."]


def test_goes_to_the_prompt_and_to_one_session_and_hides_secrets(project, home, root, changed):
    with ScriptedAgent(root, home) as other, other.turn("Configure [bold]it"):
        other.write(".env", "TOKEN=hunter2\n")
        other.write("z\x1b[31m.txt", "last\n")
    with driving(project, review=True) as app:
        assert "❯ Configure [bold]it" in app.text
        assert "hunter2" not in app.text
        app.press(".")
        assert "hunter2" in app.text
        app.press("]", "j", "j")
        before = app.text
        app.press("enter")
        assert "sed -i 's/^line 5$/five/" in app.text
        app.press("escape")
        assert app.text == before

        app.press("S")
        assert ".env" not in app.text
        app.press("A")
        assert "This session is reviewed" in app.text and "all reviewed" not in app.text
        app.press("S")
        assert unreviewed(root) == [".env:1", "z\x1b[31m.txt:1"]
        assert "2 hunks left" in app.text


def test_comments_follow_their_lines_and_show_the_answer(project, agent, root, changed):
    with driving(project, review=True) as app:
        app.press("s")
        assert app.messages() == ["There is no comment to send. c writes one."]
        app.press("c")
        app.answer("Shout it")
        app.press("]", "j", "j", "j", "j", "c")
        app.answer("Why remove this?")
        app.press(")", "c")
        app.answer("Rename it")
        found = review.read(Project(root)).comments
        assert [(each.path, each.line, each.quote.strip()) for each in found] == [
            ("a.txt", 5, "five"),
            ("a.txt", 25, "line 25"),
            ("b.txt", None, ""),
        ]
        app.press("j", "c")
        app.answer("Delete it")
        assert "Delete it" in app.text
        app.press("r", "u")
        assert "Delete it" in app.text
        app.press("U", "A", "g")
        assert "Delete it" not in app.text
        assert "> five" in app.text
        assert "2 comments to send" in app.text

        app.press("s")
        assert "waits for the agent" in app.text
        assert "Shout it" in agent.begin("Go on")
        agent.edit("a.txt", "\nfive", "\nFIVE")
        agent.finish()
        app.wait_for("+FIVE")
        assert "1 hunk left" in app.text


def test_a_comment_is_on_its_line_although_the_file_changed_while_it_was_typed(
    project, agent, root, changed
):
    with driving(project, review=True) as app:
        screen = app.app.screen
        app.press("]", "v", "j", "c")
        with agent.turn("Add a title"):
            agent.bash("sed -i '1i title' a.txt")
        app.wait_until(lambda: screen.pane.position.number == 26, "the edit")
        app.answer("Too long")
    (comment,) = review.read(Project(root)).comments
    assert (comment.line, comment.quote.strip()) == (26, "twenty-five")


def test_commits_what_is_accepted_and_takes_the_commit_back(project, agent, root):
    git("init", "-qb", "main")
    commit(root, "a.txt", numbered(60).decode())
    with agent.turn("Spell two numbers"):
        agent.bash("sed -i 's/^line 5$/five/; s/^line 25$/twenty-five/' a.txt")
    with driving(project, review=True) as app:
        app.press("a", "C", "y")
        assert git("show", "HEAD:a.txt").split("\n")[4::20] == ["five", "line 25", "line 45"]
        app.press("u")
        assert "five" not in git("show", "HEAD:a.txt")
        app.press("U")
        assert "five" in git("show", "HEAD:a.txt")
        app.press("u", "u")
        assert "2 hunks left" in app.text


def test_starts_empty_and_takes_changes_that_have_no_lines(project, agent, root):
    for name in ("gone", "old", "run"):
        (root / name).write_text(f"{name}\n")
    with driving(project, SMALL, review=True) as app:
        assert "Nothing to review" in app.text
        app.press(*"axcvAS])z", "enter", "space", "tab", "a", "j", "enter")
        assert app.app.screen.pane.has_focus
        with agent.turn("Tidy up"):
            agent.bash(r"printf '\0\1' > $(printf 'bin\377'); rm gone; mv old new; chmod +x run")
        app.wait_for("4 hunks left")
        assert "renamed from old" in app.text
        app.press("x", "c")
        app.answer("Keep this")
        app.press("x", "x", "x")
        assert "Keep this" in app.text
    assert sorted(each.name for each in root.iterdir()) == ["gone", "old", "run"]
    assert not (root / "run").stat().st_mode & 0o100


def test_names_a_request_for_permission_and_opens_it(project, agent, changed, monkeypatch):
    """Only a managed run of a real agent asks, so its request is staged."""
    real = browsing.situation

    def staged(*arguments):
        found = real(*arguments)
        asking = replace(project.sessions()[0], state=SessionState.RUNNING, waiting="permission: x")
        return found._replace(active=(browsing.Active(asking, "Go on"),))

    request = Output(OutputKind.PERMISSION, "make", "1", "Bash", {"command": "make"})
    monkeypatch.setattr(browsing, "situation", staged)
    monkeypatch.setattr(runs, "open_requests", lambda *_: [request])
    with driving(project, SMALL, review=True) as app:
        assert "agent asks (i)" in app.text
        app.press("i")
        assert "asks to use Bash" in app.text
