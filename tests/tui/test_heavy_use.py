"""The timeline's rows after a long day's work, and what keys do on each kind of row."""

import re

from support.accidents import git, make_repository
from support.driving import driving
from support.heavy_use import record_heavy_use
from turntree.core.api.commit import commit
from turntree.core.api.timeline import working_files
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.records import Kind

TALL = (150, 70)
WHOLE_PROJECT = """
◆ ❯ Add a login page +12
○ Write login.py +12
●─╮ Done.
│ ├─▸ ‹add-login› 2 prompts · Keep sessions in a cookie
│ │ ● Done. [cookies work]
│ │ ↺ Restored files to before "Keep sessions in a cookie"
│ ▸ ‹keep-sessions-redis› 1 prompt
│ ◇ Your edits: notes.md +1
│ ↺ Restored files to before "Keep sessions in Redis"
│ ↺ Undid: restore files to before "Keep sessions in Redis"
│ ↺ Redid: restore files to before "Keep sessions in Redis"
◆ ❯ Keep sessions in SQLite +7
○ Write store.py +7
● Done.
◇─╮ Your edits: app.py +1
│ ├─▸ ‹keep-sessions› 1 prompt · Make the button blue
│ │ ↺ Restored files to before "Make the button blue"
│ ├─▸ ‹make-button-green› 1 prompt
│ │ ↺ Restored files to before "Make the button green"
│ ▸ ‹make-button-grey› 1 prompt
│ ↺ Restored files to before "Make the button grey"
◆ ❯ Add logging +4
○ Write log.py +4
● Done.
■ ↺ Reverted turn "Add logging" ✗1 -4
■ ↺ Undid: revert turn "Add logging" +4
■ ↺ Picked turn "Sign the cookie" +3
◆ ❯ Write the README +6
○ Write README.md +6
● Done.
│ ↺ Restored files to the end of "Add a login page"
│ ↺ Restored files to the end of "Write the README"
■ ↺ Restored app.py to the end of "Add a login page" -1
◆ ❯ Add a logout page +4
○ Write logout.py +1
◇ Your edits: todo.md +2
○ Write menu.py +3
@ Done.
"""


def timeline(app):
    widget = app.main.timeline
    lines = (widget.row(index, 120)[0] for index in range(widget.count))
    texts = ("".join(text for text, _ in (*left, *right[:-1])) for left, right in lines)
    return [re.sub(" +", " ", text).strip() for text in texts]


def select(app, words):
    index = next(index for index, row in enumerate(timeline(app)) if words in row)
    widget = app.main.timeline
    app.run(app.pilot.click(widget, offset=(9, index - widget.scroll_offset.y)))
    app.wait_until(lambda: True, "the diff")


def shown_files(app):
    return sorted(app.main.detail.diff.source.files)


def test_a_long_day(root, home):
    project = record_heavy_use(root, home)
    with driving(project, TALL) as app:
        app.press("a")
        folded = timeline(app)
        assert folded == WHOLE_PROJECT.strip().splitlines()

        # Each row has its own diff.
        for words, files in {
            "❯ Add a logout page": ["logout.py", "menu.py"],
            "Your edits: todo.md": ["todo.md"],
            "Your edits: app.py": ["app.py"],
            "2 prompts": ["cookie.py", "signing.py"],
            'Restored files to before "Keep sessions in Redis"': ["notes.md", "redis.py"],
        }.items():
            select(app, words)
            assert shown_files(app) == files

        select(app, "Your edits: todo.md")
        app.press("r")
        assert "during a turn" in app.messages()[0] and app.app.screen is app.main

        select(app, "2 prompts")
        app.press("space")
        assert "❯ Sign the cookie +3" in timeline(app)[7]
        app.press("j", "j", "left", "left")
        assert timeline(app)[3:5] == folded[3:5] and app.main.timeline.selected_row.fold
        app.press("z", "z", "#")
        app.answer("green")
        assert (app.selected.kind, app.selected.label) == (Kind.TURN, "Make the button green")
        assert len(timeline(app)) == len(folded) + 3

        select(app, 'Restored files to before "Make the button grey"')
        app.press("K")
        assert "Saved before: Restore files to before" in timeline(app)[app.main.timeline.cursor]

        select(app, "Your edits: notes.md")
        app.press("P", "y")
        assert (root / "notes.md").exists() and not (root / "redis.py").exists()
        select(app, "❯ Add a logout page")
        app.press("x", "y")
        assert (root / "todo.md").exists() and not (root / "menu.py").exists()
        select(app, "Your edits: todo.md")
        app.press("x", "y")
        assert not (root / "todo.md").exists() and (root / "README.md").exists()
        select(app, "2 prompts")
        app.press("r", "2", "y")
        assert (root / "signing.py").exists() and not (root / "store.py").exists()


