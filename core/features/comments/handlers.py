"""Storing comments, and giving them to an agent."""

from ...db.comments import sending_of
from ...db.transaction import Transaction
from ...db.waiting_prompts import waiting_for
from ...engine.links import Links
from ...model.comments import StoredComment
from ...model.errors import RefusedError
from ...model.events import SessionChanged
from ...model.records import Folder, Session, new_id
from ...model.waiting import Sent, WaitingPrompt
from ...protocol.requests import Call, Routes
from ..runs import delivery
from ..runs.queue import RunQueue
from .requests import AddComment, ChangeComments, SendComments

routes = Routes[RunQueue]()


@AddComment.handler(routes)
async def add(runs: RunQueue, request: AddComment, _: Call) -> None:
    def save(tx: Transaction) -> None:
        tx.insert(request.comment)
        _publish(tx, request.comment)

    await runs.engine.write(save, durable=True)


@ChangeComments.handler(routes)
async def change(runs: RunQueue, request: ChangeComments, _: Call) -> None:
    def save(tx: Transaction) -> None:
        taken, links = delivery.being_sent(runs.engine), runs.engine.links
        waiting = {id: text for id, text in request.waiting.items() if id not in taken}
        rewritten = {id for id, text in waiting.items() if _rewrite(tx, links, id, text)}
        for id, text in request.texts.items():
            if comment := tx.find(StoredComment, id):
                still_in = comment.sent_in if comment.sent_in in rewritten else None
                if text is None:
                    tx.delete(StoredComment, id=id)
                else:
                    tx.update(StoredComment, id, text=text, sent_in=still_in)
                _publish(tx, comment)

    await runs.engine.write(save, durable=True)


@SendComments.handler(routes)
async def send(runs: RunQueue, request: SendComments, call: Call) -> Sent:
    """The comments name their run or waiting prompt first. Until that exists, they are unsent."""
    id = new_id()

    def claim(tx: Transaction) -> None:
        for each, text in request.texts.items():
            comment = tx.find(StoredComment, each)
            if not (comment and comment.text == text and sending_of(tx, comment.sent_in).unsent):
                raise RefusedError("The comments have just been changed or sent.", "Try again.")
            tx.update(StoredComment, each, sent_in=id)

    async def claim_and_send() -> Sent:
        await runs.engine.write(claim)
        return await delivery.deliver(runs, request.send, call.root, id)

    return await runs.engine.in_order(f"comments of {call.root}", claim_and_send)


def _rewrite(tx: Transaction, links: Links, id: str, text: str) -> bool:
    """False if the prompt no longer waits."""
    prompt = tx.find(WaitingPrompt, id)
    if prompt is None or prompt.run:
        return False
    if text:
        others = [each.text for each in waiting_for(tx, prompt.session) if each.id != id]
        delivery.check_fits(tx.get(Session, prompt.session), others, text)
    if not links.withdraw(id, instead=text):
        return False
    if text:
        tx.update(WaitingPrompt, id, text=text)
    else:
        tx.delete(WaitingPrompt, id=id)
    return True


def _publish(tx: Transaction, comment: StoredComment) -> None:
    folder = tx.find(Folder, comment.folder)
    tx.publish(SessionChanged(project=folder.project if folder else None))
