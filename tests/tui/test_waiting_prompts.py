"""`s` to an agent that is open: the box says where the prompt goes, and it shows while it waits."""

from support.driving import SMALL, driving


def test_a_prompt_waits_visibly_until_it_goes_or_is_discarded(agent, project):
    with agent.turn("First"):
        agent.write("a", "1\n")
    assert project.settle()
    with driving(project, SMALL) as app:

        def send(text, key="s"):
            app.press(key)
            assert "To Scripted agent, open in your terminal" in app.text
            app.answer(text)

        def waiting():
            return [each.text for each in project.waiting_prompts()]

        send("[b]1", "I")
        app.wait_for("Waits for the agent: [b]1")
        app.press("X", "y")
        app.wait_until(lambda: "Waits for the agent" not in app.text, "it to be discarded")
        assert waiting() == []

        agent.begin("Second")
        app.wait_for("Running")
        send("2")
        send("3")
        app.wait_for("Waits for the agent (+1): 2")
        app.press("Q", "down")
        assert "waiting 3" in app.text
        app.press("X", "escape")
        app.wait_for("Waits for the agent: 3")
        agent.finish()
        assert waiting() == ["3"] and agent.begin("Third")
        app.wait_until(lambda: "Waits for the agent" not in app.text, "it to go")
