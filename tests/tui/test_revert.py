import pytest

from support.contents import numbered
from support.driving import SMALL, driving
from support.recording import settled_log
from turntree.core.model.records import Kind


@pytest.fixture
def steps(project, agent, root):
    (root / "f").write_bytes(numbered(40))
    with agent.turn("Make two changes"):
        agent.bash("sed -i 's/^line 5$/five/; s/^line 30$/thirty/' f; echo 1 > new")
    with agent.turn("Improve on that"):
        agent.edit("f", "five", "FIVE")
    return settled_log(project, Kind.STEP)


def select(app, checkpoint):
    distance = checkpoint.seq - app.selected.seq
    app.press(*"j" * distance, *"k" * -distance)
    assert app.selected.id == checkpoint.id


def test_reverts_ticked_hunks_once_the_conflict_is_decided(project, root, steps):
    with driving(project, SMALL) as app:
        select(app, steps[0])
        app.press("x", "y")
        assert "Conflict in f: the same lines" in app.text
        assert "Decide the conflicts first" in app.messages()[0]
        app.press("t", "]", "]", "space", ")", "space", "y")
        assert (root / "f").read_bytes() == numbered(40, _30="thirty")
        assert (root / "new").exists()
        app.press("u", "y")
        assert (root / "f").read_bytes() == numbered(40, _5="FIVE", _30="thirty")


def test_picks_a_whole_session_from_an_abandoned_branch(project, root, steps):
    project.restore(steps[0].parent)
    with driving(project) as app:
        app.press("#", "enter")
        select(app, steps[1])
        app.press("P", "3", "y")
    assert (root / "f").read_bytes() == numbered(40, _5="FIVE", _30="thirty")


def test_goes_from_a_line_to_the_moment_that_wrote_it(project, steps):
    with driving(project) as app:
        app.press("b")
        assert "You said: Improve on that" in app.text
        app.press("k", "enter")
        assert app.messages() == ["This line is older than the recording."]
        app.press("/")
        app.answer("thirty")
        app.press("enter")
        assert app.selected.id == steps[0].id
        assert app.app.focused is app.main.detail.conversation
        assert "Make two changes" in app.app.focused.source.excerpt.messages[0].text


def test_goes_from_a_files_history_to_reverting_a_step(project, root, steps):
    with driving(project, SMALL) as app:
        app.press("V")
        assert "2 changes" in app.text
        assert "+ FIVE" in app.text
        app.press("b", "/")
        app.answer("FIVE")
        app.press("x", "y")
    assert (root / "f").read_bytes() == numbered(40, _5="five", _30="thirty")


def test_what_may_be_the_users_goes_only_once_it_is_ticked(project, agent, root):
    with agent.turn("Serve"):
        agent.hook("SubagentStop", agent_type="helper", background_tasks=[{"id": "server"}])
        (root / "mine").touch()
    with driving(project) as app:
        app.press("x", "y")
        assert "keeps mine  the change may be yours" in app.text
        assert app.messages() == ["All of it may be yours. u ticks it."]
        assert (root / "mine").exists()
        app.press("u", "y")
    assert not (root / "mine").exists()
