from support.viewing import Host, drive, lines_of, press, text_of, under_cursor
from turntree.core.api.browsing import WINDOW
from turntree.core.model.records import Role
from turntree.tui.features.viewer.conversation import ConversationPane


def showing(stage, checkpoint):
    pane = ConversationPane(stage.project)
    return pane, Host(pane, lambda: pane.show(checkpoint))


def marked(pane):
    return "\n".join(line for line in lines_of(pane) if line[1:2] == "│")


def test_shows_the_conversation_as_it_stood_and_marks_what_was_added(stage, talk):
    pane, app = showing(stage, talk)

    async def steps(pilot):
        assert "Edit src/ledger.py" in marked(pane)
        assert "Agent" in text_of(pane)
        assert "Agent" not in marked(pane)
        pane.show(stage.project.load(talk.parent))
        await press(pilot)
        assert "[bold]total[/bold]" in marked(pane)
        assert "Edit" not in text_of(pane)
        pane.show(stage.checkpoint(conversation=None))
        await press(pilot)
        assert "No conversation" in text_of(pane)

    drive(app, steps)


def test_it_looks_the_same_whether_it_shrank_before_loading_or_after(stage):
    stage.say(*((Role.PROMPT, f"prompt {n}.") for n in range(30)))
    stage.checkpoint()
    stage.say(*((Role.REPLY, f"reply {n}.") for n in range(3)))
    checkpoint, seen = stage.checkpoint(), []
    for size in ((80, 30), (80, 7)):
        pane, app = showing(stage, checkpoint)

        async def steps(pilot, pane=pane):
            await pilot.resize_terminal(80, 7)
            await press(pilot)
            seen.append(text_of(pane))
            assert pane.vertical_scrollbar.position == pane.scroll_y > 0

        drive(app, steps, size)
    assert seen[0] == seen[1]
    assert "reply 0." in seen[0]


def test_search_unfolds_the_result_that_holds_the_match(stage, talk):
    pane, app = showing(stage, talk)

    async def steps(pilot):
        await press(pilot, "/", *"assertion", "enter")
        assert under_cursor(pane) == "│ → \\x1b[31mAssertionError"
        await press(pilot, "space")
        assert under_cursor(pane) == "│ ▸ Bash pytest failed ✗"
        await press(pilot, "y")
        assert app.clipboard == "pytest"

    drive(app, steps)


def test_a_long_conversation_is_read_as_far_as_it_is_looked_at(stage):
    stage.say(*((Role.PROMPT, f"prompt {n}.") for n in range(3000)))
    stage.checkpoint()
    stage.say((Role.REPLY, "the latest"))
    pane, app = showing(stage, stage.checkpoint())

    async def steps(pilot):
        assert "the latest" in marked(pane)
        assert len(pane.source.excerpt.messages) == WINDOW
        pane.scroll_by(lines=-10_000)
        await press(pilot)
        assert len(pane.source.excerpt.messages) > WINDOW
        assert "prompt 2801." in text_of(pane)
        pane.search("prompt 17.")
        await press(pilot)
        assert under_cursor(pane) == "❯ prompt 17."
        await press(pilot, "g")
        assert under_cursor(pane) == "❯ prompt 0."

    drive(app, steps)


def test_follows_what_is_said_after_the_last_checkpoint(stage, talk):
    stage.execute("UPDATE conversations SET tip = ?", talk.id)
    pane, app = showing(stage, talk)

    async def steps(pilot):
        await press(pilot, "G")
        stage.say(*[(Role.REPLY, "more")] * 30, (Role.REPLY, "just now"))
        pane.reload()
        await press(pilot)
        assert "just now" in text_of(pane)
        assert not marked(pane)

    drive(app, steps)


def test_markdown_cannot_reach_the_terminal(stage):
    stage.say((Role.REPLY, "\x1b[2J &#x202e; <!-- hidden --> ![alt](x.png) \ud800\n```\n\x07\n```"))
    pane, app = showing(stage, stage.checkpoint())

    async def steps(pilot):
        assert "\\x1b[2J \\u202e <!-- hidden --> !alt (x.png) \\ud800" in text_of(pane)
        assert "\\x07" in text_of(pane)

    drive(app, steps)


def test_a_subagent_with_no_known_call_is_placed_by_its_time(stage):
    stage.say(
        (Role.PROMPT, "look into it", {"at": "10:00"}),
        (Role.REPLY, "all done", {"at": "10:05"}),
        (Role.PROMPT, "find the cause", {"at": "10:01", "subagent": "own-id"}),
        (Role.REPLY, "found it", {"at": "10:02", "subagent": "own-id"}),
        (Role.PROMPT, "a later one", {"at": "10:09", "subagent": "other"}),
    )
    pane, app = showing(stage, stage.checkpoint())

    async def steps(pilot):
        await press(pilot, "z")
        shown = text_of(pane)
        order = ["look into it", "Subagent find the cause", "found it", "all done"]
        assert sorted(order, key=shown.index) == order
        assert "a later one" not in shown

    drive(app, steps)
