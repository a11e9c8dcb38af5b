"""A second machine: another home folder, store and project path."""

import os

from support.recording import run_json
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.model.home import Home
from turntree.core.protocol.client import stop_daemon


class Machine:
    def __init__(self, base):
        self.root, self.home = base / "elsewhere", Home(base / "turntree")
        self.root.mkdir(parents=True)
        (base / "home").mkdir()
        self._variables = {"HOME": str(base / "home"), "TURNTREE_HOME": str(self.home.path)}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        stop_daemon(self.home)

    @property
    def env(self):
        return os.environ | self._variables

    def run(self, *arguments, **options):
        return run_json(*arguments, cwd=self.root, env=self.env, **options)

    def agent(self, resume):
        return ScriptedAgent(self.root, self.home, resume=resume[-1])
