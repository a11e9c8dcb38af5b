"""The safety checkpoint, which saves the files and conversation that an operation replaces."""

from ...db.checkpoints import head_of, is_ancestor, opening_checkpoint, same_safety_checkpoint
from ...db.conversations import session_for
from ...db.transaction import Transaction
from ...engine.checkpoints import ConversationPoint, Observation, add_checkpoint, move_head
from ...engine.transitions import agentless_session
from ...model.records import Checkpoint, Conversation, Kind, Session
from .intent import Intent


def safety_checkpoint(
    observation: Observation, intent: Intent, moved: str | None, tx: Transaction
) -> Checkpoint:
    """`moved` is the session whose conversation is to move."""
    folder, label = observation.folder, f"Before: {intent.summary}"
    if (head := head_of(tx, folder.id)) is None:
        return add_checkpoint(tx, observation, Kind.SAFETY, label, agentless_session(tx, folder))
    session, point = head.session, ConversationPoint.of(head)
    # The head may belong to another session, or be earlier in this session's conversation.
    owner = tx.find(Session, moved) or session_for(tx, folder.id, head.conversation)
    if intent.moves_conversation and owner and (left := _current_point(tx, owner, head)):
        # An export of one session must not include another session's conversation.
        if left.conversation != head.conversation:
            session = owner.id
        point = left
    # Reuse an identical safety checkpoint, so that repeated undo and redo add no duplicates.
    git = observation.saved_git
    held = observation.snapshot, folder.id, point.conversation, point.position
    same = same_safety_checkpoint(tx, head.id, *held, git.id if git else None)
    if same and not observation.guarded.losses:
        observation.store.flush()
        if git:
            git.save()
        move_head(tx, folder.id, same.id)
        return same
    return add_checkpoint(tx, observation, Kind.SAFETY, label, session, point=point)


def _current_point(tx: Transaction, session: Session, head: Checkpoint) -> ConversationPoint | None:
    """The point where the session would continue now, which an undo must restore."""
    current = tx.find(Conversation, session.conversation)
    tip = tx.find(Checkpoint, current.tip) if current else None
    if tip and tip.conversation:
        out_of_step = tip.out_of_step or not is_ancestor(tx, tip, head)
        return ConversationPoint.of(tip)._replace(out_of_step=out_of_step)
    opening = None if session.conversation else opening_checkpoint(tx, session.id)
    return ConversationPoint.of(opening)._replace(position=0, anchor=None) if opening else None
