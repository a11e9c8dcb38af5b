import io
import json
import os
from pathlib import Path

import pytest

from support.transcripts import TWO_TURNS, lines, opencode_turn
from turntree.core.agents.command_line import LaunchContext
from turntree.core.agents.files import apply_edit
from turntree.core.agents.opencode.sessions import SessionCopy, write_fork
from turntree.core.agents.registry import adapter
from turntree.core.agents.saved import SavedTranscript
from turntree.core.model.errors import ConfigError
from turntree.core.model.records import Role

OPENCODE = adapter("opencode")
HOOK = """'/odd "path"\\1' # turntree"""


def test_its_own_undo_is_followed_and_left_out_of_a_fork(root):
    undo = [{"removed": "msg_2a"}, {"removed": "msg_2b"}]
    data = lines(*TWO_TURNS["opencode"], *undo, *opencode_turn(3))
    messages = OPENCODE.parser(None, bytes).feed(data, 0).messages
    prompts = [message for message in messages if message.role is Role.PROMPT]
    assert [prompt.follows for prompt in prompts] == [None, None, prompts[1].start]

    export = json.loads(b"".join(SessionCopy(data, root, io.BytesIO()).export()))
    first, reply, third, _ = export["messages"]
    assert [each["parts"][0]["text"] for each in (first, third)] == ["prompt 1", "prompt 3"]
    assert reply["info"]["parentID"] == first["info"]["id"] != "msg_1a"
    assert reply["parts"][0]["sessionID"] == export["info"]["id"] != "ses_1"


@pytest.mark.parametrize(("own", "kept"), [(True, ["allow", "ask", "deny"]), (False, ["deny"])])
def test_a_copy_for_another_machine_or_folder_grants_nothing(root, sandbox, own, kept):
    rules = [{"permission": "bash", "pattern": "*", "action": a} for a in ("allow", "ask", "deny")]
    data = lines(*TWO_TURNS["opencode"], {"session": {"permission": rules}})
    program, imported = sandbox / "program", sandbox / "imported.json"
    program.write_text(f'#!/bin/sh\ncp "$3" "{imported}"\n')
    program.chmod(0o755)
    write_fork(program, SavedTranscript("ses_1", data, {}, own), root, os.environ)
    assert [r["action"] for r in json.loads(imported.read_text())["info"]["permission"]] == kept


def test_the_users_inline_configuration_is_kept(root):
    env = {**os.environ, "OPENCODE_CONFIG_CONTENT": '{"model": "x", "plugin": ["theirs"]}'}
    launch = OPENCODE.launch(LaunchContext(Path("/opencode"), env, root, HOOK), [])
    config = json.loads(launch.env["OPENCODE_CONFIG_CONTENT"])
    assert (config["model"], config["plugin"][0], len(config["plugin"])) == ("x", "theirs", 2)


def test_setup_adds_one_file_and_never_replaces_one_of_the_users(root):
    edit = OPENCODE.plan_setup(os.environ, HOOK)
    apply_edit(edit)
    assert OPENCODE.installed_hook(os.environ) == HOOK
    assert OPENCODE.launch(
        LaunchContext(Path("/opencode"), os.environ, root, HOOK), []
    ).env == dict(os.environ)
    apply_edit(OPENCODE.plan_setup(os.environ, None))
    assert not edit.path.exists()
    edit.path.write_text("// mine")
    with pytest.raises(ConfigError, match="not turntree's"):
        OPENCODE.plan_setup(os.environ, None)
