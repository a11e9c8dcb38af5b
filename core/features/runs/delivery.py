"""Getting a prompt to a session's agent, whether that is closed or open in a terminal."""

from pathlib import Path

from msgspec.structs import replace

from ...agents.registry import adapter
from ...agents.typed_prompt import typed_command
from ...db.transaction import Transaction
from ...db.waiting_prompts import waiting_for
from ...engine.conversations import OpenConversation
from ...engine.engine import Engine
from ...engine.recording.added_context import can_be_added, delivered, spare_bytes
from ...lifecycle.refusals import check_prompt
from ...model.errors import RefusedError
from ...model.events import SessionChanged
from ...model.records import Conversation, Session, new_id, now
from ...model.waiting import Sent, WaitingPrompt
from ...processes import Process
from ...text import as_unicode, plural
from ..context.sessions import resumption_prompt
from .queue import RunQueue, RunRequest
from .requests import Send
from .resuming import NEW_REQUEST


async def deliver(runs: RunQueue, request: Send, root: Path, id: str | None = None) -> Sent:
    """`id` is for the run, or for the waiting prompt."""
    engine, id = runs.engine, id or new_id()

    async def post() -> Sent:
        prior = engine.reader.get(Session, request.session) if request.session else None
        prompt, other_agent = request.prompt, prior and request.agent not in (None, prior.agent)
        if prior and request.may_wait and not other_agent and runs.interactive_pid(prior.id):
            return await _give_to_open_agent(engine, prior, id, prompt)
        worker = await (engine.folders.of(prior.folder) if prior else engine.folders.at(root))
        if prior and other_agent and prompt.strip():  # summarise the work for the new agent
            so_far = resumption_prompt(engine.reader, prior.id)
            prompt = NEW_REQUEST.format(so_far, prompt) if so_far else prompt
        wanted = RunRequest(prompt, request.caller, request.terms, agent=request.agent, id=id)
        run = await runs.post(worker, wanted, prior)
        agent = engine.reader.get(Session, run.session).agent
        return Sent(session=run.session, agent=agent, run=run)

    return await (engine.sessions.in_order(request.session, post) if request.session else post())


async def discard(engine: Engine, session: str, only: str | None = None) -> list[WaitingPrompt]:
    """Delete the prompts that wait for a session, or one of them. Returns those deleted."""

    def delete(tx: Transaction) -> list[WaitingPrompt]:
        found = [each for each in waiting_for(tx, session) if only in (None, each.id)]
        found = [each for each in found if each.id not in being_sent(engine)]
        found = [each for each in found if engine.links.withdraw(each.id)]
        for each in found:
            tx.delete(WaitingPrompt, id=each.id)
        tx.publish(SessionChanged(project=tx.get(Session, session).project, session=session))
        return found

    return await engine.write(delete, durable=True)


def being_sent(engine: Engine) -> set[str]:
    """The waiting prompts that a hook has taken, which it is too late to change."""
    return {id for each in list(engine.conversations.values()) for id in each.added_prompts}


def check_fits(session: Session, earlier: list[str], prompt: str) -> None:
    agent = adapter(session.agent)
    earlier = [each for each in earlier if can_be_added(agent, each)]
    if (spare := spare_bytes(agent, [*earlier, prompt]) or 0) < 0:
        beside = f", beside {plural(len(earlier), 'waiting prompt')}" if earlier else ""
        over = plural(-spare, "byte")
        raise RefusedError(
            f"This is {over} more than {agent.title} takes with a prompt{beside}.",
            f"Shorten it, or quit {agent.title} and send it again.",
        )


async def _give_to_open_agent(engine: Engine, session: Session, id: str, prompt: str) -> Sent:
    """It waits until a hook sees it, whether the agent's plugin submits it or the user prompts."""
    check_prompt(prompt)
    waiting = WaitingPrompt(id=id, session=session.id, text=as_unicode(prompt), created_at=now())
    sent = Sent(session=session.id, agent=session.agent, waiting=waiting)
    # If a plugin submitted one of these, the agent or our hook would run it.
    is_like_a_command = prompt.lstrip().startswith("/") or typed_command(prompt)
    linked = None if is_like_a_command else await _linked(engine, session.id)

    def save(tx: Transaction) -> None:
        if not linked:
            check_fits(session, [each.text for each in waiting_for(tx, session.id)], waiting.text)
        tx.insert(waiting)
        tx.publish(SessionChanged(project=session.project, session=session.id))

    await engine.write(save, durable=True)
    if not linked:
        return sent
    conversation, process, shown = linked
    # A hook may have taken it since the commit.
    given = {*being_sent(engine), *delivered(engine.agents.reporter.unwritten.updates)}
    if id not in given and waiting in waiting_for(engine.reader, session.id):
        engine.links.submit(process, shown, id, waiting.text)
    return replace(sent, submitted=True, after_turn=conversation.working)


async def _linked(engine: Engine, session: str) -> tuple[OpenConversation, Process, str] | None:
    """The conversation whose plugin answers, its process, and the plugin's id for it."""
    ours = sorted(engine.conversations.all(session=session), key=lambda each: -each.last_hook_at)
    known = {each.native_id for each in engine.reader.all(Conversation, session=session)}
    for each in ours:
        answer = await engine.links.ping(process) if (process := each.process) else None
        if process and answer and answer.conversation in {each.native_id, *known}:
            return each, process, answer.conversation
    return None
