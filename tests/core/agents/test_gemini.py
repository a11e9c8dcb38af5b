import os
from pathlib import Path

from support.transcripts import TWO_TURNS, gemini_turn, lines
from turntree.core.agents.command_line import LaunchContext
from turntree.core.agents.files import apply_edit
from turntree.core.agents.registry import adapter
from turntree.core.agents.saved import SavedTranscript
from turntree.core.model.records import Role

GEMINI = adapter("gemini")
HOOK = "record # turntree"


def test_its_own_rewind_is_followed():
    data = lines(*TWO_TURNS["gemini"], {"$rewindTo": "p2"}, *gemini_turn(3))
    messages = GEMINI.parser(None, bytes).feed(data, 0).messages
    prompts = [message for message in messages if message.role is Role.PROMPT]
    assert [prompt.follows for prompt in prompts] == [None, None, prompts[1].start]


def test_a_fork_forgets_the_old_id_and_never_takes_another_projects_folder(sandbox):
    data = lines(*TWO_TURNS["gemini"], {"$set": {"sessionId": "old-id"}})

    def fork(name):
        return GEMINI.fork(SavedTranscript("old-id", data), sandbox / name, os.environ).path

    first, other, again = fork("a/My App"), fork("b/My App"), fork("a/My App")
    assert [path.parts[-3] for path in (first, other, again)] == ["my-app", "my-app-1", "my-app"]
    assert b"old-id" not in first.read_bytes()


def test_the_extension_is_announced_once_silent_after_setup_and_removable(root):
    def launch(*arguments):
        return GEMINI.launch(LaunchContext(Path("/gemini"), os.environ, root, HOOK), arguments)

    assert "Added the extension" in launch().warnings[0]
    assert launch().warnings == ()
    assert HOOK in launch().env.values()
    assert "--extensions=turntree" in launch("-e", "none").argv
    apply_edit(GEMINI.plan_setup(os.environ, HOOK))
    assert HOOK not in launch().env.values()
    apply_edit(GEMINI.plan_setup(os.environ, None))
    assert [path for path in Path.home().rglob("*") if path.is_file()] == []
