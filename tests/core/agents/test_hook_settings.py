import codecs
import json
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turntree.core.agents import json_text
from turntree.core.agents.files import apply_edit
from turntree.core.agents.hook_settings import HookSettings, is_equivalent_hook
from turntree.core.model.errors import ConfigError, RefusedError

HOOK = "/python /hook.py agent 5 /home 2>/dev/null || true # turntree"
SETTINGS = HookSettings({"Stop": 60, "Start": 60}, comments=True)
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
FULL = {"é": 1.50, "hooks": {"Stop": [THEIRS], "Other": [THEIRS]}, "url": "http://x/*y*/"}


@pytest.fixture
def path(sandbox):
    return sandbox / "settings.json"


def install(path, hook=HOOK):
    apply_edit(SETTINGS.plan(path, hook))


@pytest.mark.parametrize(
    "original",
    [
        None,
        b"",
        b"\n",
        codecs.BOM_UTF8,
        b"{}",
        b"{}\n",
        b"{\n}\n",
        b'{"a":1e3}',
        b'{"hooks":{}}',
        b'{"a": 1, "hooks": {"Stop": [ ], "Start": []}}',
        b'{\r  "hooks": {\r    "Stop": []\r  }\r}\r',
        b'{\n  "hooks": {}\n}\n',
        b'{\n  "hooks": {\n    "Stop": []\n  }\n}\n',
        b'// mine\n{\n  "a": 1 // one\n  /* end */\n}\n',
        json.dumps(FULL).encode(),
        json.dumps(FULL, indent="\t", ensure_ascii=False).encode(),
        codecs.BOM_UTF8 + json.dumps(FULL, indent=4).replace("\n", "\r\n").encode(),
    ],
)
def test_setup_then_remove_gives_the_same_bytes_back(path, original):
    if original is not None:
        path.write_bytes(original)
    install(path)
    installed = path.read_bytes()
    assert SETTINGS.installed(path) == HOOK
    assert installed.count(b"# turntree") == 2
    if b"\r\n" in installed:
        assert installed.count(b"\n") == installed.count(b"\r\n")
    install(path)
    assert path.read_bytes() == installed

    install(path, "/moved # turntree")
    assert HOOK.encode() not in path.read_bytes()
    install(path, None)
    assert (path.read_bytes() if path.exists() else None) == original


def test_removal_keeps_what_the_user_added_beside_ours(path):
    install(path)
    changed = json.loads(path.read_text()) | {"model": "x"}
    changed["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    path.write_text(json.dumps(changed, indent=2))
    install(path, None)
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [THEIRS]}, "model": "x"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1,\n"b" 2}', "line 3"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "must be an object"),
        (b'{"hooks": {"Stop": {}}}', "must be a list"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b"[" * 100_000, "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        install(path)
    assert path.read_bytes() == content


def test_a_symlinked_file_stays_a_link_and_keeps_its_mode(path, sandbox):
    real = sandbox / "dotfiles.json"
    real.write_text('{"a": 1}')
    real.chmod(0o640)
    path.symlink_to(real)
    install(path)
    assert path.is_symlink() and SETTINGS.installed(real) == HOOK
    assert real.stat().st_mode & 0o777 == 0o640
    assert not [name for name in os.listdir(sandbox) if name.startswith(".turntree")]


def test_a_file_that_changed_since_the_plan_is_left_alone(path):
    edit = SETTINGS.plan(path, HOOK)
    path.write_text('{"new": true}')
    with pytest.raises(RefusedError):
        apply_edit(edit)
    assert path.read_text() == '{"new": true}'


def test_only_a_working_hook_for_the_same_data_folder_counts_as_recording():
    def hook(python=sys.executable, deadline=5, home="/data"):
        return f"{python} -I claude {deadline} {home} 2>/dev/null || true # turntree"

    assert is_equivalent_hook(hook(deadline=9), hook())
    assert not is_equivalent_hook(hook(python="/gone/python"), hook())
    assert not is_equivalent_hook(hook(home="/other"), hook())
    assert not is_equivalent_hook(None, hook())


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,:{]\n é', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_removing_reverses_appending(items, value, indent):
    text = json.dumps({"list": items}, indent=indent)
    longer = json_text.append(text, ["list"], value)
    assert json.loads(longer) == {"list": [*items, value]}
    assert json_text.remove(longer, ["list", len(items)]) == text
    assert json.loads(json_text.remove(longer, ["list", 0])) == {"list": [*items, value][1:]}