def test_a_prompt_and_the_edit_before_it_are_reverted_and_restored_apart(root, project, agent):
    (root / "mine").write_text("one\n")
    project.checkpoint("start")
    (root / "mine").write_text("one\ntwo\n")
    agent.begin("Write a poem")
    assert project.settle()  # so that the app opens on this session
    with driving(project) as app:
        agent.write("poem", "roses\nare\nred\n")
        app.wait_until(lambda: "◆ ❯ Write a poem +3" in timeline(app), "the running turn's counts")
        select(app, "❯ Write a poem")
        assert shown_files(app) == ["poem"] and "the turn so far" in app.text
        (root / "late").write_text("typed meanwhile\n")
        agent.finish()
        app.wait_for("Your edits: late")
        assert timeline(app) == [
            "◇ Your edits: mine +1",
            "◆ ❯ Write a poem +3",
            "○ Write poem +3",
            "◇ Your edits: late +1",
            "@ Done.",
        ]
        select(app, "Your edits: mine")
        app.press("b", "G", "enter")  # from blame, to the row that has the line
        assert timeline(app)[app.main.timeline.cursor] == "◇ Your edits: mine +1"
        app.press("x", "y")
        assert (root / "mine").read_text() == "one\n" and (root / "poem").exists()
        select(app, "❯ Write a poem")
        app.press("r", "2", "y")
        assert (root / "mine").read_text() == "one\ntwo\n" and not (root / "poem").exists()
        app.press("u", "y")
        assert timeline(app)[-1].startswith("@ ↺ Undid: restore files to before")
        assert app.main.timeline.cursor == app.main.timeline.count - 1


def test_rejections_fold_and_a_commit_is_one_row(root, project, home):
    make_repository(root)
    working_files(project)  # so that git's state is known before the branch is made
    git(root, "branch", "idea")
    agent = ScriptedAgent(root, home)
    with agent.turn("Write four files"):
        agent.bash("for name in a b c d; do echo $name > $name; done")
    for name in "abc":
        project.reject([name])
    commit(project)
    (root / "app.py").write_text("mine\n")
    git(root, "commit", "-qam", "My own")
    with agent.turn("Look"):
        pass
    project.settle()
    with driving(project, TALL) as app:
        assert timeline(app)[-5:-2] == [
            "▸ ↺ 3 rejections ✗3 -3",
            "■ ↺ Committed 1 file",
            '◇ Your edits: app.py ± Committed "My own" on main +1 -1',
        ]
        select(app, "3 rejections")
        assert shown_files(app) == ["a", "b", "c"]
        app.press("space", "j", "j")
        assert timeline(app)[app.main.timeline.cursor] == "■ ↺ Rejected 1 hunk in b ✗1 -1"
        app.press("x", "y")
        assert [name for name in "abcd" if (root / name).exists()] == ["b", "d"]
        select(app, "Created branch idea")  # found by the first checkpoint, which has no diff
        assert not app.main.detail.diff.source.files
