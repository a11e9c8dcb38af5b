"""What becomes of the agent after a restore, and what Enter does about it."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from turntree.core.api import OpenAgent
from turntree.core.model.agents import TITLES
from turntree.core.model.open_agents import AgentSwitch, switch_lines
from turntree.core.model.reports import Restoration

from ..controller import Services


class Step(NamedTuple):
    footer: str
    words: str
    """To follow the key's name."""


class Resuming:
    """It answers from the agents that are open now, which may have quit or started since."""

    def __init__(self, services: Services, done: Restoration) -> None:
        self._services, self._done = services, done
        self._agents, self._caller = services.agents, services.app.caller

    @property
    def _open_here(self) -> list[OpenAgent]:
        """The agents in the user's terminals, those whose conversation was replaced first."""
        replaced = {each.session for each in self._done.open_agents}
        root = str(self._services.project.root)
        here = [
            each
            for each in self._agents.all
            if each.pid and each.agent in TITLES and (each.root == root or each.session in replaced)
        ]
        return sorted(here, key=lambda each: each.session not in replaced)

    @property
    def _switches(self) -> list[AgentSwitch]:
        still_open = {each.agent for each in self._open_here}
        return [each for each in self._done.open_agents if each.agent in still_open]

    @property
    def _moves_conversation(self) -> bool:
        return bool(self._done.resume or self._done.open_agents)

    @property
    def line_to_type(self) -> str | None:
        if self._caller and self._done.resume and not self._switches:
            return shlex.join(self._done.resume)
        return next((each.command for each in self._switches if not each.follows), None)

    def notes(self) -> Iterator[tuple[bool, str]]:
        """Sentences about the open agents, each with whether the user has something to do."""
        switches, line = self._switches, self.line_to_type or ""
        # The one that ends with the line to type comes last, as the report puts the line under it.
        switches.sort(key=lambda each: each.command == line and not each.follows)
        for switch, words in zip(switches, switch_lines(switches, done=True), strict=True):
            yield not switch.follows, words.removesuffix(line)
        if self._switches or not self._done.resume:
            return
        if self._caller:
            yield True, "To resume from here, run this in another terminal:"
        elif here := self._open_here:
            yield True, f"{TITLES[here[0].agent]} is open in this folder. Quit it to resume here."

    @property
    def step(self) -> Step | None:
        """What Enter would do, if anything."""
        line = self.line_to_type
        copies = f"copies the {line.split()[0]} line, and " if line else ""
        if self._caller:
            name = TITLES.get(self._caller.agent, "the agent")
            return Step("return to agent", f"{copies}returns to {name}")
        if not (here := self._open_here):
            resumes = Step("resume the agent", "resumes the agent from this moment")
            return resumes if self._done.resume else None
        if self._moves_conversation and here[0].pane:
            return Step("go to the agent", f"{copies}goes to its tmux pane")
        return None

    @property
    def applies(self) -> bool:
        return bool(self._caller) or self._moves_conversation

    def action_copy_line(self) -> None:
        assert self.line_to_type is not None
        self._services.app.copy(self.line_to_type, self.line_to_type)

    async def take_step(self) -> bool:
        """Returns whether the report has served its purpose."""
        await self._agents.read()
        app, here = self._services.app, self._open_here
        if self.step and self.line_to_type:
            self.action_copy_line()
        if self._caller:
            await app.leave()
        elif here:
            await self._agents.go_to(here[0])
        elif self._done.resume:
            prompt = self._done.prompt
            note = f"At this point you said:\n\n{prompt}\n" if prompt else ""
            self._services.selection.following = True
            return self._agents.start(*self._done.resume[1:], note=note)
        return False
