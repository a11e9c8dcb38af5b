import pytest


@pytest.fixture
def two_steps(claude, latch):
    """The script `work`: make `a` once the latch opens, then `b`."""
    claude.script["work"] = [
        [claude.shell(f"{latch.command}; echo 1 > a")],
        [claude.shell("echo 2 > b")],
        [{"text": "Finished."}],
    ]
