"""A project with guarded files of each kind, and steps that destroy them."""

import pytest

from .folders import shell
from .recording import settled_log

DATA = """
printf 'data\\n*.log\\nnode_modules\\n' > .gitignore; mkdir -p app/data data/deep/empty
echo a > data/a; echo b > data/deep/b; echo c > app/data/c; echo main > app/main.py
echo log > run.log; chmod 640 data/a; chmod 750 data/deep; ln -s a data/link
"""


@pytest.fixture
def start(project):
    shell(DATA)
    return project.checkpoint().checkpoint.id


@pytest.fixture
def step(project, agent):
    def run_step(command):
        with agent.turn(command):
            agent.bash(command)
        return settled_log(project, "step")[-1].id

    return run_step


def actions(outcome):
    return {each.path: each.action for each in outcome.guarded}
