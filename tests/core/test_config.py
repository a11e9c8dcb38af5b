import os
import re
from pathlib import Path

import msgspec
import pytest

from turntree.core.model.config import PROJECT_FILE, Config, load_config
from turntree.core.model.errors import ConfigError


@pytest.fixture
def load(home, root):
    def read(own=b"", project=b""):
        home.create()
        home.config.write_bytes(own)
        (root / PROJECT_FILE).write_bytes(project)
        return load_config(home, root)

    return read


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[storage]\nbudget_mb = '2 GB'", "storage.budget_mb: expected a number, got text"),
        ("[storage]\nbudget_mb = -1", "storage.budget_mb: expected a number > 0"),
        ("[storage]\nbudget_mb = nan", "storage.budget_mb: "),
        (
            "[storage]\nbudget = 1",
            "storage.budget is not a setting. Did you mean storage.budget_mb",
        ),
        ("budget_mb = 1", "budget_mb is not a setting. Did you mean storage.budget_mb"),
        ("[storag]\nbudget_mb = 1", "storag is not a setting. Did you mean storage?"),
        ("storage = 1", "storage: expected a table"),
        ("[recording]\nkeep = ['.env', 3]", "recording.keep: expected text"),
        ("[recording]\nwatcher = 'poll'", "recording.watcher: "),
        ("[agents.claude]\nprogram = 3", "agents.claude.program: expected text"),
        ("[agents.claude]\nprogam = 'x'", "agents.claude.progam is not a setting"),
        ("[agents.cluade]\nprogram = 'x'", "agents.cluade is not an agent"),
        ("[app.keys.diff]\nnext = 3", "app.keys.diff.next: expected text"),
        ("[storage]\nbudget_mb = 1,5", "line 2"),
    ],
)
def test_a_mistake_names_its_file_and_key(load, home, text, words):
    with pytest.raises(ConfigError) as raised:
        load(text.encode())
    assert raised.value.message.startswith(f"{home.config}: ")
    assert words in f"{raised.value.message} {raised.value.hint}"


def test_a_file_as_windows_saves_it_reads_the_same(load):
    assert load(b"\xef\xbb\xbf[storage]\r\nbudget_mb = 5\r\n").storage.budget_mb == 5
    with pytest.raises(ConfigError, match="not UTF-8"):
        load("[storage]\n".encode("utf-16"))


def test_a_projects_file_overrides_single_keys(load):
    config = load(b"[storage]\nbudget_mb = 5\nsafety_days = 1", b"[storage]\nbudget_mb = 7")
    assert (config.storage.budget_mb, config.storage.safety_days) == (7, 1)


@pytest.mark.parametrize("text", ["[agents.claude]\nprogram = 'x'", "agents.claude.program = 'x'"])
def test_a_projects_file_cannot_name_a_program(load, text):
    with pytest.raises(ConfigError, match=r"cannot set agents\.claude\.program"):
        load(project=text.encode())


def test_a_projects_file_that_would_never_end_is_refused(home, root):
    os.mkfifo(root / PROJECT_FILE)
    with pytest.raises(ConfigError, match="not a plain file"):
        load_config(home, root)


def test_every_key_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    documented = set(re.findall(r"`([\w.]+)", page))
    for section, values in msgspec.to_builtins(Config()).items():
        assert {f"{section}.{key}" for key in values} <= documented
