"""Storing what a conversation's agent waits for, and announcing a change."""

from ...db.activity import forget_closed, save_activity
from ...db.transaction import Transaction
from ...model.events import SessionChanged, StartedWaiting
from ...model.open_agents import ConversationActivity
from ...model.records import Conversation
from .updates import Update


def write_activity(tx: Transaction, stored: Conversation, update: Update) -> None:
    if update.process is None:
        forget_closed(tx)
        return
    before, wait = tx.find(ConversationActivity, stored.id), update.wait
    after = ConversationActivity(
        id=stored.id,
        boot=update.boot,
        waits_for=wait.what if wait else None,
        waiting_since=wait.since if wait else None,
        subagents_at_work=update.subagents_at_work,
    )
    if after == before:
        return
    save_activity(tx, after)
    project, session = update.folder.project, stored.session
    if before or wait:  # a new process is announced as it is stored
        tx.publish(SessionChanged(project=project, session=session))
    if wait and not (before and before.waiting_since == wait.since):
        tx.publish(StartedWaiting(wait.what, project=project, session=session))
