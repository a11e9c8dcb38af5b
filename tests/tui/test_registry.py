from pathlib import Path

import pytest

from support.driving import driving
from support.history import seed, turns
from support.key_reference import reference
from turntree.core.model.errors import ConfigError
from turntree.tui.base.actions import Keymap
from turntree.tui.shell.app import TurntreeApp
from turntree.tui.shell.registry import GROUPS

SWALLOWED = {"ctrl+b", "ctrl+a", "ctrl+s", "ctrl+q"}  # by tmux, screen and flow control


def test_the_key_reference_is_current():
    written = (Path(__file__).parents[2] / "docs" / "keys.md").read_text()
    assert written == reference(), "run `make keys`"


def test_no_group_repeats_a_key_or_needs_one_that_is_swallowed():
    assert len({group.scope for group in GROUPS}) == len(GROUPS)
    for group in GROUPS:
        keys = [key for action in group.actions for key in action.keys.split()]
        assert len(keys) == len(set(keys)), group.scope
        assert not SWALLOWED & set(keys)


def test_every_default_key_is_one_that_a_user_could_write():
    Keymap(
        GROUPS, {f"{g.scope}.{action.name}": action.keys for g in GROUPS for action in g.actions}
    )


@pytest.mark.parametrize("line", ['"move.up" = "r, ctrl+k"', 'move.up = "r ctrl+k"'])
def test_a_rebound_key_leaves_its_old_action(home, root, project, line):
    seed(home, root, turns(1))
    home.config.write_text(f'[app.keys]\n{line}\n"history.undo" = "f5"')
    with driving(project) as app:
        app.press("r", "ctrl+k", "k")
        assert app.selected.seq == 2
        assert "f5 undo" in app.text
        assert "r restore" not in app.text


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ('keys = {"move.sideways" = "x"}', "move.sideways"),
        ('keys = {"move.up" = "Ctrl-K"}', "Ctrl-K"),
        ('keys = {"move.up" = "crtl+k"}', "crtl"),
        ('theme = "mauve"', "mauve"),
    ],
)
def test_a_bad_setting_is_named_before_the_app_opens(home, project, settings, named):
    home.create()
    home.config.write_text(f"[app]\n{settings}")
    with pytest.raises(ConfigError, match=named):
        TurntreeApp(project)


def test_a_disabled_action_says_why_on_its_key_and_in_the_palette(home, root, project):
    seed(home, root, turns(1))
    with driving(project) as app:
        app.press("u")
        assert app.messages() == ["turntree has changed nothing here yet."]
        app.press(":", *"redo")
        assert "Redo what was undone: turntree has changed nothing" in app.text
        app.answer("go to the parent")
        assert app.selected.seq == 3
