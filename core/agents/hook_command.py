"""The shell command that agents run as their hook."""

import shlex
import sys

from .. import hook
from ..model.config import Config
from ..model.home import Home
from .base import HOOK_MARK


def hook_command(agent: str, home: Home, config: Config) -> str:
    deadline = f"{config.recording.hook_deadline_seconds:g}"
    words = [sys.executable, "-I", "-S", hook.__file__, agent, deadline, str(home.path)]
    # Once turntree is uninstalled the command fails, and some agents would then block the tool.
    return f"{shlex.join(words)} 2>/dev/null || true {HOOK_MARK}"
