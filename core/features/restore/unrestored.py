"""Keeping what a restore left as it was, for the notice to the conversation that it made."""

import logging

from ...engine.locked_folder import LockedFolder
from ...model.errors import StoreError
from ...model.guarded_groups import MADE_LATER, by_folder
from ...model.notices import RestoredConversation
from ...model.reports import Restoration


async def note_unrestored(
    folder: LockedFolder, conversation: str | None, done: Restoration
) -> None:
    guarded = (
        each for each in done.guarded if not (each.action.changes or each.reason == MADE_LATER)
    )
    paths = (*(each.path for each in done.kept), *(each.path for each in by_folder(guarded)))
    git = bool(done.git and done.git.moved and not done.git.included)
    if not (conversation and (paths or git)):
        return
    fields = {"unrestored": paths, "git_unrestored": git}
    try:
        await folder.write(lambda tx: tx.update(RestoredConversation, conversation, **fields))
    except StoreError as error:  # the restore itself is done and recorded
        logging.error("The model will not be told what a restore left: %s", error)
