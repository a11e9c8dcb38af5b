"""A rejection waits for the turn of a real agent, which is then told of it."""

from support.scripted_model import Gate


def test_it_is_applied_between_two_turns_and_the_model_is_told(claude, project, root):
    gate = Gate()
    made = claude.shell("echo keep > a; echo unwanted > b")
    claude.script = {"work": [[made], [{"gate": gate}, {"text": "Finished."}]]}
    session = project.start("work", allow=["Bash"]).id
    gate.wait_until_reached()
    assert project.reject("b").waiting and (root / "b").exists()
    gate.open()
    project.wait(session)
    project.send("next", session=session)
    assert [path.name for path in root.iterdir()] == ["a"]
    assert claude.markers_sent("b: the file was deleted")
