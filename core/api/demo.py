"""The demo project, and its scripted agent."""

from ..demo.agent import ScriptedAgent
from ..demo.story import LAST_PROMPT, TROUBLE, build_demo, last_turn

__all__ = ["LAST_PROMPT", "TROUBLE", "ScriptedAgent", "build_demo", "last_turn"]
