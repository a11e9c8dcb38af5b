"""The checkpoint that holds what a change to the folder replaces: files and conversation."""

from ...db.checkpoints import head_of, is_ancestor, opening_checkpoint, same_safety_checkpoint
from ...db.conversations import session_for
from ...db.transaction import Transaction
from ...engine.checkpoints import ConversationPoint, Observation, add_checkpoint, move_head
from ...engine.transitions import agentless_session
from ...model.records import Checkpoint, Conversation, Kind, Session
from .intent import Intent


def safety_checkpoint(
    seen: Observation, intent: Intent, moved: str | None, tx: Transaction
) -> Checkpoint:
    """`moved` is the session whose conversation is to move."""
    folder, label = seen.folder, f"Before: {intent.summary}"
    if (head := head_of(tx, folder.id)) is None:
        return add_checkpoint(tx, seen, Kind.SAFETY, label, agentless_session(tx, folder))
    session, said = head.session, ConversationPoint.of(head)
    # The head may be another session's, or from earlier in this one's conversation.
    owner = tx.find(Session, moved) or session_for(tx, folder.id, head.conversation)
    if intent.moves_conversation and owner and (left := _said_so_far(tx, owner, head)):
        # An export of one session must not take another's conversation along.
        if left.conversation != head.conversation:
            session = owner.id
        said = left
    # Going back and forth should not pile up checkpoints that all hold the same thing.
    held = seen.snapshot, folder.id, said.conversation, said.position
    if same := same_safety_checkpoint(tx, head.id, *held):
        seen.store.flush()
        move_head(tx, folder.id, same.id)
        return same
    return add_checkpoint(tx, seen, Kind.SAFETY, label, session, said=said)


def _said_so_far(tx: Transaction, session: Session, head: Checkpoint) -> ConversationPoint | None:
    """The conversation that the session would continue now, and that an undo is to give back."""
    current = tx.find(Conversation, session.conversation)
    tip = tx.find(Checkpoint, current.tip) if current else None
    if tip and tip.conversation:
        out_of_step = tip.out_of_step or not is_ancestor(tx, tip, head)
        return ConversationPoint.of(tip)._replace(out_of_step=out_of_step)
    opening = None if session.conversation else opening_checkpoint(tx, session.id)
    return ConversationPoint.of(opening)._replace(position=0, anchor=None) if opening else None
