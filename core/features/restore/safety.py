"""The safety checkpoint, which saves the files and conversation that an operation replaces."""

from ...db.checkpoints import head_of, is_ancestor, opening_checkpoint, same_safety_checkpoint
from ...db.conversations import session_for
from ...db.reader import Reader
from ...db.transaction import Transaction
from ...engine.checkpoints import ConversationPoint, Observation, add_checkpoint, move_head
from ...engine.transitions import agentless_session
from ...model.encoded import StateRecord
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


def head_if_it_stays(
    reader: Reader, folder: str, intent: Intent, moved: str | None
) -> Checkpoint | None:
    """For an operation that changes no file: the head, if nothing else would change either."""
    head, target = head_of(reader, folder), intent.target
    if head is None or intent.is_merge:
        return None
    if intent.moves_head and target.id != head.id:
        has_state = any(reader.first(StateRecord, checkpoint=each.id) for each in (head, target))
        if has_state or intent.reverses or not is_ancestor(reader, target, head):
            return None
    if intent.moves_conversation and (moved or target.conversation):
        owner = reader.find(Session, moved)
        point = _current_point(reader, owner, head) if owner else None
        wanted = target.conversation, target.position
        if point is None or point.out_of_step or (point.conversation, point.position) != wanted:
            return None
    return head


def _current_point(reader: Reader, session: Session, head: Checkpoint) -> ConversationPoint | None:
    """The point where the session would continue now, which an undo must restore."""
    current = reader.find(Conversation, session.conversation)
    tip = reader.find(Checkpoint, current.tip) if current else None
    if tip and tip.conversation:
        out_of_step = tip.out_of_step or not is_ancestor(reader, tip, head)
        return ConversationPoint.of(tip)._replace(out_of_step=out_of_step)
    opening = None if current and current.tip else opening_checkpoint(reader, session.id)
    return ConversationPoint.of(opening)._replace(position=0, anchor=None) if opening else None
