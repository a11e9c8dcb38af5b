"""Storing what the user has accepted, and taking it back."""

from collections.abc import Iterable

from ...db.rejections import forget_failed_rejections
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...model.events import ReviewChanged
from ...model.records import Folder, Session, new_id
from ...model.review import Acceptance, ChangedLines
from ...protocol.requests import Call, Routes
from .requests import Accept, Unaccept

routes = Routes[Engine]()


@Accept.handler(routes)
async def accept(engine: Engine, request: Accept, _: Call) -> None:
    def save(tx: Transaction) -> None:
        add_acceptances(tx, request.folder, request.decision, request.lines)
        forget_failed_rejections(tx, request.folder)

    await engine.write(save)


@Unaccept.handler(routes)
async def unaccept(engine: Engine, request: Unaccept, _: Call) -> None:
    await engine.write(lambda tx: remove_acceptances(tx, request.folder, request.decision))


def add_acceptances(
    tx: Transaction, folder: str, decision: str, lines: Iterable[ChangedLines]
) -> None:
    rows = [
        Acceptance(id=new_id(), decision=decision, folder=folder, session=each.session, lines=each)
        for each in lines
    ]
    sessions = {each for each in {row.session for row in rows} if tx.find(Session, each)}
    tx.insert(*(row for row in rows if row.session in sessions))
    tx.publish(ReviewChanged(project=tx.get(Folder, folder).project))


def remove_acceptances(tx: Transaction, folder: str, decision: str) -> None:
    tx.delete(Acceptance, decision=decision)
    tx.publish(ReviewChanged(project=tx.get(Folder, folder).project))
