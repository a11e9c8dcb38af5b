"""Which open agents a restore concerns, and getting them to the restored conversation."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ...agents.registry import adapter
from ...db.listing import place_of
from ...db.operations import origin_of
from ...db.reader import Reader
from ...engine.conversations import OpenConversation
from ...engine.engine import Engine
from ...engine.links import Answer, Move, Switch
from ...model.errors import AgentError, StoreError
from ...model.open_agents import AgentSwitch
from ...model.records import Checkpoint, Conversation, Kind, Operation, Run, Session
from ...model.reports import Restoration
from ...model.row_words import operation_words
from ...processes import Process
from ...text import as_unicode, legible, shorten
from .intent import Intent

SHOWN_LINES = 20
SHOWN_CHARACTERS = 2000


@dataclass(frozen=True)
class FoundAgent:
    switch: AgentSwitch
    process: Process
    answer: Answer | None
    transcript: Path | None


async def open_agents(
    engine: Engine, folder: str, intent: Intent, moved: str | None
) -> list[FoundAgent]:
    """At most one follows: the agent that has the session open, or else one with nothing open."""
    source = engine.reader.find(Conversation, intent.target.conversation)
    owner = engine.reader.find(Session, moved or (source.session if source else None))
    if not intent.moves_conversation or owner is None:
        return []
    found = _latest_by_process(engine, folder, owner.agent, moved)
    if own := [each for each in found if found[each].session == owner.id]:
        process = own[-1]
        answer = await _ping(engine, process)
        switch = AgentSwitch(agent=owner.agent, session=owner.id, follows=answer is not None)
        return [_found(switch, process, answer, found[process])]
    others = []
    for process, conversation in reversed(found.items()):
        switch = AgentSwitch(agent=owner.agent, session=conversation.session, follows=False)
        if not engine.reader.first(Run, session=conversation.session):
            answer = await _ping(engine, process)
            if answer and answer.empty:
                return [_found(replace(switch, follows=True), process, answer, conversation)]
        others.append(_found(replace(switch, keeps_own=True), process, None, conversation))
    return others


def switch_agents(
    engine: Engine, agents: list[FoundAgent], intent: Intent, moved: str | None, done: Restoration
) -> Restoration:
    """Order the switch. It is made once the agent is idle, so nothing waits for it."""
    reader, switches = engine.reader, []
    operation = reader.get(Operation, intent.id)
    made = reader.find(Conversation, operation.conversation)
    to, session = (made.native_id, made.session) if made else (None, moved)
    prompt = done.prompt or _prompt_of_redone(reader, intent)
    what = operation_words(done.summary, partial(place_of, reader, intent.target.project))
    for each in agents:
        command, order = adapter(each.switch.agent).switch_command(to), None
        if each.answer:
            how = f"type {command}" if command else "quit, and run `turntree open`"
            order = Switch(
                conversation=each.answer.conversation,
                to=to,
                prompt=as_unicode(prompt) if prompt else None,
                line=f"{what}. The conversation has switched with it.",
                if_refused=f"The conversation did not switch. To switch it, {how}",
                if_box_in_use=_above_the_box(prompt) if prompt else None,
            )
        move = Move(agent=each.switch.agent, process=each.process, session=session or "", to=to)
        try:
            if made and made.path and each.transcript:
                adapter(made.agent).show_fork_to(Path(made.path), each.transcript)
            if not each.switch.keeps_own:
                engine.links.move(move, order)
        except (AgentError, StoreError) as error:  # the files have changed, so it must not fail
            logging.error("An open agent cannot follow: %s", error)
            order = None
        switches.append(replace(each.switch, follows=order is not None, command=command))
    return replace(done, open_agents=tuple(switches))


def _above_the_box(prompt: str) -> str:
    """Each line stays on the agent's screen, so a pasted log is cut short."""
    lines = shorten(legible(prompt), SHOWN_CHARACTERS).split("\n")
    shown = "\n".join(lines[:SHOWN_LINES]) + "\n…" * (len(lines) > SHOWN_LINES)
    return f"The box is left as it is. The next prompt was:\n{shown}"


def _found(
    switch: AgentSwitch, process: Process, answer: Answer | None, shown: OpenConversation | Move
) -> FoundAgent:
    known = shown.transcript if isinstance(shown, OpenConversation) else None
    transcript = Path(answer.transcript) if answer and answer.transcript else known
    return FoundAgent(switch, process, answer, transcript)


async def _ping(engine: Engine, process: Process) -> Answer | None:
    try:
        return await engine.links.ping(process)
    except StoreError as error:
        logging.error("An open agent cannot be reached: %s", error)
        return None


def _latest_by_process(
    engine: Engine, folder: str, agent: str, moved: str | None
) -> dict[Process, OpenConversation | Move]:
    """What each agent in the folder shows, the last used last. Some never close a conversation."""
    # In the middle of a switch, an agent has no conversation open.
    found: dict[Process, OpenConversation | Move] = {
        move.process: move for move in engine.links.moves() if move.session == moved
    }
    for each in sorted(engine.conversations.all(), key=lambda each: each.last_hook_at):
        if each.process and each.alive and each.agent == agent and not each.managed:
            found.pop(each.process, None)
            if each.current == folder or each.session == moved:
                found[each.process] = each
    return found


def _prompt_of_redone(reader: Reader, intent: Intent) -> str | None:
    """The prompt that the undo took out of the box."""
    if intent.kind != "redo" or intent.reverses is None:
        return None
    target = reader.find(Checkpoint, origin_of(reader, intent.reverses).head)
    run = reader.find(Run, target.run) if target and target.kind is Kind.PROMPT else None
    return run.prompt if run else None
